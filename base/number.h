/* Units of time, and 64-bit arithmetic that stops at the ends instead of wrapping. */
#ifndef TL_BASE_NUMBER_H
#define TL_BASE_NUMBER_H

#include <stdint.h>

#define TL_MICROSECOND_NS INT64_C(1000)
#define TL_MILLISECOND_NS INT64_C(1000000)
#define TL_SECOND_NS INT64_C(1000000000)

/* The deadline that never comes. */
#define TL_NEVER INT64_MAX

static inline int64_t tl_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t tl_max(int64_t a, int64_t b) {
    return a > b ? a : b;
}

static inline int64_t tl_add_clamped(int64_t a, int64_t b) {
    int64_t sum;
    if (__builtin_add_overflow(a, b, &sum)) {
        return b > 0 ? INT64_MAX : INT64_MIN;
    }
    return sum;
}

static inline int64_t tl_sub_clamped(int64_t a, int64_t b) {
    int64_t difference;
    if (__builtin_sub_overflow(a, b, &difference)) {
        return b < 0 ? INT64_MAX : INT64_MIN;
    }
    return difference;
}

static inline int64_t tl_mul_clamped(int64_t a, int64_t b) {
    int64_t product;
    if (__builtin_mul_overflow(a, b, &product)) {
        return (a < 0) == (b < 0) ? INT64_MAX : INT64_MIN;
    }
    return product;
}

/* For qsort() and bsearch() over uint64_t. */
static inline int tl_compare_uint64(const void *left, const void *right) {
    uint64_t a = *(const uint64_t *)left;
    uint64_t b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

/* Rounds toward minus infinity. `divisor` is positive. */
static inline int64_t tl_floor_div(int64_t a, int64_t divisor) {
    return a / divisor - (a % divisor < 0);
}

#endif

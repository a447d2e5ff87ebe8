/* Taking a timestamp or a duration apart. Each function consumes what it matches from `rest`. */
#ifndef TL_ORACLE_TIME_SPELLING_H
#define TL_ORACLE_TIME_SPELLING_H

#include "base/str.h"

#define TL_DIGITS "0123456789"
#define TL_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define TL_BLANKS " \t\r\n"

/* Wide enough that a value is checked for range once, after all the arithmetic. */
typedef __int128 tl_wide;

static inline bool tl_is_one_of(char byte, const char *set) {
    return byte != '\0' && strchr(set, byte) != NULL;
}

static inline struct tl_str tl_take(struct tl_str *rest, size_t size) {
    struct tl_str taken = {rest->data, size};
    if (size > 0) {
        *rest = (struct tl_str){rest->data + size, rest->size - size};
    }
    return taken;
}

/* The next byte if it is in `set`; otherwise NUL. */
static inline char tl_take_one(struct tl_str *rest, const char *set) {
    if (rest->size == 0 || !tl_is_one_of(rest->data[0], set)) {
        return '\0';
    }
    return tl_take(rest, 1).data[0];
}

/* The longest run of bytes in `set`, which may be empty. */
static inline struct tl_str tl_take_run(struct tl_str *rest, const char *set) {
    size_t size = 0;
    while (size < rest->size && tl_is_one_of(rest->data[size], set)) {
        size++;
    }
    return tl_take(rest, size);
}

static inline struct tl_str tl_trim(struct tl_str text) {
    tl_take_run(&text, TL_BLANKS);
    while (text.size > 0 && tl_is_one_of(text.data[text.size - 1], TL_BLANKS)) {
        text.size--;
    }
    return text;
}

static inline struct tl_str tl_without_final_zeroes(struct tl_str digits) {
    while (digits.size > 0 && digits.data[digits.size - 1] == '0') {
        digits.size--;
    }
    return digits;
}

/* The value of decimal digits. It stops growing once it is far beyond 64 bits. */
static inline tl_wide tl_decimal(struct tl_str digits) {
    tl_wide value = 0;
    for (size_t i = 0; i < digits.size && value >> 66 == 0; i++) {
        value = value * 10 + (digits.data[i] - '0');
    }
    return value;
}

static inline tl_wide tl_power_of_ten(size_t exponent) {
    tl_wide power = 1;
    for (size_t i = 0; i < exponent; i++) {
        power *= 10;
    }
    return power;
}

#endif

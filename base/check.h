/* Invariants, and the small macros that every layer uses. */
#ifndef TL_BASE_CHECK_H
#define TL_BASE_CHECK_H

#include <stddef.h>

/* Checked in release builds too: a stopped node is better than a wrong timestamp. */
#define TL_ASSERT(condition)                      \
    (__builtin_expect(!!(condition), 1) ? (void)0 \
                                        : tl_assert_failed(#condition, __FILE__, __LINE__))

_Noreturn void tl_assert_failed(const char *condition, const char *file, int line);

#define TL_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define TL_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

/* The struct of `type` whose `member` is at `pointer`. */
#define TL_OWNER(pointer, type, member) \
    ((type *)(void *)((char *)(pointer) - offsetof(type, member)))

#endif

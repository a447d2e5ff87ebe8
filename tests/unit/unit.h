/* cmocka, with the headers that it needs first. */
#ifndef TL_TESTS_UNIT_H
#define TL_TESTS_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

/* Declares a test that takes no fixture. */
#define TEST(name) static void name(void **state __attribute__((unused)))

#define assert_contains(text, part)                          \
    do {                                                     \
        if (strstr((text), (part)) == NULL) {                \
            fail_msg("\"%s\" lacks \"%s\"", (text), (part)); \
        }                                                    \
    } while (0)

#endif

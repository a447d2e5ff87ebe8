/* For test programs in which any failed call is fatal. */
#ifndef TL_TESTS_LIBRARY_MUST_H
#define TL_TESTS_LIBRARY_MUST_H

#include <stdio.h>
#include <stdlib.h>
#include <tideline.h>

#define MUST(call) must(call, #call)

static inline void must(enum tl_code code, const char *call) {
    if (code != TL_OK) {
        fprintf(stderr, "%s: %s: %s\n", call, tl_last_error()->name, tl_last_error()->message);
        abort();
    }
}

#endif

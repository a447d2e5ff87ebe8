#include "base/check.h"

#include <stdio.h>
#include <stdlib.h>

void tl_assert_failed(const char *condition, const char *file, int line) {
    fprintf(stderr, "tideline: %s:%d: stopping, because `%s` does not hold\n", file, line,
            condition);
    abort();
}

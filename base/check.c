#include "base/check.h"

#include "base/log.h"

void tl_assert_failed(const char *condition, const char *file, int line) {
    tl_log_and_abort("%s:%d: stopping, because `%s` does not hold", file, line, condition);
}

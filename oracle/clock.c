#include "oracle/clock.h"

#include "base/number.h"

/* A clock that is ahead loses one part in this many: a second of lead is gone in half a minute. */
enum { SLOWDOWN = 32 };

bool tl_majority_reached(int64_t *readings, size_t count, size_t voters, int64_t *reached) {
    size_t majority = voters / 2 + 1;
    if (count < majority) {
        return false;
    }
    for (size_t i = 1; i < count; i++) {
        for (size_t j = i; j > 0 && readings[j - 1] < readings[j]; j--) {
            int64_t lower = readings[j - 1];
            readings[j - 1] = readings[j];
            readings[j] = lower;
        }
    }
    *reached = readings[majority - 1];
    return true;
}

int64_t tl_clock_read(struct tl_clock *clock, struct tl_moment moment) {
    int64_t elapsed_ns = moment.monotonic_ns - clock->monotonic_ns;
    int64_t coasting_ns = tl_add_clamped(clock->time_ns, elapsed_ns - elapsed_ns / SLOWDOWN);
    if (coasting_ns > moment.majority_ns) {
        return coasting_ns;
    }
    *clock = (struct tl_clock){moment.majority_ns, moment.monotonic_ns};
    return moment.majority_ns;
}

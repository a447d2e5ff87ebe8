#include "oracle/clock.h"

#include "base/number.h"

/* A lead of up to this is lost gently, and the rest at half speed. */
#define SMALL_LEAD_NS (60 * TL_SECOND_NS)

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
    int64_t unslowed_ns = tl_add_clamped(clock->time_ns, moment.monotonic_ns - clock->monotonic_ns);
    int64_t excess_ns =
        tl_sub_clamped(tl_sub_clamped(unslowed_ns, moment.majority_ns), SMALL_LEAD_NS);
    /* Dividing each end, and not their distance, loses nothing to rounding over many readings. */
    int64_t gently_ns =
        moment.monotonic_ns / TL_CLOCK_SLOWDOWN - clock->monotonic_ns / TL_CLOCK_SLOWDOWN;
    int64_t at_half_speed_ns = moment.monotonic_ns / 2 - clock->monotonic_ns / 2;
    int64_t lost_ns = tl_max(gently_ns, tl_min(at_half_speed_ns, excess_ns));
    *clock =
        (struct tl_clock){tl_max(tl_max(unslowed_ns - lost_ns, clock->time_ns), moment.majority_ns),
                          moment.monotonic_ns};
    return clock->time_ns;
}

/* The clock behind now(). It follows the highest time that a majority's wall clocks have reached,
 * so one wrong clock changes nothing. It never steps back and never stalls: when it is ahead of
 * that time, it runs slow on the monotonic clock until the two meet. */
#ifndef TL_ORACLE_CLOCK_H
#define TL_ORACLE_CLOCK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A clock that is ahead loses at least one part in this many, so a second of lead is gone in half a
 * minute. With over a minute of lead it runs at half speed. */
enum { TL_CLOCK_SLOWDOWN = 32 };

/* The present, as the layers without a clock are told it. */
struct tl_moment {
    int64_t monotonic_ns; /* never decreases */
    int64_t majority_ns;  /* since 1970; may step either way */
};

/* A time that the clock has shown, and when. */
struct tl_clock {
    int64_t time_ns;
    int64_t monotonic_ns;
};

/* The highest value that a majority of `voters` have reached. A voter that is not among the
 * `count` readings has reached nothing, so too few readings give false. Reorders `readings`. */
bool tl_majority_reached(int64_t *readings, size_t count, size_t voters, int64_t *reached);

/* The time at `moment`, which is never below that of an earlier read. */
int64_t tl_clock_read(struct tl_clock *clock, struct tl_moment moment);

#endif

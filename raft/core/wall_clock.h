/* This node's wall clock, as far as it is believed.
 *
 * The oracle follows the majority's wall clocks and never goes back, so a step forward that several
 * machines take together, as from one bad time server, would do lasting harm. Each node therefore
 * compares its wall clock with the time since boot, which nothing can set, before it reports it. */
#ifndef TL_RAFT_CORE_WALL_CLOCK_H
#define TL_RAFT_CORE_WALL_CLOCK_H

#include "raft/core/self.h"

/* An offset is the wall clock less the time since boot. */
struct tl_wall_clock {
    struct tl_self *self;
    int64_t believed_offset_ns;
    bool stepped; /* the clock is over a minute from that, in either direction */
    int64_t stepped_offset_ns;
    int64_t stepped_at_ns; /* since boot */
    uint64_t doubted;      /* steps forward that were not believed at once */
};

/* Believes the first reading. */
void tl_wall_clock_init(struct tl_wall_clock *clock, struct tl_self *self);

/* The wall clock; or, while a step forward is in doubt, where it would be without that step. */
int64_t tl_wall_clock_read(struct tl_wall_clock *clock);

/* Believes the clock as it is now. */
void tl_wall_clock_accept(struct tl_wall_clock *clock);

/* The size of the step forward that was in doubt at the latest reading; or 0. */
int64_t tl_wall_clock_doubt_ns(const struct tl_wall_clock *clock);

#endif

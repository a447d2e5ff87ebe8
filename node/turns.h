/* How the loop's time is shared between links.
 *
 * A call takes several passes of the loop: to arrive, and for a round of confirmation to go out and
 * come back. Long passes serve a flood of requests best, and short ones a client that asks one
 * thing at a time. So while there is such a client, the links that send in bulk take short turns in
 * a queue, a few in each pass. Zeroed is ready. */
#ifndef TL_NODE_TURNS_H
#define TL_NODE_TURNS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct tl_turns {
    bool suspended;         /* requests are only kept */
    int64_t busy_ns;        /* spent on requests in this half of the pass */
    int64_t short_until_ns; /* a while after a link last sent little */
    int64_t earned_ns;      /* for the queue, by the links that went ahead of it in this pass */
};

/* A link's own part. */
struct tl_habit {
    int64_t bulk_until_ns;
};

/* For a link to which input has come. Returns whether it may run at once, ahead of the queue. */
bool tl_turns_admit(struct tl_turns *turns, struct tl_habit *habit, size_t input_size,
                    int64_t now_ns);

/* How long a link may run requests before the next gets a turn, give or take one. */
int64_t tl_turn_ns(const struct tl_turns *turns, const struct tl_habit *habit, int64_t now_ns);

/* Begins the queue's half of the pass, and returns how high `busy_ns` may go in it. */
int64_t tl_turns_open_queue(struct tl_turns *turns, int64_t now_ns);

#endif

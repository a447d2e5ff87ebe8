/* How the loop's time is shared between connections.
 *
 * A call takes several passes of the loop: to arrive, and for a read index to go out and
 * be acknowledged. Long passes serve a flood of requests best, and short ones a client that asks
 * one thing at a time. So while there is such a client, the connections that send in bulk wait in a
 * queue, and a few get a short quantum in each pass. A zeroed scheduler is a new one. */
#ifndef TL_RPC_FRONTEND_SCHEDULER_H
#define TL_RPC_FRONTEND_SCHEDULER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct tl_scheduler {
    bool suspended;         /* requests are queued, and none runs */
    int64_t busy_ns;        /* spent on requests in this half of the pass */
    int64_t short_until_ns; /* a while after a connection last sent little */
    int64_t earned_ns;      /* for the queue, by the connections that went ahead in this pass */
};

/* What the scheduler keeps about one connection. */
struct tl_traffic {
    int64_t bulk_until_ns;
};

/* Returns whether a connection that has new input may run at once, ahead of the queue. */
bool tl_scheduler_admit(struct tl_scheduler *scheduler, struct tl_traffic *traffic,
                        size_t input_size, int64_t now_ns);

/* How long a connection may run requests before the next one does, give or take a request. */
int64_t tl_scheduler_quantum_ns(const struct tl_scheduler *scheduler,
                                const struct tl_traffic *traffic, int64_t now_ns);

/* Begins the queue's half of the pass, and returns how high `busy_ns` may go in it. */
int64_t tl_scheduler_open_queue(struct tl_scheduler *scheduler, int64_t now_ns);

#endif

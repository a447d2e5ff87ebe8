/* The promises, checked without the model, from nothing but what clients were told.
 *
 * A reply is checked when the engine makes it, and believed only once its `needs` has committed. So
 * a reply that needs too little is found out when a failover loses what it showed. */
#ifndef TL_TESTS_TIMELINE_WITNESS_H
#define TL_TESTS_TIMELINE_WITNESS_H

#include "op.h"

/* A number that may only rise, and so proves that its object exists. */
struct fact {
    bool known;
    int64_t value;
    int forgotten_at; /* replies to operations before this serial no longer count */
};

struct trust {
    unsigned on;
    int64_t at, until_ms;
    int forgotten_at;
};

struct frontiers {
    bool exists;
    int64_t since, upper; /* ABSENT for a constant, and FOREVER once closed */
};

struct witness {
    struct fact since[COLLECTIONS], upper[COLLECTIONS];
    struct fact timelines[SESSIONS][TIMELINES]; /* the shared ones are under session 0 */
    struct trust named[DOMAINS];
    struct belief {
        struct trust slots[SLOTS], transaction;
        int began_at; /* a serial, or 0 */
        int64_t began_ms, trusts_until_ms;
    } sessions[SESSIONS];
};

/* These return the broken promise, or NULL. */
const char *witness_check(struct witness *witness, const struct op *op, struct outcome outcome);
const char *witness_check_frontiers(const struct witness *witness, int collection,
                                    struct frontiers frontiers, int64_t now_ms);

void witness_believe(struct witness *witness, const struct op *op, struct outcome outcome);
void witness_believe_frontiers(struct witness *witness, int serial, int collection,
                               struct frontiers frontiers);

/* The connection is gone. */
void witness_disconnect(struct witness *witness, int session, int serial);

#endif

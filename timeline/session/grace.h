/* Keeps the holds of sessions without a lease through a change of leader.
 *
 * Such a session is gone until its gateway resumes it. If the gateway cannot, it closes the
 * connection within its lease, and the client may go on reading a store for a while before it
 * notices. So the log records a floor for each domain: no such hold is below it. The floor trails
 * the holds of the last few seconds, so only a domain's first hold, or an unusually old one, waits
 * for a commit. A new leader holds the whole domain at that floor for that lease and the grace
 * period. Each leader has floors of its own, which run out by served time, so later changes extend
 * no earlier grace. */
#ifndef TL_TIMELINE_SESSION_GRACE_H
#define TL_TIMELINE_SESSION_GRACE_H

#include "timeline/catalog/hold.h"

struct tl_grace {
    struct tl_row row;
    struct tl_domain *domain;
    int64_t floor;
    int64_t ends_ns; /* by served time; TL_NEVER while its leader leads */
    struct tl_timer timer;
    LIST_ENTRY(tl_grace) in_engine;

    struct tl_read_hold *hold; /* of an earlier leader's */

    /* Of this leader's. */
    int64_t lowest_recent; /* of the holds that were placed since the floor was last raised */
    uint64_t lowered_batch;
};

/* Call for a hold that the session's client is about to be told of. */
void tl_grace_cover(struct tl_engine *engine, const struct tl_session *session,
                    struct tl_read_hold *hold);

/* Once the served time is known: starts the grace for the last leader's floors. */
void tl_graces_begin(struct tl_engine *engine);

/* For a fork: no floor of the domain stays above `at`. */
void tl_graces_lower(struct tl_engine *engine, const struct tl_domain *domain, int64_t at);

/* The first also deletes its row. */
void tl_grace_end(struct tl_engine *engine, struct tl_grace *grace);
void tl_grace_free(struct tl_engine *engine, struct tl_grace *grace);

/* A floor's row, without its kind. */
void tl_grace_write(struct tl_row *row, struct tl_buf *out);
struct tl_row *tl_grace_load(struct tl_engine *engine, struct tl_reader *in);

#endif

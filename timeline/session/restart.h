/* Restarting an LSN domain at a fork: the one place where frontiers and timelines go back.
 *
 * The domain gets its new id, and its oracle goes back, at once. Its objects follow in slices.
 * Until the last, the domain's row is marked so that the next leader starts over, no `since` moves,
 * calls in the domain are refused, and what is shown of it is capped by tl_fork_cap(). */
#ifndef TL_TIMELINE_SESSION_RESTART_H
#define TL_TIMELINE_SESSION_RESTART_H

#include "timeline/catalog/fork.h"

struct tl_restart {
    struct tl_domain *domain;
    bool begun;
    uint32_t collections_done, collection_count;
    struct tl_timer job;
    struct tl_heap waits; /* the statements that wait for its end */
};

/* Forks the domain, and does the first slice. A `branch` of 0 is none. */
void tl_restart_begin(struct tl_engine *engine, struct tl_domain *domain, uint32_t id, int64_t at,
                      int64_t branch);

/* Has a job go on with the domain's latest fork. Neither this nor tl_restart_free() touches the
 * journal. */
void tl_restart_resume(struct tl_engine *engine, struct tl_domain *domain);
void tl_restart_free(struct tl_engine *engine, struct tl_domain *domain);

/* Does all that is left of the domain's restart, if it has one. */
void tl_restart_finish(struct tl_engine *engine, struct tl_domain *domain);

#endif

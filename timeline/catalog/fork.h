/* The forks of an LSN domain: where its PostgreSQL left one history for another that uses the same
 * LSNs again.
 *
 * Each fork gives the domain a new id. A former id still finds it, and its timestamps are valid up
 * to the lowest fork since. Whatever must name the domain through forks uses its `first_id`.
 * timeline/session/restart.h takes the domain's objects back to a fork. */
#ifndef TL_TIMELINE_CATALOG_FORK_H
#define TL_TIMELINE_CATALOG_FORK_H

#include "base/codec.h"
#include "timeline/catalog/domain.h"

/* The ids that older forks began are forgotten. */
enum { TL_FORKS_KEPT = 16 };

struct tl_fork {
    uint32_t id; /* that the domain had from then on */
    int64_t at;
    struct tl_domain *domain;
    UT_hash_handle hh;
};

struct tl_forks {
    uint32_t count; /* of all that there have been */
    int64_t lowest; /* of all those */
    int64_t branch; /* the latest one's BRANCH; or 0 */
    size_t kept_count;
    struct tl_fork *kept[TL_FORKS_KEPT]; /* the oldest first */
};

/* For a new domain or a fork. Fails if none is left. The caller logs the engine's counters. */
bool tl_domain_draw_id(struct tl_call *call, uint32_t *id);

/* Gives the domain its new id, and touches nothing else. */
void tl_fork_add(struct tl_engine *engine, struct tl_domain *domain, uint32_t id, int64_t at);
void tl_forks_free(struct tl_engine *engine, struct tl_domain *domain);

static inline uint32_t tl_fork_count(const struct tl_domain *domain) {
    return domain->forks != NULL ? domain->forks->count : 0;
}

/* The domain must have one. */
static inline int64_t tl_fork_latest(const struct tl_domain *domain) {
    return domain->forks->kept[domain->forks->kept_count - 1]->at;
}

/* The highest timestamp from when the domain had had `count` forks that is still valid. */
int64_t tl_fork_bound_after(const struct tl_domain *domain, uint32_t count);

/* The same for a timestamp with this id, which finds the domain. */
int64_t tl_fork_bound_of_id(const struct tl_domain *domain, uint32_t id);

/* Fails with `domain_mismatch` if the timestamp, whose id finds the domain, is beyond a fork. */
bool tl_fork_check_id(struct tl_call *call, const struct tl_domain *domain, uint32_t id,
                      int64_t ticks);

/* The id that is right for every hold and timeline of the domain, also in the midst of a restart.
 */
uint32_t tl_fork_settled_id(const struct tl_domain *domain);

/* What a restart under way will make of a timestamp, if it has not yet. */
static inline int64_t tl_fork_cap(const struct tl_domain *domain, int64_t ticks) {
    return domain->restart != NULL ? tl_min(ticks, tl_fork_latest(domain)) : ticks;
}

/* Whether a restart under way has yet to end a hold, which may be NULL. */
static inline bool tl_fork_abandons(const struct tl_read_hold *hold) {
    return hold != NULL && hold->ts > tl_fork_cap(hold->domain, hold->ts);
}

/* The end of a domain's row. Reading returns whether a restart is under way. */
void tl_forks_write(const struct tl_domain *domain, struct tl_buf *out);
bool tl_forks_read(struct tl_engine *engine, struct tl_domain *domain, struct tl_reader *in);

/* Whether a timestamp is valid in a domain, by what tl_forks_write() wrote of it. */
bool tl_forks_admit(struct tl_reader *in, uint32_t first_id, uint32_t id, int64_t ticks);

#endif

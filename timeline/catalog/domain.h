/* Time domains: a global oracle tied to the log and to its waiters, and the groups of collections
 * that can be named at once. */
#ifndef TL_TIMELINE_CATALOG_DOMAIN_H
#define TL_TIMELINE_CATALOG_DOMAIN_H

#include "oracle/oracle.h"
#include "timeline/catalog/hold.h"
#include "timeline/catalog/names.h"

enum { TL_BUILT_IN_DOMAIN = 1 };

/* The collections of a domain, or of one schema in it. */
struct tl_group {
    struct tl_target target;
    struct tl_domain *domain;
    struct tl_heap members; /* by `latest` */
    uint64_t batch;         /* of the last change to the members or their uppers */
    uint64_t newest;        /* no member has a higher id */
    size_t tracked_count;   /* members with UPPER AUTO */

    /* The rest is a schema's. */
    size_t unbuilt_count; /* members that must be rebuilt */
    int64_t highest_since;
    size_t highest_count;     /* members that have it; with 0 it must be looked for */
    uint64_t counted_through; /* how many members were last found to have an id up to this one, */
    size_t counted;           /* or 0 */
    struct tl_schema *schema;
    LIST_ENTRY(tl_group) in_schema;
    UT_hash_handle hh;
};

/* The groups of one name, in every domain. */
struct tl_schema {
    LIST_HEAD(, tl_group) groups;
    UT_hash_handle hh;
    char name[];
};

struct tl_domain {
    struct tl_domain_label label;
    uint32_t first_id;          /* `label.id`, until a fork changes that */
    struct tl_forks *forks;     /* or NULL */
    struct tl_restart *restart; /* the job that is taking its objects back to a fork; or NULL */
    struct tl_read_hold *restart_hold; /* the next that this job will look at */
    struct tl_engine *engine;
    /* Parts of the catalog's budget, so that a domain with many collections can still write. */
    struct tl_tally tally;     /* of its collections and timelines */
    struct tl_tally transient; /* of its named holds, open writes and bindings */
    struct tl_tally tokens;    /* of its named writes */
    size_t written_count;      /* collections in open writes, each as often as it is in one */
    bool dropping;             /* a job is dropping all that is in it, and then the domain */
    size_t
        absent_leases; /* that may hold something in it, besides the engine's absent_everywhere */
    struct tl_row row;
    struct tl_oracle oracle;
    struct tl_rising ceiling;

    struct tl_group everything;
    struct tl_group *schemas;
    struct tl_heap sinces; /* its collections, by `since` */
    TAILQ_HEAD(, tl_read_hold) holds;
    struct tl_heap unleased; /* the holds of sessions without a lease, by timestamp */
    struct tl_grace *grace;  /* the floor that this leader has logged for those; or NULL */
    struct tl_heap capped;   /* the holds with a MAX HOLD LAG, by the highest G that it allows */
    LIST_ENTRY(tl_domain) in_capped; /* while there are any */

    LIST_HEAD(, tl_named_write) named_writes;
    struct tl_heap lost_writes; /* by timestamp */
    int64_t lost_through;       /* no write after this one was lost without being in that heap */

    struct tl_claim_count *claim_counts; /* of its collections, by epoch */
    uint64_t claims_ended_through;       /* no epoch up to this one is good in it */

    int64_t next_warning_ns;      /* of writers that wait for its clock; monotonic */
    struct tl_heap waits;         /* for G to reach their key */
    struct tl_wait_queue writers; /* `next` calls in line for the clock */
    int64_t writers_resume_at;    /* the now() that the first of them needs */
    struct tl_timer timer;

    UT_hash_handle hh, by_id;
};

/* Id 0 makes the stand-in for constant collections, which is in no table and has no row. */
struct tl_domain *tl_domain_add(struct tl_engine *engine, uint32_t id, struct tl_str name,
                                struct tl_oracle_record record);

/* It must have no collections, holds or waits left. Its row is the caller's business. */
void tl_domain_free(struct tl_engine *engine, struct tl_domain *domain);

void tl_domain_add_built_in(struct tl_engine *engine);

/* These return NULL if there is none. The id may be a former one: see fork.h. */
struct tl_domain *tl_domain_find(struct tl_engine *engine, struct tl_str name);
struct tl_domain *tl_domain_find_id(struct tl_engine *engine, uint32_t id);
struct tl_domain *tl_domain_of_global_timeline(struct tl_engine *engine, struct tl_str timeline);

/* Fails if there is none. An empty name is the built-in domain. */
struct tl_domain *tl_domain_get(struct tl_call *call, struct tl_str name);

/* Fails with `in_use` while a restart is at work on it, so that no call sees that half done. */
bool tl_domain_check_settled(struct tl_call *call, const struct tl_domain *domain);

/* For IF NOT EXISTS: fails if the statement has a TIME DOMAIN, and the object is in another. */
bool tl_domain_check_named(struct tl_call *call, const char *kind, const struct tl_domain *domain);

const char *tl_domain_global_timeline(const struct tl_domain *domain);

/* Only then do the timestamps of one convert to the other's. */
static inline bool tl_domains_are_clocks(const struct tl_domain *a, const struct tl_domain *b) {
    return tl_oracle_is_clock(&a->oracle) && tl_oracle_is_clock(&b->oracle);
}

/* For a reply that shows only that the domain exists. The earlier ceiling's batch is at or after
 * its creation's, and has mostly committed, where the latest is renewed all the time. */
static inline void tl_need_domain(struct tl_engine *engine, const struct tl_domain *domain) {
    tl_need(engine, domain->ceiling.earlier_batch);
}

/* Odd numbers tell these from the ids of other timelines. */
static inline struct tl_referent tl_domain_referent(const struct tl_domain *domain) {
    return (struct tl_referent){TL_TIMELINE_NAMES, domain->label.name,
                                2 * (uint64_t)domain->first_id + 1, domain->ceiling.earlier_batch};
}

/* No `since` may move in a domain in which a session of an earlier leader could bring back a hold,
 * or that is being restarted. */
bool tl_sweep_is_suspended(const struct tl_domain *domain);

/* Fails if that part of a domain has its share of the catalog's budget. */
bool tl_budget_check_catalog(struct tl_call *call, const struct tl_tally *part);

/* G, for a check that shows it to no one. */
int64_t tl_domain_peek(struct tl_engine *engine, struct tl_domain *domain);

/* G, recorded: every later write lands above it. */
int64_t tl_domain_present(struct tl_engine *engine, struct tl_domain *domain);

/* Call after moving the oracle: logs what must be, and wakes those who waited for the move. */
void tl_domain_settle(struct tl_engine *engine, struct tl_domain *domain);

/* Tells the domain that a collection is readable at `ticks`. */
void tl_domain_report(struct tl_engine *engine, struct tl_domain *domain, int64_t ticks);

/* As tl_oracle_set_parting(), and logs the new ceiling. */
void tl_domain_set_parting(struct tl_engine *engine, struct tl_domain *domain, bool parting);

/* Call after adding a waiter, so that the clock wakes it in time. */
void tl_domain_set_timer(struct tl_engine *engine, struct tl_domain *domain);

/* Fails with `domain_mismatch` unless the two domains are one. The texts say whose each is. */
bool tl_domain_check_same(struct tl_call *call, const struct tl_domain *a, const char *a_kind,
                          const char *a_name, const struct tl_domain *b, const char *b_kind,
                          const char *b_name);

#define TL_PRINTED(domain, ticks) (tl_time_print((domain)->label.type, ticks).text)

/* As TL_PRINTED, and with its ticks where they differ from that; in the engine's arena. */
const char *tl_domain_printed_fully(struct tl_engine *engine, const struct tl_domain *domain,
                                    int64_t ticks);

/* Finds or makes the group called `pattern`, "schema.*". A new one must be given a member or a
 * pin at once, and goes when it has neither. */
struct tl_group *tl_group_get(struct tl_engine *engine, struct tl_domain *domain,
                              struct tl_str pattern);
/* The first of the groups called `pattern`, which may have no members; or NULL. */
struct tl_group *tl_groups_named(struct tl_engine *engine, struct tl_str pattern);

void tl_group_free_if_unused(struct tl_group *group);

static inline struct tl_group *tl_group_of(struct tl_target *target) {
    return TL_OWNER(target, struct tl_group, target);
}

#endif

/* A look at the engine for those who watch it: totals, and the objects that are worst off.
 *
 * It moves no oracle and logs nothing. So what it shows may not be committed, and none of it may be
 * used as a timestamp. Its cost and its size do not grow with the catalog. */
#ifndef TL_TIMELINE_OBSERVE_STATS_H
#define TL_TIMELINE_OBSERVE_STATS_H

#include "base/mem.h"
#include "timeline/api/reply.h"

enum {
    TL_STATS_DOMAINS_MAX = 100,
    TL_STATS_COLLECTIONS_MAX = 300, /* of all domains together */
    TL_STATS_HOLDS_MAX = 50,
    TL_STATS_WRITES_MAX = 50,
    TL_STATS_MARKS_MAX = 4,    /* holds listed with a collection */
    TL_STATS_LOOKS_MAX = 4096, /* objects passed in each search for the worst */
};

/* A hold or another limit on a `since`, in the words of EXPLAIN COMPACTION. */
struct tl_bound_stats {
    const char *kind;
    const char *name;   /* or NULL */
    const char *holder; /* or NULL */
    int64_t ts;
    int64_t age_ns; /* how long it has stood there; or -1 */
};

struct tl_collection_stats {
    const char *name;
    int64_t since;
    int64_t upper; /* unless it is closed */
    int64_t lag;   /* of upper - 1 behind G, and 0 if it is not behind */
    int64_t debt;  /* how much further `since` could go if nothing held it */
    bool closed;
    bool upper_auto;
    struct tl_bound_stats limit;                     /* the one that stops `since` */
    struct tl_bound_stats holds[TL_STATS_MARKS_MAX]; /* the lowest first */
    size_t hold_count;
};

struct tl_domain_stats {
    const struct tl_domain_label *label;
    int64_t present; /* G */
    int64_t step_ns; /* 0 unless it is a clock */
    size_t collection_total;
    /* All if there is room. Otherwise those with the lowest uppers, and those with the lowest
     * sinces that could move. */
    struct tl_collection_stats *collections;
    size_t collection_count;
};

struct tl_hold_stats {
    const struct tl_domain_stats *domain;
    struct tl_bound_stats bound;
    int64_t lag;         /* behind G, and 0 if it is not behind */
    const char *targets; /* as a short list for a person */
};

struct tl_write_stats {
    const struct tl_domain_label *domain;
    int64_t ts;
    int64_t age_ns;
    const char *holder;
    const char *collections; /* as a short list for a person */
    bool orphaned;
};

struct tl_stats {
    size_t domain_total, collection_total, timeline_total, named_hold_total, write_total;
    size_t sessions, absent_sessions;
    size_t orphaned_writes; /* among the first TL_STATS_LOOKS_MAX */

    struct tl_domain_stats domains[TL_STATS_DOMAINS_MAX];
    size_t domain_count;
    /* Those that a client placed come first, and of each sort those that have stood longest. */
    struct tl_hold_stats holds[TL_STATS_HOLDS_MAX];
    size_t hold_count;
    /* Orphans first, and of each sort the oldest. */
    struct tl_write_stats writes[TL_STATS_WRITES_MAX];
    size_t write_count;
};

struct tl_engine;

/* The result is in `arena`, and borrows names from the engine until that next runs. */
const struct tl_stats *tl_engine_stats(struct tl_engine *engine, struct tl_arena *arena);

#endif

/* The inside of the engine, shared by the files of timeline/ and by no one else.
 *
 * Two words recur. G is the present of a domain's global timeline (oracle/oracle.h). A collection's
 * `latest` is its upper - 1: the newest time that can be read without waiting. */
#ifndef TL_TIMELINE_CATALOG_STATE_H
#define TL_TIMELINE_CATALOG_STATE_H

#include <sys/queue.h>

#include "base/hash.h"
#include "base/heap.h"
#include "base/number.h"
#include "timeline/api/host.h"
#include "timeline/catalog/budget.h"
#include "timeline/catalog/collection_index.h"
#include "timeline/catalog/image.h"
#include "timeline/catalog/journal.h"

/* As a frontier, a hold or a distance: one that bounds nothing. */
#define TL_NO_BOUND INT64_MAX

#define TL_OBJECT_ID_MAX (UINT64_C(1) << 62)

struct tl_collection;
struct tl_domain;
struct tl_engine;
struct tl_read_hold;
struct tl_wait;

struct tl_timer {
    struct tl_heap_node node;
    void (*fire)(struct tl_engine *engine, struct tl_timer *timer);
};

/* The one row that is not an object. */
struct tl_counters {
    struct tl_row row;
    int64_t founded_ns;       /* tells this cluster's sessions from another's */
    uint32_t next_domain_id;  /* what the next domain's id is drawn from; no lower id is */
    uint64_t session_ceiling; /* session ids are reserved in blocks, up to here */
    struct tl_identity identity;
    uint64_t last_object_id; /* of a collection, a named timeline or a named hold */
    uint64_t last_claim_epoch;
};

/* What the leader has yet to record in the history. A cycle makes one batch. A resync records every
 * open hold again, so that the history can close those whose end it missed. */
struct tl_recorder {
    struct tl_row row;
    struct tl_timer timer;
    struct tl_buf records; /* of the next batch */
    uint64_t leader_epoch, number;

    /* Each named or session hold is on one of these. */
    LIST_HEAD(tl_hold_list, tl_read_hold) untold, told;
    struct tl_hold_list due;       /* were untold, and are being gone through */
    struct tl_hold_list uncounted; /* told before the resync under way */

    bool in_resync;
    bool due_has_all; /* the resync ends once `due` and `uncounted` are empty */
    int64_t counted;  /* holds, by the latest resync */
    bool in_cycle;
    size_t holds_left, samples_left;                         /* to the cycle */
    int64_t cycle_began_ns, resync_began_ns, samples_due_ns; /* monotonic */
    struct tl_collection *next_sample;                       /* of the pass under way; or NULL */
};

/* The layers below report what has happened to an object through these, and so need not know who
 * cares. engine.c says who does. */
struct tl_listeners {
    /* A frontier has moved; or G has, which the collection's upper follows. */
    void (*frontier_moved)(struct tl_engine *engine, struct tl_collection *collection);
    void (*oracle_moved)(struct tl_engine *engine, struct tl_collection *collection);
    /* What those in `waits` wait for has reached `bound`. */
    void (*reached)(struct tl_engine *engine, struct tl_heap *waits, int64_t bound);
    /* The clock has room for the first `next` that is in line. */
    void (*clock_has_room)(struct tl_engine *engine, struct tl_domain *domain);
    /* The object is about to leave its table or list. */
    void (*leaving)(struct tl_engine *engine, void *object);
    /* A named or a session hold has got its owner, or has changed. */
    void (*hold_changed)(struct tl_engine *engine, struct tl_read_hold *hold);
    /* These come before it is freed, and of several the first counts. `hold` may be NULL. */
    void (*hold_ended)(struct tl_engine *engine, struct tl_read_hold *hold, const char *outcome);
    void (*wait_ended)(struct tl_engine *engine, struct tl_wait *wait, const char *outcome);
};

struct tl_engine {
    struct tl_engine_limits limits;
    struct tl_listeners tell;
    struct tl_loader *loader; /* until it is loaded */
    struct tl_zones zones;
    struct tl_moment moment;
    /* The built-in domain's clock, for the times that people are shown. The majority's time would
     * not do: it drops for as long as one of two nodes that answer has a clock that is behind. */
    int64_t now_ns;
    /* The time for which the cluster has served, from an arbitrary start. TTLs and timeouts count
     * on it, so neither a wall clock nor downtime uses them up. */
    int64_t served_ns;
    struct tl_epoch *epoch; /* this leader's, with the earlier ones behind it */
    struct tl_domain *built_in;
    struct tl_journal journal;
    struct tl_counters counters;
    struct tl_heap timers; /* by monotonic time */
    uint64_t serial;       /* the latest given to a target */

    /* The catalog, as hash tables. */
    struct tl_domain *domains;
    struct tl_domain *domains_by_id; /* by `first_id` */
    struct tl_fork *forks;           /* by the id that each began */
    struct tl_collection_index collections;
    struct tl_schema *schemas;
    struct tl_timeline *timelines; /* without temporary and global ones */
    struct tl_named_hold *named_holds;
    struct tl_lease *leases;
    struct tl_heap tombstones; /* among those; the earliest first */
    int64_t last_tombstone;
    struct tl_write *writes;          /* by timestamp */
    struct tl_write *writes_by_token; /* those that have one */
    struct tl_lost_write *lost_writes;
    struct tl_named_write *named_writes;
    struct tl_token_heir *token_heirs;
    LIST_HEAD(, tl_grace) graces;
    struct tl_reclock_map *reclock_maps;
    struct tl_account *accounts;

    struct tl_domain *constants; /* stands in for the domain that constant collections lack */
    struct tl_heap expiries;     /* named holds, by served time */
    struct tl_heap ended_writes; /* named ones, by the served time at which they are forgotten */
    struct tl_heap lost_holds;   /* named holds that are lost, by the served time of that */
    LIST_HEAD(, tl_domain) capped_domains; /* those with a hold that has a MAX HOLD LAG */

    struct tl_sweep {
        struct tl_timer timer;
        TAILQ_HEAD(, tl_timeline) timelines;     /* all, temporary ones too */
        TAILQ_HEAD(, tl_collection) collections; /* those whose `since` could move */
        size_t timeline_count, collection_count;
        size_t timelines_left, collections_left; /* in the pass under way */
    } sweep;

    struct tl_recorder recorder;

    TAILQ_HEAD(, tl_session) sessions;
    TAILQ_HEAD(, tl_session) flagged; /* their owners have an event coming */
    TAILQ_HEAD(tl_wait_queue, tl_wait) woken;
    uint64_t last_session_id;
    size_t absent_leases;              /* sessions of an earlier leader that may still resume */
    size_t absent_everywhere;          /* those that may hold something in any domain */
    struct tl_session *sessions_by_id; /* by the id that each began with */
    size_t session_count;              /* without those that have ended or only linger */

    struct tl_tally sessions_tally, catalog_tally;

    /* Long work: see job.h. */
    struct tl_heap jobs; /* in the order in which they yielded */
    size_t work;         /* done in the slice under way */
    struct tl_pass {
        size_t waits, timers, job_work, report_work;
    } pass; /* what tl_engine_poll() has done since it last returned false */
    TAILQ_HEAD(, tl_report_job) reports; /* the oldest first */
    struct tl_report_job *spent_report;  /* the latest reply may borrow from it */
    struct tl_buf graveyard;             /* dropped collections that a report may point to */
    struct tl_timer burial;
    LIST_HEAD(, tl_drop) drops;
    uint64_t restart_batch; /* of the latest step of a restart, which every reply needs */

    /* Of the request in hand. */
    struct tl_arena arena;
    struct tl_reply reply;
    struct tl_fault fault;
    struct tl_table table;
    struct tl_buf item; /* of its session's resume state, while that is written */
};

/* One request being run. Its handler fills engine->reply, or returns false with engine->fault. A
 * handler that fails has changed nothing. */
struct tl_call {
    struct tl_engine *engine;
    struct tl_session *session;
    const struct tl_request *request;
    bool waits;     /* set by a handler that will answer later */
    bool tentative; /* a `next` then fails, and need not say why, where it would wait */
};

#define TL_REFUSE(call, code, ...) TL_FAIL(&(call)->engine->fault, code, __VA_ARGS__)

static inline void tl_need(struct tl_engine *engine, uint64_t batch) {
    tl_journal_need(&engine->journal, batch);
}

/* For a reply that shows what is absent, or that has looked at too much to keep track. */
static inline void tl_need_everything(struct tl_engine *engine) {
    tl_need(engine, tl_journal_latest(&engine->journal));
}

static inline void tl_timer_start(struct tl_engine *engine, struct tl_timer *timer,
                                  int64_t delay_ns) {
    tl_heap_set(&engine->timers, &timer->node,
                tl_add_clamped(engine->moment.monotonic_ns, tl_max(delay_ns, 1)));
}

static inline void tl_timer_stop(struct tl_engine *engine, struct tl_timer *timer) {
    tl_heap_remove(&engine->timers, &timer->node);
}

static inline int64_t tl_elapsed_ns(const struct tl_engine *engine, int64_t monotonic_ns) {
    return engine->moment.monotonic_ns - monotonic_ns;
}

/* What the clock is expected to show when the served time reaches `served_ns`; or TL_NEVER. */
static inline int64_t tl_clock_at_served(const struct tl_engine *engine, int64_t served_ns) {
    return served_ns == TL_NEVER
               ? TL_NEVER
               : tl_add_clamped(engine->now_ns, tl_sub_clamped(served_ns, engine->served_ns));
}

/* For a new collection, named timeline or named hold. One whose row has no id has the id 0. */
static inline uint64_t tl_new_object_id(struct tl_engine *engine) {
    tl_journal_renew(&engine->journal, &engine->counters.row);
    return ++engine->counters.last_object_id;
}

static inline uint64_t tl_engine_random(struct tl_engine *engine) {
    return tl_hash_number(engine->limits.seed++);
}

/* Makes the reply a table, and returns it to be filled. */
static inline struct tl_table *tl_reply_table(struct tl_call *call) {
    struct tl_engine *engine = call->engine;
    engine->table = tl_table_of(&engine->arena, tl_request_columns(call->request));
    engine->reply.shape = TL_SHAPE_TABLE;
    engine->reply.table = &engine->table;
    return &engine->table;
}

/* Adds to the frontiers of the engine's reply. */
static inline void tl_reply_add_frontier(struct tl_engine *engine, struct tl_frontier_state state) {
    struct tl_reply *reply = &engine->reply;
    struct tl_frontier_state *states = tl_arena_grow(&engine->arena, (void *)reply->frontiers,
                                                     reply->frontier_count, sizeof state);
    states[reply->frontier_count++] = state;
    reply->frontiers = states;
}

static inline void tl_leaving(struct tl_engine *engine, void *object) {
    if (!TAILQ_EMPTY(&engine->reports)) {
        engine->tell.leaving(engine, object);
    }
}

/* Hash tables whose key is a name. */
#define TL_FIND(table, name, found) HASH_FIND(hh, table, (name).data, (unsigned)(name).size, found)
#define TL_ADD(table, name, item) HASH_ADD_KEYPTR(hh, table, name, (unsigned)strlen(name), item)

#endif

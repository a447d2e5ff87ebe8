/* The rules of timelines and holds, stated naively: plain arrays, and loops over all of them. */
#ifndef TL_TESTS_TIMELINE_MODEL_H
#define TL_TESTS_TIMELINE_MODEL_H

#include "op.h"

enum { FORKS_MAX = 64 };

struct collection {
    int id;
    bool exists, constant, closed;
    int64_t since, upper, retain, lag;
    unsigned inputs;
    bool inputs_lost, unbuilt;
};

struct timeline {
    int id;
    bool exists, fast, holds;
    struct list scope;
    int64_t last, staleness, lag, held_at;
    int64_t overdue_at, overdue_ms; /* a session's hold must have reached the one by the other */
};

struct hold {
    enum { FREE, HELD, FADING, LOST } state; /* FADING: lost, but its client may not know */
    unsigned on;
    int domain;
    bool schema; /* it keeps later members back too */
    int64_t at, ends_ms;
    int64_t lag; /* of a named hold */
    bool broken; /* another session dropped one of its collections */
    bool missed; /* the same, in a copy that its client got before */
    int id;      /* of a named hold; or of the pending one that a read waits for */
    bool forked; /* a restart has abandoned it, in such a copy */
    bool pending;
};

struct slot {
    struct hold hold;
    bool waiting, needs_oracle, dropped;
    enum op_kind kind;
    int64_t timeout_at_ms;
};

struct transaction {
    enum { OUTSIDE, BEGUN, FIXED, ENDED } state;
    struct hold hold;
    struct list scope; /* in place of the hold's `on`, as it may cover collections yet to come */
    bool acquired, needs_oracle;
    unsigned read;
    int64_t began_ms, used_ms, check_at_ms;
};

struct session {
    enum tl_isolation isolation;
    unsigned timelines; /* none is mz_temp */
    int home;           /* the domain of a call that has none */
    int losses;
    struct timeline own[TIMELINES];
    int known_collections[COLLECTIONS], known_timelines[TIMELINES], known_holds[DOMAINS]; /* ids */
    int spared; /* by the last DROP that was refused as stale */
    uint64_t epochs[CLAIMABLES];
    unsigned local_claims; /* they end with the transaction */
    struct slot slots[SLOTS];
    struct transaction transaction;
};

struct lease {
    bool exists;
    bool awaited;     /* by a new leader */
    unsigned domains; /* in which it is awaited; the engine may list more than it must */
    int losses;
    int64_t heard_ms, waited_ms;
    struct session told; /* what its client knows */
};

struct model {
    int64_t clock_raised, raised_ms; /* how far a finalize has put the clock's G, and when */
    int64_t now_ms, sweep_at_ms;
    int64_t reported; /* now() of the LSN domain */
    int64_t forks[FORKS_MAX];
    uint32_t fork_count;
    int last_id;
    uint64_t last_epoch;
    struct claim {
        int id; /* of the object that it was made on */
        uint64_t epoch;
    } claims[CLAIMABLES];
    struct collection collections[COLLECTIONS];
    struct timeline timelines[TIMELINES];
    struct hold holds[DOMAINS];
    struct session sessions[SESSIONS];
    struct lease leases[SESSIONS];
    struct outcome late[SESSIONS][SLOTS]; /* answers to reads that waited, until collected */
};

void model_open(struct model *model);
struct outcome model_run(struct model *model, const struct op *op);

/* The engine may record G more often than it must. */
int64_t model_record(struct model *model, int domain);

/* Shared by the parts of the model. */

#define FAULT_IF(condition, code) ((condition) ? FAULT(code) : 0U)

static inline struct outcome done_unless(unsigned faults) {
    return (struct outcome){.kind = faults != 0 ? REFUSED : DONE, .faults = faults};
}

/* The session relies on the object with this id, and must not have known another by its name. */
static inline unsigned refer(int *known, int id) {
    *known = *known != 0 ? *known : id;
    return FAULT_IF(*known != id, UNKNOWN_OBJECT);
}

static inline unsigned check_not_stale(int known, int id) {
    return refer(&known, id);
}

/* Ids are of all kinds together. */
static inline unsigned check_not_stale_to_drop(struct session *session, int known, int id) {
    unsigned faults = session->spared == id ? 0 : check_not_stale(known, id);
    session->spared = faults != 0 ? id : session->spared;
    return faults;
}

static inline bool is_lost(const struct transaction *transaction) {
    return transaction->state == ENDED || transaction->hold.broken;
}

/* model_oracle.c. A `domain` of -1 is that of a call which has none. */
struct timeline *model_timeline(struct model *model, int session, int index);
struct timeline model_new_timeline(int domain);
int64_t model_peek(const struct model *model, int domain);
int64_t model_wish(struct model *model, const struct timeline *timeline, int domain,
                   int64_t readable);
unsigned model_use_timelines(struct model *model, int session, int domain);
unsigned model_check_timelines(struct model *model, int session, unsigned used);
int64_t model_peek_timelines(struct model *model, int session, unsigned used);
void model_finalize(struct model *model, int session, unsigned used, int64_t ticks);
struct outcome model_stamp(struct model *model, const struct op *op);

static inline int domain_of_timelines(unsigned set) {
    return __builtin_ctz(set) / SORTS;
}

static inline bool is_global(unsigned timelines) {
    return __builtin_ctz(timelines) % SORTS == GLOBAL;
}

/* model_catalog.c. Sets of collections leave out the constant ones. */
unsigned model_timed(const struct model *model);
unsigned model_covered(const struct model *model, struct list scope, int domain);
unsigned model_resolve(const struct model *model, const struct op *op, unsigned *set);
int64_t model_highest_since(const struct model *model, unsigned set);
unsigned model_check_new_since(struct model *model, int index, int64_t since);
int64_t model_lowest_readable(const struct model *model, unsigned set); /* or FOREVER */
struct outcome model_define_collection(struct model *model, const struct op *op);
struct outcome model_drop_collection(struct model *model, const struct op *op);
struct outcome model_advance(struct model *model, const struct op *op);
struct outcome model_define_timeline(struct model *model, const struct op *op);
struct outcome model_change_hold(struct model *model, const struct op *op);

/* A hold on constants may be in another domain than the one whose unit its cap is spelled in. */
static inline unsigned model_check_cap(const struct op *op, int domain) {
    return FAULT_IF(op->lag != ABSENT && op->lag != FOREVER && op->domain == CLOCK &&
                        domain != CLOCK,
                    INVALID_ARGUMENT);
}

static inline bool is_past_cap(const struct model *model, int domain, int64_t at, int64_t lag) {
    return tl_add_clamped(at, lag) < model_peek(model, domain);
}

/* model_claim.c. The second makes a change, unless that is fenced. */
struct outcome model_claim(struct model *model, const struct op *op);
struct outcome model_as_owner(struct model *model, const struct op *op,
                              struct outcome (*change)(struct model *, const struct op *));
void model_end_local_claims(struct session *session);
unsigned model_check_new_hold(const struct model *model, const struct op *op);

/* model_fork.c */
struct outcome model_restart(struct model *model, const struct op *op);
struct outcome model_rebuilt(struct model *model, const struct op *op);
unsigned model_check_built(const struct model *model, unsigned set);
unsigned model_check_forks(const struct model *model, const struct op *op);

/* model_read.c */
struct outcome model_read(struct model *model, const struct op *op);
struct outcome model_begin(struct model *model, const struct op *op);
void model_follow_settings(struct model *model, int session);
void model_end_wait(struct model *model, int session, int index, unsigned faults);
void model_drop_abandoned_holds(struct model *model);
void model_wake(struct model *model);

/* model_sweep.c. `on` chooses the timelines that cover one of those collections, or 0 all. */
void model_raise_hold(struct model *model, struct timeline *timeline, int domain);
void model_raise_holds(struct model *model, unsigned on);
int64_t model_lowest_hold(const struct model *model, int collection);
bool model_is_suspended(const struct model *model, int domain);
unsigned model_domains_held(const struct session *session);
void model_sweep(struct model *model);

#endif

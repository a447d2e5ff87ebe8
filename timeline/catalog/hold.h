/* Read holds: one record for every kind of holder.
 *
 * A hold is pinned to targets, and a target is a collection or a whole group of them. So a hold
 * on a domain is one pin however many collections it has, and the lowest hold on a collection is
 * the least of three heaps: its own, its schema's and its domain's. */
#ifndef TL_TIMELINE_CATALOG_HOLD_H
#define TL_TIMELINE_CATALOG_HOLD_H

#include "timeline/catalog/state.h"

struct tl_target {
    char *name;           /* "orders", "prod.*", or "*" for a domain */
    uint64_t serial : 63; /* orders a hold's pins */
    bool is_group : 1;
    struct tl_heap pins;
};

#define TL_NEW_TARGET_SERIAL(engine) (++(engine)->serial & INT64_MAX)

struct tl_targets {
    struct tl_target **items; /* in the engine's arena */
    size_t count;
};

struct tl_pin {
    struct tl_heap_node node;
    uint64_t serial;
    struct tl_target *target; /* NULL once it is dropped */
    struct tl_read_hold *hold;
};

/* Beside each, the type of the hold's `owner`. */
enum tl_holder {
    TL_HOLDER_READ,        /* tl_wait */
    TL_HOLDER_ACQUIRE,     /* tl_acquired */
    TL_HOLDER_TRANSACTION, /* tl_session */
    TL_HOLDER_TIMELINE,    /* tl_timeline */
    TL_HOLDER_NAMED,       /* tl_named_hold */
    TL_HOLDER_INPUTS,      /* tl_collection */
    TL_HOLDER_READS,       /* tl_reads */
    TL_HOLDER_GRACE,       /* tl_grace */
};

/* Why the server has ended a hold. These numbers are stored. */
enum tl_hold_loss { TL_HOLD_STANDS, TL_HOLD_EXPIRED, TL_HOLD_LAGGED, TL_HOLD_FORKED };

struct tl_read_hold {
    enum tl_holder holder;
    void *owner;
    struct tl_domain *domain;
    int64_t ts;        /* TL_NO_BOUND: it holds nothing back, and only lists its targets */
    int64_t placed_ns; /* when it came to `ts`, by the engine's now_ns */
    int64_t served_ns; /* when it was made, by the engine's served_ns */
    TAILQ_ENTRY(tl_read_hold) in_domain;
    LIST_ENTRY(tl_read_hold) in_recorder;
    bool recorded;                   /* it is on one of those lists */
    struct tl_heap_node in_unleased; /* its domain's, if it is of a session without a lease */
    struct tl_heap_node in_capped;   /* its domain's */
    int64_t max_lag;        /* how far behind G it may be before it is lost; or TL_NO_BOUND */
    struct tl_tally *tally; /* that it counts towards, or NULL */
    size_t bytes;
    /* A read's "schema.*" stands for the collections that the schema had then. It waits for those,
     * and is lost with any of them, though it keeps later ones back too. */
    bool of_members;
    uint64_t newest; /* the highest of their ids */
    size_t members;  /* how many are left */
    size_t pin_count;
    struct tl_pin pins[];
};

void tl_targets_add(struct tl_engine *engine, struct tl_targets *targets, struct tl_target *target);

/* Adds the hold's targets. */
void tl_targets_add_held(struct tl_engine *engine, struct tl_targets *targets,
                         const struct tl_read_hold *hold);

/* Puts them in the order of a hold's pins, and takes out repeats. A copy of `*targets` with the
 * old count still lists each of them. */
void tl_targets_settle(struct tl_targets *targets);

/* Checks nothing against `since`. `targets` may repeat, and is reordered. */
struct tl_read_hold *tl_hold_place(struct tl_engine *engine, enum tl_holder holder, void *owner,
                                   struct tl_domain *domain, struct tl_targets targets, int64_t ts);

/* The same, but "schema.*" stands for the collections that it has now: see `of_members`. */
struct tl_read_hold *tl_hold_place_read(struct tl_engine *engine, enum tl_holder holder,
                                        void *owner, struct tl_domain *domain,
                                        struct tl_targets targets, int64_t ts);

/* Counts it towards `tally` until it is freed. A second call does nothing. */
void tl_hold_charge(struct tl_read_hold *hold, struct tl_tally *tally);

void tl_hold_move(struct tl_engine *engine, struct tl_read_hold *hold, int64_t ts);

/* Sets its `max_lag`, which the sweep enforces. Only for a named hold, or one on inputs. */
void tl_hold_cap(struct tl_read_hold *hold, int64_t max_lag);

/* Fails if a hold at `ts` would be past such a cap from the start. */
bool tl_hold_check_within_cap(struct tl_call *call, struct tl_domain *domain, int64_t ts,
                              int64_t max_lag);

/* Takes the pin's target out of its hold. */
void tl_pin_remove(struct tl_pin *pin);

/* Accepts NULL. */
void tl_hold_free(struct tl_read_hold *hold);

bool tl_hold_pins(const struct tl_read_hold *hold, const struct tl_target *target);

/* Whether its targets are exactly these. A NULL hold has none. */
bool tl_hold_is_on(const struct tl_read_hold *hold, struct tl_targets targets);

static inline struct tl_pin *tl_target_pin(const struct tl_target *target, uint32_t index) {
    return TL_OWNER(target->pins.entries[index].node, struct tl_pin, node);
}

/* The names of its targets, as a list for a person; in the engine's arena. */
const char *tl_hold_target_names(struct tl_engine *engine, const struct tl_read_hold *hold);

/* The same as the value of an option. `hold` may be NULL. */
const char *tl_name_list(struct tl_engine *engine, const struct tl_read_hold *hold);

#endif

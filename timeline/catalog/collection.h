/* Collections and their two frontiers. */
#ifndef TL_TIMELINE_CATALOG_COLLECTION_H
#define TL_TIMELINE_CATALOG_COLLECTION_H

#include "timeline/catalog/claim.h"
#include "timeline/catalog/domain.h"

/* What a collection with UPPER AUTO has besides, until it is closed. Its upper - 1 is the lower of
 * G and `latest`, which here is only one less than its lowest open write. */
struct tl_tracker {
    struct tl_heap writes; /* by their first timestamp */
    int64_t timeout_ns;    /* WRITE TIMEOUT, or TL_NO_BOUND */
};

/* What few collections of a large catalog have. The others share one that is blank. */
struct tl_collection_extras {
    struct tl_claim claim;
    struct tl_read_hold *inputs; /* or NULL */
    int64_t max_hold_lag;        /* of that hold, in ticks; or TL_NO_BOUND */
    struct tl_tracker *tracker;  /* or NULL */
    struct tl_heap waits;        /* for `latest` to reach their key */
    LIST_HEAD(, tl_watched) watchers;
};

/* There may be millions, so each byte counts. */
struct tl_collection {
    struct tl_target target;
    struct tl_row row;
    struct tl_domain *domain;
    struct tl_group *schema; /* or NULL */
    uint64_t id;

    int64_t since;                             /* the highest proposed */
    struct tl_rising latest;                   /* upper - 1, or TL_NO_BOUND once it is closed */
    int64_t retain;                            /* RETAIN HISTORY, in ticks */
    const struct tl_collection_extras *extras; /* changed through tl_collection_own_extras() */

    TAILQ_ENTRY(tl_collection) in_sweep;
    TAILQ_ENTRY(tl_collection) in_index;
    struct tl_collection *next_in_bucket;
    unsigned hash;
    struct tl_heap_node in_domain, in_schema, in_sinces;
    bool is_in_sweep : 1;
    enum tl_hold_loss inputs_loss : 2; /* once their hold is lost, it only lists its inputs */
    bool unbuilt : 1;  /* its `since` had passed a fork, and it has not been rebuilt */
    bool dropping : 1; /* a job is taking it out of holds and writes */
    bool dropped : 1;  /* only its name and its id are left, for the reports under way */
    char name[];       /* its target's */
};

/* In the engine's arena. */
struct tl_collections {
    struct tl_collection **items;
    size_t count;
    struct tl_range {
        size_t first, end;
    } *schemas; /* the items that each pattern gave */
    size_t schema_count;
};

static inline struct tl_collection *tl_collection_of(struct tl_target *target) {
    return TL_OWNER(target, struct tl_collection, target);
}

static inline struct tl_referent tl_collection_referent(const struct tl_collection *collection) {
    return (struct tl_referent){TL_COLLECTION_NAMES, collection->name, collection->id,
                                collection->latest.earlier_batch};
}

static inline bool tl_collection_is_closed(const struct tl_collection *collection) {
    return collection->latest.value == TL_NO_BOUND && collection->extras->tracker == NULL;
}

/* Its upper - 1, or TL_NO_BOUND once it is closed. */
static inline int64_t tl_collection_latest(struct tl_engine *engine,
                                           const struct tl_collection *collection) {
    return collection->extras->tracker == NULL
               ? collection->latest.value
               : tl_min(collection->latest.value, tl_domain_present(engine, collection->domain));
}

static inline bool tl_collection_is_constant(const struct tl_collection *collection) {
    return collection->domain->label.id == 0;
}

static inline bool tl_collection_is_dropping(const struct tl_collection *collection) {
    return collection->dropping || collection->domain->dropping;
}

/* Whether the name is "schema.*". */
bool tl_is_pattern(struct tl_str name);

/* Whether it is that or "*". No collection has such a name. */
static inline bool tl_names_group(struct tl_str name) {
    return tl_str_is(name, "*") || tl_is_pattern(name);
}

/* The "schema.*" that covers a collection's name, in `room`; empty if the name has no schema. */
struct tl_str tl_pattern_of(struct tl_str name, char room[TL_NAME_SIZE_MAX + 1]);

/* Neither this nor tl_collection_free() touches the journal. */
struct tl_collection *tl_collection_add(struct tl_engine *engine, struct tl_str name, uint64_t id,
                                        struct tl_domain *domain, int64_t since, int64_t latest,
                                        int64_t retain);

/* Nothing may be pinned to it, wait for it or watch it. */
void tl_collection_free(struct tl_engine *engine, struct tl_collection *collection);

struct tl_collection_extras *tl_collection_own_extras(struct tl_collection *collection);

/* These touch no journal. */
void tl_collection_set_claim(struct tl_collection *collection, struct tl_claim claim);
void tl_collection_set_max_hold_lag(struct tl_collection *collection, int64_t max_hold_lag);

static inline struct tl_collection *tl_collection_find(const struct tl_engine *engine,
                                                       struct tl_str name) {
    return tl_collection_index_find(&engine->collections, name);
}

/* Fails if there is none. */
struct tl_collection *tl_collection_get(struct tl_call *call, struct tl_str name);

/* Fails for a list of collections that is empty or too long. */
bool tl_names_check_count(struct tl_call *call, size_t count);

/* As tl_groups_named(), but fails if none of them has a member. */
struct tl_group *tl_schema_get(struct tl_call *call, struct tl_str pattern);

static inline struct tl_collection *tl_group_member(const struct tl_group *group, uint32_t index) {
    struct tl_heap_node *node = group->members.entries[index].node;
    return group->schema != NULL ? TL_OWNER(node, struct tl_collection, in_schema)
                                 : TL_OWNER(node, struct tl_collection, in_domain);
}

/* Looks up a list in its order. A pattern gives its schema's collections, in no order. */
bool tl_collections_get(struct tl_call *call, struct tl_names names, struct tl_collections *found);

/* Checks that all but the constant ones are in one domain, and lists them as targets. `*domain`
 * is NULL if all are constant. */
bool tl_collections_bounding(struct tl_call *call, struct tl_collections collections,
                             struct tl_targets *targets, struct tl_domain **domain);

/* These log the change and tell everyone who waits for it. The new value is higher. */
void tl_collection_raise_latest(struct tl_engine *engine, struct tl_collection *collection,
                                int64_t latest);
void tl_collection_raise_since(struct tl_engine *engine, struct tl_collection *collection,
                               int64_t since);

/* Takes its frontiers back to the fork that its domain is being restarted at. It may be repeated.
 */
void tl_collection_fork(struct tl_engine *engine, struct tl_collection *collection);

/* This does not touch the journal. */
void tl_collection_set_unbuilt(struct tl_collection *collection, bool unbuilt);

/* Fails with `compacted` if it must be rebuilt. */
bool tl_collection_check_built(struct tl_call *call, const struct tl_collection *collection);

/* Makes an unbuilt one readable at `ts`, which is not below its `since`, and at nothing earlier. */
void tl_collection_rebuild(struct tl_engine *engine, struct tl_collection *collection, int64_t ts);

/* Gives a new collection UPPER AUTO. It must have been added with a `latest` of TL_NO_BOUND. */
void tl_collection_track(struct tl_collection *collection, int64_t timeout_ns);

/* Call after a change to its open writes, which the caller has put in the journal. */
void tl_collection_writes_changed(struct tl_engine *engine, struct tl_collection *collection);

/* Has the watchers and the inputs of a collection with UPPER AUTO catch up with G. */
void tl_collection_follow_oracle(struct tl_engine *engine, struct tl_collection *collection);

/* Closes a collection with UPPER AUTO. It must have no open write. */
void tl_collection_close_tracked(struct tl_engine *engine, struct tl_collection *collection);

/* Where a collection with these frontiers holds its inputs. */
static inline int64_t tl_inputs_held_at(int64_t since, int64_t latest) {
    return tl_max(since, latest);
}

/* Its hold on its inputs ends, and until they are set again it cannot advance. Touches no journal.
 */
void tl_collection_lose_inputs(struct tl_engine *engine, struct tl_collection *collection,
                               enum tl_hold_loss loss);

/* Fails with `hold_lost` after that. */
bool tl_collection_check_inputs_held(struct tl_call *call, const struct tl_collection *collection);

/* Replaces its inputs, and holds the new ones. */
void tl_collection_set_inputs(struct tl_engine *engine, struct tl_collection *collection,
                              struct tl_targets inputs);

/* The lowest hold on it, or TL_NO_BOUND. */
int64_t tl_collection_lowest_hold(const struct tl_collection *collection);

bool tl_collection_is_held_by(const struct tl_collection *collection,
                              const struct tl_read_hold *hold);

/* As `unbuilt`, but also if a restart under way has yet to come to it. */
bool tl_collection_needs_rebuild(const struct tl_collection *collection);

/* Its frontiers, for a reply, which then waits until they are committed. */
struct tl_frontier_state tl_collection_state(struct tl_engine *engine,
                                             const struct tl_collection *collection);

/* The same for one that is gone. */
struct tl_frontier_state tl_dropped_state(struct tl_engine *engine, const char *name);

/* Adding and removing a collection may be repeated. */
void tl_sweep_add_collection(struct tl_engine *engine, struct tl_collection *collection);

void tl_sweep_remove_collection(struct tl_engine *engine, struct tl_collection *collection);

/* The highest `since` that RETAIN HISTORY allows, counting back from `frontier`. */
int64_t tl_sweep_retained(const struct tl_collection *collection, int64_t frontier);

#endif

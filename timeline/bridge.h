/* The bindings from one time domain to another, and those who wait for the next. */
#ifndef TL_TIMELINE_BRIDGE_H
#define TL_TIMELINE_BRIDGE_H

#include "timeline/domain.h"

/* Everything before `from` in one domain is visible by `to` in the other. */
struct tl_span {
    int64_t from, to;
};

struct tl_binding {
    struct tl_row row;
    struct tl_bridge *bridge;
    struct tl_span at;
    struct tl_span earliest; /* of those folded into it; or `at` */
};

struct tl_bridge {
    struct tl_domain *source, *target; /* the key */
    struct tl_buf bindings;            /* pointers, both sides rising */
    struct tl_heap waits;              /* for a binding whose `from` is above their key */
    UT_hash_handle hh;
};

static inline size_t tl_bridge_count(const struct tl_bridge *bridge) {
    return bridge->bindings.size / sizeof(struct tl_binding *);
}

static inline struct tl_binding *tl_bridge_binding(const struct tl_bridge *bridge, size_t index) {
    return ((struct tl_binding **)(void *)bridge->bindings.data)[index];
}

/* Finds or makes it. One that has neither bindings nor waits goes at the next sweep. */
struct tl_bridge *tl_bridge_get(struct tl_engine *engine, struct tl_domain *source,
                                struct tl_domain *target);

/* Puts a binding at the end, and touches no journal. */
struct tl_binding *tl_bridge_append(struct tl_bridge *bridge, struct tl_span at);

/* The first binding whose `from` is at least this; or NULL. */
struct tl_binding *tl_bridge_reaching(const struct tl_bridge *bridge, int64_t from);

/* Sorts bindings that were appended as they were stored. Returns whether both sides rise. */
bool tl_bridges_sort(struct tl_engine *engine);

/* Folds the bindings at or below every `since` of their target domain into the last of them,
 * until the slice ends. */
void tl_bridges_fold(struct tl_engine *engine);

/* A domain that it has a binding with, either way; or NULL. */
const struct tl_domain *tl_bridges_partner(const struct tl_engine *engine,
                                           const struct tl_domain *domain);

/* Deletes the bindings from and to the domain, and wakes those who wait for one. Returns false if
 * the slice ends first. */
bool tl_bridges_drop(struct tl_engine *engine, const struct tl_domain *domain);

/* Frees them all. No one may be waiting. */
void tl_bridges_free(struct tl_engine *engine);

#endif

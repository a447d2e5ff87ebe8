/* The bindings from one time domain to another, and those who wait for the next. */
#ifndef TL_TIMELINE_CATALOG_RECLOCK_MAP_H
#define TL_TIMELINE_CATALOG_RECLOCK_MAP_H

#include "timeline/catalog/domain.h"

/* Everything before `from` in one domain is visible by `to` in the other. */
struct tl_span {
    int64_t from, to;
};

struct tl_binding {
    struct tl_row row;
    struct tl_reclock_map *map;
    struct tl_span at;
    struct tl_span earliest; /* of those folded into it; or `at` */
    bool owned;              /* it was made under a claim */
};

struct tl_reclock_map {
    struct tl_domain *source, *target; /* the key */
    struct tl_buf bindings;            /* pointers, both sides rising */
    struct tl_heap waits;              /* for a binding whose `from` is above their key */
    UT_hash_handle hh;
};

static inline size_t tl_reclock_map_count(const struct tl_reclock_map *map) {
    return map->bindings.size / sizeof(struct tl_binding *);
}

static inline struct tl_binding *tl_reclock_map_binding(const struct tl_reclock_map *map,
                                                        size_t index) {
    return ((struct tl_binding **)(void *)map->bindings.data)[index];
}

/* Finds or makes it. One that has neither bindings nor waits goes at the next sweep. */
struct tl_reclock_map *tl_reclock_map_get(struct tl_engine *engine, struct tl_domain *source,
                                          struct tl_domain *target);

/* Puts a binding at the end, and touches no journal. */
struct tl_binding *tl_reclock_map_append(struct tl_reclock_map *map, struct tl_span at);

/* The first binding whose `from` is at least this; or NULL. */
struct tl_binding *tl_reclock_map_reaching(const struct tl_reclock_map *map, int64_t from);

/* Sorts bindings that were appended as they were stored. Returns whether both sides rise. */
bool tl_reclock_maps_sort(struct tl_engine *engine);

/* Folds the bindings at or below every `since` of their target domain into the last of them,
 * until the slice ends. */
void tl_reclock_maps_fold(struct tl_engine *engine);

/* A domain that it has a binding with, either way; or NULL. */
const struct tl_domain *tl_reclock_maps_partner(const struct tl_engine *engine,
                                                const struct tl_domain *domain);

/* Deletes the bindings from and to the domain, and wakes those who wait for one. Returns false if
 * the slice ends first. */
bool tl_reclock_maps_drop(struct tl_engine *engine, const struct tl_domain *domain);

/* Leaves no binding that says anything of the domain's timestamps above `at`, and wakes those who
 * wait for one. Returns false if the slice ends first. */
bool tl_reclock_maps_fork(struct tl_engine *engine, const struct tl_domain *domain, int64_t at);

/* Frees them all. No one may be waiting. */
void tl_reclock_maps_free(struct tl_engine *engine);

#endif

#include "timeline/catalog/reclock_map.h"

#include "timeline/catalog/job.h"

enum { KEY_SIZE = offsetof(struct tl_reclock_map, bindings) };

enum { BINDING_BYTES = 160, BINDING_WORK = 2 };

struct tl_reclock_map *tl_reclock_map_get(struct tl_engine *engine, struct tl_domain *source,
                                          struct tl_domain *target) {
    struct tl_reclock_map key = {.source = source, .target = target};
    struct tl_reclock_map *map;
    HASH_FIND(hh, engine->reclock_maps, &key, KEY_SIZE, map);
    if (map == NULL) {
        map = TL_NEW(struct tl_reclock_map);
        *map = key;
        HASH_ADD(hh, engine->reclock_maps, source, KEY_SIZE, map);
    }
    return map;
}

struct tl_binding *tl_reclock_map_append(struct tl_reclock_map *map, struct tl_span at) {
    struct tl_binding *binding = TL_NEW(struct tl_binding);
    *binding =
        (struct tl_binding){.row.kind = TL_ROW_BINDING, .map = map, .at = at, .earliest = at};
    tl_tally_add(&map->target->transient, BINDING_BYTES);
    tl_buf_append(&map->bindings, &binding, sizeof binding);
    return binding;
}

static void free_first(struct tl_reclock_map *map) {
    tl_tally_remove(&map->target->transient, BINDING_BYTES);
    free(tl_reclock_map_binding(map, 0));
    tl_buf_consume(&map->bindings, sizeof(struct tl_binding *));
}

static void free_map(struct tl_engine *engine, struct tl_reclock_map *map) {
    TL_ASSERT(map->waits.count == 0);
    while (tl_reclock_map_count(map) > 0) {
        free_first(map);
    }
    HASH_DEL(engine->reclock_maps, map);
    tl_buf_free(&map->bindings);
    tl_heap_free(&map->waits);
    free(map);
}

void tl_reclock_maps_free(struct tl_engine *engine) {
    while (engine->reclock_maps != NULL) {
        free_map(engine, engine->reclock_maps);
    }
}

struct tl_binding *tl_reclock_map_reaching(const struct tl_reclock_map *map, int64_t from) {
    size_t low = 0;
    size_t high = tl_reclock_map_count(map);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (tl_reclock_map_binding(map, middle)->at.from < from) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low < tl_reclock_map_count(map) ? tl_reclock_map_binding(map, low) : NULL;
}

static int compare_bindings(const void *left, const void *right) {
    int64_t a = (*(struct tl_binding *const *)left)->at.from;
    int64_t b = (*(struct tl_binding *const *)right)->at.from;
    return (a > b) - (a < b);
}

bool tl_reclock_maps_sort(struct tl_engine *engine) {
    for (struct tl_reclock_map *map = engine->reclock_maps; map != NULL; map = map->hh.next) {
        qsort(map->bindings.data, tl_reclock_map_count(map), sizeof(struct tl_binding *),
              compare_bindings);
        for (size_t i = 1; i < tl_reclock_map_count(map); i++) {
            struct tl_span before = tl_reclock_map_binding(map, i - 1)->at;
            struct tl_span at = tl_reclock_map_binding(map, i)->at;
            if (at.from <= before.from || at.to <= before.to) {
                return false;
            }
        }
    }
    return true;
}

/* A domain without collections has no `since` to say what may be forgotten. */
static void fold(struct tl_engine *engine, struct tl_reclock_map *map) {
    const struct tl_heap *sinces = &map->target->sinces;
    while (!tl_slice_is_over(engine) && sinces->count > 0 && tl_reclock_map_count(map) > 1) {
        tl_spend(engine, BINDING_WORK);
        struct tl_binding *first = tl_reclock_map_binding(map, 0);
        struct tl_binding *second = tl_reclock_map_binding(map, 1);
        if (second->at.to > tl_heap_least(sinces)) {
            return;
        }
        second->earliest = first->earliest;
        tl_journal_renew(&engine->journal, &second->row);
        tl_journal_delete(&engine->journal, &first->row);
        free_first(map);
    }
}

void tl_reclock_maps_fold(struct tl_engine *engine) {
    struct tl_reclock_map *map;
    struct tl_reclock_map *next;
    HASH_ITER (hh, engine->reclock_maps, map, next) {
        fold(engine, map);
        if (tl_reclock_map_count(map) == 0 && map->waits.count == 0) {
            free_map(engine, map);
        }
    }
}

static const struct tl_domain *other_end(const struct tl_reclock_map *map,
                                         const struct tl_domain *domain) {
    return map->source == domain ? map->target : map->target == domain ? map->source : NULL;
}

const struct tl_domain *tl_reclock_maps_partner(const struct tl_engine *engine,
                                                const struct tl_domain *domain) {
    for (const struct tl_reclock_map *map = engine->reclock_maps; map != NULL; map = map->hh.next) {
        if (tl_reclock_map_count(map) > 0 && other_end(map, domain) != NULL) {
            return other_end(map, domain);
        }
    }
    return NULL;
}

static void delete_last(struct tl_engine *engine, struct tl_reclock_map *map) {
    struct tl_binding *last = tl_reclock_map_binding(map, tl_reclock_map_count(map) - 1);
    tl_journal_delete(&engine->journal, &last->row);
    tl_tally_remove(&map->target->transient, BINDING_BYTES);
    tl_spend(engine, BINDING_WORK);
    map->bindings.size -= sizeof last;
    free(last);
}

/* Returns false if the last binding may stay as it is. The one that reaches across the fork is cut
 * short, so that what is still valid reclocks as before. */
static bool fork_last(struct tl_engine *engine, struct tl_reclock_map *map, bool of_source,
                      int64_t at) {
    size_t count = tl_reclock_map_count(map);
    struct tl_binding *last = count > 0 ? tl_reclock_map_binding(map, count - 1) : NULL;
    if (last == NULL || (of_source ? last->at.from <= at + 1 : last->at.to <= at)) {
        return false;
    }
    if (!of_source || (count > 1 && tl_reclock_map_binding(map, count - 2)->at.from > at)) {
        delete_last(engine, map);
        return true;
    }
    last->at.from = at + 1;
    last->earliest = last->earliest.from > at ? last->at : last->earliest;
    tl_journal_write(&engine->journal, &last->row);
    return true;
}

bool tl_reclock_maps_fork(struct tl_engine *engine, const struct tl_domain *domain, int64_t at) {
    for (struct tl_reclock_map *map = engine->reclock_maps; map != NULL; map = map->hh.next) {
        while (other_end(map, domain) != NULL &&
               fork_last(engine, map, map->source == domain, at)) {
            if (tl_slice_is_over(engine)) {
                return false;
            }
        }
    }
    for (struct tl_reclock_map *map = engine->reclock_maps; map != NULL; map = map->hh.next) {
        if (other_end(map, domain) != NULL) {
            engine->tell.reached(engine, &map->waits, INT64_MAX);
        }
    }
    return true;
}

bool tl_reclock_maps_drop(struct tl_engine *engine, const struct tl_domain *domain) {
    struct tl_reclock_map *map;
    struct tl_reclock_map *next;
    HASH_ITER (hh, engine->reclock_maps, map, next) {
        if (other_end(map, domain) == NULL) {
            continue;
        }
        /* The latest go first, so that a reclock meanwhile waits, and gets no wrong answer. */
        while (tl_reclock_map_count(map) > 0) {
            if (tl_slice_is_over(engine)) {
                return false;
            }
            delete_last(engine, map);
        }
        engine->tell.reached(engine, &map->waits, INT64_MAX);
        free_map(engine, map);
    }
    return true;
}

#include "timeline/bridge.h"

#include "timeline/job.h"

enum { KEY_SIZE = offsetof(struct tl_bridge, bindings) };

enum { BINDING_BYTES = 160, BINDING_WORK = 2 };

struct tl_bridge *tl_bridge_get(struct tl_engine *engine, struct tl_domain *source,
                                struct tl_domain *target) {
    struct tl_bridge key = {.source = source, .target = target};
    struct tl_bridge *bridge;
    HASH_FIND(hh, engine->bridges, &key, KEY_SIZE, bridge);
    if (bridge == NULL) {
        bridge = TL_NEW(struct tl_bridge);
        *bridge = key;
        HASH_ADD(hh, engine->bridges, source, KEY_SIZE, bridge);
    }
    return bridge;
}

struct tl_binding *tl_bridge_append(struct tl_bridge *bridge, struct tl_span at) {
    struct tl_binding *binding = TL_NEW(struct tl_binding);
    *binding =
        (struct tl_binding){.row.kind = TL_ROW_BINDING, .bridge = bridge, .at = at, .earliest = at};
    tl_tally_add(&bridge->target->transient, BINDING_BYTES);
    tl_buf_append(&bridge->bindings, &binding, sizeof binding);
    return binding;
}

static void free_first(struct tl_bridge *bridge) {
    tl_tally_remove(&bridge->target->transient, BINDING_BYTES);
    free(tl_bridge_binding(bridge, 0));
    tl_buf_consume(&bridge->bindings, sizeof(struct tl_binding *));
}

static void free_bridge(struct tl_engine *engine, struct tl_bridge *bridge) {
    TL_ASSERT(bridge->waits.count == 0);
    while (tl_bridge_count(bridge) > 0) {
        free_first(bridge);
    }
    HASH_DEL(engine->bridges, bridge);
    tl_buf_free(&bridge->bindings);
    tl_heap_free(&bridge->waits);
    free(bridge);
}

void tl_bridges_free(struct tl_engine *engine) {
    while (engine->bridges != NULL) {
        free_bridge(engine, engine->bridges);
    }
}

struct tl_binding *tl_bridge_reaching(const struct tl_bridge *bridge, int64_t from) {
    size_t low = 0;
    size_t high = tl_bridge_count(bridge);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (tl_bridge_binding(bridge, middle)->at.from < from) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low < tl_bridge_count(bridge) ? tl_bridge_binding(bridge, low) : NULL;
}

static int compare_bindings(const void *left, const void *right) {
    int64_t a = (*(struct tl_binding *const *)left)->at.from;
    int64_t b = (*(struct tl_binding *const *)right)->at.from;
    return (a > b) - (a < b);
}

bool tl_bridges_sort(struct tl_engine *engine) {
    for (struct tl_bridge *bridge = engine->bridges; bridge != NULL; bridge = bridge->hh.next) {
        qsort(bridge->bindings.data, tl_bridge_count(bridge), sizeof(struct tl_binding *),
              compare_bindings);
        for (size_t i = 1; i < tl_bridge_count(bridge); i++) {
            struct tl_span before = tl_bridge_binding(bridge, i - 1)->at;
            struct tl_span at = tl_bridge_binding(bridge, i)->at;
            if (at.from <= before.from || at.to <= before.to) {
                return false;
            }
        }
    }
    return true;
}

/* A domain without collections has no `since` to say what may be forgotten. */
static void fold(struct tl_engine *engine, struct tl_bridge *bridge) {
    const struct tl_heap *sinces = &bridge->target->sinces;
    while (!tl_slice_is_over(engine) && sinces->count > 0 && tl_bridge_count(bridge) > 1) {
        tl_spend(engine, BINDING_WORK);
        struct tl_binding *first = tl_bridge_binding(bridge, 0);
        struct tl_binding *second = tl_bridge_binding(bridge, 1);
        if (second->at.to > tl_heap_least(sinces)) {
            return;
        }
        second->earliest = first->earliest;
        tl_journal_renew(&engine->journal, &second->row);
        tl_journal_delete(&engine->journal, &first->row);
        free_first(bridge);
    }
}

void tl_bridges_fold(struct tl_engine *engine) {
    struct tl_bridge *bridge;
    struct tl_bridge *next;
    HASH_ITER (hh, engine->bridges, bridge, next) {
        fold(engine, bridge);
        if (tl_bridge_count(bridge) == 0 && bridge->waits.count == 0) {
            free_bridge(engine, bridge);
        }
    }
}

static const struct tl_domain *other_end(const struct tl_bridge *bridge,
                                         const struct tl_domain *domain) {
    return bridge->source == domain   ? bridge->target
           : bridge->target == domain ? bridge->source
                                      : NULL;
}

const struct tl_domain *tl_bridges_partner(const struct tl_engine *engine,
                                           const struct tl_domain *domain) {
    for (const struct tl_bridge *bridge = engine->bridges; bridge != NULL;
         bridge = bridge->hh.next) {
        if (tl_bridge_count(bridge) > 0 && other_end(bridge, domain) != NULL) {
            return other_end(bridge, domain);
        }
    }
    return NULL;
}

bool tl_bridges_drop(struct tl_engine *engine, const struct tl_domain *domain) {
    struct tl_bridge *bridge;
    struct tl_bridge *next;
    HASH_ITER (hh, engine->bridges, bridge, next) {
        if (other_end(bridge, domain) == NULL) {
            continue;
        }
        /* The latest go first, so that a reclock meanwhile waits, and gets no wrong answer. */
        while (tl_bridge_count(bridge) > 0) {
            if (tl_slice_is_over(engine)) {
                return false;
            }
            struct tl_binding *last = tl_bridge_binding(bridge, tl_bridge_count(bridge) - 1);
            tl_journal_delete(&engine->journal, &last->row);
            tl_tally_remove(&bridge->target->transient, BINDING_BYTES);
            tl_spend(engine, BINDING_WORK);
            bridge->bindings.size -= sizeof last;
            free(last);
        }
        engine->tell.reached(engine, &bridge->waits, INT64_MAX);
        free_bridge(engine, bridge);
    }
    return true;
}

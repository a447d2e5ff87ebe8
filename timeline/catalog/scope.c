#include "timeline/catalog/scope.h"

#include "timeline/catalog/collection.h"
#include "timeline/catalog/names.h"

static struct tl_collection *member(struct tl_engine *engine, const struct tl_domain *domain,
                                    struct tl_str name) {
    struct tl_collection *collection = tl_collection_find(engine, name);
    return collection != NULL && collection->domain == domain ? collection : NULL;
}

struct tl_targets tl_scope_targets(struct tl_engine *engine, struct tl_domain *domain,
                                   struct tl_names names) {
    struct tl_targets targets = {0};
    for (size_t i = 0; i < names.count; i++) {
        tl_collection_index_prefetch(&engine->collections, names, i);
        struct tl_str name = names.items[i];
        struct tl_collection *collection = member(engine, domain, name);
        if (collection != NULL) {
            tl_targets_add(engine, &targets, &collection->target);
        } else if (tl_is_pattern(name)) {
            tl_targets_add(engine, &targets, &tl_group_get(engine, domain, name)->target);
        } else if (tl_names_group(name)) {
            tl_targets_add(engine, &targets, &domain->everything.target);
        }
    }
    return targets;
}

struct tl_targets tl_scope_everything(struct tl_engine *engine, struct tl_domain *domain) {
    struct tl_targets targets = {0};
    tl_targets_add(engine, &targets, &domain->everything.target);
    return targets;
}

struct tl_names tl_scope_surviving(struct tl_engine *engine, struct tl_names names,
                                   uint64_t newest) {
    struct tl_str *items = tl_arena_alloc(&engine->arena, names.count, sizeof *items);
    size_t count = 0;
    for (size_t i = 0; i < names.count; i++) {
        tl_collection_index_prefetch(&engine->collections, names, i);
        const struct tl_collection *collection = tl_collection_find(engine, names.items[i]);
        if (collection != NULL ? collection->id <= newest : tl_names_group(names.items[i])) {
            items[count++] = names.items[i];
        }
    }
    return (struct tl_names){items, count};
}

bool tl_scope_is_whole(struct tl_engine *engine, const struct tl_domain *domain,
                       struct tl_names names) {
    for (size_t i = 0; i < names.count; i++) {
        tl_collection_index_prefetch(&engine->collections, names, i);
        if (!tl_names_group(names.items[i]) && member(engine, domain, names.items[i]) == NULL) {
            return false;
        }
    }
    return true;
}

bool tl_scope_has_everything(struct tl_names names) {
    for (size_t i = 0; i < names.count; i++) {
        if (tl_str_is(names.items[i], "*")) {
            return true;
        }
    }
    return false;
}

void tl_scope_write(const struct tl_read_hold *hold, struct tl_buf *out) {
    size_t pins = hold != NULL ? hold->pin_count : 0;
    size_t count = 0;
    for (size_t i = 0; i < pins; i++) {
        count += hold->pins[i].target != NULL;
    }
    tl_put_uint(out, count);
    for (size_t i = 0; i < pins; i++) {
        if (hold->pins[i].target != NULL) {
            tl_put_bytes(out, tl_str_of(hold->pins[i].target->name));
        }
    }
}

struct tl_str tl_get_name(struct tl_reader *in) {
    struct tl_str name = tl_get_bytes(in);
    in->failed |= !tl_name_is_valid(name);
    return name;
}

struct tl_names tl_scope_read(struct tl_engine *engine, struct tl_reader *in) {
    size_t declared = tl_get_count(in);
    struct tl_str *items = NULL;
    size_t count = 0;
    for (; count < declared && !in->failed; count++) {
        items = tl_arena_grow(&engine->arena, items, count, sizeof *items);
        items[count] = tl_get_name(in);
    }
    return (struct tl_names){items, in->failed ? 0 : count};
}

int64_t tl_get_distance(struct tl_reader *in) {
    return (int64_t)tl_get_bounded(in, INT64_MAX);
}

struct tl_domain *tl_get_domain(struct tl_engine *engine, struct tl_reader *in) {
    return tl_domain_find_id(engine, (uint32_t)tl_get_bounded(in, UINT32_MAX));
}

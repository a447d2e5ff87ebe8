#include "timeline/observe/bound.h"

#include "timeline/catalog/write.h"
#include "timeline/session/expr.h"
#include "timeline/session/holder.h"

struct tl_bound tl_own_bound(struct tl_engine *engine, const struct tl_collection *collection,
                             int64_t present) {
    struct tl_domain *domain = collection->domain;
    const char *retain = tl_amount_printed(engine, domain, collection->retain);
    if (retain == NULL) {
        return (struct tl_bound){"retention", "forever", NULL, collection->since, TL_NEVER};
    }
    const struct tl_write *write = tl_write_lowest(collection);
    if (write != NULL) {
        return (struct tl_bound){
            "write", tl_domain_printed_fully(engine, domain, write->record.first),
            write->record.holder, tl_sweep_retained(collection, collection->latest.value),
            write->record.opened_ns};
    }
    int64_t latest = collection->latest.value;
    const char *name = tl_arena_format(&engine->arena, "%s behind %s", retain,
                                       latest <= present ? "upper - 1" : "the oracle");
    return (struct tl_bound){"retention", name, NULL,
                             tl_sweep_retained(collection, tl_min(latest, present)), TL_NEVER};
}

/* Or NULL. */
static const struct tl_read_hold *lowest_hold(const struct tl_collection *collection) {
    const struct tl_target *targets[] = {
        &collection->target, &collection->domain->everything.target,
        collection->schema != NULL ? &collection->schema->target : NULL};
    int64_t lowest = tl_collection_lowest_hold(collection);
    for (size_t i = 0; lowest != TL_NO_BOUND && i < TL_COUNT(targets); i++) {
        if (targets[i] != NULL && tl_heap_least(&targets[i]->pins) == lowest) {
            return tl_target_pin(targets[i], 0)->hold;
        }
    }
    return NULL;
}

struct tl_blocker tl_blocker_of(struct tl_engine *engine, const struct tl_collection *collection,
                                int64_t present) {
    if (tl_sweep_is_suspended(collection->domain)) {
        return (struct tl_blocker){"absent session", NULL};
    }
    struct tl_bound own = tl_own_bound(engine, collection, present);
    const struct tl_read_hold *hold = lowest_hold(collection);
    if (hold == NULL || hold->ts >= own.ts) {
        return (struct tl_blocker){own.kind, own.holder != NULL ? own.holder : own.name};
    }
    struct tl_holder_label label = tl_holder_label(engine, hold);
    bool has_name = (label.session == NULL && hold->holder != TL_HOLDER_GRACE) ||
                    hold->holder == TL_HOLDER_TIMELINE;
    return (struct tl_blocker){label.kind, has_name ? label.name : label.holder};
}

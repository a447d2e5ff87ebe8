#include "timeline/catalog/target.h"

#include "timeline/catalog/domain.h"

/* Of a collection, and of a schema the one that an error is to name. */
static const char *example_of(struct tl_target *target) {
    return target->is_group ? tl_group_member(tl_group_of(target), 0)->name : target->name;
}

static bool add(struct tl_call *call, struct tl_target *target, struct tl_domain *its_domain,
                struct tl_targets *targets, struct tl_domain **domain) {
    if (its_domain == call->engine->constants) {
        return true;
    }
    if (*domain != NULL && *domain != its_domain) {
        return tl_domain_check_same(call, *domain, "collection", example_of(targets->items[0]),
                                    its_domain, "collection", example_of(target));
    }
    *domain = its_domain;
    tl_targets_add(call->engine, targets, target);
    return true;
}

static bool add_schema(struct tl_call *call, struct tl_str pattern, struct tl_targets *targets,
                       struct tl_domain **domain) {
    struct tl_group *group = tl_schema_get(call, pattern);
    bool added = group != NULL;
    for (; added && group != NULL; group = LIST_NEXT(group, in_schema)) {
        added =
            group->members.count == 0 || add(call, &group->target, group->domain, targets, domain);
    }
    return added;
}

bool tl_targets_get(struct tl_call *call, struct tl_names names, struct tl_targets *targets,
                    struct tl_domain **domain) {
    *targets = (struct tl_targets){0};
    *domain = NULL;
    if (!tl_names_check_count(call, names.count)) {
        return false;
    }
    for (size_t i = 0; i < names.count; i++) {
        tl_collection_index_prefetch(&call->engine->collections, names, i);
        struct tl_str name = names.items[i];
        struct tl_collection *collection = NULL;
        if (tl_is_pattern(name)
                ? !add_schema(call, name, targets, domain)
                : (collection = tl_collection_get(call, name)) == NULL ||
                      !add(call, &collection->target, collection->domain, targets, domain)) {
            return false;
        }
    }
    return true;
}

int64_t tl_target_since(struct tl_target *target) {
    if (!target->is_group) {
        return tl_collection_of(target)->since;
    }
    struct tl_group *group = tl_group_of(target);
    if (group->highest_count == 0) {
        group->highest_since = INT64_MIN;
        for (uint32_t i = 0; i < group->members.count; i++) {
            int64_t since = tl_group_member(group, i)->since;
            group->highest_count = since > group->highest_since
                                       ? 1
                                       : group->highest_count + (since == group->highest_since);
            group->highest_since = tl_max(group->highest_since, since);
        }
    }
    return group->highest_since;
}

bool tl_target_is_tracked(struct tl_target *target) {
    return target->is_group ? tl_group_of(target)->tracked_count > 0
                            : tl_collection_of(target)->extras->tracker != NULL;
}

int64_t tl_target_latest(struct tl_engine *engine, struct tl_target *target) {
    if (!target->is_group) {
        return tl_collection_latest(engine, tl_collection_of(target));
    }
    struct tl_group *group = tl_group_of(target);
    return tl_min(tl_heap_least(&group->members), group->tracked_count > 0
                                                      ? tl_domain_present(engine, group->domain)
                                                      : TL_NO_BOUND);
}

bool tl_target_is_readable(struct tl_engine *engine, struct tl_target *target, int64_t ts) {
    tl_need(engine, target->is_group ? tl_group_of(target)->batch
                                     : tl_rising_batch(&tl_collection_of(target)->latest, ts));
    return tl_target_latest(engine, target) >= ts;
}

/* A heap is at most 32 deep. NOLINTNEXTLINE(misc-no-recursion) */
static struct tl_collection *laggard_under(const struct tl_group *group, uint32_t index, int64_t ts,
                                           uint64_t newest) {
    if (index >= group->members.count || group->members.entries[index].key >= ts) {
        return NULL;
    }
    struct tl_collection *member = tl_group_member(group, index);
    member = member->id <= newest ? member : laggard_under(group, 2 * index + 1, ts, newest);
    return member != NULL ? member : laggard_under(group, 2 * index + 2, ts, newest);
}

struct tl_collection *tl_target_laggard(struct tl_target *target, int64_t ts, uint64_t newest) {
    if (target->is_group) {
        return laggard_under(tl_group_of(target), 0, ts, newest);
    }
    return tl_collection_of(target)->latest.value < ts ? tl_collection_of(target) : NULL;
}

/* A read's "schema.*" does not take in the members that came later. */
static bool is_in_read_set(const struct tl_collection *collection,
                           const struct tl_read_hold *hold) {
    return hold->of_members && collection->id > hold->newest
               ? tl_hold_pins(hold, &collection->target)
               : tl_collection_is_held_by(collection, hold);
}

const struct tl_collection *tl_target_not_held_by(struct tl_target *target,
                                                  const struct tl_read_hold *hold) {
    if (!target->is_group) {
        return is_in_read_set(tl_collection_of(target), hold) ? NULL : tl_collection_of(target);
    }
    const struct tl_group *group = tl_group_of(target);
    bool whole =
        (!hold->of_members || group->newest <= hold->newest) &&
        (tl_hold_pins(hold, target) || tl_hold_pins(hold, &group->domain->everything.target));
    for (uint32_t i = 0; !whole && i < group->members.count; i++) {
        if (!is_in_read_set(tl_group_member(group, i), hold)) {
            return tl_group_member(group, i);
        }
    }
    return NULL;
}

static bool check_built(struct tl_call *call, struct tl_target *target) {
    if (!target->is_group) {
        return tl_collection_check_built(call, tl_collection_of(target));
    }
    const struct tl_group *group = tl_group_of(target);
    bool built = true;
    for (uint32_t i = 0; built && group->unbuilt_count > 0; i++) {
        built = tl_collection_check_built(call, tl_group_member(group, i));
    }
    return built;
}

bool tl_targets_check_since(struct tl_call *call, struct tl_targets targets, int64_t ts) {
    struct tl_target *worst = NULL;
    int64_t since = ts;
    for (size_t i = 0; i < targets.count; i++) {
        if (!check_built(call, targets.items[i])) {
            return false;
        }
        if (tl_target_since(targets.items[i]) > since) {
            worst = targets.items[i];
            since = tl_target_since(worst);
        }
    }
    if (worst == NULL) {
        return true;
    }
    const struct tl_collection *highest =
        worst->is_group ? tl_group_member(tl_group_of(worst), 0) : tl_collection_of(worst);
    for (uint32_t i = 1; highest->since != since; i++) {
        highest = tl_group_member(tl_group_of(worst), i);
    }
    struct tl_fault *fault = &call->engine->fault;
    tl_fault_set(fault, TL_FAULT_COMPACTED,
                 "collection \"%s\" is compacted past %s: the earliest valid time is %s; "
                 "use that or later, or keep more with RETAIN HISTORY or a hold",
                 highest->name, TL_PRINTED(highest->domain, ts),
                 tl_domain_printed_fully(call->engine, highest->domain, since));
    fault->earliest.collection = highest->name;
    fault->earliest.domain_id = highest->domain->label.id;
    fault->earliest.ticks = since;
    return false;
}

/* A session that resumes asks the same for each of its holds, so the answer is kept. */
static size_t count_through(struct tl_group *group, uint64_t newest) {
    if (group->newest <= newest) {
        return group->members.count;
    }
    if (group->counted == 0 || group->counted_through != newest) {
        group->counted_through = newest;
        group->counted = 0;
        for (uint32_t i = 0; i < group->members.count; i++) {
            group->counted += tl_group_member(group, i)->id <= newest;
        }
    }
    return group->counted;
}

size_t tl_hold_count_members(const struct tl_read_hold *hold, uint64_t newest) {
    size_t count = 0;
    for (size_t i = 0; i < hold->pin_count; i++) {
        struct tl_target *target = hold->pins[i].target;
        count +=
            target != NULL && target->is_group ? count_through(tl_group_of(target), newest) : 0;
    }
    return count;
}

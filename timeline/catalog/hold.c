#include "timeline/catalog/hold.h"

#include "timeline/catalog/domain.h"
#include "timeline/catalog/job.h"

enum { NAMES_SHOWN_MAX = 20 };

void tl_targets_add(struct tl_engine *engine, struct tl_targets *targets,
                    struct tl_target *target) {
    targets->items = tl_arena_grow(&engine->arena, targets->items, targets->count, sizeof target);
    targets->items[targets->count++] = target;
}

void tl_targets_add_held(struct tl_engine *engine, struct tl_targets *targets,
                         const struct tl_read_hold *hold) {
    for (size_t i = 0; i < hold->pin_count; i++) {
        if (hold->pins[i].target != NULL) {
            tl_targets_add(engine, targets, hold->pins[i].target);
        }
    }
}

/* Sorting these reads each target once, and not in every comparison. */
struct ranked {
    uint64_t serial; /* first, for tl_compare_uint64() */
    struct tl_target *target;
};

void tl_targets_settle(struct tl_targets *targets) {
    size_t rising = 1;
    while (rising < targets->count &&
           targets->items[rising - 1]->serial < targets->items[rising]->serial) {
        rising++;
    }
    if (rising >= targets->count) {
        return;
    }
    struct ranked *ranked = tl_alloc(targets->count, sizeof *ranked);
    for (size_t i = 0; i < targets->count; i++) {
        ranked[i] = (struct ranked){targets->items[i]->serial, targets->items[i]};
    }
    qsort(ranked, targets->count, sizeof *ranked, tl_compare_uint64);
    size_t kept = 0;
    for (size_t i = 0; i < targets->count; i++) {
        if (i == 0 || ranked[i].target != ranked[i - 1].target) {
            targets->items[kept++] = ranked[i].target;
        }
    }
    free(ranked);
    targets->count = kept;
}

struct tl_read_hold *tl_hold_place(struct tl_engine *engine, enum tl_holder holder, void *owner,
                                   struct tl_domain *domain, struct tl_targets targets,
                                   int64_t ts) {
    tl_targets_settle(&targets);
    struct tl_read_hold *hold = tl_alloc(1, sizeof *hold + targets.count * sizeof hold->pins[0]);
    hold->holder = holder;
    hold->owner = owner;
    hold->domain = domain;
    hold->ts = ts;
    hold->max_lag = TL_NO_BOUND;
    hold->placed_ns = engine->now_ns;
    hold->served_ns = engine->served_ns;
    TAILQ_INSERT_TAIL(&domain->holds, hold, in_domain);

    hold->pin_count = targets.count;
    hold->bytes = sizeof *hold;
    for (size_t i = 0; i < targets.count; i++) {
        struct tl_target *target = targets.items[i];
        hold->pins[i] = (struct tl_pin){.serial = target->serial, .target = target, .hold = hold};
        tl_heap_set(&target->pins, &hold->pins[i].node, ts);
        /* A schema that has no collections is there only for its pins. */
        bool keeps_group = target->is_group && tl_group_of(target)->members.count == 0;
        hold->bytes += keeps_group ? TL_OBJECT_BYTES + 2 * strlen(target->name) : TL_LISTED_BYTES;
    }
    return hold;
}

struct tl_read_hold *tl_hold_place_read(struct tl_engine *engine, enum tl_holder holder,
                                        void *owner, struct tl_domain *domain,
                                        struct tl_targets targets, int64_t ts) {
    struct tl_read_hold *hold = tl_hold_place(engine, holder, owner, domain, targets, ts);
    hold->of_members = true;
    for (size_t i = 0; i < hold->pin_count; i++) {
        if (hold->pins[i].target->is_group) {
            const struct tl_group *group = tl_group_of(hold->pins[i].target);
            hold->members += group->members.count;
            hold->newest = group->newest > hold->newest ? group->newest : hold->newest;
        }
    }
    return hold;
}

void tl_hold_charge(struct tl_read_hold *hold, struct tl_tally *tally) {
    if (hold->tally == NULL) {
        hold->tally = tally;
        tally->listed += hold->pin_count;
        tl_tally_add(tally, hold->bytes);
    }
}

void tl_hold_cap(struct tl_read_hold *hold, int64_t max_lag) {
    struct tl_domain *domain = hold->domain;
    if (max_lag == TL_NO_BOUND && hold->max_lag == TL_NO_BOUND) {
        return;
    }
    hold->max_lag = max_lag;
    if (domain->capped.count == 0) {
        LIST_INSERT_HEAD(&domain->engine->capped_domains, domain, in_capped);
    }
    if (max_lag != TL_NO_BOUND) {
        tl_heap_set(&domain->capped, &hold->in_capped, tl_add_clamped(hold->ts, max_lag));
    } else {
        tl_heap_remove(&domain->capped, &hold->in_capped);
    }
    if (domain->capped.count == 0) {
        LIST_REMOVE(domain, in_capped);
    }
}

bool tl_hold_check_within_cap(struct tl_call *call, struct tl_domain *domain, int64_t ts,
                              int64_t max_lag) {
    int64_t present = tl_domain_peek(call->engine, domain);
    return max_lag == TL_NO_BOUND || tl_add_clamped(ts, max_lag) >= present ||
           TL_REFUSE(call, INVALID_ARGUMENT,
                     "a hold at %s is already more than its MAX HOLD LAG behind the global "
                     "timeline \"%s\", "
                     "which is at %s; start from a later time, or raise that limit",
                     TL_PRINTED(domain, ts), tl_domain_global_timeline(domain),
                     TL_PRINTED(domain, present));
}

void tl_hold_move(struct tl_engine *engine, struct tl_read_hold *hold, int64_t ts) {
    if (ts == hold->ts) {
        return;
    }
    hold->ts = ts;
    hold->placed_ns = engine->now_ns;
    tl_hold_cap(hold, hold->max_lag);
    for (size_t i = 0; i < hold->pin_count; i++) {
        tl_spend(engine, 2);
        if (hold->pins[i].target != NULL) {
            tl_heap_set(&hold->pins[i].target->pins, &hold->pins[i].node, ts);
        }
    }
}

void tl_pin_remove(struct tl_pin *pin) {
    struct tl_target *target = pin->target;
    if (target == NULL) {
        return;
    }
    tl_heap_remove(&target->pins, &pin->node);
    pin->target = NULL;
    if (target->is_group) {
        tl_group_free_if_unused(tl_group_of(target));
    }
}

void tl_hold_free(struct tl_read_hold *hold) {
    if (hold == NULL) {
        return;
    }
    for (size_t i = 0; i < hold->pin_count; i++) {
        tl_pin_remove(&hold->pins[i]);
    }
    if (hold->tally != NULL) {
        hold->tally->listed -= hold->pin_count;
        tl_tally_remove(hold->tally, hold->bytes);
    }
    if (hold->recorded) {
        LIST_REMOVE(hold, in_recorder);
    }
    tl_hold_cap(hold, TL_NO_BOUND);
    tl_heap_remove(&hold->domain->unleased, &hold->in_unleased);
    tl_leaving(hold->domain->engine, hold);
    if (hold->domain->restart_hold == hold) {
        hold->domain->restart_hold = TAILQ_NEXT(hold, in_domain);
    }
    TAILQ_REMOVE(&hold->domain->holds, hold, in_domain);
    free(hold);
}

static int compare_with_pin(const void *target, const void *pin) {
    uint64_t serial = ((const struct tl_target *)target)->serial;
    return tl_compare_uint64(&serial, &((const struct tl_pin *)pin)->serial);
}

bool tl_hold_pins(const struct tl_read_hold *hold, const struct tl_target *target) {
    return bsearch(target, hold->pins, hold->pin_count, sizeof hold->pins[0], compare_with_pin) !=
           NULL;
}

bool tl_hold_is_on(const struct tl_read_hold *hold, struct tl_targets targets) {
    tl_targets_settle(&targets);
    size_t matched = 0;
    for (size_t i = 0; hold != NULL && i < hold->pin_count; i++) {
        const struct tl_target *target = hold->pins[i].target;
        if (target != NULL && (matched == targets.count || target != targets.items[matched++])) {
            return false;
        }
    }
    return matched == targets.count;
}

const char *tl_hold_target_names(struct tl_engine *engine, const struct tl_read_hold *hold) {
    const char *first[NAMES_SHOWN_MAX + 1];
    size_t count = 0;
    for (size_t i = 0; i < hold->pin_count; i++) {
        const struct tl_target *target = hold->pins[i].target;
        size_t at = count < NAMES_SHOWN_MAX ? count : NAMES_SHOWN_MAX;
        for (; target != NULL && at > 0 && strcmp(target->name, first[at - 1]) < 0; at--) {
            first[at] = first[at - 1];
        }
        if (target != NULL) {
            first[at] = target->name;
            count++;
        }
    }
    tl_spend(engine, hold->pin_count);
    struct tl_buf list = {0};
    for (size_t i = 0; i < count && i < NAMES_SHOWN_MAX; i++) {
        tl_buf_printf(&list, "%s%s", i > 0 ? ", " : "", first[i]);
    }
    if (count > NAMES_SHOWN_MAX) {
        tl_buf_printf(&list, " and %zu more", count - NAMES_SHOWN_MAX);
    }
    const char *text = tl_arena_copy(&engine->arena, tl_buf_str(&list)).data;
    tl_buf_free(&list);
    return text;
}

const char *tl_name_list(struct tl_engine *engine, const struct tl_read_hold *hold) {
    return tl_arena_format(&engine->arena, "(%s)",
                           hold != NULL ? tl_hold_target_names(engine, hold) : "");
}

/* BIND and reclock. */
#include "timeline/catalog/fork.h"
#include "timeline/catalog/reclock_map.h"
#include "timeline/handlers/handlers.h"
#include "timeline/session/access.h"
#include "timeline/session/expr.h"
#include "timeline/session/owner.h"
#include "timeline/session/wait.h"

/* Of one ordered pair of domains. */
enum { BINDINGS_MAX = 1000000 };

static bool resolve(struct tl_call *call, const struct tl_time_expr *expr,
                    struct tl_domain **domain, int64_t *ticks) {
    struct tl_place place;
    if (!tl_expr_place(call, expr, &place)) {
        return false;
    }
    *domain = place.domain;
    return tl_expr_resolve(call, expr, place, ticks);
}

static bool check_distinct(struct tl_call *call, const struct tl_domain *source,
                           const struct tl_domain *target) {
    return source != target || TL_REFUSE(call, INVALID_ARGUMENT,
                                         "both sides are in time domain \"%s\", and a binding "
                                         "joins two; state a timestamp's time domain with ::name",
                                         source->label.name);
}

static bool check_not_ahead(struct tl_call *call, struct tl_domain *domain, int64_t ticks) {
    tl_oracle_observe(&domain->oracle, call->engine->moment);
    return tl_check_not_ahead(call, domain, "the binding", ticks,
                              tl_oracle_upper_limit(&domain->oracle));
}

/* Of those folded into a binding only the earliest is remembered, so a repeat of any other is
 * taken on trust. It says nothing that a read could see. */
static bool is_repeat(const struct tl_binding *binding, struct tl_span at) {
    struct tl_span low = binding->earliest;
    struct tl_span high = binding->at;
    return (at.from == high.from && at.to == high.to) || (at.from == low.from && at.to == low.to) ||
           (at.from > low.from && at.to > low.to && at.from < high.from && at.to < high.to);
}

static bool check_rises(struct tl_call *call, const struct tl_reclock_map *map, struct tl_span at) {
    size_t count = tl_reclock_map_count(map);
    if (count == 0) {
        return true;
    }
    struct tl_span last = tl_reclock_map_binding(map, count - 1)->at;
    if (at.from <= last.from || at.to <= last.to) {
        return TL_REFUSE(call, INVALID_ARGUMENT,
                         "the latest binding from time domain \"%s\" to \"%s\" is %s TO %s, and "
                         "both sides must rise, so %s TO %s cannot follow it",
                         map->source->label.name, map->target->label.name,
                         TL_PRINTED(map->source, last.from), TL_PRINTED(map->target, last.to),
                         TL_PRINTED(map->source, at.from), TL_PRINTED(map->target, at.to));
    }
    return count < BINDINGS_MAX ||
           TL_REFUSE(call, LIMIT_EXCEEDED,
                     "there are %d bindings from time domain \"%s\" to \"%s\"; they fold as the "
                     "since of every collection in \"%s\" rises, so give it one, or see EXPLAIN "
                     "COMPACTION",
                     BINDINGS_MAX, map->source->label.name, map->target->label.name,
                     map->target->label.name);
}

/* A replaced owner that has connected anew has no epoch left to be fenced by. */
static bool check_owner(struct tl_call *call, const struct tl_reclock_map *map) {
    size_t count = tl_reclock_map_count(map);
    bool owned = count > 0 && tl_reclock_map_binding(map, count - 1)->owned &&
                 (map->source->claim_counts != NULL || map->target->claim_counts != NULL);
    return tl_owner_check_not_replaced(call, map->source, map->target) &&
           (!owned || tl_call_is_owners(call) ||
            TL_REFUSE(call, FENCED,
                      "the bindings from time domain \"%s\" to \"%s\" are made under a claim, and "
                      "this call has none; give EPOCH, or take over with CLAIM",
                      map->source->label.name, map->target->label.name));
}

bool tl_run_bind(struct tl_call *call) {
    struct tl_engine *engine = call->engine;
    struct tl_domain *source;
    struct tl_domain *target;
    struct tl_span at;
    if (!resolve(call, call->request->time, &source, &at.from) ||
        !resolve(call, call->request->other, &target, &at.to) ||
        !check_distinct(call, source, target) ||
        !tl_access_check_domain(call, TL_MAY_ADVANCE, target)) {
        return false;
    }
    struct tl_reclock_map *map = tl_reclock_map_get(engine, source, target);
    if (!check_owner(call, map)) {
        return false;
    }
    const struct tl_binding *known = tl_reclock_map_reaching(map, at.from);
    if (known != NULL && is_repeat(known, at)) {
        tl_need(engine, known->row.batch);
        return true;
    }
    if (!check_not_ahead(call, source, at.from) || !check_not_ahead(call, target, at.to) ||
        !check_rises(call, map, at) || !tl_budget_check_catalog(call, &target->transient)) {
        return false;
    }
    struct tl_binding *binding = tl_reclock_map_append(map, at);
    binding->owned = tl_call_is_owners(call);
    tl_journal_write(&engine->journal, &binding->row);
    tl_wait_wake_through(engine, &map->waits, tl_sub_clamped(at.from, 1));
    return true;
}

/* By id, since either domain may be dropped while it waits. */
struct question {
    uint32_t source_id, target_id;
    int64_t ticks;
};

/* Returns whether there is an answer. */
static bool answer(struct tl_engine *engine, const struct tl_reclock_map *map, int64_t ticks) {
    const struct tl_binding *binding =
        ticks < INT64_MAX ? tl_reclock_map_reaching(map, ticks + 1) : NULL;
    if (binding != NULL) {
        tl_need(engine, binding->row.batch);
        tl_reply_timestamp(engine, map->target, binding->at.to);
    }
    return binding != NULL;
}

/* NULL if one of its domains is gone. */
static struct tl_reclock_map *map_of(struct tl_engine *engine, const struct question *question) {
    struct tl_domain *source = tl_domain_find_id(engine, question->source_id);
    struct tl_domain *target = tl_domain_find_id(engine, question->target_id);
    return source != NULL && target != NULL ? tl_reclock_map_get(engine, source, target) : NULL;
}

static bool retry_reclock(struct tl_call *call, struct tl_wait *wait) {
    const struct question *question = wait->kept;
    struct tl_reclock_map *map = map_of(call->engine, question);
    if (map == NULL) {
        return TL_REFUSE(call, UNKNOWN_OBJECT,
                         "a time domain of this reclock was dropped while it waited");
    }
    if (!tl_fork_check_id(call, map->source, question->source_id, question->ticks)) {
        return false;
    }
    call->waits = map->source->restart != NULL || map->target->restart != NULL ||
                  !answer(call->engine, map, question->ticks);
    if (call->waits) {
        tl_wait_park(wait, &map->waits, question->ticks);
    }
    return true;
}

static const char *describe_reclock(struct tl_engine *engine, struct tl_wait *wait) {
    const struct question *question = wait->kept;
    const struct tl_reclock_map *map = map_of(engine, question);
    size_t count = tl_reclock_map_count(map);
    struct tl_text latest = {""};
    if (count > 0) {
        latest =
            tl_time_print(map->source->label.type, tl_reclock_map_binding(map, count - 1)->at.from);
    }
    return tl_arena_format(&engine->arena,
                           "a binding from time domain \"%s\" to \"%s\" that is past %s (%s%s); "
                           "whoever follows \"%s\" must BIND",
                           map->source->label.name, map->target->label.name,
                           TL_PRINTED(map->source, question->ticks),
                           count > 0 ? "the latest is at " : "there is none yet", latest.text,
                           map->source->label.name);
}

bool tl_run_reclock(struct tl_call *call) {
    static const struct tl_wait_kind kind = {retry_reclock, describe_reclock, NULL};
    struct tl_domain *source;
    struct tl_domain *target = tl_domain_get(call, call->request->name);
    int64_t ticks;
    if (target == NULL || !resolve(call, call->request->time, &source, &ticks) ||
        !check_distinct(call, source, target)) {
        return false;
    }
    struct tl_reclock_map *map = tl_reclock_map_get(call->engine, source, target);
    if (answer(call->engine, map, ticks)) {
        return true;
    }
    if (!tl_session_check_room(call)) {
        return false;
    }
    struct question *question = TL_NEW(struct question);
    *question = (struct question){source->label.id, target->first_id, ticks};
    struct tl_wait *wait = tl_wait_begin(call, &kind, NULL);
    wait->kept = question;
    tl_wait_park(wait, &map->waits, ticks);
    return true;
}

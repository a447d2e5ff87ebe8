/* The model's collections, timelines and named holds: how they are made, changed and dropped. */
#include "model.h"

unsigned model_timed(const struct model *model) {
    unsigned set = 0;
    for (int i = 0; i < COLLECTIONS; i++) {
        set |= model->collections[i].exists && !model->collections[i].constant ? BIT(i) : 0;
    }
    return set;
}

unsigned model_covered(const struct model *model, struct list scope, int domain) {
    unsigned set = scope.named | (scope.schema ? SCHEMA_OF(domain) : 0);
    return (scope.given ? set : ALL_OF(domain)) & model_timed(model);
}

/* Returns the faults of the operation's list. */
unsigned model_resolve(const struct model *model, const struct op *op, unsigned *set) {
    unsigned existing = 0;
    for (int i = 0; i < COLLECTIONS; i++) {
        existing |= model->collections[i].exists ? BIT(i) : 0;
    }
    *set = op->list.given ? model_covered(model, op->list, op->domain) : 0;
    bool mixed = *set != 0 && (*set & ~ALL_OF(__builtin_ctz(*set) / PER_DOMAIN)) != 0;
    return FAULT_IF((op->list.named & ~existing) != 0, UNKNOWN_OBJECT) |
           FAULT_IF(op->list.schema && (SCHEMA_OF(op->domain) & existing) == 0, UNKNOWN_OBJECT) |
           FAULT_IF(mixed, DOMAIN_MISMATCH);
}

int64_t model_highest_since(const struct model *model, unsigned set) {
    int64_t highest = ABSENT;
    for (int i = 0; i < COLLECTIONS; i++) {
        highest = HAS(set, i) ? tl_max(highest, model->collections[i].since) : highest;
    }
    return highest;
}

int64_t model_lowest_readable(const struct model *model, unsigned set) {
    int64_t lowest = FOREVER;
    for (int i = 0; i < COLLECTIONS; i++) {
        if (HAS(set, i) && !model->collections[i].closed) {
            lowest = tl_min(lowest, model->collections[i].upper - 1);
        }
    }
    return lowest;
}

static int64_t given_or(int64_t given, int64_t otherwise) {
    return given != ABSENT ? given : otherwise;
}

static void report(struct model *model, int domain, int64_t ticks) {
    model->reported = domain == LSN ? tl_max(model->reported, ticks) : model->reported;
}

unsigned model_check_new_since(struct model *model, int index, int64_t since) {
    int64_t present = model->collections[index].since;
    if (since <= present || model_is_suspended(model, index / PER_DOMAIN)) {
        return FAULT_IF(since < present, INVALID_ARGUMENT) | FAULT_IF(since > present, IN_USE);
    }
    model_raise_holds(model, BIT(index));
    return FAULT_IF(model_lowest_hold(model, index) < since, IN_USE);
}

struct outcome model_define_collection(struct model *model, const struct op *op) {
    struct collection next = model->collections[op->collection];
    bool create = op->kind == OP_CREATE_COLLECTION;
    int64_t g = model_peek(model, op->domain);
    int *known = &model->sessions[op->session].known_collections[op->collection];
    if (create == next.exists) {
        return done_unless(create ? FAULT(DUPLICATE_OBJECT) : FAULT(UNKNOWN_OBJECT));
    }
    if (!create && (next.constant || check_not_stale(*known, next.id) != 0)) {
        return done_unless(FAULT_IF(next.constant, INVALID_ARGUMENT) |
                           check_not_stale(*known, next.id));
    }
    if (op->constant) {
        *known = ++model->last_id;
        model->collections[op->collection] =
            (struct collection){.id = *known, .exists = true, .constant = true, .closed = true};
        return done_unless(0);
    }
    if (create) {
        next = (struct collection){.id = ++model->last_id,
                                   .exists = true,
                                   .since = g,
                                   .lag = FOREVER,
                                   .retain = op->domain == CLOCK ? 1000 : 0};
        next.upper = given_or(op->upper, given_or(op->time, g));
    }
    next.since = given_or(op->time, next.since);
    next.retain = given_or(op->retain, next.retain);
    next.lag = given_or(op->lag, next.lag);
    unsigned faults = FAULT_IF(op->domain != LSN && next.since > g, TOO_FAR_AHEAD) |
                      FAULT_IF(create && next.upper < op->time, INVALID_ARGUMENT);
    if (faults == 0 && !create) {
        faults = model_check_new_since(model, op->collection, next.since);
    }
    if (op->list.given) {
        int64_t held_at = next.closed ? FOREVER : tl_max(next.since, next.upper - 1);
        faults |= model_resolve(model, op, &next.inputs);
        faults |= model_check_built(model, next.inputs);
        faults |= FAULT_IF(HAS(next.inputs, op->collection), INVALID_ARGUMENT) |
                  FAULT_IF((next.inputs & ~ALL_OF(op->domain)) != 0, DOMAIN_MISMATCH) |
                  FAULT_IF(model_highest_since(model, next.inputs) > held_at, COMPACTED) |
                  FAULT_IF(next.inputs != 0 && is_past_cap(model, op->domain, held_at, next.lag),
                           INVALID_ARGUMENT);
        next.inputs_lost = false;
    }
    if (faults == 0) {
        model->collections[op->collection] = next;
        report(model, op->domain, tl_max(next.since, next.upper - 1));
    }
    if (faults == 0 && create) {
        *known = next.id;
    }
    if (faults == 0 && create && op->time == ABSENT) {
        model_record(model, op->domain);
    }
    return done_unless(faults);
}

static bool is_needed(struct model *model, const struct op *op) {
    const struct hold *named = &model->holds[op->domain];
    unsigned needed = named->state == HELD ? named->on : 0;
    for (int i = 0; i < TIMELINES; i++) {
        needed |= model_timeline(model, op->session, i)->scope.named;
    }
    for (int i = 0; i < COLLECTIONS; i++) {
        needed |= model->collections[i].closed ? 0 : model->collections[i].inputs;
    }
    return HAS(needed, op->collection);
}

/* `told` is a client's copy of its session. */
static void take_from(struct session *session, int collection, bool surprised, bool told) {
    struct transaction *transaction = &session->transaction;
    unsigned relied_on = transaction->acquired ? transaction->scope.named : transaction->read;
    transaction->hold.broken |=
        surprised && transaction->state == FIXED && HAS(relied_on, collection);
    transaction->scope.named &= ~BIT(collection);
    transaction->read &= ~BIT(collection);
    for (int i = 0; i < TIMELINES; i++) {
        session->own[i].scope.named &= ~BIT(collection);
    }
    for (struct slot *slot = session->slots; slot < session->slots + SLOTS; slot++) {
        if (HAS(slot->hold.on, collection)) {
            slot->dropped |= slot->waiting;
            *(told ? &slot->hold.missed : &slot->hold.broken) |= surprised;
            slot->hold.on &= ~BIT(collection);
        }
    }
}

struct outcome model_drop_collection(struct model *model, const struct op *op) {
    struct session *dropper = &model->sessions[op->session];
    const struct collection *collection = &model->collections[op->collection];
    unsigned faults = collection->exists
                          ? check_not_stale_to_drop(
                                dropper, dropper->known_collections[op->collection], collection->id)
                          : FAULT(UNKNOWN_OBJECT);
    faults |= FAULT_IF(!op->cascade && is_needed(model, op), IN_USE);
    if (faults != 0) {
        return done_unless(faults);
    }
    unsigned rest = ~BIT(op->collection);
    model->collections[op->collection] = (struct collection){0};
    struct hold *named = &model->holds[op->domain];
    named->broken |=
        HAS(named->on, op->collection) && dropper->known_holds[op->domain] != named->id;
    named->on &= rest;
    for (int i = 0; i < COLLECTIONS; i++) {
        model->collections[i].inputs &= rest;
    }
    for (int i = 0; i < TIMELINES; i++) {
        model->timelines[i].scope.named &= rest;
    }
    for (int session = 0; session < SESSIONS; session++) {
        take_from(&model->sessions[session], op->collection, session != op->session, false);
        take_from(&model->leases[session].told, op->collection, true, true);
    }
    model->sessions[op->session].known_collections[op->collection] = 0;
    return done_unless(0);
}

struct outcome model_advance(struct model *model, const struct op *op) {
    struct collection *collection = &model->collections[op->collection];
    unsigned faults = FAULT_IF(!collection->exists, UNKNOWN_OBJECT) |
                      FAULT_IF(collection->constant && op->kind == OP_ADVANCE, INVALID_ARGUMENT) |
                      model_check_built(model, BIT(op->collection)) |
                      (op->kind == OP_ADVANCE ? model_check_forks(model, op) : 0);
    if (faults == 0) {
        faults =
            refer(&model->sessions[op->session].known_collections[op->collection], collection->id);
    }
    faults |= FAULT_IF(collection->inputs_lost, HOLD_LOST) | model_check_forks(model, op);
    if (faults == 0 && op->upper != ABSENT) {
        faults =
            op->upper > op->time + op->through
                ? FAULT(INVALID_ARGUMENT)
                : FAULT_IF(collection->closed || collection->upper != op->upper, UPPER_MISMATCH);
    }
    if (faults == 0 && op->kind == OP_CLOSE) {
        collection->closed = true;
    } else if (faults == 0 && !collection->closed) {
        collection->upper = tl_max(collection->upper, op->time + op->through);
        report(model, op->domain, collection->upper - 1);
    }
    return done_unless(faults);
}

struct outcome model_define_timeline(struct model *model, const struct op *op) {
    struct timeline *timeline = model_timeline(model, op->session, op->timeline);
    bool create = op->kind == OP_CREATE_TIMELINE;
    if (create == timeline->exists) {
        return done_unless(create ? FAULT(DUPLICATE_OBJECT) : FAULT(UNKNOWN_OBJECT));
    }
    int *known = &model->sessions[op->session].known_timelines[op->timeline];
    bool chosen = HAS(model->sessions[op->session].timelines, op->timeline);
    unsigned stale =
        create ? 0
        : op->kind == OP_DROP_TIMELINE
            ? check_not_stale_to_drop(&model->sessions[op->session], *known, timeline->id)
            : check_not_stale(*known, timeline->id);
    if (stale != 0) {
        return done_unless(stale);
    }
    if (op->kind == OP_DROP_TIMELINE) {
        *known = chosen ? *known : 0;
        *timeline = (struct timeline){0};
        return done_unless(0);
    }
    /* A timeline may name a schema that has nothing in it yet. */
    unsigned named;
    unsigned faults =
        model_resolve(model, &(struct op){.list = {true, false, op->list.named}}, &named);
    faults |= FAULT_IF((named & ~ALL_OF(op->domain)) != 0, DOMAIN_MISMATCH);
    if (faults != 0) {
        return done_unless(faults);
    }
    if (create) {
        *timeline = model_new_timeline(op->domain);
        timeline->id = ++model->last_id;
        *known = chosen ? timeline->id : 0;
    }
    if (op->list.given) {
        timeline->scope =
            (struct list){op->list.schema || op->list.named != 0, op->list.schema, named};
    }
    if (op->policy != TL_POLICY_ABSENT) {
        timeline->fast = op->policy == TL_POLICY_FAST;
    }
    if (op->read_holds != TL_SWITCH_ABSENT) {
        timeline->holds = op->read_holds == TL_SWITCH_ON;
    }
    timeline->staleness = given_or(op->staleness, timeline->staleness);
    timeline->lag = given_or(op->lag, timeline->lag);
    model_raise_hold(model, timeline, op->domain);
    return done_unless(0);
}

struct outcome model_change_hold(struct model *model, const struct op *op) {
    struct hold *hold = &model->holds[op->domain];
    bool lost = hold->broken || hold->state == LOST;
    unsigned faults = FAULT_IF(hold->state == FREE, UNKNOWN_OBJECT);
    int *known = &model->sessions[op->session].known_holds[op->domain];
    if (faults == 0 && op->kind == OP_DROP_HOLD) {
        faults = check_not_stale_to_drop(&model->sessions[op->session], *known, hold->id);
    } else if (faults == 0) {
        faults =
            lost ? FAULT(HOLD_LOST) | check_not_stale(*known, hold->id) : refer(known, hold->id);
    }
    if (op->kind == OP_ADVANCE_HOLD) {
        faults |= FAULT_IF(hold->domain != op->domain, DOMAIN_MISMATCH) |
                  FAULT_IF(op->time < hold->at, INVALID_ARGUMENT);
    }
    faults |= model_check_cap(op, hold->domain);
    if (faults == 0 && op->kind == OP_ADVANCE_HOLD) {
        hold->at = op->time;
    } else if (faults == 0 && op->kind == OP_ALTER_HOLD) {
        hold->ends_ms = tl_add_clamped(model->now_ms, op->ttl_ms);
        hold->lag = given_or(op->lag, hold->lag);
    } else if (faults == 0) {
        hold->state = FREE;
        *known = 0;
        faults = FAULT_IF(lost, HOLD_LOST);
    }
    hold->pending &= faults != 0;
    return done_unless(faults);
}

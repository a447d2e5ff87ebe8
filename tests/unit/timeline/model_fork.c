/* The restarts of the model's LSN domain. */
#include "model.h"

unsigned model_check_built(const struct model *model, unsigned set) {
    unsigned faults = 0;
    for (int i = 0; i < COLLECTIONS; i++) {
        faults |= FAULT_IF(HAS(set, i) && model->collections[i].unbuilt, COMPACTED);
    }
    return faults;
}

/* Of ADVANCE and CLOSE. */
unsigned model_check_forks(const struct model *model, const struct op *op) {
    unsigned faults = 0;
    for (uint32_t i = op->forks_known; i < model->fork_count; i++) {
        faults |= FAULT_IF(op->kind == OP_CLOSE || op->time > model->forks[i], DOMAIN_MISMATCH);
    }
    return op->domain == LSN && HAS(model_timed(model), op->collection) ? faults : 0;
}

static bool is_beyond(const struct hold *hold, int64_t at) {
    return (hold->state == HELD || hold->state == FADING) && hold->domain == LSN && hold->at > at;
}

static void fork_timelines(struct model *model, struct timeline *timelines, int64_t at) {
    for (int i = LSN * SORTS; i < (LSN + 1) * SORTS; i++) {
        struct timeline *timeline = &timelines[i];
        timeline->last = tl_min(timeline->last, at);
        timeline->overdue_at = tl_min(timeline->overdue_at, at);
        if (timeline->held_at > at) {
            timeline->held_at = 0;
            model_raise_hold(model, timeline, LSN);
        }
    }
}

static void fork_session(struct model *model, int index, int64_t at) {
    struct session *session = &model->sessions[index];
    struct lease *lease = &model->leases[index];
    fork_timelines(model, session->own, at);
    fork_timelines(model, lease->told.own, at);
    lease->told.transaction.hold.forked |= is_beyond(&lease->told.transaction.hold, at);
    for (int i = 0; i < SLOTS; i++) {
        struct slot *slot = &session->slots[i];
        lease->told.slots[i].hold.forked |= is_beyond(&lease->told.slots[i].hold, at);
        if (!slot->waiting && is_beyond(&slot->hold, at)) {
            session->losses = slot->hold.state == HELD ? ++lease->losses : session->losses;
            slot->hold.state = LOST;
        }
    }
    if (is_beyond(&session->transaction.hold, at)) {
        session->transaction.hold.state = FREE;
        if (session->transaction.state == FIXED) {
            session->transaction.state = ENDED;
            session->losses = ++lease->losses;
        }
    }
    for (int i = 0; i < SLOTS; i++) {
        if (session->slots[i].waiting && is_beyond(&session->slots[i].hold, at)) {
            model_end_wait(model, index, i, FAULT(DOMAIN_MISMATCH));
        }
    }
}

struct outcome model_restart(struct model *model, const struct op *op) {
    int64_t at = op->time;
    TL_ASSERT(model->fork_count < FORKS_MAX);
    model->forks[model->fork_count++] = at;
    model->reported = tl_min(model->reported, at);
    for (int i = 0; i < COLLECTIONS; i++) {
        struct collection *collection = &model->collections[i];
        if (HAS(model_timed(model) & ALL_OF(LSN), i)) {
            collection->unbuilt |= collection->since > at;
            collection->since = tl_min(collection->since, at);
            collection->upper =
                tl_min(collection->closed ? model_peek(model, LSN) + 1 : collection->upper,
                       collection->unbuilt ? at : at + 1);
            collection->closed = false;
        }
    }
    for (int i = 0; i < CLAIMABLES; i++) {
        int domain = i < COLLECTIONS ? i / PER_DOMAIN : model->holds[i - COLLECTIONS].domain;
        if (domain == LSN && model->claims[i].epoch != 0) {
            model->claims[i].epoch = UINT64_MAX; /* which no one has */
        }
    }
    fork_timelines(model, model->timelines, at);
    for (struct hold *named = model->holds; named < model->holds + DOMAINS; named++) {
        if (is_beyond(named, at)) {
            named->state = named->pending ? FREE : LOST;
            named->on = 0;
        }
    }
    for (int i = 0; i < SESSIONS; i++) {
        fork_session(model, i, at);
    }
    return done_unless(0);
}

struct outcome model_rebuilt(struct model *model, const struct op *op) {
    struct collection *collection = &model->collections[op->collection];
    int known = model->sessions[op->session].known_collections[op->collection];
    unsigned faults =
        FAULT_IF(!collection->exists, UNKNOWN_OBJECT) | check_not_stale(known, collection->id);
    if (faults != 0 || !(collection->unbuilt || collection->inputs_lost)) {
        return done_unless(faults);
    }
    faults = collection->unbuilt ? FAULT_IF(op->time < collection->since, INVALID_ARGUMENT)
                                 : model_check_new_since(model, op->collection, op->time);
    int64_t held_at = tl_max(op->time, collection->upper - 1);
    if (faults == 0 && collection->inputs_lost) {
        faults = model_check_built(model, collection->inputs) |
                 FAULT_IF(model_highest_since(model, collection->inputs) > held_at, COMPACTED) |
                 FAULT_IF(is_past_cap(model, LSN, held_at, collection->lag), INVALID_ARGUMENT);
    }
    if (faults != 0) {
        return done_unless(faults);
    }
    for (struct collection *view = model->collections;
         collection->unbuilt && view < model->collections + COLLECTIONS; view++) {
        view->inputs_lost |= view->exists && !view->closed && HAS(view->inputs, op->collection) &&
                             tl_max(view->since, view->upper - 1) < op->time;
    }
    collection->unbuilt = collection->inputs_lost = false;
    collection->since = op->time;
    collection->upper = held_at + 1;
    model->reported = tl_max(model->reported, op->time);
    return done_unless(0);
}

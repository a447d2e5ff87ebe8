/* How the model's `since` moves. */
#include "model.h"

void model_raise_hold(struct model *model, struct timeline *timeline, int domain) {
    int64_t g = model_peek(model, domain);
    int64_t readable = model_lowest_readable(model, model_covered(model, timeline->scope, domain));
    int64_t wanted = tl_max(tl_max(timeline->last, tl_min(g, readable)), g - timeline->lag);
    timeline->held_at = timeline->holds ? tl_max(timeline->held_at, wanted) : 0;
    bool shared = timeline >= model->timelines && timeline < model->timelines + TIMELINES;
    if (timeline->holds && !shared &&
        (timeline->held_at >= timeline->overdue_at || model->now_ms >= timeline->overdue_ms)) {
        timeline->held_at = tl_max(timeline->held_at, timeline->overdue_at);
        timeline->overdue_at = g;
        timeline->overdue_ms = model->now_ms + SESSION_HOLD_MS;
    }
}

static int64_t below_hold(int64_t bound, const struct hold *hold, int collection) {
    unsigned on = hold->on | (hold->schema ? SCHEMA_OF(hold->domain) : 0);
    return (hold->state == HELD || hold->state == FADING) && HAS(on, collection)
               ? tl_min(bound, hold->at)
               : bound;
}

static int64_t below_timelines(const struct model *model, int64_t bound,
                               const struct timeline *timelines, int collection) {
    for (int i = 0; i < TIMELINES; i++) {
        if (timelines[i].exists && timelines[i].holds &&
            HAS(model_covered(model, timelines[i].scope, i / SORTS), collection)) {
            bound = tl_min(bound, timelines[i].held_at);
        }
    }
    return bound;
}

int64_t model_lowest_hold(const struct model *model, int collection) {
    int domain = collection / PER_DOMAIN;
    int64_t bound = below_hold(FOREVER, &model->holds[domain], collection);
    bound = below_timelines(model, bound, model->timelines, collection);
    for (int i = 0; i < COLLECTIONS; i++) {
        const struct collection *user = &model->collections[i];
        if (user->exists && !user->closed && !user->inputs_lost && HAS(user->inputs, collection)) {
            bound = tl_min(bound, tl_max(user->since, user->upper - 1));
        }
    }
    for (int i = 0; i < SESSIONS; i++) {
        const struct session *session = &model->sessions[i];
        const struct transaction *transaction = &session->transaction;
        bound = below_timelines(model, bound, session->own, collection);
        for (int slot = 0; slot < SLOTS; slot++) {
            bound = below_hold(bound, &session->slots[slot].hold, collection);
        }
        struct list scope = transaction->scope;
        scope.schema |= transaction->acquired && transaction->hold.schema;
        if (transaction->hold.state == HELD && transaction->hold.domain == domain &&
            HAS(model_covered(model, scope, domain), collection)) {
            bound = tl_min(bound, transaction->hold.at);
        }
    }
    return bound;
}

bool model_is_suspended(const struct model *model, int domain) {
    bool suspended = false;
    for (int i = 0; i < SESSIONS; i++) {
        suspended |= model->leases[i].awaited && HAS(model->leases[i].domains, domain);
    }
    return suspended;
}

unsigned model_domains_held(const struct session *session) {
    const struct transaction *transaction = &session->transaction;
    unsigned domains = transaction->state == FIXED ? BIT(transaction->hold.domain) : 0;
    for (const struct slot *slot = session->slots; slot < session->slots + SLOTS; slot++) {
        domains |= slot->hold.state == HELD && !slot->waiting ? BIT(slot->hold.domain) : 0;
    }
    for (int i = 0; i < TIMELINES; i++) {
        domains |= session->own[i].exists ? BIT(i / SORTS) : 0;
    }
    return domains;
}

void model_raise_holds(struct model *model, unsigned on) {
    for (int i = 0; i < SESSIONS * TIMELINES; i++) {
        int domain = i % TIMELINES / SORTS;
        struct timeline *timeline = model_timeline(model, i / TIMELINES, i % TIMELINES);
        if (timeline->exists &&
            (on == 0 || (on & model_covered(model, timeline->scope, domain)) != 0)) {
            model_raise_hold(model, timeline, domain);
        }
    }
}

static void lose_holds(struct model *model) {
    for (struct hold *named = model->holds; named < model->holds + DOMAINS; named++) {
        if (named->state == HELD && (model->now_ms >= named->ends_ms ||
                                     is_past_cap(model, named->domain, named->at, named->lag))) {
            named->state = named->pending ? FREE : LOST;
            named->on = 0;
        }
    }
    for (int i = 0; i < COLLECTIONS; i++) {
        struct collection *view = &model->collections[i];
        view->inputs_lost |=
            view->inputs != 0 && !view->closed &&
            is_past_cap(model, i / PER_DOMAIN, tl_max(view->since, view->upper - 1), view->lag);
    }
}

void model_sweep(struct model *model) {
    lose_holds(model);
    model_raise_holds(model, 0);

    for (int i = 0; i < COLLECTIONS; i++) {
        struct collection *collection = &model->collections[i];
        if (!HAS(model_timed(model), i) || collection->retain == FOREVER ||
            model_is_suspended(model, i / PER_DOMAIN)) {
            continue;
        }
        int64_t top =
            tl_min(model_lowest_readable(model, BIT(i)), model_peek(model, i / PER_DOMAIN));
        int64_t wanted = tl_min(top - collection->retain, model_lowest_hold(model, i));
        if (wanted > collection->since) {
            model_record(model, i / PER_DOMAIN);
            collection->since = wanted;
        }
    }
}

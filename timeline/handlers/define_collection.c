/* CREATE COLLECTION and ALTER COLLECTION. */
#include "timeline/handlers/define_collection.h"
#include "oracle/time/duration.h"
#include "timeline/catalog/collection.h"
#include "timeline/catalog/names.h"
#include "timeline/catalog/target.h"
#include "timeline/catalog/write.h"
#include "timeline/handlers/advance.h"
#include "timeline/handlers/handlers.h"
#include "timeline/session/access.h"
#include "timeline/session/holder.h"
#include "timeline/session/owner.h"

/* What the collection will be, once every option has been checked. */
struct plan {
    struct tl_place place;
    int64_t since;
    int64_t latest;
    int64_t retain;
    struct tl_targets inputs;
    int64_t max_hold_lag;
    bool tracked;
    int64_t write_timeout_ns;
};

/* In an LSN domain a `since` tells how far the WAL has come, like an upper. */
static int64_t since_limit(struct tl_engine *engine, struct tl_domain *domain) {
    int64_t present = tl_domain_present(engine, domain);
    if (domain->label.type.kind != TL_KIND_LSN) {
        return present;
    }
    /* MAX JUMP has nothing to count from until the first position is known. */
    return present == 0 ? INT64_MAX : tl_oracle_upper_limit(&domain->oracle);
}

static bool read_since(struct tl_call *call, const struct tl_time_expr *since, struct plan *plan) {
    struct tl_domain *domain = plan->place.domain;
    if (since->form == TL_TIME_ABSENT) {
        return true;
    }
    if (!tl_expr_resolve(call, since, plan->place, &plan->since)) {
        return false;
    }
    if (plan->since == INT64_MIN) {
        return TL_REFUSE(call, OUT_OF_RANGE, "SINCE must be above the smallest tick");
    }
    int64_t limit = since_limit(call->engine, domain);
    if (plan->since > limit && domain->label.type.kind != TL_KIND_LSN) {
        return TL_REFUSE(call, TOO_FAR_AHEAD,
                         "SINCE %s of collection \"%s\" is ahead of the global timeline \"%s\" at "
                         "%s, where strict reads happen; give that or less, or finalize() it first",
                         TL_PRINTED(domain, plan->since), plan->place.name,
                         tl_domain_global_timeline(domain), TL_PRINTED(domain, limit));
    }
    return tl_check_not_ahead(call, domain, "SINCE", plan->since, limit);
}

static bool read_upper(struct tl_call *call, struct plan *plan) {
    const struct tl_options *options = call->request->options;
    struct tl_domain *domain = plan->place.domain;
    plan->latest = plan->since - 1;
    if (options->upper_auto) {
        plan->tracked = true;
        plan->latest = tl_domain_present(call->engine, domain);
        return domain->label.type.kind != TL_KIND_LSN ||
               TL_REFUSE(call, INVALID_ARGUMENT,
                         "UPPER AUTO follows next_ts(), which time domain \"%s\" lacks because "
                         "it holds LSNs; report the upper with ADVANCE COLLECTION",
                         domain->label.name);
    }
    if (options->upper.form == TL_TIME_ABSENT) {
        return true;
    }
    if (!tl_upper_resolve(call, &options->upper, false, plan->place, &plan->latest)) {
        return false;
    }
    if (options->since.form != TL_TIME_ABSENT && plan->latest + 1 < plan->since) {
        return TL_REFUSE(call, INVALID_ARGUMENT, "UPPER %s is below SINCE %s; swap them",
                         TL_PRINTED(domain, plan->latest + 1), TL_PRINTED(domain, plan->since));
    }
    int64_t since_ahead = tl_max(0, tl_sub_clamped(plan->since, tl_oracle_peek(&domain->oracle)));
    return tl_check_not_ahead(call, domain, "UPPER", plan->latest + 1,
                              tl_add_clamped(tl_oracle_upper_limit(&domain->oracle), since_ahead));
}

static bool read_inputs(struct tl_call *call, struct plan *plan) {
    struct tl_names names = call->request->options->inputs;
    struct tl_collections collections;
    struct tl_domain *domain;
    if (names.count == 0) {
        return true;
    }
    if (!tl_collections_get(call, names, &collections) ||
        !tl_collections_bounding(call, collections, &plan->inputs, &domain) ||
        !tl_access_check_each(call, TL_MAY_HOLD, plan->inputs) ||
        !tl_budget_check_catalog(call, &plan->place.domain->tally)) {
        return false;
    }
    for (size_t i = 0; i < plan->inputs.count; i++) {
        if (strcmp(plan->inputs.items[i]->name, plan->place.name) == 0) {
            return TL_REFUSE(call, INVALID_ARGUMENT, "collection \"%s\" cannot be its own input",
                             plan->place.name);
        }
    }
    return domain == NULL ||
           (tl_domain_check_same(call, domain, "input", plan->inputs.items[0]->name,
                                 plan->place.domain, "collection", plan->place.name) &&
            tl_targets_check_since(call, plan->inputs,
                                   tl_inputs_held_at(plan->since, plan->latest)) &&
            tl_hold_check_within_cap(call, domain, tl_inputs_held_at(plan->since, plan->latest),
                                     plan->max_hold_lag));
}

static bool read_retain(struct tl_call *call, struct plan *plan) {
    return tl_amount_resolve(call, call->request->options->retain_history, plan->place.domain,
                             "RETAIN HISTORY", TL_ROUND_UP, &plan->retain);
}

static bool read_max_hold_lag(struct tl_call *call, struct plan *plan) {
    return tl_amount_resolve(call, call->request->options->max_hold_lag, plan->place.domain,
                             "MAX HOLD LAG", TL_ROUND_UP, &plan->max_hold_lag) &&
           (!plan->tracked || plan->max_hold_lag == TL_NO_BOUND ||
            TL_REFUSE(call, INVALID_ARGUMENT,
                      "a collection with UPPER AUTO lags only behind an open write, so give it a "
                      "WRITE TIMEOUT and no MAX HOLD LAG"));
}

static bool read_write_timeout(struct tl_call *call, struct plan *plan) {
    struct tl_amount timeout = call->request->options->write_timeout;
    if (timeout.form == TL_AMOUNT_ABSENT) {
        return true;
    }
    if (!plan->tracked) {
        return TL_REFUSE(call, INVALID_ARGUMENT,
                         "WRITE TIMEOUT needs an open collection with UPPER AUTO, and \"%s\" is "
                         "not one",
                         plan->place.name);
    }
    plan->write_timeout_ns = timeout.form == TL_AMOUNT_FOREVER ? TL_NO_BOUND : timeout.value;
    return (timeout.form != TL_AMOUNT_TICKS && plan->write_timeout_ns > 0) ||
           TL_REFUSE(call, INVALID_ARGUMENT,
                     "WRITE TIMEOUT is a duration above zero, such as '1min', or NONE");
}

static bool plan_new(struct tl_call *call, struct plan *plan) {
    struct tl_domain *domain = tl_domain_get(call, call->request->options->domain);
    if (domain == NULL) {
        return false;
    }
    plan->place.domain = domain;
    plan->since = tl_domain_present(call->engine, domain);
    plan->retain =
        tl_oracle_is_clock(&domain->oracle) ? tl_oracle_ticks_in(&domain->oracle, TL_SECOND_NS) : 0;
    return read_since(call, &call->request->options->since, plan) && read_upper(call, plan) &&
           read_retain(call, plan) && read_write_timeout(call, plan) &&
           read_max_hold_lag(call, plan) && read_inputs(call, plan);
}

static bool differs(struct tl_call *call, const char *option, const char *value) {
    return tl_name_differs(call, "collection", option, value);
}

static bool check_inputs_alike(struct tl_call *call, const struct tl_collection *collection) {
    const struct tl_options *options = call->request->options;
    struct tl_collections named = {0};
    struct tl_targets inputs = {0};
    if (options->inputs.count > 0 && !tl_collections_get(call, options->inputs, &named)) {
        return false;
    }
    for (size_t i = 0; i < named.count; i++) {
        if (named.items[i] != collection && !tl_collection_is_constant(named.items[i])) {
            tl_targets_add(call->engine, &inputs, &named.items[i]->target);
        }
    }
    return !options->has_inputs || tl_hold_is_on(collection->extras->inputs, inputs) ||
           differs(call, "INPUTS", tl_name_list(call->engine, collection->extras->inputs));
}

/* Closing a collection only moves its upper, but leaves no trace of how that used to move. */
static bool check_tracking_alike(struct tl_call *call, const struct tl_collection *collection) {
    const struct tl_options *options = call->request->options;
    const struct tl_tracker *tracker = collection->extras->tracker;
    if (tl_collection_is_closed(collection)) {
        return true;
    }
    if (tracker == NULL) {
        return (!options->upper_auto && options->write_timeout.form == TL_AMOUNT_ABSENT) ||
               differs(call, NULL, "without UPPER AUTO");
    }
    struct plan plan = {.tracked = true, .write_timeout_ns = tracker->timeout_ns};
    return (options->upper.form == TL_TIME_ABSENT || differs(call, "UPPER", "AUTO")) &&
           read_write_timeout(call, &plan) &&
           (plan.write_timeout_ns == tracker->timeout_ns ||
            differs(call, "WRITE TIMEOUT",
                    tracker->timeout_ns != TL_NO_BOUND ? tl_duration_print(tracker->timeout_ns).text
                                                       : NULL));
}

/* For IF NOT EXISTS. Its frontiers may have moved. */
static bool check_alike(struct tl_call *call, const struct tl_collection *collection) {
    bool constant = tl_collection_is_constant(collection);
    if (constant || call->request->constant) {
        return constant == call->request->constant ||
               differs(call, NULL, constant ? "constant" : "not constant");
    }
    struct plan plan = {.place.domain = collection->domain,
                        .retain = collection->retain,
                        .max_hold_lag = collection->extras->max_hold_lag};
    const char *retain = tl_amount_printed(call->engine, collection->domain, collection->retain);
    return tl_domain_check_named(call, "collection", collection->domain) &&
           read_retain(call, &plan) &&
           (plan.retain == collection->retain ||
            differs(call, "RETAIN HISTORY", retain != NULL ? retain : "FOREVER")) &&
           read_max_hold_lag(call, &plan) &&
           (plan.max_hold_lag == collection->extras->max_hold_lag ||
            differs(call, "MAX HOLD LAG",
                    tl_amount_printed(call->engine, collection->domain,
                                      collection->extras->max_hold_lag))) &&
           check_tracking_alike(call, collection) && check_inputs_alike(call, collection);
}

bool tl_run_create_collection(struct tl_call *call) {
    struct tl_engine *engine = call->engine;
    struct tl_str name = call->request->name;
    if (!tl_name_check(call, "a collection", name)) {
        return false;
    }
    if (tl_names_group(name)) {
        return TL_REFUSE(call, INVALID_ARGUMENT,
                         "%.*s stands for many collections, so none can have that name",
                         TL_SHOWN(name));
    }
    const struct tl_collection *existing = tl_collection_find(engine, name);
    if (existing != NULL && tl_collection_is_dropping(existing)) {
        return tl_name_not_free(call, "collection");
    }
    if (existing != NULL) {
        if ((call->request->lenient && !check_alike(call, existing)) ||
            !tl_name_taken(call, "collection")) {
            return false;
        }
        tl_refer_in_passing(call, tl_collection_referent(existing));
        return true;
    }
    struct plan plan = {
        .place = {engine->constants, "collection", tl_arena_copy(&engine->arena, name).data},
        .since = INT64_MIN,
        .latest = TL_NO_BOUND,
        .retain = TL_NO_BOUND,
        .max_hold_lag = TL_NO_BOUND,
        .write_timeout_ns = TL_NO_BOUND};
    if ((!call->request->constant && !plan_new(call, &plan)) ||
        !tl_access_check_new_collection(call, name, plan.place.domain) ||
        !tl_budget_check_catalog(call, &plan.place.domain->tally) ||
        !tl_access_check_report(call, plan.place.domain, tl_max(plan.since, plan.latest))) {
        return false;
    }
    struct tl_collection *collection =
        tl_collection_add(engine, name, tl_new_object_id(engine), plan.place.domain, plan.since,
                          plan.tracked ? TL_NO_BOUND : plan.latest, plan.retain);

    if (plan.tracked) {
        tl_collection_track(collection, plan.write_timeout_ns);
    }
    tl_collection_set_max_hold_lag(collection, plan.max_hold_lag);
    tl_collection_set_inputs(engine, collection, plan.inputs);
    tl_journal_write(&engine->journal, &collection->row);
    struct tl_referent made = tl_collection_referent(collection);
    made.batch = collection->row.batch;
    tl_forget_name(call->session, TL_COLLECTION_NAMES, name);
    tl_refer_in_passing(call, made);
    if (!call->request->constant) {
        tl_domain_report(engine, plan.place.domain, tl_max(plan.since, plan.latest));
    }
    return true;
}

static bool check_since_may_rise(struct tl_call *call, struct tl_collection *collection,
                                 int64_t since) {
    struct tl_engine *engine = call->engine;
    const char *name = collection->target.name;
    if (since < collection->since) {
        return TL_REFUSE(call, INVALID_ARGUMENT,
                         "the since of collection \"%s\" is %s and only rises: what is below it "
                         "may be gone",
                         name, TL_PRINTED(collection->domain, collection->since));
    }
    if (since == collection->since) {
        return true;
    }
    if (since > collection->latest.value && !tl_writes_check_none(call, collection, "")) {
        return false;
    }
    if (tl_sweep_is_suspended(collection->domain)) {
        return TL_REFUSE(call, IN_USE,
                         "sessions of the previous leader may still hold collection \"%s\"; try "
                         "again when SHOW SESSIONS lists none as absent",
                         name);
    }
    const struct tl_read_hold *hold = tl_holder_lowest(engine, collection);
    return hold == NULL || hold->ts >= since ||
           TL_REFUSE(call, IN_USE,
                     "%s holds collection \"%s\" at %s, so its since cannot go to %s; EXPLAIN "
                     "COMPACTION lists every hold",
                     tl_holder_phrase(engine, hold), name, TL_PRINTED(collection->domain, hold->ts),
                     TL_PRINTED(collection->domain, since));
}

bool tl_run_alter_collection(struct tl_call *call) {
    struct tl_engine *engine = call->engine;
    struct tl_collection *collection = tl_collection_get(call, call->request->name);
    if (collection == NULL || !tl_access_check_collection(call, TL_MAY_MANAGE, collection) ||
        !tl_owner_check_collection(call, collection) ||
        !tl_check_not_stale(call, tl_collection_referent(collection))) {
        return false;
    }
    if (tl_collection_is_constant(collection)) {
        return TL_REFUSE(call, INVALID_ARGUMENT,
                         "collection \"%s\" is constant, and has no options",
                         collection->target.name);
    }
    struct tl_tracker *tracker = collection->extras->tracker;
    struct plan plan = {.place = {collection->domain, "collection", collection->target.name},
                        .since = collection->since,
                        .latest = tl_collection_latest(engine, collection),
                        .retain = collection->retain,
                        .max_hold_lag = collection->extras->max_hold_lag,
                        .tracked = tracker != NULL,
                        .write_timeout_ns = tracker != NULL ? tracker->timeout_ns : TL_NO_BOUND};
    if (!read_since(call, &call->request->options->since, &plan) ||
        !tl_access_check_report(call, collection->domain, plan.since) ||
        !check_since_may_rise(call, collection, plan.since) || !read_retain(call, &plan) ||
        !read_write_timeout(call, &plan) || !read_max_hold_lag(call, &plan) ||
        !read_inputs(call, &plan)) {
        return false;
    }
    collection->retain = plan.retain;
    tl_collection_set_max_hold_lag(collection, plan.max_hold_lag);
    if (tracker != NULL) {
        tracker->timeout_ns = plan.write_timeout_ns;
    }
    if (plan.since > collection->since) {
        tl_collection_raise_since(engine, collection, plan.since);
    }
    if (call->request->options->has_inputs) {
        tl_collection_set_inputs(engine, collection, plan.inputs);
    }
    tl_sweep_add_collection(engine, collection);
    tl_journal_write(&engine->journal, &collection->row);
    return true;
}

bool tl_view_plan_inputs(struct tl_call *call, const struct tl_collection *view, int64_t since,
                         struct tl_targets *inputs) {
    int64_t held_at = tl_inputs_held_at(since, view->latest.value);
    if (view->extras->inputs != NULL) {
        tl_targets_add_held(call->engine, inputs, view->extras->inputs);
    }
    return tl_targets_check_since(call, *inputs, held_at) &&
           tl_hold_check_within_cap(call, view->domain, held_at, view->extras->max_hold_lag);
}

bool tl_rebuild_view(struct tl_call *call, struct tl_collection *view) {
    struct tl_engine *engine = call->engine;
    struct plan plan = {.place = {view->domain, "collection", view->name}};
    if (!read_since(call, call->request->time, &plan) ||
        !tl_access_check_report(call, view->domain, plan.since) ||
        !check_since_may_rise(call, view, plan.since) ||
        !tl_view_plan_inputs(call, view, plan.since, &plan.inputs)) {
        return false;
    }
    if (plan.since > view->since) {
        tl_collection_raise_since(engine, view, plan.since);
    }
    if (plan.since > view->latest.value) {
        tl_collection_raise_latest(engine, view, plan.since);
    }
    tl_collection_set_inputs(engine, view, plan.inputs);
    tl_journal_write(&engine->journal, &view->row);
    return true;
}

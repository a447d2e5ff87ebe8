#include "timeline/session/select.h"

#include "timeline/catalog/named_hold.h"
#include "timeline/session/expr.h"
#include "timeline/session/settings.h"
#include "timeline/session/transaction.h"

static bool gather(struct tl_call *call, struct tl_selection *selection) {
    if (!tl_targets_get(call, call->request->names, &selection->targets, &selection->domain)) {
        return false;
    }
    selection->since = INT64_MIN;
    selection->latest = TL_NO_BOUND;
    for (size_t i = 0; i < selection->targets.count; i++) {
        struct tl_target *target = selection->targets.items[i];
        selection->since = tl_max(selection->since, tl_target_since(target));
        selection->latest = tl_min(selection->latest, tl_target_latest(call->engine, target));
    }
    return true;
}

static struct tl_place place_of(const struct tl_selection *selection) {
    if (selection->targets.count == 0) {
        return tl_place_in(selection->domain);
    }
    return (struct tl_place){selection->domain, "collection", selection->targets.items[0]->name};
}

/* Other requests use the field for a hold. */
struct tl_str tl_read_timeline(const struct tl_request *request) {
    bool chooses = request->as_of == TL_AS_OF_ABSENT || request->as_of == TL_AS_OF_AFTER;
    return chooses && request->ticket.kind != TL_REQUEST_CREATE_HOLD ? request->name : TL_STR("");
}

/* Constants alone are read in the domain of their AS OF, or else the session's. */
static bool borrow_domain(struct tl_call *call, struct tl_selection *selection) {
    const struct tl_request *request = call->request;
    if (request->as_of == TL_AS_OF_HOLD) {
        const struct tl_named_hold *named = tl_named_hold_get(call, request->name);
        selection->domain = named != NULL ? named->hold->domain : NULL;
        return named != NULL;
    }
    if (request->time != NULL && !tl_expr_domain(call, request->time, &selection->domain)) {
        return false;
    }
    if (selection->domain == NULL || request->as_of == TL_AS_OF_AFTER) {
        if (!tl_timelines_of_call(call, tl_read_timeline(request), selection->domain,
                                  &selection->timelines)) {
            return false;
        }
        selection->domain = selection->timelines.domain;
    }
    return true;
}

bool tl_named_hold_check_usable(struct tl_call *call, const struct tl_named_hold *named) {
    return tl_check_not_stale(call, tl_named_hold_referent(call->engine, named)) &&
           tl_named_hold_check_whole(call, named,
                                     tl_named_hold_is_lost(named)
                                         ? "DROP it to start anew"
                                         : "CREATE another, and DROP this one");
}

static bool resolve_as_of(struct tl_call *call, struct tl_selection *selection) {
    const struct tl_request *request = call->request;
    struct tl_place place = place_of(selection);
    if (request->as_of == TL_AS_OF_HOLD) {
        struct tl_named_hold *named = tl_named_hold_get(call, request->name);
        selection->asked = named != NULL ? named->hold->ts : 0;
        selection->named = named;
        return named != NULL && tl_named_hold_check_usable(call, named) &&
               tl_domain_check_same(call, named->hold->domain, "hold", named->name, place.domain,
                                    place.kind, place.name);
    }
    if (request->as_of == TL_AS_OF_EARLIEST) {
        selection->asked = selection->targets.count > 0 ? selection->since : 0;
        return true;
    }
    return request->as_of == TL_AS_OF_ABSENT ||
           tl_expr_resolve(call, request->time, place, &selection->asked);
}

static bool select_in_transaction(struct tl_call *call, struct tl_selection *selection) {
    const struct tl_transaction *transaction = &call->session->transaction;
    enum tl_as_of as_of = call->request->as_of;
    selection->rule = TL_RULE_TRANSACTION;
    selection->ts = transaction->hold->ts;
    selection->awaits_present = transaction->awaits_present;
    struct tl_str timeline = tl_read_timeline(call->request);
    if (timeline.size > 0 &&
        !tl_settings_is_on(&call->session->settings, timeline, selection->domain)) {
        return TL_REFUSE(call, INVALID_ARGUMENT,
                         "this transaction already has its timestamp, and not from timeline "
                         "\"%.*s\"; COMMIT first",
                         TL_SHOWN(timeline));
    }
    bool agrees = as_of == TL_AS_OF_AT_LEAST || as_of == TL_AS_OF_AFTER
                      ? selection->asked <= selection->ts
                      : selection->asked == selection->ts;
    return as_of == TL_AS_OF_ABSENT || agrees ||
           TL_REFUSE(call, INVALID_ARGUMENT,
                     "every read in this transaction is at %s, so none can be %s %s; COMMIT first",
                     TL_PRINTED(selection->domain, selection->ts),
                     as_of == TL_AS_OF_AFTER ? "AFTER" : "AS OF",
                     TL_PRINTED(selection->domain, selection->asked));
}

static bool select_by_isolation(struct tl_call *call, struct tl_selection *selection) {
    struct tl_engine *engine = call->engine;
    struct tl_timelines *set = &selection->timelines;
    struct tl_place place = place_of(selection);
    struct tl_str timeline = tl_read_timeline(call->request);
    if (call->session->settings.isolation == TL_SERIALIZABLE && timeline.size == 0) {
        selection->rule = TL_RULE_SERIALIZABLE;
        selection->ts = selection->latest != TL_NO_BOUND
                            ? tl_max(selection->since, selection->latest)
                            : tl_domain_present(engine, selection->domain);
        return true;
    }
    if (!tl_timelines_of_call(call, timeline, selection->domain, set) ||
        !tl_domain_check_same(call, place.domain, place.kind, place.name, set->domain,
                              timeline.size > 0 ? "timeline" : "the session's timeline",
                              tl_timelines_name(set))) {
        return false;
    }
    selection->awaits_present = true;
    if (set->count == 0) {
        selection->rule = TL_RULE_STRICT;
        selection->ts = tl_domain_present(engine, selection->domain);
        return true;
    }
    selection->rule = TL_RULE_STRONG_SESSION;
    selection->ts = tl_timelines_last(set);
    if (!tl_timelines_are_applied(set)) {
        selection->ts = tl_max(selection->ts, selection->since);
    }
    for (size_t i = 0; i < set->count; i++) {
        selection->ts =
            tl_max(selection->ts, tl_timeline_wish(engine, set->items[i], selection->latest));
    }
    return true;
}

static bool raise_to_after(struct tl_call *call, struct tl_selection *selection) {
    struct tl_domain *domain = selection->domain;
    if (selection->asked <= selection->ts) {
        return true;
    }
    selection->ts = selection->asked;
    selection->early = selection->asked > tl_domain_present(call->engine, domain) &&
                       (selection->timelines.count > 0 || selection->targets.count == 0);
    return tl_timelines_check_applied(call, &selection->timelines, selection->asked) &&
           tl_check_not_ahead(call, domain, "AFTER", selection->asked,
                              tl_oracle_finalize_limit(&domain->oracle));
}

static bool choose(struct tl_call *call, bool fixed, struct tl_selection *selection) {
    enum tl_as_of as_of = call->request->as_of;
    if (fixed) {
        return select_in_transaction(call, selection);
    }
    if (as_of != TL_AS_OF_ABSENT && as_of != TL_AS_OF_AFTER) {
        bool at_least = as_of == TL_AS_OF_AT_LEAST;
        selection->timelines.count = 0;
        selection->rule = at_least ? TL_RULE_AT_LEAST : TL_RULE_AS_OF;
        selection->ts = at_least ? tl_max(selection->since, selection->asked) : selection->asked;
        return true;
    }
    if (selection->targets.count == 0) {
        selection->rule = TL_RULE_CONSTANTS;
        selection->ts = tl_timelines_peek(call->engine, &selection->timelines);
        selection->awaits_present = true;
    } else if (!select_by_isolation(call, selection)) {
        return false;
    }
    return as_of != TL_AS_OF_AFTER || raise_to_after(call, selection);
}

/* A frontier that may have decided the timestamp must be committed before the reply shows it. One
 * that only had to be on the right side of it need not be. */
static void need_frontiers(struct tl_engine *engine, const struct tl_selection *selection) {
    bool by_uppers =
        selection->rule == TL_RULE_SERIALIZABLE || selection->rule == TL_RULE_STRONG_SESSION;
    for (size_t i = 0; i < selection->targets.count; i++) {
        if (selection->targets.items[i]->is_group) {
            continue; /* looking it up needed everything */
        }
        const struct tl_collection *collection = tl_collection_of(selection->targets.items[i]);
        if (collection->since == selection->ts) {
            tl_need(engine, collection->row.batch);
        } else if (by_uppers) {
            tl_need(engine, collection->latest.batch);
        }
    }
}

bool tl_select(struct tl_call *call, bool in_transaction, struct tl_selection *selection) {
    const struct tl_transaction *transaction = &call->session->transaction;
    bool fixed = in_transaction && transaction->phase == TL_TRANSACTION_FIXED;
    selection->timelines.count = 0;
    selection->named = NULL;
    selection->asked = 0;
    selection->awaits_present = selection->early = false;
    if ((in_transaction && !tl_transaction_check_alive(call)) || !gather(call, selection)) {
        return false;
    }
    if (fixed) {
        if (!tl_transaction_check_read_set(call, transaction->hold, selection->targets)) {
            return false;
        }
        selection->domain = transaction->hold->domain;
    }
    if ((selection->domain == NULL && !borrow_domain(call, selection)) ||
        !tl_refer_to_domain(call, selection->domain) || !resolve_as_of(call, selection) ||
        !choose(call, fixed, selection) ||
        !tl_targets_check_since(call, selection->targets, selection->ts)) {
        return false;
    }
    need_frontiers(call->engine, selection);
    return true;
}

void tl_selection_finalize(struct tl_engine *engine, const struct tl_selection *selection) {
    if (selection->timelines.count > 0) {
        tl_timelines_finalize(engine, &selection->timelines, selection->ts);
    }
}

bool tl_selection_is_ready(struct tl_engine *engine, const struct tl_selection *selection) {
    for (size_t i = 0; i < selection->targets.count; i++) {
        if (!tl_target_is_readable(engine, selection->targets.items[i], selection->ts)) {
            return false;
        }
    }
    return selection->targets.count == 0 || !selection->awaits_present ||
           tl_domain_present(engine, selection->domain) >= selection->ts;
}

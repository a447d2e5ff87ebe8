/* CREATE [OR ADVANCE] HOLD, ALTER HOLD and ADVANCE HOLD. */
#include "oracle/time/duration.h"
#include "timeline/catalog/named_hold.h"
#include "timeline/handlers/handlers.h"
#include "timeline/handlers/read.h"
#include "timeline/observe/recorder.h"
#include "timeline/session/access.h"
#include "timeline/session/expr.h"
#include "timeline/session/owner.h"

/* The same, but none is TL_NO_BOUND. */
static bool resolve_cap(struct tl_call *call, const struct tl_domain *domain, int64_t *max_lag) {
    return tl_amount_resolve(call, call->request->options->max_hold_lag, domain, "MAX HOLD LAG",
                             TL_ROUND_UP, max_lag);
}

static void start_ttl(struct tl_engine *engine, struct tl_named_hold *named, int64_t ttl_ns) {
    named->ttl_ns = ttl_ns;
    tl_named_hold_set_expiry(engine, named,
                             ttl_ns > 0 ? tl_add_clamped(engine->served_ns, ttl_ns) : TL_NEVER);
}

/* The statement answers with the hold's timestamp, so the session knows where it stands. */
static void refer_anew(struct tl_call *call, const struct tl_named_hold *named) {
    tl_forget_name(call->session, TL_HOLD_NAMES, call->request->name);
    tl_refer(call,
             tl_named_hold_referent(call->engine, named)); /* with no room, its next use fails */
}

static bool differs(struct tl_call *call, const char *option, const char *value) {
    return tl_name_differs(call, "hold", option, value);
}

static bool check_ttl_alike(struct tl_call *call, const struct tl_named_hold *named) {
    int64_t ttl_ns = 0;
    if (!tl_ttl_resolve(call, call->request->options->ttl, &ttl_ns)) {
        return false;
    }
    bool unknown = named->ttl_ns == 0 && named->expires_ns != TL_NEVER;
    return call->request->options->ttl.form == TL_AMOUNT_ABSENT ||
           (unknown ? ttl_ns > 0 : ttl_ns == named->ttl_ns) ||
           differs(call, unknown ? "a" : "TTL",
                   unknown             ? "TTL"
                   : named->ttl_ns > 0 ? tl_duration_print(named->ttl_ns).text
                                       : "FOREVER");
}

static bool check_cap_alike(struct tl_call *call, const struct tl_read_hold *hold) {
    int64_t max_lag = hold->max_lag;
    return resolve_cap(call, hold->domain, &max_lag) &&
           (max_lag == hold->max_lag ||
            differs(call, "MAX HOLD LAG",
                    tl_amount_printed(call->engine, hold->domain, hold->max_lag)));
}

/* Whether the statement names the hold's collections. It may list those of a schema one by one. */
static bool names_held(struct tl_call *call, const struct tl_read_hold *hold,
                       struct tl_targets *targets) {
    struct tl_collections collections;
    struct tl_domain *domain;
    return tl_hold_is_on(hold, *targets) ||
           (tl_collections_get(call, call->request->names, &collections) &&
            tl_collections_bounding(call, collections, targets, &domain) &&
            tl_hold_is_on(hold, *targets));
}

/* For IF NOT EXISTS: it must protect all that the statement asks for. */
static bool check_alike(struct tl_call *call, const struct tl_named_hold *named) {
    const struct tl_request *request = call->request;
    const struct tl_read_hold *hold = named->hold;
    struct tl_targets targets;
    struct tl_domain *domain;
    if (!tl_targets_get(call, request->names, &targets, &domain)) {
        return false;
    }
    if (!names_held(call, hold, &targets)) {
        return differs(call, "the collections", tl_name_list(call->engine, hold));
    }
    int64_t asked = request->as_of == TL_AS_OF_EARLIEST && targets.count > 0 ? INT64_MIN : hold->ts;
    for (size_t i = 0; request->as_of == TL_AS_OF_EARLIEST && i < targets.count; i++) {
        asked = tl_max(asked, tl_target_since(targets.items[i]));
    }
    if (request->as_of == TL_AS_OF_EXACTLY &&
        !tl_expr_resolve(call, request->time, (struct tl_place){hold->domain, "hold", named->name},
                         &asked)) {
        return false;
    }
    return (hold->ts <= asked || differs(call, NULL,
                                         tl_arena_format(&call->engine->arena, "at %s, above %s",
                                                         TL_PRINTED(hold->domain, hold->ts),
                                                         TL_PRINTED(hold->domain, asked)))) &&
           check_ttl_alike(call, named) && check_cap_alike(call, hold);
}

static void answer_with(struct tl_call *call, struct tl_named_hold *named) {
    struct tl_selection selection = {.domain = named->hold->domain, .ts = named->hold->ts};
    tl_named_hold_make_durable(call->engine, named);
    refer_anew(call, named);
    tl_targets_add_held(call->engine, &selection.targets, named->hold);
    tl_read_answer(call, &selection, tl_selection_is_ready(call->engine, &selection));
}

/* CREATE HOLD IF NOT EXISTS answers with the hold that is there. */
static bool answer_existing(struct tl_call *call, struct tl_named_hold *named) {
    if ((call->request->lenient && !check_alike(call, named)) || !tl_name_taken(call, "hold") ||
        !tl_named_hold_check_whole(call, named, "DROP it first")) {
        return false;
    }
    answer_with(call, named);
    return true;
}

/* A hold far in the future protects nothing, so it can only be a mistake of unit or of domain. */
static bool check_plausible(struct tl_call *call, struct tl_domain *domain, int64_t ts) {
    tl_oracle_observe(&domain->oracle, call->engine->moment);
    return tl_check_not_ahead(call, domain, "the hold", ts, tl_oracle_upper_limit(&domain->oracle));
}

static char *copy_if_any(const char *text) {
    return text != NULL ? tl_copy(tl_str_of(text)) : NULL;
}

static void note_creator(struct tl_named_hold *named, const struct tl_session *session) {
    named->owner = tl_session_owner(session);
    named->role = copy_if_any(tl_session_role(session));
    named->application = copy_if_any(session->settings.application);
    named->address = copy_if_any(session->address);
}

/* Where the statement is to move the hold. */
static bool resolve_move(struct tl_call *call, const struct tl_named_hold *named, int64_t *ts) {
    struct tl_domain *domain = named->hold->domain;
    return tl_expr_resolve(call, call->request->time,
                           (struct tl_place){domain, "hold", named->name}, ts) &&
           check_plausible(call, domain, *ts) &&
           (*ts >= named->hold->ts ||
            TL_REFUSE(call, INVALID_ARGUMENT,
                      "hold \"%s\" is at %s and only moves forward, so it cannot go to %s; "
                      "create another hold there",
                      named->name, TL_PRINTED(domain, named->hold->ts), TL_PRINTED(domain, *ts)));
}

/* CREATE OR ADVANCE HOLD, of one that is there. Like a CREATE it takes the name as it is, so any
 * connection of a pool can send it. */
static bool advance_existing(struct tl_call *call, struct tl_named_hold *named) {
    struct tl_engine *engine = call->engine;
    struct tl_read_hold *hold = named->hold;
    struct tl_targets targets;
    struct tl_domain *domain;
    if (!tl_named_hold_check_access(call, named) || !tl_owner_check_hold(call, named) ||
        !tl_named_hold_check_whole(call, named, "DROP it to start anew") ||
        !tl_targets_get(call, call->request->names, &targets, &domain)) {
        return false;
    }
    if (!names_held(call, hold, &targets)) {
        return differs(call, "the collections", tl_name_list(engine, hold));
    }
    int64_t ts, ttl_ns = named->ttl_ns, max_lag = hold->max_lag;
    if (!resolve_move(call, named, &ts) ||
        !tl_ttl_resolve(call, call->request->options->ttl, &ttl_ns) ||
        !resolve_cap(call, hold->domain, &max_lag)) {
        return false;
    }
    tl_hold_move(engine, hold, ts);
    tl_hold_cap(hold, max_lag);
    if (ttl_ns > 0 || call->request->options->ttl.form != TL_AMOUNT_ABSENT) {
        start_ttl(engine, named, ttl_ns);
    }
    tl_named_hold_changed(engine, named);
    answer_with(call, named);
    return true;
}

/* The claim that a new hold starts with: that of the lost one which it replaces, or the epoch that
 * the call states. A replaced owner must not make anew what its successor has dropped. */
static bool plan_claim(struct tl_call *call, const struct tl_named_hold *lost,
                       const struct tl_domain *domain, struct tl_claim *claim) {
    const struct tl_request *request = call->request;
    *claim = (struct tl_claim){0};
    if (lost != NULL && lost->claim.epoch != 0) {
        *claim = lost->claim;
        return tl_owner_check_hold(call, lost);
    }
    if (request->epoch != 0) {
        *claim = (struct tl_claim){request->epoch, call->session->id, call->engine->journal.open};
        return tl_owner_check_not_replaced(call, domain, domain);
    }
    return !request->or_advance || tl_owned_find(call->session, true, request->name) == NULL ||
           TL_REFUSE(call, FENCED,
                     "hold \"%.*s\", which this session claimed, was dropped by another",
                     TL_SHOWN(request->name));
}

bool tl_run_create_hold(struct tl_call *call) {
    struct tl_engine *engine = call->engine;
    const struct tl_request *request = call->request;
    struct tl_named_hold *named = tl_named_hold_find(engine, request->name);
    if (named != NULL && !tl_domain_check_settled(call, named->hold->domain)) {
        return false;
    }
    if (named != NULL && request->or_advance) {
        return advance_existing(call, named);
    }
    if (named != NULL && !tl_named_hold_is_lost(named)) {
        return answer_existing(call, named);
    }
    if (named != NULL && !tl_named_hold_check_access(call, named)) {
        return false; /* or its holder would never hear of the loss */
    }
    bool no_wait = request->no_wait || request->as_of != TL_AS_OF_ABSENT;
    struct tl_selection selection;
    struct tl_claim claim;
    int64_t ttl_ns = 0, max_lag = TL_NO_BOUND;
    if (!tl_name_check(call, "a hold", request->name) ||
        !tl_ttl_resolve(call, call->request->options->ttl, &ttl_ns) ||
        (!no_wait && !tl_session_check_room(call)) || !tl_select(call, false, &selection) ||
        !plan_claim(call, named, selection.domain, &claim) ||
        !resolve_cap(call, selection.domain, &max_lag) ||
        !tl_hold_check_within_cap(call, selection.domain, selection.ts, max_lag) ||
        !tl_budget_check_catalog(call, &selection.domain->transient) ||
        (request->as_of == TL_AS_OF_EXACTLY &&
         !check_plausible(call, selection.domain, selection.ts)) ||
        !(selection.targets.count > 0
              ? tl_access_check_each(call, TL_MAY_HOLD, selection.targets)
              : tl_access_check_domain(call, TL_MAY_HOLD, selection.domain))) {
        return false;
    }
    if (named != NULL) {
        tl_named_hold_drop(engine, named); /* a plain CREATE starts anew, whatever was lost */
    }
    named =
        tl_named_hold_add(engine, request->name, tl_str_of(tl_session_label(engine, call->session)),
                          selection.domain, selection.targets, selection.ts, TL_NEVER);
    named->id = tl_new_object_id(engine);
    named->pending = true;
    named->claim = claim;
    start_ttl(engine, named, ttl_ns);
    tl_hold_cap(named->hold, max_lag);
    note_creator(named, call->session);
    refer_anew(call, named);
    tl_recorder_note_new_hold(engine, named->hold);
    tl_selection_finalize(engine, &selection);
    selection.named = named;
    bool ready = tl_selection_is_ready(engine, &selection);
    if (ready || no_wait) {
        tl_read_answer(call, &selection, ready);
    } else {
        tl_read_await(call, &selection);
    }
    return true;
}

/* The hold that the statement is to change; or NULL. */
static struct tl_named_hold *get_to_change(struct tl_call *call) {
    struct tl_named_hold *named = tl_named_hold_get(call, call->request->name);
    return named != NULL && tl_named_hold_check_access(call, named) &&
                   tl_owner_check_hold(call, named) && tl_named_hold_check_usable(call, named) &&
                   tl_refer(call, tl_named_hold_referent(call->engine, named))
               ? named
               : NULL;
}

bool tl_run_alter_hold(struct tl_call *call) {
    struct tl_named_hold *named = get_to_change(call);
    if (named == NULL) {
        return false;
    }
    int64_t ttl_ns = 0, max_lag = named->hold->max_lag;
    if (!tl_ttl_resolve(call, call->request->options->ttl, &ttl_ns) ||
        !resolve_cap(call, named->hold->domain, &max_lag)) {
        return false;
    }
    if (call->request->options->ttl.form != TL_AMOUNT_ABSENT) {
        start_ttl(call->engine, named, ttl_ns);
    }
    tl_hold_cap(named->hold, max_lag);
    tl_named_hold_make_durable(call->engine, named);
    tl_named_hold_changed(call->engine, named);
    return true;
}

bool tl_run_advance_hold(struct tl_call *call) {
    struct tl_named_hold *named = get_to_change(call);
    int64_t ts;
    if (named == NULL || !resolve_move(call, named, &ts)) {
        return false;
    }
    tl_hold_move(call->engine, named->hold, ts);
    tl_named_hold_make_durable(call->engine, named);
    tl_named_hold_changed(call->engine, named);
    return true;
}

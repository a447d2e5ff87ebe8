#include "timeline/named_hold.h"

#include "timeline/access.h"
#include "timeline/chronicle.h"
#include "timeline/expr.h"
#include "timeline/handlers.h"
#include "timeline/names.h"
#include "timeline/read.h"

static void set_expiry(struct tl_engine *engine, struct tl_named_hold *named, int64_t expires_ns) {
    named->expires_ns = expires_ns;
    tl_heap_set(&engine->expiries, &named->in_expiries, expires_ns);
}

struct tl_named_hold *tl_named_hold_add(struct tl_engine *engine, struct tl_str name,
                                        struct tl_str creator, struct tl_domain *domain,
                                        struct tl_targets targets, int64_t ts, int64_t expires_ns) {
    struct tl_named_hold *named = TL_NEW(struct tl_named_hold);
    named->name = tl_copy(name);
    named->creator = tl_copy(creator);
    named->row.kind = TL_ROW_HOLD;
    named->hold = tl_hold_place(engine, TL_HOLDER_NAMED, named, domain, targets, ts);
    set_expiry(engine, named, expires_ns);
    tl_chronicle_note_hold(engine, named->hold);
    TL_ADD(engine->named_holds, named->name, named);
    return named;
}

void tl_named_hold_free(struct tl_engine *engine, struct tl_named_hold *named) {
    HASH_DEL(engine->named_holds, named);
    tl_heap_remove(&engine->expiries, &named->in_expiries);
    tl_hold_free(named->hold);
    free(named->name);
    free(named->creator);
    free(named->owner);
    free(named->role);
    free(named->application);
    free(named->address);
    free(named);
}

void tl_named_hold_drop(struct tl_engine *engine, struct tl_named_hold *named) {
    tl_chronicle_end_hold(engine, named->hold,
                          named->expires_ns <= engine->now_ns ? "expired" : "dropped");
    tl_journal_delete(&engine->journal, &named->row);
    tl_named_hold_free(engine, named);
}

void tl_named_hold_changed(struct tl_engine *engine, struct tl_named_hold *named) {
    tl_journal_write(&engine->journal, &named->row);
    tl_chronicle_note_hold(engine, named->hold);
}

struct tl_named_hold *tl_named_hold_find(struct tl_engine *engine, struct tl_str name) {
    struct tl_named_hold *named;
    TL_FIND(engine->named_holds, name, named);
    return named;
}

struct tl_named_hold *tl_named_hold_get(struct tl_call *call, struct tl_str name) {
    struct tl_named_hold *named = tl_named_hold_find(call->engine, name);
    if (named == NULL) {
        tl_name_unknown(call, "hold", "HOLD", name);
    } else {
        tl_need(call->engine, named->row.batch);
    }
    return named;
}

bool tl_named_hold_check_access(struct tl_call *call, const struct tl_named_hold *named) {
    if (tl_session_owns(call->session, named->owner)) {
        return true;
    }
    struct tl_targets held = {0};
    tl_targets_add_held(call->engine, &held, named->hold);
    return held.count > 0 ? tl_access_check_each(call, TL_MAY_MANAGE, held)
                          : tl_access_check_domain(call, TL_MAY_MANAGE, named->hold->domain);
}

void tl_named_holds_expire(struct tl_engine *engine) {
    struct tl_heap_node *node;
    while ((node = tl_heap_take(&engine->expiries, tl_min(engine->now_ns, TL_NEVER - 1))) != NULL) {
        tl_named_hold_drop(engine, TL_OWNER(node, struct tl_named_hold, in_expiries));
    }
}

static bool resolve_ttl(struct tl_call *call, int64_t *expires_ns) {
    struct tl_amount ttl = call->request->options->ttl;
    if (ttl.form == TL_AMOUNT_TICKS || (ttl.form == TL_AMOUNT_DURATION && ttl.value <= 0)) {
        return TL_REFUSE(call, INVALID_ARGUMENT,
                         "a TTL is a duration above zero, such as '24h', or FOREVER");
    }
    *expires_ns =
        ttl.form == TL_AMOUNT_DURATION ? tl_add_clamped(call->engine->now_ns, ttl.value) : TL_NEVER;
    return true;
}

/* CREATE HOLD IF NOT EXISTS answers with the hold that is there. */
static bool answer_existing(struct tl_call *call, const struct tl_read_hold *hold) {
    struct tl_selection selection = {.domain = hold->domain, .ts = hold->ts};
    if (!tl_name_taken(call, "hold")) {
        return false;
    }
    tl_targets_add_held(call->engine, &selection.targets, hold);
    tl_read_answer(call, &selection, tl_selection_is_ready(call->engine, &selection));
    return true;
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

bool tl_run_create_hold(struct tl_call *call) {
    struct tl_engine *engine = call->engine;
    const struct tl_request *request = call->request;
    struct tl_named_hold *named = tl_named_hold_find(engine, request->name);
    if (named != NULL) {
        return answer_existing(call, named->hold);
    }
    bool no_wait = request->no_wait || request->as_of != TL_AS_OF_ABSENT;
    struct tl_selection selection;
    int64_t expires_ns;
    if (!tl_name_check(call, "a hold", request->name) || !resolve_ttl(call, &expires_ns) ||
        (!no_wait && !tl_session_check_room(call)) || !tl_select(call, false, &selection) ||
        !(selection.targets.count > 0
              ? tl_access_check_each(call, TL_MAY_HOLD, selection.targets)
              : tl_access_check_domain(call, TL_MAY_HOLD, selection.domain))) {
        return false;
    }
    named =
        tl_named_hold_add(engine, request->name, tl_str_of(tl_session_label(engine, call->session)),
                          selection.domain, selection.targets, selection.ts, expires_ns);
    note_creator(named, call->session);
    tl_chronicle_note_new_hold(engine, named->hold);
    tl_journal_write(&engine->journal, &named->row);
    tl_selection_finalize(engine, &selection);
    bool ready = tl_selection_is_ready(engine, &selection);
    if (ready || no_wait) {
        tl_read_answer(call, &selection, ready);
    } else {
        tl_read_await(call, &selection);
    }
    return true;
}

bool tl_run_alter_hold(struct tl_call *call) {
    struct tl_named_hold *named = tl_named_hold_get(call, call->request->name);
    int64_t expires_ns;
    if (named == NULL || !tl_named_hold_check_access(call, named) ||
        !resolve_ttl(call, &expires_ns)) {
        return false;
    }
    set_expiry(call->engine, named, expires_ns);
    tl_named_hold_changed(call->engine, named);
    return true;
}

bool tl_run_advance_hold(struct tl_call *call) {
    struct tl_named_hold *named = tl_named_hold_get(call, call->request->name);
    if (named == NULL || !tl_named_hold_check_access(call, named)) {
        return false;
    }
    struct tl_domain *domain = named->hold->domain;
    int64_t ts;
    if (!tl_expr_resolve(call, call->request->time, (struct tl_place){domain, "hold", named->name},
                         &ts)) {
        return false;
    }
    if (ts < named->hold->ts) {
        return TL_REFUSE(call, INVALID_ARGUMENT,
                         "hold \"%s\" is at %s and only moves forward, so it cannot go to %s; "
                         "create another hold there",
                         named->name, TL_PRINTED(domain, named->hold->ts), TL_PRINTED(domain, ts));
    }
    tl_hold_move(call->engine, named->hold, ts);
    tl_named_hold_changed(call->engine, named);
    return true;
}

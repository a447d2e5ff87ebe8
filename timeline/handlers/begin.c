#include "timeline/handlers/begin.h"

#include "timeline/catalog/scope.h"
#include "timeline/handlers/handlers.h"
#include "timeline/session/reads.h"

/* On the automatic read set: the collections of the timelines. */
static struct tl_read_hold *hold_read_set(struct tl_call *call, const struct tl_timelines *set,
                                          int64_t ts) {
    struct tl_targets targets = {0};
    if (set->count == 0) {
        targets = tl_scope_everything(call->engine, set->domain);
    }
    for (size_t i = 0; i < set->count; i++) {
        tl_targets_add_held(call->engine, &targets, set->items[i]->hold);
    }
    return tl_hold_place(call->engine, TL_HOLDER_TRANSACTION, call->session, set->domain, targets,
                         ts);
}

static bool fix(struct tl_call *call, const struct tl_selection *selection) {
    struct tl_transaction *transaction = &call->session->transaction;
    struct tl_timelines set;
    if (!tl_timelines_of_call(call, tl_read_timeline(call->request), selection->domain, &set) ||
        !tl_domain_check_same(
            call, selection->domain, "the read of",
            tl_arena_copy(&call->engine->arena, call->request->names.items[0]).data, set.domain,
            "the session's timeline", tl_timelines_name(&set))) {
        return false;
    }
    struct tl_read_hold *hold = hold_read_set(call, &set, selection->ts);
    if (!tl_transaction_check_read_set(call, hold, selection->targets)) {
        tl_hold_free(hold);
        return false;
    }
    transaction->awaits_present = selection->awaits_present;
    tl_transaction_enter(call->engine, call->session, TL_TRANSACTION_FIXED, hold);
    return true;
}

bool tl_transaction_read(struct tl_call *call, const struct tl_selection *selection) {
    const struct tl_transaction *transaction = &call->session->transaction;
    if (transaction->phase == TL_NO_TRANSACTION || transaction->acquired) {
        return true;
    }
    if (!tl_session_check_listed(call) ||
        (transaction->phase == TL_TRANSACTION_OPEN && !fix(call, selection))) {
        return false;
    }
    tl_reads_add(call->engine, call->session, 0, selection->domain, selection->targets);
    return true;
}

void tl_transaction_follow_settings(struct tl_call *call) {
    if (call->session->transaction.phase != TL_TRANSACTION_OPEN) {
        return;
    }
    /* Drivers send BEGIN unasked, so it must not fail because the session's timeline is gone: the
     * SET that mends that comes after it. */
    struct tl_timelines set;
    struct tl_read_hold *hold = NULL;
    int64_t began_ns = call->session->transaction.began_ns;
    if (tl_sub_clamped(call->engine->served_ns, began_ns) <
            tl_min(TL_PROVISIONAL_NS, call->engine->limits.session_hold_ns) &&
        tl_timelines_of_call(call, TL_STR(""), NULL, &set)) {
        hold = hold_read_set(call, &set, tl_timelines_peek(call->engine, &set));
        hold->served_ns = began_ns;
    }
    tl_transaction_enter(call->engine, call->session, TL_TRANSACTION_OPEN, hold);
}

static bool begin_acquiring(struct tl_call *call) {
    struct tl_transaction *transaction = &call->session->transaction;
    if (transaction->phase == TL_TRANSACTION_FIXED) {
        return TL_REFUSE(call, INVALID_ARGUMENT,
                         "this transaction already has its timestamp and read set; COMMIT before "
                         "BEGIN ACQUIRE READ HOLDS");
    }
    struct tl_selection selection;
    if (!tl_session_check_listed(call) || !tl_select(call, true, &selection)) {
        return false;
    }
    tl_selection_finalize(call->engine, &selection);
    transaction->acquired = true;
    transaction->awaits_present = selection.awaits_present;
    tl_transaction_enter(call->engine, call->session, TL_TRANSACTION_FIXED,
                         tl_hold_place_read(call->engine, TL_HOLDER_TRANSACTION, call->session,
                                            selection.domain, selection.targets, selection.ts));
    return true;
}

bool tl_run_begin(struct tl_call *call) {
    struct tl_transaction *transaction = &call->session->transaction;
    if (call->request->names.count > 0) {
        return begin_acquiring(call);
    }
    if (transaction->phase != TL_NO_TRANSACTION) {
        call->engine->reply.notice = "there is already a transaction in progress";
        return tl_transaction_check_alive(call);
    }
    transaction->phase = TL_TRANSACTION_OPEN;
    transaction->began_ns = call->engine->served_ns;
    tl_transaction_follow_settings(call);
    return true;
}

static void finish(struct tl_call *call) {
    if (call->session->transaction.phase == TL_NO_TRANSACTION) {
        call->engine->reply.notice = "there is no transaction in progress";
    }
    tl_transaction_end(call->engine, call->session);
}

bool tl_run_commit(struct tl_call *call) {
    bool alive = tl_transaction_check_alive(call);
    finish(call);
    return alive;
}

bool tl_run_rollback(struct tl_call *call) {
    const char *reason = tl_transaction_why_lost(call);
    if (reason != NULL) {
        call->engine->reply.notice = tl_arena_format(
            &call->engine->arena,
            "this transaction's hold was ended: %s; do not trust what was read under it", reason);
    } else if (call->session->transaction.had_effects) {
        call->engine->reply.notice = "ROLLBACK only releases the transaction's hold: it does not "
                                     "undo the other statements, which took effect at once";
    }
    finish(call);
    return true;
}

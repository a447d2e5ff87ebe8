#include "timeline/transaction.h"

#include "oracle/duration.h"
#include "timeline/acquired.h"
#include "timeline/chronicle.h"
#include "timeline/grace.h"
#include "timeline/handlers.h"
#include "timeline/lease.h"
#include "timeline/reads.h"
#include "timeline/scope.h"
#include "timeline/settings.h"
#include "timeline/target.h"

/* Drivers send BEGIN unasked and may never end it, so its provisional hold is brief. */
#define PROVISIONAL_NS (10 * TL_SECOND_NS)

static int64_t time_left_ns(const struct tl_engine *engine, const struct tl_session *session) {
    const struct tl_transaction *transaction = &session->transaction;
    int64_t idle_ns = tl_settings_idle_ns(engine, &session->settings);
    return tl_min(idle_ns > 0 ? idle_ns - tl_elapsed_ns(engine, transaction->used_ns) : TL_NEVER,
                  transaction->expires_ns - engine->moment.monotonic_ns);
}

void tl_transaction_set_timer(struct tl_engine *engine, struct tl_session *session) {
    if (session->transaction.hold != NULL) {
        tl_timer_start(engine, &session->transaction.timer, time_left_ns(engine, session));
    }
}

static void check_age(struct tl_engine *engine, struct tl_timer *timer) {
    struct tl_session *session = TL_OWNER(timer, struct tl_session, transaction.timer);
    if (session->waits != NULL) {
        session->transaction.used_ns = engine->moment.monotonic_ns;
    }
    int64_t left_ns = time_left_ns(engine, session);
    if (left_ns > 0) {
        tl_timer_start(engine, timer, left_ns);
    } else {
        tl_transaction_lose(engine, session);
    }
}

void tl_transaction_enter(struct tl_engine *engine, struct tl_session *session,
                          enum tl_transaction_phase phase, struct tl_read_hold *hold) {
    struct tl_transaction *transaction = &session->transaction;
    tl_chronicle_end_hold(engine, transaction->hold, "released");
    tl_hold_free(transaction->hold);
    tl_timer_stop(engine, &transaction->timer);
    transaction->phase = phase;
    transaction->hold = hold;
    if (hold != NULL) {
        transaction->used_ns = engine->moment.monotonic_ns;
        int64_t left_ns = tl_session_hold_left_ns(engine, hold);
        if (phase == TL_TRANSACTION_OPEN) {
            left_ns -= tl_max(0, engine->limits.session_hold_ns - PROVISIONAL_NS);
        } else {
            tl_lease_cover(session, hold->domain);
            tl_grace_cover(engine, session, hold);
        }
        transaction->expires_ns = engine->moment.monotonic_ns + tl_max(0, left_ns);
        transaction->timer.fire = check_age;
        tl_hold_charge(hold, &session->tally);
        tl_chronicle_note_hold(engine, hold);
        tl_transaction_set_timer(engine, session);
    }
    tl_session_changed(session, TL_KEY_TRANSACTION);
}

void tl_transaction_forget_reads(struct tl_session *session) {
    struct tl_transaction *transaction = &session->transaction;
    while (!LIST_EMPTY(&transaction->reads)) {
        tl_reads_free(LIST_FIRST(&transaction->reads));
    }
    tl_references_free(&transaction->read_names, &session->tally);
}

void tl_transaction_break(struct tl_session *session) {
    session->transaction.broken = true;
    tl_session_changed(session, TL_KEY_TRANSACTION);
}

void tl_transaction_lose(struct tl_engine *engine, struct tl_session *session) {
    tl_chronicle_end_hold(engine, session->transaction.hold, "lost");
    tl_transaction_forget_reads(session);
    if (session->transaction.phase == TL_TRANSACTION_OPEN) {
        tl_transaction_enter(engine, session, TL_TRANSACTION_OPEN, NULL);
    } else {
        tl_transaction_enter(engine, session, TL_TRANSACTION_LOST, NULL);
        tl_lease_note_loss(engine, session, TL_KEY_TRANSACTION);
    }
}

void tl_transaction_end(struct tl_engine *engine, struct tl_session *session) {
    tl_transaction_enter(engine, session, TL_NO_TRANSACTION, NULL);
    tl_transaction_forget_reads(session);
    session->transaction = (struct tl_transaction){0};
    if (session->settings.local_idle_ns != TL_UNSET) {
        session->settings.local_idle_ns = TL_UNSET;
        tl_session_changed(session, TL_KEY_SETTINGS);
    }
}

/* Or NULL if it was not. */
static const char *why_lost(struct tl_call *call) {
    struct tl_engine *engine = call->engine;
    const struct tl_transaction *transaction = &call->session->transaction;
    if (transaction->broken) {
        return "another session dropped a collection that it relies on";
    }
    if (transaction->phase != TL_TRANSACTION_LOST) {
        return NULL;
    }
    int64_t idle_ns = tl_settings_idle_ns(engine, &call->session->settings);
    return tl_arena_format(
        &engine->arena,
        "it was %s%s%solder than %s, its session lapsed, or its time domain was dropped",
        idle_ns > 0 ? "idle for " : "", idle_ns > 0 ? tl_duration_print(idle_ns).text : "",
        idle_ns > 0 ? " or " : "", tl_duration_print(engine->limits.session_hold_ns).text);
}

bool tl_transaction_check_alive(struct tl_call *call) {
    const char *reason = why_lost(call);
    return reason == NULL ||
           TL_REFUSE(call, HOLD_LOST,
                     "this transaction's hold was ended: %s; ROLLBACK and start again", reason);
}

bool tl_transaction_check_read_set(struct tl_call *call, const struct tl_read_hold *hold,
                                   struct tl_targets collections) {
    for (size_t i = 0; i < collections.count; i++) {
        const struct tl_collection *collection = tl_target_not_held_by(collections.items[i], hold);
        if (collection != NULL) {
            return TL_REFUSE(call, OUTSIDE_READ_SET,
                             "collection \"%s\" is outside this transaction's read set, which is "
                             "(%s) in time domain \"%s\"; COMMIT, and name all that you need in "
                             "BEGIN ACQUIRE READ HOLDS",
                             collection->target.name, tl_hold_target_names(call->engine, hold),
                             hold->domain->label.name);
        }
    }
    return true;
}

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
    if (!tl_timelines_of_call(call, TL_STR(""), selection->domain, &set) ||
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
            tl_min(PROVISIONAL_NS, call->engine->limits.session_hold_ns) &&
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
    const char *reason = why_lost(call);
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

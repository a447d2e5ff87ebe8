#include "timeline/transaction.h"

#include "oracle/duration.h"
#include "timeline/acquired.h"
#include "timeline/chronicle.h"
#include "timeline/handlers.h"
#include "timeline/lease.h"
#include "timeline/scope.h"

static int64_t time_left_ns(const struct tl_engine *engine,
                            const struct tl_transaction *transaction) {
    return tl_min(engine->limits.idle_transaction_ns - tl_elapsed_ns(engine, transaction->used_ns),
                  transaction->expires_ns - engine->moment.monotonic_ns);
}

static void check_age(struct tl_engine *engine, struct tl_timer *timer) {
    struct tl_session *session = TL_OWNER(timer, struct tl_session, transaction.timer);
    if (session->waits != NULL) {
        session->transaction.used_ns = engine->moment.monotonic_ns;
    }
    int64_t left_ns = time_left_ns(engine, &session->transaction);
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
        transaction->expires_ns =
            engine->moment.monotonic_ns + tl_max(0, tl_session_hold_left_ns(engine, hold));
        transaction->timer.fire = check_age;
        tl_chronicle_note_hold(engine, hold);
        tl_timer_start(engine, &transaction->timer, time_left_ns(engine, transaction));
    }
    tl_session_changed(session, TL_KEY_TRANSACTION);
}

void tl_transaction_lose(struct tl_engine *engine, struct tl_session *session) {
    tl_chronicle_end_hold(engine, session->transaction.hold, "lost");
    if (session->transaction.phase == TL_TRANSACTION_OPEN) {
        tl_transaction_enter(engine, session, TL_TRANSACTION_OPEN, NULL);
    } else {
        tl_transaction_enter(engine, session, TL_TRANSACTION_LOST, NULL);
        tl_lease_note_loss(engine, session, TL_KEY_TRANSACTION);
    }
}

void tl_transaction_end(struct tl_engine *engine, struct tl_session *session) {
    tl_transaction_enter(engine, session, TL_NO_TRANSACTION, NULL);
    session->transaction = (struct tl_transaction){0};
}

bool tl_transaction_check_alive(struct tl_call *call) {
    const struct tl_engine_limits *limits = &call->engine->limits;
    return call->session->transaction.phase != TL_TRANSACTION_LOST ||
           TL_REFUSE(call, HOLD_LOST,
                     "this transaction's hold was ended: it was idle for %s or older than %s, its "
                     "session lapsed, or its time domain was dropped; ROLLBACK and start again",
                     tl_duration_print(limits->idle_transaction_ns).text,
                     tl_duration_print(limits->session_hold_ns).text);
}

bool tl_transaction_check_read_set(struct tl_call *call, const struct tl_read_hold *hold,
                                   struct tl_targets collections) {
    for (size_t i = 0; i < collections.count; i++) {
        const struct tl_collection *collection = tl_collection_of(collections.items[i]);
        if (!tl_collection_is_held_by(collection, hold)) {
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

bool tl_transaction_first_read(struct tl_call *call, const struct tl_selection *selection) {
    struct tl_transaction *transaction = &call->session->transaction;
    if (transaction->phase != TL_TRANSACTION_OPEN) {
        return true;
    }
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

void tl_transaction_follow_settings(struct tl_call *call) {
    if (call->session->transaction.phase != TL_TRANSACTION_OPEN) {
        return;
    }
    /* Drivers send BEGIN unasked, so it must not fail because the session's timeline is gone: the
     * SET that mends that comes after it. */
    struct tl_timelines set;
    struct tl_read_hold *hold = NULL;
    if (tl_timelines_of_call(call, TL_STR(""), NULL, &set)) {
        hold = hold_read_set(call, &set, tl_timelines_peek(call->engine, &set));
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
    if (!tl_select(call, true, &selection)) {
        return false;
    }
    tl_selection_finalize(call->engine, &selection);
    transaction->acquired = true;
    transaction->awaits_present = selection.awaits_present;
    tl_transaction_enter(call->engine, call->session, TL_TRANSACTION_FIXED,
                         tl_hold_place(call->engine, TL_HOLDER_TRANSACTION, call->session,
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
    if (call->session->transaction.had_effects) {
        call->engine->reply.notice = "ROLLBACK only releases the transaction's hold: it does not "
                                     "undo the other statements, which took effect at once";
    }
    finish(call);
    return true;
}

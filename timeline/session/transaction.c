#include "timeline/session/transaction.h"

#include "oracle/time/duration.h"
#include "timeline/catalog/fork.h"
#include "timeline/catalog/target.h"
#include "timeline/session/acquired.h"
#include "timeline/session/grace.h"
#include "timeline/session/lease.h"
#include "timeline/session/owner.h"
#include "timeline/session/reads.h"
#include "timeline/session/settings.h"
#include "timeline/session/timeline.h"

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
    engine->tell.hold_ended(engine, transaction->hold, "released");
    tl_hold_free(transaction->hold);
    tl_timer_stop(engine, &transaction->timer);
    transaction->phase = phase;
    transaction->hold = hold;
    if (hold != NULL) {
        transaction->used_ns = engine->moment.monotonic_ns;
        int64_t left_ns = tl_session_hold_left_ns(engine, hold);
        if (phase == TL_TRANSACTION_OPEN) {
            left_ns -= tl_max(0, engine->limits.session_hold_ns - TL_PROVISIONAL_NS);
        } else {
            tl_lease_cover(session, hold->domain);
            tl_grace_cover(engine, session, hold);
        }
        transaction->expires_ns = engine->moment.monotonic_ns + tl_max(0, left_ns);
        transaction->timer.fire = check_age;
        tl_hold_charge(hold, &session->tally);
        engine->tell.hold_changed(engine, hold);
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
    engine->tell.hold_ended(engine, session->transaction.hold, "lost");
    tl_transaction_forget_reads(session);
    if (session->transaction.phase == TL_TRANSACTION_OPEN) {
        tl_transaction_enter(engine, session, TL_TRANSACTION_OPEN, NULL);
    } else {
        tl_transaction_enter(engine, session, TL_TRANSACTION_LOST, NULL);
        tl_lease_note_loss(session, TL_KEY_TRANSACTION);
    }
}

void tl_transaction_end(struct tl_engine *engine, struct tl_session *session) {
    tl_transaction_enter(engine, session, TL_NO_TRANSACTION, NULL);
    tl_transaction_forget_reads(session);
    while (!LIST_EMPTY(&session->transaction.claims)) {
        tl_owned_free(session, LIST_FIRST(&session->transaction.claims));
    }
    session->transaction = (struct tl_transaction){0};
    tl_timelines_leave_local(session);
    if (tl_settings_end_local(session)) {
        tl_session_changed(session, TL_KEY_SETTINGS);
    }
}

/* Or NULL if it was not. */
const char *tl_transaction_why_lost(struct tl_call *call) {
    struct tl_engine *engine = call->engine;
    const struct tl_transaction *transaction = &call->session->transaction;
    if (transaction->broken) {
        return "another session dropped a collection that it relies on";
    }
    if (transaction->phase != TL_TRANSACTION_LOST &&
        !(transaction->phase == TL_TRANSACTION_FIXED && tl_fork_abandons(transaction->hold))) {
        return NULL;
    }
    int64_t idle_ns = tl_settings_idle_ns(engine, &call->session->settings);
    return tl_arena_format(
        &engine->arena,
        "it was %s%s%solder than %s, its session lapsed, or its time domain was dropped or "
        "restarted",
        idle_ns > 0 ? "idle for " : "", idle_ns > 0 ? tl_duration_print(idle_ns).text : "",
        idle_ns > 0 ? " or " : "", tl_duration_print(engine->limits.session_hold_ns).text);
}

bool tl_transaction_check_alive(struct tl_call *call) {
    const char *reason = tl_transaction_why_lost(call);
    return reason == NULL ||
           TL_REFUSE(call, HOLD_LOST,
                     "this transaction's hold was ended: %s; ROLLBACK and start again", reason);
}

bool tl_transaction_check_read_set(struct tl_call *call, const struct tl_read_hold *hold,
                                   struct tl_targets collections) {
    for (size_t i = 0; i < collections.count; i++) {
        const struct tl_collection *collection = tl_target_not_held_by(collections.items[i], hold);
        if (collection != NULL) {
            return TL_REFUSE(
                call, OUTSIDE_READ_SET,
                "collection \"%s\"%s is outside this transaction's read set, which is "
                "(%s) in time domain \"%s\"; COMMIT, and name all that you need in "
                "BEGIN ACQUIRE READ HOLDS",
                collection->target.name,
                tl_collection_is_held_by(collection, hold) ? ", which was made after BEGIN," : "",
                tl_hold_target_names(call->engine, hold), hold->domain->label.name);
        }
    }
    return true;
}

#include "timeline/lease.h"

#include "timeline/account.h"
#include "timeline/epoch.h"
#include "timeline/handlers.h"
#include "timeline/names.h"
#include "timeline/pieces.h"
#include "timeline/settings.h"

/* Leases outlive connections, so the limit on those does not bound them. */
enum { LEASES_MAX = 200000 };

/* How often the wait for an absent session is logged. */
#define WAIT_LOGGED_EVERY_NS (200 * TL_MILLISECOND_NS)

/* The client counts the lease on its own clock, which may run slower than ours. */
int64_t tl_lease_lapses_after_ns(const struct tl_lease *lease) {
    int64_t lease_ns = lease->record.lease_ms * TL_MILLISECOND_NS;
    return lease_ns + lease_ns / 32;
}

static void end_lease(struct tl_engine *engine, struct tl_lease *lease) {
    struct tl_session *session = lease->session;
    tl_journal_delete(&engine->journal, &lease->row);
    tl_lease_free(engine, lease);
    if (session != NULL) {
        tl_session_end(engine, session);
    }
}

static void check_lapse(struct tl_engine *engine, struct tl_timer *timer) {
    struct tl_lease *lease = TL_OWNER(timer, struct tl_lease, timer);
    int64_t left_ns;
    if (lease->session != NULL) {
        left_ns = tl_lease_lapses_after_ns(lease) - tl_elapsed_ns(engine, lease->session->heard_ns);
    } else {
        lease->record.waited_ns += tl_elapsed_ns(engine, lease->counted_ns);
        lease->counted_ns = engine->moment.monotonic_ns;
        tl_journal_renew(&engine->journal, &lease->row);
        left_ns =
            tl_min(tl_lease_lapses_after_ns(lease) - lease->record.waited_ns, WAIT_LOGGED_EVERY_NS);
    }
    if (left_ns > 0) {
        tl_timer_start(engine, timer, left_ns);
    } else {
        end_lease(engine, lease);
    }
}

struct tl_lease *tl_lease_add(struct tl_engine *engine, struct tl_lease_record record) {
    struct tl_lease *lease = TL_NEW(struct tl_lease);
    lease->row.kind = TL_ROW_LEASE;
    lease->record = record;
    lease->counted_ns = engine->moment.monotonic_ns;
    lease->timer.fire = check_lapse;
    tl_timer_start(engine, &lease->timer,
                   tl_min(tl_lease_lapses_after_ns(lease), WAIT_LOGGED_EVERY_NS));
    HASH_ADD(hh, engine->leases, record.id, sizeof record.id, lease);
    engine->absent_leases++;
    return lease;
}

/* Gives the lease to `session`, which may be NULL, and returns the session that had it. */
static struct tl_session *hand_over(struct tl_engine *engine, struct tl_lease *lease,
                                    struct tl_session *session) {
    struct tl_session *former = lease->session;
    if (former != NULL) {
        former->lease = NULL;
    } else {
        engine->absent_leases--;
    }
    lease->session = session;
    if (session != NULL) {
        session->lease = lease;
        session->id = lease->record.id;
    }
    return former;
}

void tl_lease_free(struct tl_engine *engine, struct tl_lease *lease) {
    hand_over(engine, lease, NULL);
    tl_timer_stop(engine, &lease->timer);
    HASH_DEL(engine->leases, lease);
    free(lease->owner);
    free(lease);
}

struct tl_lease *tl_lease_find(struct tl_engine *engine, uint64_t id) {
    struct tl_lease *lease;
    HASH_FIND(hh, engine->leases, &id, sizeof id, lease);
    return lease;
}

void tl_lease_note_loss(struct tl_engine *engine, struct tl_session *session, uint64_t key) {
    if (session->lease != NULL) {
        session->lease->record.losses++;
        tl_journal_renew(&engine->journal, &session->lease->row);
        session->needs = engine->journal.open;
        tl_session_changed(session, TL_KEY_SETTINGS);
        tl_session_changed(session, key);
    }
}

static bool check_room_for_lease(struct tl_call *call) {
    return HASH_COUNT(call->engine->leases) < LEASES_MAX ||
           TL_REFUSE(call, LIMIT_EXCEEDED,
                     "%d sessions have a lease; end sessions with bye rather than let them lapse",
                     LEASES_MAX);
}

/* `lease` is the one being resumed, or NULL for a new one. */
static void grant(struct tl_call *call, struct tl_lease *lease) {
    struct tl_engine *engine = call->engine;
    struct tl_session *session = call->session;
    const struct tl_hello *hello = call->request->hello;
    if (lease == NULL) {
        lease = tl_lease_add(engine, (struct tl_lease_record){.id = session->id});
        lease->owner = tl_session_owner(session);
    }
    struct tl_session *former = hand_over(engine, lease, session);
    if (former != NULL) {
        former->superseded = true;
        tl_session_end(engine, former);
    }
    /* Never shorter than before: the client may still be counting on the earlier one. */
    lease->record.lease_ms = tl_max(lease->record.lease_ms, hello->lease_ms);
    lease->record.attempt = hello->attempt;
    lease->record.waited_ns = 0;
    tl_journal_write(&engine->journal, &lease->row);

    tl_session_changed(session, TL_KEY_SETTINGS);
    tl_session_changed(session, TL_KEY_TRANSACTION);
    tl_references_changed(session);
    for (const struct tl_asset *asset = session->assets; asset != NULL; asset = asset->hh.next) {
        tl_session_changed(session, asset->key);
    }
}

static bool resume(struct tl_call *call) {
    struct tl_engine *engine = call->engine;
    struct tl_session *session = call->session;
    const struct tl_hello *hello = call->request->hello;
    if (session->lease != NULL || session->assets != NULL || session->waits != NULL ||
        session->transaction.phase != TL_NO_TRANSACTION) {
        return TL_REFUSE(call, INVALID_ARGUMENT, "resume in the first request of a new connection");
    }
    if (hello->lease_ms == 0 || hello->attempt == 0 || hello->attempt > UINT32_MAX / 2) {
        return TL_REFUSE(call, INVALID_ARGUMENT, "resuming needs lease_ms, and an attempt from 1");
    }
    struct tl_origin origin = tl_pieces_origin(hello);
    struct tl_lease *lease = origin.founded_ns == engine->counters.founded_ns
                                 ? tl_lease_find(engine, hello->session)
                                 : NULL;
    if (lease != NULL && !tl_session_owns(session, lease->owner)) {
        return TL_REFUSE(call, PERMISSION_DENIED, "session %llu is of another role",
                         (unsigned long long)hello->session);
    }
    if (lease != NULL && hello->attempt <= lease->record.attempt) {
        return TL_REFUSE(call, INVALID_ARGUMENT,
                         "session %llu has already been resumed by attempt %llu; use a higher one",
                         (unsigned long long)hello->session,
                         (unsigned long long)lease->record.attempt);
    }
    if (lease == NULL && !check_room_for_lease(call)) {
        return false;
    }
    bool holds_kept = lease != NULL && origin.losses >= lease->record.losses;
    session->resuming = true;
    bool restored = tl_pieces_restore(call, holds_kept);
    session->resuming = false;
    if (!restored) {
        session->superseded = true;
        tl_session_clear(engine, session);
        session->superseded = false;
        return false;
    }
    /* The client may have released a hold with a higher number than any that it still has, so each
     * attempt has a range of keys to itself. */
    if (session->next_key < hello->attempt << 32) {
        session->next_key = hello->attempt << 32;
    }
    grant(call, lease);
    for (size_t i = 0; i < hello->piece_count; i++) {
        if (hello->pieces[i].key >= TL_KEY_FIRST_ASSET &&
            tl_session_find_asset(session, hello->pieces[i].key) == NULL) {
            tl_session_changed(session, hello->pieces[i].key);
        }
    }
    return true;
}

/* A position in an ancestor's log says nothing of this one's. */
static bool check_cluster(struct tl_call *call) {
    const struct tl_hello *hello = call->request->hello;
    const struct tl_identity *identity = &call->engine->counters.identity;
    if (hello->cluster != 0 && hello->cluster != identity->id) {
        return tl_identity_check(identity, hello->cluster, &call->engine->fault);
    }
    return tl_epochs_check_seen(call, hello->seen);
}

bool tl_run_hello(struct tl_call *call) {
    struct tl_engine *engine = call->engine;
    struct tl_session *session = call->session;
    const struct tl_hello *hello = call->request->hello;
    if (!check_cluster(call) || (hello->application.size > 0 &&
                                 !tl_name_check(call, "an application", hello->application))) {
        return false;
    }
    if (hello->lease_ms > TL_LEASE_MS_MAX) {
        return TL_REFUSE(call, LIMIT_EXCEEDED, "lease_ms may be at most %d", TL_LEASE_MS_MAX);
    }
    if (hello->lease_ms != 0 && hello->lease_ms < TL_LEASE_MS_MIN) {
        return TL_REFUSE(call, INVALID_ARGUMENT, "lease_ms must be at least %d", TL_LEASE_MS_MIN);
    }
    if (hello->session != 0) {
        if (!resume(call)) {
            return false;
        }
    } else if (hello->lease_ms != 0) {
        if (session->lease != NULL) {
            return TL_REFUSE(call, INVALID_ARGUMENT, "this session has a lease; ping renews it");
        }
        if (!check_room_for_lease(call)) {
            return false;
        }
        grant(call, NULL);
    }
    if (hello->application.size > 0 &&
        (hello->session == 0 || session->settings.application == NULL)) {
        tl_settings_set_application(&session->settings, hello->application);
        tl_session_changed(session, TL_KEY_SETTINGS);
    }
    session->keeps_position |= hello->has_seen;
    session->told_batch = 0;
    engine->reply.identity = &engine->counters.identity;
    engine->reply.shape = TL_SHAPE_WELCOME;
    engine->reply.number = session->id;
    return true;
}

bool tl_run_bye(struct tl_call *call) {
    if (call->session->lease != NULL) {
        end_lease(call->engine, call->session->lease);
    } else {
        tl_session_end(call->engine, call->session);
    }
    return true;
}

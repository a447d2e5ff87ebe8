/* `hello`, which opens or resumes a session, and `bye` and DROP SESSION, which end one. */
#include "timeline/catalog/account.h"
#include "timeline/catalog/epoch.h"
#include "timeline/catalog/names.h"
#include "timeline/handlers/handlers.h"
#include "timeline/session/access.h"
#include "timeline/session/acquired.h"
#include "timeline/session/lease.h"
#include "timeline/session/resume_state.h"
#include "timeline/session/settings.h"
#include "timeline/session/timeline.h"

/* Leases outlive connections, so the limit on those does not bound them. */
enum { LEASES_MAX = 200000 };

static bool check_room_for_lease(struct tl_call *call) {
    return HASH_COUNT(call->engine->leases) < LEASES_MAX
               ? tl_budget_check_session(call)
               : TL_REFUSE(
                     call, LIMIT_EXCEEDED,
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
    struct tl_session *former = tl_lease_hand_over(engine, lease, session);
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
    for (struct tl_asset *asset = session->assets; asset != NULL; asset = asset->hh.next) {
        tl_session_changed(session, asset->key);
        const struct tl_read_hold *hold =
            asset->kind == TL_ASSET_HOLD       ? TL_OWNER(asset, struct tl_acquired, asset)->hold
            : asset->kind == TL_ASSET_TIMELINE ? TL_OWNER(asset, struct tl_timeline, asset)->hold
                                               : NULL;
        if (hold != NULL) {
            tl_lease_cover(session, hold->domain);
        }
    }
    if (session->transaction.phase == TL_TRANSACTION_FIXED) {
        tl_lease_cover(session, session->transaction.hold->domain);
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
    struct tl_resume_origin origin = tl_resume_state_origin(hello);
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
    struct tl_lease *dropped =
        lease != NULL && lease->record.losses >= TL_LEASE_DROPPED ? lease : NULL;
    lease = dropped == NULL ? lease : NULL;
    if (lease == NULL && !check_room_for_lease(call)) {
        return false;
    }
    bool holds_kept = lease != NULL && origin.losses >= lease->record.losses;
    /* The budget does not count both it and the session that it takes over from. */
    struct tl_tally former =
        lease != NULL && lease->session != NULL ? lease->session->tally : (struct tl_tally){0};
    tl_tally_remove(former.whole, former.bytes);
    session->resuming = true;
    bool restored = tl_resume_state_restore(call, holds_kept);
    session->resuming = false;
    tl_tally_add(former.whole, former.bytes);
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
    if (dropped != NULL) {
        tl_lease_end(engine, dropped);
    }
    for (size_t i = 0; i < hello->resume_item_count; i++) {
        if (hello->resume_items[i].key >= TL_KEY_FIRST_ASSET &&
            tl_session_find_asset(session, hello->resume_items[i].key) == NULL) {
            tl_session_changed(session, hello->resume_items[i].key);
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
        tl_lease_end(call->engine, call->session->lease);
    } else {
        tl_session_end(call->engine, call->session);
    }
    return true;
}

/* A client with a lease trusts its holds until that runs out, so they stand until then, or until it
 * comes back and gives them up. */
static void drop_leased(struct tl_engine *engine, struct tl_lease *lease) {
    struct tl_session *session = lease->session;
    lease->record.losses = TL_LEASE_DROPPED;
    tl_journal_write(&engine->journal, &lease->row);
    if (session != NULL) {
        session->expelled = true;
        tl_session_flag(engine, session);
    }
    engine->reply.notice =
        tl_arena_format(&engine->arena, "its holds end within its lease of %lld ms",
                        (long long)lease->record.lease_ms);
}

bool tl_run_drop_session(struct tl_call *call) {
    struct tl_engine *engine = call->engine;
    uint64_t id = call->request->session_id;
    struct tl_lease *lease = tl_lease_find(engine, id);
    struct tl_session *session = lease == NULL ? tl_session_find(engine, id) : NULL;
    tl_need_everything(engine);
    if (lease == NULL && session == NULL) {
        engine->reply.notice =
            tl_arena_format(&engine->arena, "session %lld does not exist, skipping", (long long)id);
        return call->request->lenient ||
               TL_REFUSE(call, UNKNOWN_OBJECT,
                         "session %lld does not exist; SHOW SESSIONS lists those that do",
                         (long long)id);
    }
    bool own = lease != NULL ? tl_session_owns(call->session, lease->owner)
                             : session->account == call->session->account;
    if (!own && !tl_access_check_admin(call)) {
        return false;
    }
    if (lease != NULL) {
        drop_leased(engine, lease);
    } else {
        tl_session_end(engine, session);
    }
    return true;
}

#include "timeline/session.h"

#include "base/sabotage.h"
#include "timeline/acquired.h"
#include "timeline/chronicle.h"
#include "timeline/reads.h"
#include "timeline/settings.h"
#include "timeline/timeline.h"
#include "timeline/transaction.h"
#include "timeline/wait.h"
#include "timeline/watch.h"

/* Session ids are reserved in blocks, so that a new session writes nothing. */
enum { ID_BLOCK = 100000 };

static uint64_t take_id(struct tl_engine *engine) {
    if (engine->last_session_id == engine->counters.session_ceiling) {
        engine->counters.session_ceiling += ID_BLOCK;
        tl_journal_renew(&engine->journal, &engine->counters.row);
    }
    return ++engine->last_session_id;
}

struct tl_session *tl_engine_join(struct tl_engine *engine, void *owner, const char *address) {
    struct tl_session *session = TL_NEW(struct tl_session);
    session->id = take_id(engine);
    session->owner = owner;
    session->address = tl_copy(tl_str_of(address));
    /* That row is in a reign's first batch, so nothing is answered before the new ceilings. */
    session->needs = engine->counters.row.batch;
    session->next_key = TL_KEY_FIRST_ASSET;
    session->heard_ns = engine->moment.monotonic_ns;
    tl_settings_reset(&session->settings);
    TAILQ_INIT(&session->stirred_watches);
    TAILQ_INSERT_TAIL(&engine->sessions, session, in_engine);
    return session;
}

static void free_asset(struct tl_engine *engine, struct tl_asset *asset);

static void stop_lingering(struct tl_engine *engine, struct tl_timer *timer) {
    tl_session_end(engine, TL_OWNER(timer, struct tl_session, linger_timer));
}

/* A client that did not say goodbye may not know that its connection is gone, and may still be
 * reading under its holds. Returns false if it has none. */
static bool linger(struct tl_engine *engine, struct tl_session *session) {
    if (engine->limits.hold_grace_ns == 0 || TL_SABOTAGED("hold_grace")) {
        return false;
    }
    if (session->transaction.phase != TL_TRANSACTION_FIXED) {
        tl_chronicle_end_hold(engine, session->transaction.hold, "session ended");
        tl_transaction_end(engine, session);
    }
    struct tl_asset *asset;
    struct tl_asset *next;
    HASH_ITER (hh, session->assets, asset, next) {
        if (asset->kind != TL_ASSET_HOLD ||
            TL_OWNER(asset, struct tl_acquired, asset)->hold == NULL) {
            free_asset(engine, asset);
        }
    }
    tl_references_free(&session->references);
    session->lingering = session->assets != NULL || session->transaction.hold != NULL;
    session->linger_timer.fire = stop_lingering;
    tl_timer_start(engine, &session->linger_timer, engine->limits.hold_grace_ns);
    return session->lingering;
}

void tl_engine_leave(struct tl_engine *engine, struct tl_session *session) {
    tl_session_unflag(engine, session);
    tl_waits_abandon(engine, session);
    session->owner = NULL;
    if (session->lease == NULL && !linger(engine, session)) {
        tl_session_end(engine, session);
    }
}

void tl_engine_heard(struct tl_engine *engine, struct tl_session *session) {
    session->heard_ns = engine->moment.monotonic_ns;
}

bool tl_engine_is_blocked(const struct tl_session *session) {
    return session->blocked;
}

bool tl_engine_is_watching(const struct tl_session *session) {
    return session->watches != NULL;
}

int64_t tl_engine_timeout_ns(const struct tl_session *session) {
    return session->settings.timeout_ns;
}

enum tl_transaction_status tl_engine_transaction(const struct tl_session *session) {
    enum tl_transaction_phase phase = session->transaction.phase;
    return phase == TL_NO_TRANSACTION                                    ? TL_OUTSIDE_TRANSACTION
           : phase == TL_TRANSACTION_LOST || session->transaction.broken ? TL_IN_LOST_TRANSACTION
                                                                         : TL_IN_TRANSACTION;
}

void tl_session_add_asset(struct tl_session *session, struct tl_asset *asset,
                          enum tl_asset_kind kind, uint64_t key) {
    if (tl_key_is_of_references(session->next_key)) {
        session->next_key = TL_KEY_REFERENCES_END;
    }
    asset->kind = kind;
    asset->key = key != 0 ? key : session->next_key;
    if (asset->key >= session->next_key) {
        session->next_key = asset->key + 1;
    }
    HASH_ADD(hh, session->assets, key, sizeof asset->key, asset);
    tl_session_changed(session, asset->key);
}

void tl_session_remove_asset(struct tl_session *session, struct tl_asset *asset) {
    HASH_DEL(session->assets, asset);
    tl_session_changed(session, asset->key);
}

struct tl_asset *tl_session_find_asset(const struct tl_session *session, uint64_t key) {
    struct tl_asset *asset;
    HASH_FIND(hh, session->assets, &key, sizeof key, asset);
    return asset;
}

bool tl_session_check_objects(struct tl_call *call) {
    size_t limit = call->engine->limits.session_objects;
    return HASH_COUNT(call->session->assets) + HASH_COUNT(call->session->waits) < limit ||
           TL_REFUSE(call, LIMIT_EXCEEDED,
                     "a session may have at most %zu holds, waiting reads, watches and temporary "
                     "timelines; release some, or raise --max-session-objects",
                     limit);
}

bool tl_session_check_listed(struct tl_call *call) {
    enum { LARGEST_CALLS = 10 };
    const struct tl_engine_limits *limits = &call->engine->limits;
    size_t limit = limits->session_objects + LARGEST_CALLS * limits->collections_per_call;
    return call->session->listed < limit ||
           TL_REFUSE(call, LIMIT_EXCEEDED,
                     "this session's holds, waiting reads, watches and temporary timelines list "
                     "%zu collections in all, and it gets no more from %zu on; release some, or "
                     "raise --max-session-objects",
                     call->session->listed, limit);
}

bool tl_session_check_room(struct tl_call *call) {
    return tl_session_check_objects(call) && tl_session_check_listed(call);
}

void tl_session_changed(struct tl_session *session, uint64_t key) {
    struct tl_buf *changed = &session->changed;
    if (session->lease == NULL ||
        (changed->size > 0 &&
         memcmp(changed->data + changed->size - sizeof key, &key, sizeof key) == 0)) {
        return;
    }
    tl_buf_append(changed, &key, sizeof key);
}

void tl_session_flag(struct tl_engine *engine, struct tl_session *session) {
    if (!session->flagged && session->owner != NULL) {
        session->flagged = true;
        TAILQ_INSERT_TAIL(&engine->flagged, session, in_flagged);
    }
}

void tl_session_unflag(struct tl_engine *engine, struct tl_session *session) {
    if (session->flagged) {
        session->flagged = false;
        TAILQ_REMOVE(&engine->flagged, session, in_flagged);
    }
}

static void free_asset(struct tl_engine *engine, struct tl_asset *asset) {
    switch (asset->kind) {
    case TL_ASSET_HOLD: {
        struct tl_acquired *acquired = TL_OWNER(asset, struct tl_acquired, asset);
        tl_chronicle_end_hold(engine, acquired->hold, "session ended");
        tl_acquired_free(engine, acquired);
        break;
    }
    case TL_ASSET_TIMELINE:
        tl_timeline_free(engine, TL_OWNER(asset, struct tl_timeline, asset));
        break;
    case TL_ASSET_WATCH:
        tl_watch_free(TL_OWNER(asset, struct tl_watch, asset));
        break;
    case TL_ASSET_READS:
        tl_reads_free(TL_OWNER(asset, struct tl_reads, asset));
        break;
    }
}

void tl_session_clear(struct tl_engine *engine, struct tl_session *session) {
    tl_waits_abandon(engine, session);
    tl_chronicle_end_hold(engine, session->transaction.hold, "session ended");
    tl_transaction_end(engine, session);
    while (session->assets != NULL) {
        free_asset(engine, session->assets);
    }
    tl_settings_reset(&session->settings);
    tl_references_free(&session->references);
    tl_buf_free(&session->changed);
}

void tl_session_end(struct tl_engine *engine, struct tl_session *session) {
    TL_ASSERT(session->lease == NULL);
    tl_session_clear(engine, session);
    tl_timer_stop(engine, &session->linger_timer);
    session->ended = true;
    if (session->owner != NULL) {
        tl_session_flag(engine, session);
        return;
    }
    TAILQ_REMOVE(&engine->sessions, session, in_engine);
    free(session->address);
    free(session);
}

const char *tl_session_label(struct tl_engine *engine, const struct tl_session *session) {
    unsigned long long id = session->id;
    const char *application = session->settings.application;
    return application != NULL
               ? tl_arena_format(&engine->arena, "session %llu (%s)", id, application)
               : tl_arena_format(&engine->arena, "session %llu", id);
}

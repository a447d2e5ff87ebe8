#include "timeline/session/session.h"

#include "timeline/catalog/account.h"
#include "timeline/session/settings.h"
#include "timeline/session/wait.h"

struct tl_session *tl_session_add(struct tl_engine *engine, uint64_t id, void *owner,
                                  const char *address) {
    struct tl_session *session = TL_NEW(struct tl_session);
    session->id = id;
    session->engine = engine;
    session->first_id = session->id;
    HASH_ADD(by_id, engine->sessions_by_id, first_id, sizeof session->id, session);
    engine->session_count++;
    session->tally.bytes = TL_SESSION_BYTES;
    tl_session_set_account(session, NULL);
    TAILQ_INIT(&session->paused);
    session->owner = owner;
    session->address = tl_copy(tl_str_of(address));
    /* That row is in a leader epoch's first batch, so nothing is answered before the new ceilings.
     */
    session->needs = engine->counters.row.batch;
    session->next_key = TL_KEY_FIRST_ASSET;
    session->heard_ns = engine->moment.monotonic_ns;
    tl_settings_reset(&session->settings, TL_SETTING_ALL);
    TAILQ_INIT(&session->ready_watches);
    TAILQ_INSERT_TAIL(&engine->sessions, session, in_engine);
    return session;
}

void tl_session_set_id(struct tl_session *session, uint64_t id) {
    HASH_DELETE(by_id, session->engine->sessions_by_id, session);
    session->id = session->first_id = id;
    HASH_ADD(by_id, session->engine->sessions_by_id, first_id, sizeof id, session);
}

void tl_session_set_account(struct tl_session *session, struct tl_account *account) {
    session->account = account;
    tl_tally_move(&session->tally,
                  account != NULL ? &account->tally : &session->engine->sessions_tally);
}

struct tl_session *tl_session_find(struct tl_engine *engine, uint64_t id) {
    struct tl_session *session;
    HASH_FIND(by_id, engine->sessions_by_id, &id, sizeof id, session);
    return session != NULL && session->lease == NULL && !session->ended ? session : NULL;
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
    tl_tally_add(&session->tally, TL_OBJECT_BYTES);
    tl_session_changed(session, asset->key);
}

void tl_session_remove_asset(struct tl_session *session, struct tl_asset *asset) {
    tl_leaving(session->engine, asset);
    HASH_DEL(session->assets, asset);
    tl_tally_remove(&session->tally, TL_OBJECT_BYTES);
    tl_session_changed(session, asset->key);
}

struct tl_asset *tl_session_find_asset(const struct tl_session *session, uint64_t key) {
    struct tl_asset *asset;
    HASH_FIND(hh, session->assets, &key, sizeof key, asset);
    return asset;
}

bool tl_session_check_objects(struct tl_call *call) {
    size_t limit = call->engine->limits.session_objects;
    size_t waits = call->session->resuming == NULL ? HASH_COUNT(call->session->waits) : 0;
    return HASH_COUNT(call->session->assets) + waits < limit
               ? tl_budget_check_session(call)
               : TL_REFUSE(
                     call, LIMIT_EXCEEDED,
                     "a session may have at most %zu holds, waiting reads, watches and temporary "
                     "timelines; release some, or raise --max-session-objects",
                     limit);
}

bool tl_session_check_listed(struct tl_call *call) {
    enum { LARGEST_CALLS = 10 };
    const struct tl_engine_limits *limits = &call->engine->limits;
    size_t limit = limits->session_objects + LARGEST_CALLS * limits->collections_per_call;
    return call->session->tally.listed < limit
               ? tl_budget_check_session(call)
               : TL_REFUSE(
                     call, LIMIT_EXCEEDED,
                     "this session's holds, waiting reads, watches and temporary timelines list "
                     "%zu collections in all, and it gets no more from %zu on; release some, or "
                     "raise --max-session-objects",
                     call->session->tally.listed, limit);
}

bool tl_session_check_room(struct tl_call *call) {
    return tl_session_check_objects(call) && tl_session_check_listed(call);
}

void tl_session_changed(struct tl_session *session, uint64_t key) {
    struct tl_buf *changed = &session->changed;
    if ((session->lease == NULL && session->resuming == NULL && !session->carried) ||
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

const char *tl_session_label(struct tl_engine *engine, const struct tl_session *session) {
    unsigned long long id = session->id;
    const char *application = session->settings.application;
    return application != NULL
               ? tl_arena_format(&engine->arena, "session %llu (%s)", id, application)
               : tl_arena_format(&engine->arena, "session %llu", id);
}

bool tl_budget_check_session(struct tl_call *call) {
    enum { SMALL_BYTES = 16 << 10, SMALL_WITH_REPORT_BYTES = 1 << 20 };
    const struct tl_session *session = call->session;
    bool small =
        session->tally.bytes < (session->report_count > 0 ? SMALL_WITH_REPORT_BYTES : SMALL_BYTES);
    if (small && session->logged_in && session->account == NULL) {
        return true; /* admin must be able to find and drop the large ones */
    }
    /* One that resumes was given its share before. */
    const struct tl_tally *full =
        tl_tally_full(&session->tally, small               ? TL_USES_RESERVE
                                       : session->resuming ? TL_LEAVES_NOTHING
                                                           : TL_LEAVES_A_SHARE);
    bool of_all = full == &call->engine->sessions_tally;
    return full == NULL ||
           TL_REFUSE(call, LIMIT_EXCEEDED,
                     "%s use %zu of their %zu MiB, and this one has its share; release some holds, "
                     "watches or temporary timelines, or raise --max-%s-megabytes",
                     of_all ? "all sessions together" : "the sessions of this role",
                     full->bytes >> TL_MEBIBYTE_BITS, full->limit >> TL_MEBIBYTE_BITS,
                     of_all ? "sessions" : "role");
}

/* `bye` and DROP SESSION. */
#include "timeline/handlers/handlers.h"
#include "timeline/session/access.h"
#include "timeline/session/lease.h"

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

/* The leader may be lost before the session's gateway hears of this. */
static void drop_unleased(struct tl_engine *engine, struct tl_session *session) {
    if (session->carried && !session->lingering) {
        tl_lease_add_tombstone(engine, session->id);
    }
    tl_session_end(engine, session);
}

/* Or 0. */
static uint64_t id_of_process(const struct tl_engine *engine, uint32_t process) {
    const struct tl_session *session;
    TAILQ_FOREACH (session, &engine->sessions, in_engine) {
        if (session->process == process && !session->ended && !session->lingering) {
            return session->id;
        }
    }
    return 0;
}

/* The reply's number is the id of the session that it has dropped, or 0. */
bool tl_run_drop_session(struct tl_call *call) {
    struct tl_engine *engine = call->engine;
    const struct tl_request *request = call->request;
    uint64_t id =
        request->process != 0 ? id_of_process(engine, request->process) : request->session_id;
    struct tl_lease *lease = tl_lease_find(engine, id);
    lease = lease != NULL && !tl_lease_is_tombstone(lease) ? lease : NULL;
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
        drop_unleased(engine, session);
    }
    engine->reply.number = id;
    return true;
}

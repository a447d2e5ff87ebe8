/* The calls of timeline/engine.h by which a node opens, asks about and closes a session. */
#include "timeline/engine.h"
#include "timeline/session/wait.h"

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
    return tl_session_add(engine, take_id(engine), owner, address);
}

void tl_engine_carry(struct tl_session *session, bool keeps_position) {
    session->carried = true;
    session->keeps_position = keeps_position;
}

void tl_engine_heard(struct tl_engine *engine, struct tl_session *session) {
    session->heard_ns = engine->moment.monotonic_ns;
}

bool tl_engine_is_blocked(const struct tl_session *session) {
    return session->blocked;
}

struct tl_session_status tl_engine_status(const struct tl_session *session) {
    const struct tl_transaction *transaction = &session->transaction;
    return (struct tl_session_status){
        .id = session->id,
        .timeout_ns = session->settings.timeout_ns,
        .paused = !TAILQ_EMPTY(&session->paused),
        .watching = session->watches != NULL,
        .leased = session->lease != NULL,
        .holding = tl_session_is_holding(session) || tl_session_has_timelines(session),
        .shares = tl_session_shares(session),
        .in_transaction = transaction->phase != TL_NO_TRANSACTION,
        .transaction_failed = transaction->phase == TL_TRANSACTION_LOST || transaction->broken};
}

void tl_engine_waive_grace(struct tl_engine *engine, struct tl_session *session) {
    if (session->lease == NULL) {
        tl_session_end(engine, session);
    }
}

void tl_engine_leave(struct tl_engine *engine, struct tl_session *session) {
    tl_session_leave(engine, session);
}

void tl_engine_detach(struct tl_engine *engine, struct tl_session *session) {
    tl_session_detach(engine, session);
}

struct tl_session *tl_engine_discard(struct tl_engine *engine, struct tl_session *session) {
    return tl_session_discard(engine, session);
}

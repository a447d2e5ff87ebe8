/* The end of a connection or of a session, and the release of what it owns. */
#include "base/sabotage.h"
#include "timeline/catalog/job.h"
#include "timeline/session/acquired.h"
#include "timeline/session/owner.h"
#include "timeline/session/reads.h"
#include "timeline/session/settings.h"
#include "timeline/session/timeline.h"
#include "timeline/session/transaction.h"
#include "timeline/session/wait.h"
#include "timeline/session/watch.h"

/* Before a job takes over. Many sessions can end in one pass, so it is far less than a slice. */
enum { RELEASED_AT_ONCE = 32 };

static void free_asset(struct tl_engine *engine, struct tl_session *session,
                       struct tl_asset *asset) {
    switch (asset->kind) {
    case TL_ASSET_HOLD: {
        struct tl_acquired *acquired = TL_OWNER(asset, struct tl_acquired, asset);
        engine->tell.hold_ended(engine, acquired->hold, "session ended");
        tl_acquired_free(engine, acquired);
        break;
    }
    case TL_ASSET_TIMELINE:
        tl_timeline_free(engine, TL_OWNER(asset, struct tl_timeline, asset));
        break;
    case TL_ASSET_WATCH:
        tl_watch_free(TL_OWNER(asset, struct tl_watch, asset));
        break;
    case TL_ASSET_CLAIM:
        tl_owned_free(session, TL_OWNER(asset, struct tl_owned, asset));
        break;
    case TL_ASSET_READS:
        tl_reads_free(TL_OWNER(asset, struct tl_reads, asset));
        break;
    }
}

static void end_transaction(struct tl_engine *engine, struct tl_session *session) {
    engine->tell.hold_ended(engine, session->transaction.hold, "session ended");
    tl_transaction_end(engine, session);
}

bool tl_session_clear(struct tl_engine *engine, struct tl_session *session) {
    while (session->assets != NULL) {
        if (tl_slice_is_over(engine)) {
            return false;
        }
        size_t listed = session->tally.listed;
        free_asset(engine, session, session->assets);
        tl_spend(engine, TL_FREE_WORK + listed - session->tally.listed);
    }
    end_transaction(engine, session);
    tl_settings_reset(&session->settings, TL_SETTING_ALL);
    tl_references_free(&session->references, &session->tally);
    tl_buf_free(&session->changed);
    tl_buf_free(&session->abandoned);
    return true;
}

/* Or NULL. A session that lingers keeps only its holds. */
static struct tl_asset *unwanted_asset(const struct tl_session *session) {
    if (session->ended) {
        return session->assets;
    }
    struct tl_timeline *timeline = session->temporary_timelines != NULL
                                       ? session->temporary_timelines
                                       : LIST_FIRST(&session->private_timelines);
    return !session->lingering        ? NULL
           : session->watches != NULL ? &session->watches->asset
           : timeline != NULL         ? &timeline->asset
                                      : NULL;
}

/* Returns false if nothing is left to release. */
static bool release_one(struct tl_engine *engine, struct tl_session *session) {
    struct tl_asset *asset = unwanted_asset(session);
    size_t listed = session->tally.listed;
    if (session->waits != NULL) {
        tl_wait_abandon(engine, session->waits);
    } else if (asset != NULL) {
        free_asset(engine, session, asset);
    } else {
        return false;
    }
    tl_spend(engine, TL_FREE_WORK + listed - session->tally.listed);
    return true;
}

static void finish_release(struct tl_engine *engine, struct tl_session *session) {
    tl_job_stop(engine, &session->release_job);
    if (!session->ended) {
        return;
    }
    tl_session_clear(engine, session);
    if (session->gone) {
        tl_leaving(engine, session);
        TAILQ_REMOVE(&engine->sessions, session, in_engine);
        tl_tally_move(&session->tally, NULL);
        free(session->address);
        free(session);
    }
}

static void release_slice(struct tl_engine *engine, struct tl_timer *job) {
    struct tl_session *session = TL_OWNER(job, struct tl_session, release_job);
    while (release_one(engine, session)) {
        if (tl_slice_is_over(engine)) {
            tl_job_yield(engine, job);
            return;
        }
    }
    finish_release(engine, session);
}

static void release(struct tl_engine *engine, struct tl_session *session) {
    bool is_small = session->tally.listed < engine->limits.slice_work;
    for (size_t i = 0; is_small && i < RELEASED_AT_ONCE; i++) {
        if (!release_one(engine, session)) {
            finish_release(engine, session);
            return;
        }
    }
    session->release_job.fire = release_slice;
    tl_job_yield(engine, &session->release_job);
}

static void mark_ended(struct tl_engine *engine, struct tl_session *session) {
    TL_ASSERT(session->lease == NULL);
    if (!session->ended) {
        engine->session_count -= !session->lingering;
        HASH_DELETE(by_id, engine->sessions_by_id, session);
    }
    session->ended = true;
    tl_timer_stop(engine, &session->linger_timer);
}

void tl_session_end(struct tl_engine *engine, struct tl_session *session) {
    mark_ended(engine, session);
    tl_session_flag(engine, session);
    release(engine, session);
}

static void stop_lingering(struct tl_engine *engine, struct tl_timer *timer) {
    tl_session_end(engine, TL_OWNER(timer, struct tl_session, linger_timer));
}

/* A client that did not say goodbye may not know that its connection is gone, and may still be
 * reading under its holds. */
static void linger(struct tl_engine *engine, struct tl_session *session) {
    if (session->transaction.phase != TL_TRANSACTION_FIXED) {
        end_transaction(engine, session);
    }
    tl_references_free(&session->references, &session->tally);
    session->lingering = true;
    engine->session_count--;
    session->linger_timer.fire = stop_lingering;
    tl_timer_start(engine, &session->linger_timer, engine->limits.hold_grace_ns);
    session->grace_ends_ns = engine->moment.monotonic_ns + engine->limits.hold_grace_ns;
}

int64_t tl_session_grace_ends_ns(const struct tl_session *session) {
    return session != NULL && session->lingering
               ? session->engine->now_ns - tl_elapsed_ns(session->engine, session->grace_ends_ns)
               : TL_NEVER;
}

static void disconnect(struct tl_engine *engine, struct tl_session *session) {
    tl_session_unflag(engine, session);
    session->owner = NULL;
    session->gone = true;
}

void tl_session_leave(struct tl_engine *engine, struct tl_session *session) {
    disconnect(engine, session);
    if (session->lease == NULL && !session->ended) {
        /* No client knows of the holds of a resume that did not finish. */
        bool known = session->resuming == NULL && !session->superseded;
        if (known && tl_session_is_holding(session) && engine->limits.hold_grace_ns > 0 &&
            !TL_SABOTAGED("hold_grace")) {
            linger(engine, session);
        } else {
            mark_ended(engine, session);
        }
    }
    release(engine, session);
}

static void stop_waiting_for_gateway(struct tl_engine *engine, struct tl_timer *timer) {
    tl_session_leave(engine, TL_OWNER(timer, struct tl_session, linger_timer));
}

/* The client's connection may last for the gateway's lease, and the grace counts from its end. */
void tl_session_detach(struct tl_engine *engine, struct tl_session *session) {
    bool relied_on = tl_session_is_holding(session) || tl_session_has_timelines(session);
    if (!relied_on || session->ended || session->lease != NULL || session->resuming != NULL ||
        TL_SABOTAGED("hold_grace")) {
        tl_session_leave(engine, session);
        return;
    }
    disconnect(engine, session);
    session->linger_timer.fire = stop_waiting_for_gateway;
    tl_timer_start(engine, &session->linger_timer, engine->limits.gateway_lease_ns);
    release(engine, session);
}

struct tl_session *tl_session_discard(struct tl_engine *engine, struct tl_session *session) {
    if (session->ended || session->expelled || session->lease != NULL) {
        return session;
    }
    mark_ended(engine, session);
    struct tl_session *renewed =
        tl_session_add(engine, session->id, session->owner, session->address);
    renewed->logged_in = session->logged_in;
    renewed->needs = session->needs;
    renewed->carried = session->carried;
    renewed->carry = session->carry;
    renewed->keeps_position = session->keeps_position;
    renewed->process = session->process;
    tl_session_set_account(renewed, session->account);
    tl_session_leave(engine, session);
    return renewed;
}

void tl_session_dismantle(struct tl_engine *engine, struct tl_session *session) {
    disconnect(engine, session);
    mark_ended(engine, session);
    if (!release_one(engine, session)) {
        finish_release(engine, session);
    }
}

#include "timeline/acquired.h"

#include "oracle/duration.h"
#include "timeline/chronicle.h"
#include "timeline/grace.h"
#include "timeline/handlers.h"
#include "timeline/lease.h"

int64_t tl_session_hold_left_ns(const struct tl_engine *engine, const struct tl_read_hold *hold) {
    int64_t age_ns = tl_sub_clamped(engine->served_ns, hold->served_ns);
    return engine->limits.session_hold_ns - tl_max(age_ns, 0);
}

static void let_go(struct tl_engine *engine, struct tl_acquired *acquired) {
    tl_timer_stop(engine, &acquired->timer);
    tl_chronicle_end_hold(engine, acquired->hold, "lost");
    acquired->session->acquired_count -= acquired->hold != NULL;
    tl_hold_free(acquired->hold);
    acquired->hold = NULL;
}

static void mark_lost(struct tl_engine *engine, struct tl_acquired *acquired) {
    if (!acquired->lost) {
        acquired->lost = true;
        tl_lease_note_loss(engine, acquired->session, acquired->asset.key);
    }
}

/* A client hears of the loss with its next reply, and without one trusts the hold for up to a
 * lease. So the hold stays in place for that long. */
static void expire(struct tl_engine *engine, struct tl_timer *timer) {
    struct tl_acquired *acquired = TL_OWNER(timer, struct tl_acquired, timer);
    const struct tl_lease *lease = acquired->session->lease;
    if (lease != NULL && !acquired->lost) {
        tl_timer_start(engine, timer, tl_lease_lapses_after_ns(lease));
    } else {
        let_go(engine, acquired);
    }
    mark_lost(engine, acquired);
}

uint64_t tl_acquired_add(struct tl_engine *engine, struct tl_session *session, uint64_t key,
                         struct tl_read_hold *hold) {
    struct tl_acquired *acquired = TL_NEW(struct tl_acquired);
    acquired->session = session;
    acquired->hold = hold;
    acquired->lost = hold == NULL;
    acquired->timer.fire = expire;
    tl_session_add_asset(session, &acquired->asset, TL_ASSET_HOLD, key);
    if (hold != NULL) {
        hold->holder = TL_HOLDER_ACQUIRE;
        hold->owner = acquired;
        tl_chronicle_note_hold(engine, hold);
        tl_grace_cover(engine, session, hold);
        tl_lease_cover(session, hold->domain);
        tl_hold_charge(hold, &session->tally);
        session->acquired_count++;
        tl_timer_start(engine, &acquired->timer, tl_session_hold_left_ns(engine, hold));
    }
    return acquired->asset.key;
}

void tl_acquired_lose(struct tl_engine *engine, struct tl_acquired *acquired) {
    let_go(engine, acquired);
    mark_lost(engine, acquired);
}

void tl_acquired_free(struct tl_engine *engine, struct tl_acquired *acquired) {
    let_go(engine, acquired);
    tl_session_remove_asset(acquired->session, &acquired->asset);
    free(acquired);
}

bool tl_run_release(struct tl_call *call) {
    long long number = call->request->number;
    struct tl_asset *asset = tl_session_find_asset(call->session, (uint64_t)number);
    if (asset == NULL || asset->kind != TL_ASSET_HOLD) {
        return TL_REFUSE(call, UNKNOWN_OBJECT,
                         "this session has no hold %lld; it was released, or is another session's",
                         number);
    }
    struct tl_acquired *acquired = TL_OWNER(asset, struct tl_acquired, asset);
    bool lost = acquired->lost || acquired->broken;
    tl_chronicle_end_hold(call->engine, acquired->hold, lost ? "lost" : "released");
    tl_acquired_free(call->engine, acquired);
    return !lost ||
           TL_REFUSE(
               call, HOLD_LOST,
               "hold %lld was ended before its release: it was older than %s, its session "
               "lapsed, or one of its collections was dropped; do not trust what was read under it",
               number, tl_duration_print(call->engine->limits.session_hold_ns).text);
}

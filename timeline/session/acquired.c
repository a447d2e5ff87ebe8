#include "timeline/session/acquired.h"

#include "timeline/session/grace.h"
#include "timeline/session/lease.h"

int64_t tl_session_hold_left_ns(const struct tl_engine *engine, const struct tl_read_hold *hold) {
    int64_t age_ns = tl_sub_clamped(engine->served_ns, hold->served_ns);
    return engine->limits.session_hold_ns - tl_max(age_ns, 0);
}

static void let_go(struct tl_engine *engine, struct tl_acquired *acquired) {
    tl_timer_stop(engine, &acquired->timer);
    engine->tell.hold_ended(engine, acquired->hold, "lost");
    acquired->session->acquired_count -= acquired->hold != NULL;
    tl_hold_free(acquired->hold);
    acquired->hold = NULL;
}

static void mark_lost(struct tl_acquired *acquired) {
    if (!acquired->lost) {
        acquired->lost = true;
        tl_lease_note_loss(acquired->session, acquired->asset.key);
    }
}

/* A client hears of the loss with its next reply, and without one trusts the hold for up to a
 * lease. So the hold stays in place for that long. */
static void expire(struct tl_engine *engine, struct tl_timer *timer) {
    struct tl_acquired *acquired = TL_OWNER(timer, struct tl_acquired, timer);
    const struct tl_lease *lease = tl_lease_or_draft(acquired->session);
    if (lease != NULL && !acquired->lost) {
        tl_timer_start(engine, timer, tl_lease_lapses_after_ns(lease));
    } else {
        let_go(engine, acquired);
    }
    mark_lost(acquired);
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
        engine->tell.hold_changed(engine, hold);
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
    mark_lost(acquired);
}

void tl_acquired_free(struct tl_engine *engine, struct tl_acquired *acquired) {
    let_go(engine, acquired);
    tl_session_remove_asset(acquired->session, &acquired->asset);
    free(acquired);
}

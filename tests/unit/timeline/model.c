/* The model's sessions and leases, and the passing of its time. */
#include "model.h"

enum { SWEEP_MS = 200, WAIT_LOGGED_MS = 200, LAPSE_MS = LEASE_MS + LEASE_MS / 32 };

void model_open(struct model *model) {
    *model = (struct model){.now_ms = START_MS, .sweep_at_ms = START_MS + TICK_MS};
    for (int i = 0; i < TIMELINES; i += SORTS) {
        model->timelines[i].exists = true;
    }
}

static void note_loss(struct model *model, int session) {
    model->sessions[session].losses = ++model->leases[session].losses;
}

static void age_transaction(struct model *model, int index, int64_t due_ms) {
    struct session *session = &model->sessions[index];
    struct transaction *transaction = &session->transaction;
    if (transaction->hold.state != HELD ||
        due_ms < tl_min(transaction->check_at_ms, transaction->hold.ends_ms)) {
        return;
    }
    for (int i = 0; i < SLOTS; i++) {
        transaction->used_ms = session->slots[i].waiting ? model->now_ms : transaction->used_ms;
    }
    transaction->check_at_ms = transaction->used_ms + IDLE_TRANSACTION_MS;
    if (model->now_ms >= tl_min(transaction->check_at_ms, transaction->hold.ends_ms)) {
        transaction->hold.state = FREE;
        if (transaction->state == FIXED) {
            transaction->state = ENDED;
            note_loss(model, index);
        }
    }
}

static void age_holds(struct model *model, int64_t due_ms) {
    for (int i = 0; i < SESSIONS; i++) {
        age_transaction(model, i, due_ms);
        for (int j = 0; j < SLOTS; j++) {
            struct hold *hold = &model->sessions[i].slots[j].hold;
            if (hold->state == HELD && due_ms >= hold->ends_ms) {
                hold->state = IS_LEASED(i) ? FADING : LOST;
                hold->ends_ms = model->now_ms + LAPSE_MS;
                note_loss(model, i);
            } else if (hold->state == FADING && due_ms >= hold->ends_ms) {
                hold->state = LOST;
            }
        }
    }
}

static void tick(struct model *model) {
    model->now_ms += TICK_MS;
    age_holds(model, model->now_ms - 1);
    model_wake(model);
    for (int i = 0; i < SESSIONS; i++) {
        struct lease *lease = &model->leases[i];
        if (lease->exists && model->now_ms - lease->heard_ms + lease->waited_ms > LAPSE_MS) {
            lease->exists = lease->awaited = false;
            model->sessions[i] = (struct session){0};
        }
    }
    age_holds(model, model->now_ms);
    model_drop_abandoned_holds(model);
    if (model->now_ms >= model->sweep_at_ms) {
        model->sweep_at_ms += SWEEP_MS;
        model_sweep(model);
    }
}

/* Everything is committed, and the pause is longer than the clock's reservation. It ages no hold.
 */
static void fail_over(struct model *model, int64_t pause_ms) {
    for (int i = 0; i < SESSIONS; i++) {
        struct lease *lease = &model->leases[i];
        if (lease->awaited) {
            lease->waited_ms += (model->now_ms - lease->heard_ms) / WAIT_LOGGED_MS * WAIT_LOGGED_MS;
        }
        lease->awaited = lease->exists;
        lease->heard_ms = model->now_ms + pause_ms;
        model->sessions[i] = (struct session){0};
        lease->told.transaction.hold.ends_ms += pause_ms;
        for (int j = 0; j < SLOTS; j++) {
            lease->told.slots[j].hold.ends_ms += pause_ms;
        }
    }
    for (int i = 0; i < DOMAINS; i++) {
        model->holds[i].ends_ms = tl_add_clamped(model->holds[i].ends_ms, pause_ms);
    }
    model_drop_abandoned_holds(model);
    model->now_ms += pause_ms;
    model->sweep_at_ms = model->now_ms + TICK_MS;
    for (int i = 0; i < TIMELINES; i++) {
        model->timelines[i].held_at = 0;
    }
    model_raise_holds(model, 0);
    tick(model);
    tick(model);
}

/* Returns false for a hold that cannot come back. */
static bool restore_hold(const struct model *model, struct hold *hold, unsigned checked,
                         bool kept) {
    if (hold->state == HELD &&
        (!kept || hold->forked || model_highest_since(model, checked) > hold->at)) {
        hold->state = LOST;
        return false;
    }
    return true;
}

static struct outcome resume(struct model *model, const struct op *op) {
    struct lease *lease = &model->leases[op->session];
    struct session state = lease->told;
    struct transaction *transaction = &state.transaction;
    bool kept = lease->exists && state.losses >= lease->losses && !op->abandon_holds;
    bool whole = true;
    for (int i = 0; i < SLOTS; i++) {
        struct slot *slot = &state.slots[i];
        *slot = slot->waiting ? (struct slot){0} : *slot;
        bool told_lost =
            slot->hold.state == FADING || (slot->hold.state == HELD && slot->hold.broken);
        slot->hold.state = told_lost ? LOST : slot->hold.state;
        slot->hold.broken = slot->hold.missed;
        slot->hold.missed = false;
        whole &= restore_hold(model, &slot->hold, slot->hold.on, kept);
    }

    transaction->check_at_ms = model->now_ms + IDLE_TRANSACTION_MS;
    unsigned checked = transaction->acquired ? transaction->scope.named : 0;
    if (!restore_hold(model, &transaction->hold, checked, kept) && transaction->state == FIXED) {
        transaction->state = ENDED;
        whole = false;
    }
    transaction->began_ms =
        transaction->hold.state == HELD ? transaction->hold.ends_ms - SESSION_HOLD_MS : 0;
    if (!whole && !op->abandon_holds) {
        return done_unless(FAULT(HOLD_LOST));
    }
    for (int i = 0; i < TIMELINES; i++) {

        state.own[i].held_at = state.own[i].overdue_at = 0;
        model_raise_hold(model, &state.own[i], i / SORTS);
    }
    state.spared = 0;
    state.losses = lease->exists ? lease->losses : 0;
    *lease = (struct lease){.exists = true, .losses = state.losses};
    model->sessions[op->session] = state;
    return done_unless(0);
}

static void disconnect(struct model *model, int index) {
    struct session *session = &model->sessions[index];
    for (int i = 0; i < SLOTS; i++) {
        if (session->slots[i].waiting) {
            session->slots[i] = (struct slot){0};
            session->transaction.used_ms = model->now_ms;
        }
    }
    if (!IS_LEASED(index)) {
        *session = (struct session){0};
    }
}

static struct outcome set(struct model *model, const struct op *op) {
    struct session *session = &model->sessions[op->session];
    struct session before = *session;
    for (int i = 0; i < TIMELINES; i++) {
        if (HAS(op->timelines, i)) {
            session->known_timelines[i] = model_timeline(model, op->session, i)->id;
        }
    }
    unsigned faults = FAULT_IF(session->transaction.state == FIXED, INVALID_ARGUMENT) |
                      FAULT_IF(is_lost(&session->transaction), HOLD_LOST) |
                      model_check_timelines(model, op->session, op->timelines);
    if (faults != 0) {
        *session = before;
        return done_unless(faults);
    }
    if (op->kind == OP_SET_SESSION_TIMELINE) {
        session->timelines = op->timelines;
    } else if (op->kind == OP_SET_ISOLATION && op->timelines == 0) {
        session->isolation = op->isolation;
    } else if (op->timelines != 0 && is_global(op->timelines)) {
        session->isolation = TL_STRICT_SERIALIZABLE;
        session->home = domain_of_timelines(op->timelines);
    } else {
        session->isolation = TL_STRONG_SESSION;
        session->timelines = op->timelines;
    }
    if (session->transaction.state == BEGUN) {
        model_follow_settings(model, op->session);
    }
    return done_unless(0);
}

static struct outcome run_request(struct model *model, const struct op *op) {
    struct session *session = &model->sessions[op->session];
    struct slot *slot = &session->slots[op->slot];
    unsigned faults = 0;
    unsigned watched;
    switch (op->kind) {
    case OP_CREATE_COLLECTION:
    case OP_ALTER_COLLECTION:
        return model_define_collection(model, op);
    case OP_DROP_COLLECTION:
        return model_drop_collection(model, op);
    case OP_ADVANCE:
    case OP_CLOSE:
        return model_advance(model, op);
    case OP_CREATE_TIMELINE:
    case OP_ALTER_TIMELINE:
    case OP_DROP_TIMELINE:
        return model_define_timeline(model, op);
    case OP_ALTER_HOLD:
    case OP_ADVANCE_HOLD:
    case OP_DROP_HOLD:
        return model_change_hold(model, op);
    case OP_TS:
    case OP_NEXT:
    case OP_FINALIZE:
        return model_stamp(model, op);
    case OP_READ:
    case OP_ACQUIRE:
    case OP_CREATE_HOLD:
        return model_read(model, op);
    case OP_BEGIN:
        return model_begin(model, op);
    case OP_SET_TIMELINE:
    case OP_SET_SESSION_TIMELINE:
    case OP_SET_ISOLATION:
        return set(model, op);
    case OP_CLAIM:
    case OP_UNCLAIM:
        return model_claim(model, op);
    case OP_RESTART:
        return model_restart(model, op);
    case OP_REBUILT:
        return model_rebuilt(model, op);
    case OP_RESUME:
        return resume(model, op);
    case OP_RELEASE:
        faults = FAULT_IF(slot->hold.state != HELD || slot->hold.broken, HOLD_LOST);
        *slot = (struct slot){0};
        break;
    case OP_COMMIT:
        faults = FAULT_IF(is_lost(&session->transaction), HOLD_LOST);
        session->transaction = (struct transaction){0};
        model_end_local_claims(session);
        break;
    case OP_CANCEL:
        model_end_wait(model, op->session, op->slot, FAULT(CANCELLED));
        break;
    case OP_WATCH:
        faults = model_resolve(model, op, &watched) & ~FAULT(DOMAIN_MISMATCH);
        break;
    case OP_CONNECT:
        model->leases[op->session].exists = IS_LEASED(op->session);
        break;
    default:
        break;
    }
    return done_unless(faults);
}

struct outcome model_run(struct model *model, const struct op *op) {
    struct outcome outcome = done_unless(0);
    if (op->kind == OP_SLEEP) {
        for (int64_t slept_ms = 0; slept_ms < op->duration_ms; slept_ms += TICK_MS) {
            tick(model);
        }
    } else if (op->kind == OP_FAIL_OVER) {
        fail_over(model, op->duration_ms);
    } else if (op->kind == OP_DISCONNECT) {
        disconnect(model, op->session);
    } else {
        outcome = model_as_owner(model, op, run_request);
        struct lease *lease = &model->leases[op->session];
        if (op->kind != OP_RESUME || outcome.kind == DONE) {
            lease->heard_ms = model->sessions[op->session].transaction.used_ms = model->now_ms;
            if (outcome.kind != WAITS || op->kind == OP_NEXT) {
                lease->told = model->sessions[op->session];
            }
        }
        model_wake(model);
    }
    model_drop_abandoned_holds(model);
    return outcome;
}

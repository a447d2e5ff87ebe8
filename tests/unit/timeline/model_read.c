/* The model's reads: selection, readiness, waits and transactions. */
#include "model.h"

struct read {
    struct slot slot;
    unsigned finalizes; /* timelines */
};

static unsigned select_by_isolation(struct model *model, int session, struct read *read) {
    struct hold *hold = &read->slot.hold;
    int64_t since = model_highest_since(model, hold->on);
    int64_t readable = model_lowest_readable(model, hold->on);
    if (hold->on != 0 && model->sessions[session].isolation == TL_SERIALIZABLE) {
        hold->at =
            readable != FOREVER ? tl_max(since, readable) : model_record(model, hold->domain);
        return 0;
    }
    unsigned used = model_use_timelines(model, session, hold->domain);
    unsigned faults = model_check_timelines(model, session, used) |
                      FAULT_IF(domain_of_timelines(used) != hold->domain, DOMAIN_MISMATCH);
    if (faults != 0) {
        return faults;
    }
    read->slot.needs_oracle = true;
    if (is_global(used)) {
        hold->at = model_record(model, hold->domain);
        return 0;
    }
    read->finalizes = used;
    hold->at = since;
    for (int i = 0; i < TIMELINES; i++) {
        const struct timeline *timeline = model_timeline(model, session, i);
        if (HAS(used, i)) {
            int64_t wish = model_wish(model, timeline, hold->domain, readable);
            hold->at = tl_max(hold->at, tl_max(timeline->last, wish));
        }
    }
    return 0;
}

static unsigned select_as_of(const struct model *model, const struct op *op, struct hold *hold) {
    const struct hold *named = &model->holds[op->domain];
    int64_t since = model_highest_since(model, hold->on);
    bool by_hold = op->as_of == TL_AS_OF_HOLD;
    if (op->as_of == TL_AS_OF_EARLIEST) {
        hold->at = hold->on != 0 ? since : 0;
        return 0;
    }
    hold->at = by_hold ? named->at : op->time;
    hold->at = op->as_of == TL_AS_OF_AT_LEAST ? tl_max(since, hold->at) : hold->at;
    int known = model->sessions[op->session].known_holds[op->domain];
    return FAULT_IF(by_hold && named->state == FREE, UNKNOWN_OBJECT) |
           (by_hold ? check_not_stale(known, named->id) : 0) |
           FAULT_IF(by_hold && (named->broken || named->state == LOST), HOLD_LOST) |
           FAULT_IF(hold->domain != (by_hold ? named->domain : op->domain), DOMAIN_MISMATCH) |
           FAULT_IF(hold->at < since, COMPACTED);
}

/* Constants alone are read in the domain of their AS OF, or else the session's. */
static unsigned select_afresh(struct model *model, const struct op *op, struct read *read) {
    struct hold *hold = &read->slot.hold;
    if (hold->on != 0) {
        hold->domain = __builtin_ctz(hold->on) / PER_DOMAIN;
    } else if (op->as_of == TL_AS_OF_ABSENT || op->as_of == TL_AS_OF_EARLIEST) {
        unsigned used = model_use_timelines(model, op->session, -1);
        if (model_check_timelines(model, op->session, used) != 0) {
            return FAULT(UNKNOWN_OBJECT);
        }
        hold->domain = domain_of_timelines(used);
    } else {
        hold->domain = op->as_of == TL_AS_OF_HOLD ? model->holds[op->domain].domain : op->domain;
    }
    return op->as_of != TL_AS_OF_ABSENT ? select_as_of(model, op, hold)
                                        : select_by_isolation(model, op->session, read);
}

static unsigned select_again(struct model *model, const struct op *op, struct slot *slot) {
    const struct transaction *transaction = &model->sessions[op->session].transaction;
    struct hold *hold = &slot->hold;
    hold->domain = transaction->hold.domain;
    unsigned inside = model_covered(model, transaction->scope, hold->domain);
    unsigned faults = FAULT_IF((hold->on & ~inside) != 0, OUTSIDE_READ_SET);
    if (op->as_of != TL_AS_OF_ABSENT) {
        faults |= select_as_of(model, op, hold);
        faults |= FAULT_IF(op->as_of == TL_AS_OF_AT_LEAST ? op->time > transaction->hold.at
                                                          : hold->at != transaction->hold.at,
                           INVALID_ARGUMENT);
    }
    hold->at = transaction->hold.at;
    slot->needs_oracle = transaction->needs_oracle;
    return faults | FAULT_IF(model_highest_since(model, hold->on) > hold->at, COMPACTED);
}

static struct list automatic_read_set(struct model *model, int session, unsigned used) {
    struct list all = {.given = true};
    for (int i = 0; i < TIMELINES; i++) {
        struct list scope = model_timeline(model, session, i)->scope;
        if (HAS(used, i)) {
            all = (struct list){all.given && scope.given, all.schema || scope.schema,
                                all.named | scope.named};
        }
    }
    return all;
}

static void hold_for_transaction(struct model *model, int session, const struct slot *slot,
                                 struct list scope) {
    model->sessions[session].transaction =
        (struct transaction){.state = FIXED,
                             .hold = slot->hold,
                             .scope = scope,
                             .needs_oracle = slot->needs_oracle,
                             .check_at_ms = model->now_ms + IDLE_TRANSACTION_MS};
}

static unsigned fix_transaction(struct model *model, int session, const struct slot *slot) {
    unsigned used = model_use_timelines(model, session, slot->hold.domain);
    struct list scope = automatic_read_set(model, session, used);
    unsigned outside = slot->hold.on & ~model_covered(model, scope, slot->hold.domain);
    unsigned faults = model_check_timelines(model, session, used) |
                      FAULT_IF(domain_of_timelines(used) != slot->hold.domain, DOMAIN_MISMATCH) |
                      FAULT_IF(outside != 0, OUTSIDE_READ_SET);
    if (faults == 0) {
        hold_for_transaction(model, session, slot, scope);
    }
    return faults;
}

static bool is_ready(struct model *model, const struct slot *slot) {
    const struct hold *hold = &slot->hold;
    bool by_oracle = slot->needs_oracle && hold->on != 0;
    bool ready = model_lowest_readable(model, hold->on) >= hold->at &&
                 (!by_oracle || model_peek(model, hold->domain) >= hold->at);
    if (ready && by_oracle) {
        model_record(model, hold->domain);
    }
    return ready;
}

static struct read new_read(const struct model *model, const struct op *op) {
    return (struct read){.slot = {.kind = op->kind,
                                  .timeout_at_ms = model->now_ms + op->duration_ms,
                                  .hold = {.state = HELD,
                                           .schema = op->list.schema && (SCHEMA_OF(op->domain) &
                                                                         model_timed(model)) != 0,
                                           .ends_ms = model->now_ms + SESSION_HOLD_MS}}};
}

/* CREATE OR ADVANCE HOLD, where the name is taken. */
static struct outcome advance_existing(struct model *model, const struct op *op) {
    struct hold *hold = &model->holds[op->domain];
    if (hold->state == LOST || hold->broken) {
        return done_unless(FAULT(HOLD_LOST));
    }
    unsigned on;
    unsigned faults = model_resolve(model, op, &on);
    faults |= FAULT_IF(on != hold->on || hold->schema, DUPLICATE_OBJECT) |
              FAULT_IF(hold->domain != op->domain, DOMAIN_MISMATCH) |
              FAULT_IF(op->time < hold->at, INVALID_ARGUMENT);
    if (faults != 0) {
        return done_unless(faults);
    }
    hold->at = op->time;
    hold->ends_ms = tl_add_clamped(model->now_ms, op->ttl_ms);
    hold->lag = op->lag;
    hold->pending = false;
    model->sessions[op->session].known_holds[op->domain] = hold->id;
    return (struct outcome){model_lowest_readable(model, on) >= hold->at ? READY : NOT_READY, 0,
                            hold->domain, hold->at};
}

/* Also `acquire` and CREATE HOLD, which alone pays no heed to a transaction. */
struct outcome model_read(struct model *model, const struct op *op) {
    if (op->or_advance && model->holds[op->domain].state != FREE) {
        return advance_existing(model, op);
    }
    struct session *session = &model->sessions[op->session];
    struct read read = new_read(model, op);
    struct slot *slot = &read.slot;
    bool named = op->kind == OP_CREATE_HOLD;
    int state = named ? OUTSIDE : (int)session->transaction.state;
    unsigned faults = model_resolve(model, op, &slot->hold.on) |
                      FAULT_IF(!named && is_lost(&session->transaction), HOLD_LOST) |
                      FAULT_IF(named && model->holds[op->domain].state == HELD, DUPLICATE_OBJECT);
    if (faults == 0) {
        faults = state == FIXED ? select_again(model, op, slot) : select_afresh(model, op, &read);
        faults |= model_check_built(model, slot->hold.on);
    }
    if (faults == 0 && named) {
        faults = model_check_new_hold(model, op) | model_check_cap(op, slot->hold.domain) |
                 FAULT_IF(is_past_cap(model, slot->hold.domain, slot->hold.at, op->lag),
                          INVALID_ARGUMENT);
    }
    if (faults == 0 && state == BEGUN) {
        faults = fix_transaction(model, op->session, slot);
    }
    if (faults != 0) {
        return done_unless(faults);
    }
    model_finalize(model, op->session, read.finalizes, slot->hold.at);
    struct hold *by_name = &model->holds[op->domain];
    if (named) {
        *by_name = slot->hold;
        by_name->ends_ms = tl_add_clamped(model->now_ms, op->ttl_ms);
        by_name->id = session->known_holds[op->domain] = ++model->last_id;
        by_name->lag = op->lag;
        by_name->pending = true;
    } else if (state != OUTSIDE) {
        session->transaction.read |= slot->hold.on;
    }
    bool ready = is_ready(model, slot);
    slot->waiting = !ready && !op->no_wait && !(named && op->as_of != TL_AS_OF_ABSENT);
    if (named || op->as_of == TL_AS_OF_HOLD) {
        slot->hold.id = by_name->id;
        by_name->pending &= slot->waiting;
    }
    if (slot->waiting || op->kind == OP_ACQUIRE) {
        session->slots[op->slot] = *slot;
    }
    enum outcome_kind answer = ready ? READY : NOT_READY;
    return (struct outcome){slot->waiting ? WAITS : answer, 0, slot->hold.domain, slot->hold.at};
}

/* Until its first read, a transaction holds where the session's ts() would be. */
void model_follow_settings(struct model *model, int session) {
    struct transaction *transaction = &model->sessions[session].transaction;
    int64_t began_ms = transaction->began_ms;
    transaction->hold.state = FREE;
    if (model->now_ms - began_ms >= SESSION_HOLD_MS) {
        return;
    }
    unsigned used = model_use_timelines(model, session, -1);
    if (model_check_timelines(model, session, used) == 0) {
        struct slot slot = {.hold = {.state = HELD,
                                     .domain = domain_of_timelines(used),
                                     .at = model_peek_timelines(model, session, used),
                                     .ends_ms = began_ms + SESSION_HOLD_MS}};
        hold_for_transaction(model, session, &slot, automatic_read_set(model, session, used));
    }
    transaction->state = BEGUN;
    transaction->began_ms = began_ms;
}

struct outcome model_begin(struct model *model, const struct op *op) {
    struct transaction *transaction = &model->sessions[op->session].transaction;
    unsigned faults = FAULT_IF(is_lost(transaction), HOLD_LOST);
    if (!op->list.given) {
        if (transaction->state == OUTSIDE) {
            transaction->began_ms = model->now_ms;
            model_follow_settings(model, op->session);
        }
        return done_unless(faults);
    }
    struct read read = new_read(model, op);
    faults |= model_resolve(model, op, &read.slot.hold.on) |
              FAULT_IF(transaction->state == FIXED, INVALID_ARGUMENT);
    faults = faults != 0 ? faults : select_afresh(model, op, &read);
    faults |= model_check_built(model, read.slot.hold.on);
    if (faults == 0) {
        model_finalize(model, op->session, read.finalizes, read.slot.hold.at);
        hold_for_transaction(model, op->session, &read.slot,
                             (struct list){true, false, read.slot.hold.on});
        transaction->acquired = true;
    }
    return done_unless(faults);
}

void model_end_wait(struct model *model, int session, int index, unsigned faults) {
    struct slot *slot = &model->sessions[session].slots[index];
    slot->waiting = false;
    bool found = false;
    for (struct hold *named = model->holds; named < model->holds + DOMAINS; named++) {
        if (named->state == HELD && named->id == slot->hold.id) {
            found = true;
            named->pending &= faults != 0;
            named->state = named->pending && slot->kind == OP_CREATE_HOLD ? FREE : HELD;
        }
        faults |=
            FAULT_IF(faults == 0 && named->state == LOST && named->id == slot->hold.id, HOLD_LOST);
    }
    faults |= FAULT_IF(faults == 0 && slot->hold.id != 0 && !found, UNKNOWN_OBJECT);
    model->late[session][index] =
        (struct outcome){faults != 0 ? REFUSED : READY, faults, slot->hold.domain, slot->hold.at};
    if (faults != 0 || slot->kind != OP_ACQUIRE) {
        slot->hold.state = FREE;
    }
    model->sessions[session].transaction.used_ms = model->now_ms;
    model->leases[session].told = model->sessions[session];
}

void model_wake(struct model *model) {
    for (int session = 0; session < SESSIONS; session++) {
        for (int i = 0; i < SLOTS; i++) {
            struct slot *slot = &model->sessions[session].slots[i];
            if (slot->waiting && slot->dropped) {
                model_end_wait(model, session, i, FAULT(UNKNOWN_OBJECT));
            } else if (slot->waiting && is_ready(model, slot)) {
                model_end_wait(model, session, i, 0);
            } else if (slot->waiting && model->now_ms >= slot->timeout_at_ms) {
                model_end_wait(model, session, i, FAULT(TIMEOUT));
            }
        }
    }
}

void model_drop_abandoned_holds(struct model *model) {
    for (struct hold *named = model->holds; named < model->holds + DOMAINS; named++) {
        bool awaited = false;
        for (int i = 0; i < SESSIONS * SLOTS; i++) {
            const struct slot *slot = &model->sessions[i / SLOTS].slots[i % SLOTS];
            awaited |= slot->waiting && slot->kind == OP_CREATE_HOLD && slot->hold.id == named->id;
        }
        named->state = named->pending && !awaited ? FREE : named->state;
    }
}

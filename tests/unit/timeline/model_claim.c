/* The model's claims, and whom they fence. */
#include "model.h"

/* Or 0 if it does not exist. */
static int id_of(const struct model *model, int subject) {
    if (subject < COLLECTIONS) {
        return model->collections[subject].id;
    }
    const struct hold *hold = &model->holds[subject - COLLECTIONS];
    return hold->state != FREE ? hold->id : 0;
}

static uint64_t epoch_of(const struct model *model, int subject) {
    const struct claim *claim = &model->claims[subject];
    return claim->id != 0 && claim->id == id_of(model, subject) ? claim->epoch : 0;
}

static void set_epoch(struct session *session, int subject, uint64_t epoch) {
    session->epochs[subject] = epoch;
    session->local_claims &= ~BIT(subject);
    session->local_claims |= session->transaction.state != OUTSIDE ? BIT(subject) : 0;
}

static void forget_predecessor(const struct model *model, struct session *session, int subject) {
    int *known = subject < COLLECTIONS ? &session->known_collections[subject]
                                       : &session->known_holds[subject - COLLECTIONS];
    *known = *known == id_of(model, subject) ? *known : 0;
}

struct outcome model_claim(struct model *model, const struct op *op) {
    struct session *session = &model->sessions[op->session];
    unsigned faults = 0;
    for (int i = 0; i < CLAIMABLES; i++) {
        if (HAS(op->claimed, i)) {
            faults |=
                FAULT_IF(id_of(model, i) == 0, UNKNOWN_OBJECT) |
                FAULT_IF(i < COLLECTIONS && model->collections[i].constant, INVALID_ARGUMENT) |
                FAULT_IF(op->kind == OP_UNCLAIM && session->epochs[i] != 0 &&
                             session->epochs[i] != epoch_of(model, i),
                         FENCED);
        }
    }
    uint64_t epoch = faults == 0 && op->kind == OP_CLAIM ? ++model->last_epoch : 0;
    for (int i = 0; faults == 0 && i < CLAIMABLES; i++) {
        if (!HAS(op->claimed, i)) {
            continue;
        }
        if (epoch != 0) {
            forget_predecessor(model, session, i);
        }
        model->claims[i] = (struct claim){id_of(model, i), epoch};
        set_epoch(session, i, epoch);
        if (i >= COLLECTIONS) {
            model->holds[i - COLLECTIONS].pending = false;
        }
    }
    return done_unless(faults);
}

unsigned model_check_new_hold(const struct model *model, const struct op *op) {
    int subject = COLLECTIONS + op->domain;
    uint64_t needed = epoch_of(model, subject);
    return FAULT_IF((needed != 0 || op->or_advance) &&
                        model->sessions[op->session].epochs[subject] != needed,
                    FENCED);
}

/* One that replaces a lost hold has its claim. */
static struct outcome create_hold(struct model *model, const struct op *op,
                                  struct outcome (*change)(struct model *, const struct op *)) {
    int subject = COLLECTIONS + op->domain;
    if (op->or_advance && id_of(model, subject) != 0 && model_check_new_hold(model, op) != 0) {
        return done_unless(FAULT(FENCED));
    }
    uint64_t epoch = epoch_of(model, subject);
    struct outcome outcome = change(model, op);
    model->claims[subject] = (struct claim){id_of(model, subject), epoch};
    return outcome;
}

struct outcome model_as_owner(struct model *model, const struct op *op,
                              struct outcome (*change)(struct model *, const struct op *)) {
    struct session *session = &model->sessions[op->session];
    if (op->kind == OP_CREATE_HOLD) {
        return create_hold(model, op, change);
    }
    int subject = op_subject(op);
    int id = subject >= 0 ? id_of(model, subject) : 0;
    if (id == 0) {
        return change(model, op);
    }
    uint64_t needed = epoch_of(model, subject);
    if ((op->epoch != 0 ? op->epoch : session->epochs[subject]) != needed) {
        return done_unless(FAULT(FENCED));
    }
    if (op->epoch != 0) {
        forget_predecessor(model, session, subject);
    }
    struct outcome outcome = change(model, op);
    if (id_of(model, subject) == 0) {
        set_epoch(session, subject, 0);
    }
    return outcome;
}

void model_end_local_claims(struct session *session) {
    for (int i = 0; i < CLAIMABLES; i++) {
        session->epochs[i] = HAS(session->local_claims, i) ? 0 : session->epochs[i];
    }
    session->local_claims = 0;
}

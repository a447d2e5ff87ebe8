#include "witness.h"

static struct fact *timeline_fact(struct witness *witness, int session, int timeline) {
    return &witness->timelines[timeline % SORTS >= TEMPORARY ? session : 0][timeline];
}

static void learn(struct fact *fact, int serial, int64_t value) {
    if (serial >= fact->forgotten_at) {
        fact->value = fact->known ? tl_max(fact->value, value) : value;
        fact->known = true;
    }
}

static bool is_below(int64_t value, const struct fact *fact) {
    return fact->known && value < fact->value;
}

static void forget_holds(struct belief *belief, int serial) {
    for (int i = 0; i < SLOTS; i++) {
        belief->slots[i] = (struct trust){.forgotten_at = serial};
    }
    belief->transaction = (struct trust){.forgotten_at = serial};
    belief->began_at = 0;
}

void witness_disconnect(struct witness *witness, int session, int serial) {
    if (!IS_LEASED(session)) {
        forget_holds(&witness->sessions[session], serial);
        for (int i = TEMPORARY; i < TIMELINES; i += SORTS) {
            witness->timelines[session][i] = (struct fact){.forgotten_at = serial};
        }
    }
}

static void forget_collection(struct witness *witness, const struct op *op) {
    unsigned rest = ~BIT(op->collection);
    witness->since[op->collection] = witness->upper[op->collection] =
        (struct fact){.forgotten_at = op->serial};
    witness->named[op->domain].on &= rest;
    for (int i = 0; i < SESSIONS; i++) {
        witness->sessions[i].transaction.on &= rest;
        for (int slot = 0; slot < SLOTS; slot++) {
            witness->sessions[i].slots[slot].on &= rest;
        }
    }
}

static void cap(struct fact *fact, int serial, int64_t at) {
    *fact = (struct fact){
        .known = fact->known, .value = tl_min(fact->value, at), .forgotten_at = serial};
}

static void distrust(struct trust *trust, const struct op *op) {
    trust->on &= trust->at > op->time ? ~ALL_OF(LSN) : ~0U;
    trust->forgotten_at = op->serial;
}

/* Nothing may go back further than the fork. */
static void fork_beliefs(struct witness *witness, const struct op *op) {
    for (int i = LSN * PER_DOMAIN; i < (LSN + 1) * PER_DOMAIN; i++) {
        cap(&witness->since[i], op->serial, op->time);
        /* One that was closed opens at G. */
        const struct fact *g = timeline_fact(witness, 0, LSN * SORTS);
        cap(&witness->upper[i], op->serial, tl_min(op->time, g->known ? g->value : 0));
    }
    distrust(&witness->named[LSN], op);
    for (int i = 0; i < SESSIONS; i++) {
        for (int timeline = LSN * SORTS; timeline < (LSN + 1) * SORTS; timeline++) {
            cap(timeline_fact(witness, i, timeline), op->serial, op->time);
        }
        distrust(&witness->sessions[i].transaction, op);
        for (int slot = 0; slot < SLOTS; slot++) {
            distrust(&witness->sessions[i].slots[slot], op);
        }
    }
}

/* What an operation gives up counts at once, whether or not it will ever commit. */
static void give_up(struct witness *witness, const struct op *op, bool done) {
    struct belief *belief = &witness->sessions[op->session];
    struct trust none = {.forgotten_at = op->serial};
    if (op->kind == OP_DROP_COLLECTION && done) {
        forget_collection(witness, op);
    } else if (op->kind == OP_RESTART && done) {
        fork_beliefs(witness, op);
    } else if (op->kind == OP_DROP_TIMELINE && done) {
        *timeline_fact(witness, op->session, op->timeline) =
            (struct fact){.forgotten_at = op->serial};
    } else if (op->kind == OP_DROP_HOLD || op->kind == OP_ALTER_HOLD ||
               op->kind == OP_ADVANCE_HOLD || op->or_advance) {
        witness->named[op->domain] = none;
    } else if (op->kind == OP_RELEASE) {
        belief->slots[op->slot] = none;
    } else if (op->kind == OP_COMMIT) {
        belief->transaction = none;
        belief->began_at = 0;
    } else if (op->kind == OP_RESUME && op->abandon_holds) {
        forget_holds(belief, op->serial);
    }
}

const char *witness_check(struct witness *witness, const struct op *op, struct outcome outcome) {
    give_up(witness, op, outcome.kind == DONE);
    int global = outcome.domain * SORTS;
    if (op->kind == OP_NEXT && outcome.kind == STAMP &&
        is_below(outcome.ticks - 1, timeline_fact(witness, 0, global))) {
        return "a write timestamp is not above the global timeline";
    }
    if (op->kind != OP_TS || op->timeline < 0) {
        return NULL;
    }
    const struct fact *fact = timeline_fact(witness, op->session, op->timeline);
    /* A session that knew an earlier timeline of that name is refused this one. */
    bool may_refuse = outcome.kind == REFUSED && fact->forgotten_at > 0 && !op->observed;
    return !may_refuse && is_below(outcome.kind == STAMP ? outcome.ticks : ABSENT, fact)
               ? "a timeline went back, or vanished"
               : NULL;
}

static bool passes(int64_t since, const struct trust *trust, int collection, int64_t now_ms) {
    return HAS(trust->on, collection) && now_ms < trust->until_ms && since > trust->at;
}

const char *witness_check_frontiers(const struct witness *witness, int collection,
                                    struct frontiers frontiers, int64_t now_ms) {
    if (!frontiers.exists) {
        return witness->upper[collection].known ? "a collection vanished" : NULL;
    }
    if (is_below(frontiers.since, &witness->since[collection]) ||
        is_below(frontiers.upper, &witness->upper[collection])) {
        return "a frontier went back";
    }
    bool passed =
        passes(frontiers.since, &witness->named[collection / PER_DOMAIN], collection, now_ms);
    for (int i = 0; i < SESSIONS; i++) {
        const struct belief *belief = &witness->sessions[i];
        if (!IS_LEASED(i) || now_ms < belief->trusts_until_ms) {
            passed |= passes(frontiers.since, &belief->transaction, collection, now_ms);
            for (int slot = 0; slot < SLOTS; slot++) {
                passed |= passes(frontiers.since, &belief->slots[slot], collection, now_ms);
            }
        }
    }
    return passed ? "since passed a hold that a client trusts" : NULL;
}

static void believe_read(struct witness *witness, const struct op *op, struct outcome outcome) {
    struct belief *belief = &witness->sessions[op->session];
    unsigned on = 0;
    for (int i = 0; i < COLLECTIONS; i++) {
        if (HAS(op->list.named, i) && op->serial >= witness->upper[i].forgotten_at) {
            on |= BIT(i);
            learn(&witness->upper[i], op->serial,
                  outcome.kind == READY ? outcome.ticks + 1 : ABSENT);
        }
    }
    struct trust *trust = &belief->transaction;
    int64_t until_ms =
        tl_min(op->sent_ms + IDLE_TRANSACTION_MS, belief->began_ms + SESSION_HOLD_MS);
    if (op->kind == OP_CREATE_HOLD) {
        trust = &witness->named[op->domain];
        until_ms = op->lag == FOREVER ? tl_add_clamped(op->sent_ms, op->ttl_ms) : 0;
    } else if (op->kind == OP_ACQUIRE) {
        /* A client with a lease is told when its hold has grown too old. */
        trust = &belief->slots[op->slot];
        until_ms = IS_LEASED(op->session) ? FOREVER : op->sent_ms + SESSION_HOLD_MS;
    } else if (belief->began_at == 0 || op->serial < belief->began_at) {
        return;
    }
    if (op->serial >= trust->forgotten_at) {
        *trust = (struct trust){on, outcome.ticks, until_ms, trust->forgotten_at};
    }
}

void witness_believe(struct witness *witness, const struct op *op, struct outcome outcome) {
    if (outcome.kind == READY || outcome.kind == NOT_READY) {
        believe_read(witness, op, outcome);
    } else if (outcome.kind == STAMP) {
        int64_t last = outcome.ticks + (op->kind == OP_NEXT ? op->count - 1 : 0);
        if (op->timeline >= 0) {
            learn(timeline_fact(witness, op->session, op->timeline), op->serial, last);
        }
        if (op->kind == OP_NEXT) {
            learn(timeline_fact(witness, 0, outcome.domain * SORTS), op->serial, last);
        }
    } else if (outcome.kind == DONE && op->kind == OP_ADVANCE) {
        learn(&witness->upper[op->collection], op->serial, op->time + op->through);
    }
}

void witness_believe_frontiers(struct witness *witness, int serial, int collection,
                               struct frontiers frontiers) {
    if (frontiers.exists) {
        learn(&witness->since[collection], serial, frontiers.since);
        learn(&witness->upper[collection], serial, frontiers.upper);
    }
}

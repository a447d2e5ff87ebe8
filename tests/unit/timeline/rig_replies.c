/* A reply is checked when it is made, and reaches its client once what it needs has committed. */
#include "rig.h"

struct letter {
    uint64_t needs;
    struct client *client; /* or NULL for the observer */
    struct op op;
    struct outcome outcome; /* NO_OUTCOME for the frontiers of the operation's collection */
    struct frontiers frontiers;
    uint64_t number;
    bool noticed;
    struct tl_piece *pieces;
    size_t piece_count;
};

static int domain_of(const struct tl_domain_label *label) {
    return label->type.kind == TL_KIND_CLOCK ? CLOCK
           : label->type.kind == TL_KIND_LSN ? LSN
                                             : COUNTER;
}

static struct outcome outcome_of(const struct tl_reply *reply) {
    if (reply->shape == TL_SHAPE_FAULT) {
        return (struct outcome){.kind = REFUSED, .faults = BIT(reply->fault->code)};
    }
    if (reply->shape != TL_SHAPE_TIMESTAMP && reply->shape != TL_SHAPE_SELECTION) {
        return (struct outcome){.kind = DONE};
    }
    enum outcome_kind selected = reply->ready ? READY : NOT_READY;
    return (struct outcome){reply->shape == TL_SHAPE_TIMESTAMP ? STAMP : selected, 0,
                            domain_of(reply->domain), reply->ticks};
}

static struct frontiers frontiers_of(const struct tl_frontier_state *state) {
    return (struct frontiers){!state->dropped, state->since,
                              state->closed ? FOREVER : state->upper};
}

static void post_frontiers(struct rig *rig, int collection, struct frontiers frontiers,
                           uint64_t needs) {
    struct letter letter = {.needs = needs,
                            .op = {.serial = rig->serial, .collection = collection},
                            .frontiers = frontiers};
    rig_report(rig, witness_check_frontiers(&rig->witness, collection, frontiers, rig->now_ms));
    tl_buf_append(&rig->outbox, &letter, sizeof letter);
}

struct frontiers rig_receive_frontiers(struct rig *rig, int collection,
                                       const struct tl_reply *reply) {
    struct frontiers frontiers = {0};
    if (reply->shape == TL_SHAPE_FRONTIERS) {
        frontiers = frontiers_of(&reply->frontiers[0]);
    }
    post_frontiers(rig, collection, frontiers, reply->needs);
    return frontiers;
}

void rig_receive_news(struct rig *rig, int session, const struct tl_reply *reply) {
    struct client *client = &rig->clients[session];
    for (size_t i = 0; i < reply->frontier_count; i++) {
        int index = 0;
        while (strcmp(collection_names[index], reply->frontiers[i].name) != 0) {
            index++;
            TL_ASSERT(index < COLLECTIONS);
        }
        client->news[index] = frontiers_of(&reply->frontiers[i]);
        client->watched &= ~BIT(index);
        if (client->news[index].exists) {
            client->watched |= BIT(index);
            post_frontiers(rig, index, client->news[index], reply->needs);
        }
    }
}

/* The observer's operations have the session -1. */
struct outcome rig_receive(struct rig *rig, const struct op *op, const struct tl_reply *reply) {
    struct letter letter = {.needs = reply->needs,
                            .op = *op,
                            .outcome = outcome_of(reply),
                            .number = reply->number,
                            .noticed = reply->notice != NULL,
                            .piece_count = reply->piece_count};
    if (op->session >= 0) {
        letter.client = &rig->clients[op->session];
        letter.client->withheld++;
    } else {
        letter.op.session = 0;
    }
    if (reply->piece_count > 0) {
        letter.pieces = tl_alloc(reply->piece_count, sizeof *letter.pieces);
    }
    for (size_t i = 0; i < reply->piece_count; i++) {
        struct tl_piece piece = reply->pieces[i];
        piece.bytes.data = piece.bytes.data != NULL ? tl_copy(piece.bytes) : NULL;
        letter.pieces[i] = piece;
    }
    rig_report(rig, witness_check(&rig->witness, &letter.op, letter.outcome));
    tl_buf_append(&rig->outbox, &letter, sizeof letter);
    return letter.outcome;
}

/* Takes over the bytes. */
void rig_keep_piece(struct client *client, struct tl_piece piece) {
    for (size_t i = 0; i < client->piece_count; i++) {
        if (client->pieces[i].key == piece.key) {
            free((void *)client->pieces[i].bytes.data);
            client->pieces[i] = client->pieces[--client->piece_count];
            break;
        }
    }
    if (piece.bytes.data != NULL) {
        TL_ASSERT(client->piece_count < PIECES_MAX);
        client->pieces[client->piece_count++] = piece;
    }
}

static void tell_client(struct client *client, struct belief *belief, const struct letter *letter) {
    const struct op *op = &letter->op;
    bool refused = letter->outcome.kind == REFUSED;
    client->withheld--;
    if (op->kind == OP_RESUME) {
        client->must_abandon = refused;
    }
    if (op->kind != OP_RESUME || !refused) {
        belief->trusts_until_ms = tl_max(belief->trusts_until_ms, op->sent_ms + LEASE_MS);
    }
    if (!refused && (op->kind == OP_CONNECT || op->kind == OP_RESUME) && IS_LEASED(op->session)) {
        client->session_id = letter->number;
    } else if (!refused && op->kind == OP_ACQUIRE) {
        client->calls[op->slot].hold = letter->number;
    } else if (!refused && op->kind == OP_WATCH) {
        client->watch = op->serial;
    } else if (op->kind == OP_UNWATCH) {
        client->watch = 0;
    } else if (!refused && op->kind == OP_BEGIN && !letter->noticed) {
        belief->began_at = op->serial;
        belief->began_ms = op->sent_ms;
    }
    for (size_t i = 0; i < letter->piece_count; i++) {
        rig_keep_piece(client, letter->pieces[i]);
        for (int slot = 0; slot < SLOTS; slot++) {
            if (client->calls[slot].hold == letter->pieces[i].key && letter->pieces[i].key != 0 &&
                letter->pieces[i].bytes.size == 0) {
                belief->slots[slot].on = 0;
            }
        }
    }
}

static void deliver(struct rig *rig, const struct letter *letter) {
    const struct op *op = &letter->op;
    if (letter->outcome.kind == NO_OUTCOME) {
        witness_believe_frontiers(&rig->witness, op->serial, op->collection, letter->frontiers);
    } else {
        witness_believe(&rig->witness, op, letter->outcome);
    }
    if (letter->client != NULL) {
        tell_client(letter->client, &rig->witness.sessions[op->session], letter);
    }
}

static void lose(struct rig *rig, const struct letter *letter) {
    for (size_t i = 0; i < letter->piece_count; i++) {
        free((void *)letter->pieces[i].bytes.data);
    }
    if (letter->client != NULL) {
        letter->client->withheld--;
        rig->replies_lost++;
    }
}

static void sort_letters(struct rig *rig, bool losing, const struct client *loser) {
    struct letter *letters = (struct letter *)(void *)rig->outbox.data;
    size_t kept = 0;
    for (size_t i = 0; i < rig->outbox.size / sizeof *letters; i++) {
        if (losing && letters[i].client == loser) {
            lose(rig, &letters[i]);
        } else if (!losing && letters[i].needs <= rig->committed) {
            deliver(rig, &letters[i]);
        } else {
            letters[kept++] = letters[i];
            continue;
        }
        free(letters[i].pieces);
    }
    rig->outbox.size = kept * sizeof *letters;
}

void rig_deliver(struct rig *rig) {
    sort_letters(rig, false, NULL);
}

void rig_lose_replies(struct rig *rig, const struct client *client) {
    sort_letters(rig, true, client);
}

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
    struct tl_resume_item *resume_items;
    size_t resume_item_count;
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

void rig_receive_notification(struct rig *rig, int session, const struct tl_reply *reply) {
    struct client *client = &rig->clients[session];
    for (size_t i = 0; i < reply->frontier_count; i++) {
        int index = 0;
        while (strcmp(collection_names[index], reply->frontiers[i].name) != 0) {
            index++;
            TL_ASSERT(index < COLLECTIONS);
        }
        client->notification[index] = frontiers_of(&reply->frontiers[i]);
        client->watched &= ~BIT(index);
        if (client->notification[index].exists) {
            client->watched |= BIT(index);
            post_frontiers(rig, index, client->notification[index], reply->needs);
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
                            .resume_item_count = reply->resume_item_count};
    if (op->session >= 0) {
        letter.client = &rig->clients[op->session];
        letter.client->withheld++;
    } else {
        letter.op.session = 0;
    }
    if (reply->resume_item_count > 0) {
        letter.resume_items = tl_alloc(reply->resume_item_count, sizeof *letter.resume_items);
    }
    for (size_t i = 0; i < reply->resume_item_count; i++) {
        struct tl_resume_item item = reply->resume_items[i];
        item.bytes.data = item.bytes.data != NULL ? tl_copy(item.bytes) : NULL;
        letter.resume_items[i] = item;
    }
    if (op->epoch != 0 && op->epoch < rig->epochs[op_subject(op)] && letter.outcome.kind == DONE) {
        rig_report(rig, "a replaced owner changed something");
    }
    rig_report(rig, witness_check(&rig->witness, &letter.op, letter.outcome));
    tl_buf_append(&rig->outbox, &letter, sizeof letter);
    return letter.outcome;
}

/* Takes over the bytes. */
void rig_keep_item(struct client *client, struct tl_resume_item item) {
    for (size_t i = 0; i < client->resume_item_count; i++) {
        if (client->resume_items[i].key == item.key) {
            free((void *)client->resume_items[i].bytes.data);
            client->resume_items[i] = client->resume_items[--client->resume_item_count];
            break;
        }
    }
    if (item.bytes.data != NULL) {
        TL_ASSERT(client->resume_item_count < ITEMS_MAX);
        client->resume_items[client->resume_item_count++] = item;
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
    for (size_t i = 0; i < letter->resume_item_count; i++) {
        rig_keep_item(client, letter->resume_items[i]);
        for (int slot = 0; slot < SLOTS; slot++) {
            if (client->calls[slot].hold == letter->resume_items[i].key &&
                letter->resume_items[i].key != 0 && letter->resume_items[i].bytes.size == 0) {
                belief->slots[slot].on = 0;
            }
        }
    }
}

static void note_claim(struct rig *rig, const struct letter *letter) {
    if (letter->op.kind == OP_CLAIM) {
        rig_report(rig, letter->number <= rig->last_epoch ? "an epoch did not rise" : NULL);
        rig->last_epoch = letter->number;
    }
    for (int i = 0; i < CLAIMABLES; i++) {
        rig->epochs[i] = HAS(letter->op.claimed, i) ? letter->number : rig->epochs[i];
    }
}

static void deliver(struct rig *rig, const struct letter *letter) {
    const struct op *op = &letter->op;
    if (letter->outcome.kind == NO_OUTCOME) {
        witness_believe_frontiers(&rig->witness, op->serial, op->collection, letter->frontiers);
    } else {
        witness_believe(&rig->witness, op, letter->outcome);
    }
    if (op->claimed != 0 && letter->outcome.kind == DONE) {
        note_claim(rig, letter);
    }
    if (letter->client != NULL) {
        tell_client(letter->client, &rig->witness.sessions[op->session], letter);
    }
}

static void lose(struct rig *rig, const struct letter *letter) {
    for (size_t i = 0; i < letter->resume_item_count; i++) {
        free((void *)letter->resume_items[i].bytes.data);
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
        free(letters[i].resume_items);
    }
    rig->outbox.size = kept * sizeof *letters;
}

void rig_deliver(struct rig *rig) {
    sort_letters(rig, false, NULL);
}

void rig_lose_replies(struct rig *rig, const struct client *client) {
    sort_letters(rig, true, client);
}

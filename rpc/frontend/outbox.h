/* A connection's encoded replies, each held back until it is safe to send.
 *
 * A reply is safe once its batch has committed, and a majority has acknowledged a read index that
 * was sent after the reply was made (Raft dissertation, 6.4). Replies leave in the order that they
 * were made. Zeroed is empty. */
#ifndef TL_RPC_FRONTEND_OUTBOX_H
#define TL_RPC_FRONTEND_OUTBOX_H

#include <stdint.h>

#include "base/buf.h"

struct tl_held_reply {
    uint64_t read_index; /* or 0 */
    uint64_t needs;      /* the batch that must commit, or 0 */
    size_t size;
    bool answers; /* false for a notification */
};

struct tl_outbox {
    struct tl_buf bytes;
    size_t released; /* of `bytes`, from the front */
    struct tl_buf held;
    size_t held_notifications;
};

/* Holds back the last `reply.size` bytes, which the caller has just appended. */
static inline void tl_outbox_hold(struct tl_outbox *outbox, struct tl_held_reply reply) {
    tl_buf_append(&outbox->held, &reply, sizeof reply);
    outbox->held_notifications += !reply.answers;
}

/* Returns whether it released anything. */
bool tl_outbox_release(struct tl_outbox *outbox, uint64_t confirmed, uint64_t committed);

static inline bool tl_outbox_is_holding(const struct tl_outbox *outbox) {
    return outbox->held.size > 0;
}

/* The leader epoch is over: throws away the held replies that rest on it, and releases the rest. */
void tl_outbox_recall(struct tl_outbox *outbox);

void tl_outbox_sent(struct tl_outbox *outbox, size_t size);
void tl_outbox_free(struct tl_outbox *outbox);

#endif

#include "rpc/frontend/outbox.h"

static const struct tl_held_reply *replies_in(const struct tl_buf *held, size_t *count) {
    *count = held->size / sizeof(struct tl_held_reply);
    return (const void *)held->data;
}

bool tl_outbox_release(struct tl_outbox *outbox, uint64_t confirmed, uint64_t committed) {
    size_t count;
    const struct tl_held_reply *replies = replies_in(&outbox->held, &count);
    size_t safe = 0;
    for (;
         safe < count && replies[safe].read_index <= confirmed && replies[safe].needs <= committed;
         safe++) {
        outbox->released += replies[safe].size;
        outbox->held_notifications -= !replies[safe].answers;
    }
    tl_buf_consume(&outbox->held, safe * sizeof *replies);
    return safe > 0;
}

static bool is_in_doubt(const struct tl_held_reply *reply, uint64_t confirmed, uint64_t proposed) {
    return (reply->wrote != 0 && reply->wrote <= proposed) ||
           (reply->read_index != 0 && reply->read_index <= confirmed);
}

void tl_outbox_recall(struct tl_outbox *outbox, uint64_t confirmed, uint64_t proposed,
                      void (*instead)(void *context, uint64_t id, bool in_doubt), void *context) {
    struct tl_buf recalled = outbox->held;
    outbox->held = (struct tl_buf){0};
    outbox->held_notifications = 0;
    outbox->bytes.size = outbox->released;

    size_t count;
    const struct tl_held_reply *replies = replies_in(&recalled, &count);
    size_t doubtful = count;
    while (doubtful > 0 && !is_in_doubt(&replies[doubtful - 1], confirmed, proposed)) {
        doubtful--;
    }
    for (size_t i = 0; i < count; i++) {
        if (replies[i].answers) {
            instead(context, replies[i].id, i < doubtful);
        }
    }
    tl_buf_free(&recalled);
}

void tl_outbox_sent(struct tl_outbox *outbox, size_t size) {
    TL_ASSERT(size <= outbox->released);
    outbox->released -= size;
    tl_buf_consume(&outbox->bytes, size);
}

void tl_outbox_free(struct tl_outbox *outbox) {
    tl_buf_free(&outbox->bytes);
    tl_buf_free(&outbox->held);
}

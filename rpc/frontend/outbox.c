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

void tl_outbox_recall(struct tl_outbox *outbox) {
    size_t count;
    const struct tl_held_reply *replies = replies_in(&outbox->held, &count);
    size_t from = outbox->released;
    for (size_t i = 0; i < count; from += replies[i++].size) {
        if (replies[i].read_index == 0 && replies[i].needs == 0) {
            memmove(outbox->bytes.data + outbox->released, outbox->bytes.data + from,
                    replies[i].size);
            outbox->released += replies[i].size;
        }
    }
    outbox->bytes.size = outbox->released;
    outbox->held_notifications = 0;
    tl_buf_free(&outbox->held);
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

#include "raft/adapter/inbox.h"

static struct tl_queued *queued_at(struct tl_inbox *inbox, size_t position) {
    return &inbox->queue[(inbox->first + position) % TL_INBOX_MESSAGES_MAX];
}

/* A leader only adds to its log, so its two messages say together what one longer would. The
 * later one's previous term is then not checked, so it must be one from which no term can fall. */
static bool continues(const struct tl_message *earlier, const struct tl_message *later) {
    return earlier->kind == TL_MESSAGE_APPEND && later->kind == TL_MESSAGE_APPEND &&
           earlier->from == later->from && earlier->term == later->term &&
           later->append.previous_term == later->term &&
           earlier->append.previous_index + earlier->append.count == later->append.previous_index;
}

bool tl_inbox_is_full(const struct tl_inbox *inbox) {
    return inbox->count == TL_INBOX_MESSAGES_MAX || inbox->bytes >= TL_INBOX_BYTES_MAX;
}

void tl_inbox_put(struct tl_inbox *inbox, const struct tl_message *message) {
    if (tl_inbox_is_full(inbox)) {
        return;
    }
    struct tl_queued *queued = inbox->count > 0 ? queued_at(inbox, inbox->count - 1) : NULL;
    if (queued != NULL && continues(&queued->message, message)) {
        queued->message.append.count += message->append.count;
        queued->message.append.commit_index = message->append.commit_index;
    } else {
        queued = queued_at(inbox, inbox->count++);
        *queued = (struct tl_queued){.message = *message};
    }
    tl_buf_append(&queued->payload, message->payload.data, message->payload.size);
    queued->message.payload = tl_buf_str(&queued->payload);
    inbox->bytes += message->payload.size;
}

struct tl_queued tl_inbox_take(struct tl_inbox *inbox) {
    TL_ASSERT(inbox->count > 0);
    struct tl_queued queued = *queued_at(inbox, 0);
    inbox->first = (inbox->first + 1) % TL_INBOX_MESSAGES_MAX;
    inbox->count--;
    inbox->bytes -= queued.payload.size;
    return queued;
}

void tl_inbox_clear(struct tl_inbox *inbox) {
    while (inbox->count > 0) {
        struct tl_queued queued = tl_inbox_take(inbox);
        tl_buf_free(&queued.payload);
    }
}

/* Raft's messages while they wait at the write barrier.
 *
 * An AppendEntries that continues the one before it is joined to it, so a follower with a slow disk
 * writes all that has come meanwhile in one sync and does not fall ever further behind. */
#ifndef TL_RAFT_ADAPTER_INBOX_H
#define TL_RAFT_ADAPTER_INBOX_H

#include "raft/core/message.h"

enum { TL_INBOX_MESSAGES_MAX = 128, TL_INBOX_BYTES_MAX = 32 * 1024 * 1024 };

struct tl_queued {
    struct tl_message message;
    struct tl_buf payload; /* what the message's points to */
};

/* Zeroed is empty. */
struct tl_inbox {
    struct tl_queued queue[TL_INBOX_MESSAGES_MAX];
    size_t first;
    size_t count;
    size_t bytes;
};

/* Either bound has been reached. */
bool tl_inbox_is_full(const struct tl_inbox *inbox);

/* Copies `message`, or drops it if the inbox is full. */
void tl_inbox_put(struct tl_inbox *inbox, const struct tl_message *message);

/* The oldest, of an inbox that is not empty. The caller frees its payload. */
struct tl_queued tl_inbox_take(struct tl_inbox *inbox);

void tl_inbox_clear(struct tl_inbox *inbox);

#endif

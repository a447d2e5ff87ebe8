/* The five guards without which libraft 0.15.0 commits different histories on different nodes, or
 * elects nobody. docs/raft.md says what each prevents. They were tested on that version alone. */
#ifndef TL_RAFT_ADAPTER_GUARDS_H
#define TL_RAFT_ADAPTER_GUARDS_H

#include "raft/adapter/library.h"
#include "raft/core/message.h"

/* Zeroed is ready. */
struct tl_guards {
    /* How far the message being handled shows this log to match the leader's. One is enough only
     * because the write barrier admits no second message before the first is answered. */
    uint64_t bound;

    uint64_t barrier_term; /* in which the barrier entry was appended, or 0 */
    bool barrier_applied;
    struct raft_barrier barrier;
};

/* Whether the write barrier makes messages and ticks wait. */
bool tl_guards_write_barrier(bool storage_pending);

/* Call just before the library is given `message`. Returns false if it must be dropped. */
bool tl_guards_inbound(struct tl_guards *guards, const struct raft *raft,
                       struct tl_message *message);

/* Call on every message that the library sends. */
void tl_guards_outbound(const struct tl_guards *guards, const struct raft *raft,
                        struct tl_message *message);

/* Call after every return from the library. It may call the library in turn. */
void tl_guards_raise_barrier(struct tl_guards *guards, struct raft *raft);

/* This node leads, and has applied every entry of earlier leaders. */
bool tl_guards_may_serve(const struct tl_guards *guards, const struct raft *raft);

#endif

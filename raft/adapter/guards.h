/* The five guards without which libraft 0.15.0 commits different histories on different nodes, or
 * elects nobody. docs/raft.md says what each prevents. They were tested on that version alone. */
#ifndef TL_RAFT_ADAPTER_GUARDS_H
#define TL_RAFT_ADAPTER_GUARDS_H

#include "raft/adapter/library.h"
#include "raft/storage/storage.h"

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

/* configuration_guards.c: the guards without which libraft 0.15.0 is unsafe, or stuck, once its
 * members change. docs/raft.md says what each prevents.
 *
 * They keep two things true. The library's configuration is the last one in its log, or else its
 * snapshot's (dissertation, section 4.1). And `configuration_uncommitted_index` is that one's index
 * until it is applied, and 0 from then on. */

/* Call once the library has started. */
void tl_configuration_guards_started(struct raft *raft);

/* Call just before the library is told that a snapshot from the leader is stored. Until then it has
 * the configuration of its old log, which must not pass for a committed one. */
void tl_configuration_guards_installed(struct raft *raft);

/* Call just before the library is given an AppendEntries, with no write pending. */
void tl_configuration_guards_roll_back(struct raft *raft, struct tl_storage *store,
                                       const struct tl_message *append);

/* Call just before the library is given a RequestVote. Unless it returns NULL, set that role back
 * to RAFT_STANDBY right afterwards. */
int *tl_configuration_guards_enfranchise(struct raft *raft);

/* Call after each tick. */
void tl_configuration_guards_ticked(struct raft *raft, raft_time now_ms);

/* Call when the library has come to lead, before it appends or sends anything. */
void tl_configuration_guards_elected(struct raft *raft, struct tl_storage *store);

/* Whether the library may store its configuration with a snapshot. */
bool tl_configuration_guards_may_snapshot(const struct raft *raft);

/* losses.c: noticing that a disk has gone back without becoming a copy, as when a machine is
 * reverted to a snapshot. Only a node that knows better can tell, and a failed check stops it. */

/* Whether this node has all that the sender of `probe` knows it to have stored. If not, its data
 * directory is a copy from now on. */
bool tl_losses_check_self(const struct raft *raft, struct tl_self *self,
                          const struct tl_message *probe);

/* Whether the sender of an APPEND or a SNAPSHOT may have all that this node knows to be committed.
 * Any other message passes. */
bool tl_losses_check_leader(const struct raft *raft, struct tl_storage *store,
                            const struct tl_message *message);

#endif

/* The guards without which libraft 0.22 commits different histories on different nodes, elects
 * nobody, or leaves a follower behind. docs/raft.md says what each prevents. They were tested on
 * 0.22.0 and 0.22.1 alone. Those that admit a message return false if it must be dropped. */
#ifndef TL_RAFT_ADAPTER_GUARDS_H
#define TL_RAFT_ADAPTER_GUARDS_H

#include "raft/adapter/library.h"

struct tl_io;
struct tl_follower;

/* Whether the write barrier makes messages and ticks wait. */
bool tl_guards_write_barrier(bool storage_pending);

/* Call after the steps for each event. */
void tl_guards_raise_barrier(struct tl_io *io);

/* This node leads, and has applied every entry of earlier leaders. */
bool tl_guards_may_serve(const struct tl_io *io);

/* Call on an APPEND or a SNAPSHOT, and then the other two on an APPEND. */
bool tl_guards_admit_leader(struct tl_io *io, const struct tl_message *message,
                            const char *address);
void tl_guards_skip_compacted(const struct tl_io *io, struct tl_message *append);
void tl_guards_keep_commit_index(struct tl_message *append);

/* Call on a member's APPEND_RESULT to this leader, and on any VOTE_RESULT. */
bool tl_guards_admit_result(const struct tl_io *io, struct tl_message *result);
bool tl_guards_admit_ballot(const struct tl_io *io);

/* Call on a message that the library sends. */
void tl_guards_tell_term(const struct tl_io *io, struct tl_message *message);
bool tl_guards_may_send_snapshot(const struct tl_io *io, const struct tl_follower *follower);

/* Call just before a leader's RAFT_TIMEOUT. */
void tl_guards_report_contact(struct tl_io *io, int64_t now_ns);

/* Whether the library may be told to hand over to this voter. */
bool tl_guards_may_transfer(const struct tl_io *io, uint64_t id);

/* configuration_guards.c: the guards without which libraft 0.22 is unsafe, or stuck, once its
 * members change.
 *
 * They keep two things true. The library's configuration is the last one in its log, or else its
 * snapshot's (dissertation, section 4.1). And the one that it would roll back to is the one before,
 * which is committed, since a leader begins no change until the last is. */

/* Call just before the library is given RAFT_START. */
void tl_configuration_guards_start(struct tl_io *io, struct raft_event *start);

/* Tells the library that its configuration is committed, if that is at or before `index`. */
void tl_configuration_guards_commit(struct tl_io *io, uint64_t index);

/* Takes from the front of an APPEND what the library is to be given next, and readies it for that.
 * `rest` remains an APPEND that continues it. */
struct tl_message tl_configuration_guards_take_part(struct tl_io *io, struct tl_message *rest);

/* The bytes that a leader's library is shown for a new configuration. Release with raft_free(). */
struct raft_buffer tl_configuration_guards_show(const struct tl_io *io,
                                                const struct tl_configuration *conf);

/* Gives the library a VOTE. */
void tl_configuration_guards_vote(struct tl_io *io, struct tl_message *request,
                                  const char *address);

/* Call when the election timer has run out. Returns whether the library is to campaign. */
bool tl_configuration_guards_time_out(struct tl_io *io);

/* losses.c: noticing that a disk has gone back without becoming a copy, as when a machine is
 * reverted to a snapshot. Only a node that knows better can tell, and a failed check stops it. */

/* Whether this node has all that the sender of `probe` knows it to have stored. If not, its data
 * directory is a copy from now on. */
bool tl_losses_check_self(const struct tl_io *io, const struct tl_message *probe);

/* Whether the sender of an APPEND or a SNAPSHOT, of this term or a later one, may have all that
 * this node knows to be committed. */
bool tl_losses_check_leader(const struct tl_io *io, const struct tl_message *message);

#endif

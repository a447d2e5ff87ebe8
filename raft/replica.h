/* One member of a Raft cluster: cowsql/raft behind its guards, and leadership confirmation. It
 * moves opaque bytes and knows nothing of timestamps. In raft/, "the library" is libraft, and "the
 * dissertation" is Ongaro's "Consensus: Bridging Theory and Practice" (2014).
 *
 * The caller polls. After every pass of its loop it calls tl_replica_run() and then looks at what
 * changed; the only calls back are those of `tl_machine`, which must not call the replica. */
#ifndef TL_RAFT_REPLICA_H
#define TL_RAFT_REPLICA_H

#include "raft/core/types.h"

struct tl_env; /* disk, network, clocks and randomness: raft/core/env.h */
struct tl_replica;

/* The strings are valid until the loop runs again. */
struct tl_replica_status {
    const char *address;
    enum tl_role role;  /* a leader that knows itself replaced is a follower */
    const char *leader; /* or whom this node has just asked to take over; or NULL */
    uint64_t term;
    const char *members[TL_MEMBERS_MAX]; /* where voters and learners are, each address once */
    size_t member_count;
    const char *displaced[TL_MEMBERS_MAX]; /* where those were whose address another has taken */
    uint64_t displaced_ids[TL_MEMBERS_MAX];
    size_t displaced_count;
    const char *waiting; /* why this node takes no part, as a sentence; or NULL */
    bool moved;          /* its directory has run at another address, in a cluster of several */
    uint64_t applied_index;
    uint64_t snapshot_index;
    int64_t clock_step_ns; /* a step forward of its wall clock that is not believed yet; or 0 */
    uint64_t clock_steps;  /* how many there have been */
};

/* Loads the stored state into `machine` and starts. Returns NULL with `fault` if it cannot. */
struct tl_replica *tl_replica_open(struct tl_env *env, const struct tl_replica_config *config,
                                   struct tl_machine machine, struct tl_fault *fault);

/* Releases everything before it returns. Close the environment afterwards. */
void tl_replica_close(struct tl_replica *replica);

/* Does what is due: ticks, queued messages, a round that was asked for. Returns the monotonic time,
 * in nanoseconds, by which it must be called again. It is cheap when nothing is due. */
int64_t tl_replica_run(struct tl_replica *replica);

/* Why the replica has stopped for good (a failed write, a damaged record), naming the file and the
 * remedy; or NULL. A stopped replica sends nothing and does not lead. The caller should exit. */
const char *tl_replica_failure(const struct tl_replica *replica);

void tl_replica_status(const struct tl_replica *replica, struct tl_replica_status *status);

/* Its status says that it leads, or it campaigns because the leader has asked it to take over. */
bool tl_replica_is_elected(const struct tl_replica *replica);

uint64_t tl_replica_applied_index(const struct tl_replica *replica);

/* The leader epoch, which numbers the periods in which this node may serve; or 0. One begins only
 * once the barrier entry has been applied, so the machine holds every earlier entry, and a first
 * round has been confirmed, so the wall clocks are known. Each epoch has a higher number, and none
 * comes back after it has ended. */
uint64_t tl_replica_leader_epoch(const struct tl_replica *replica);

/* Proposing. One entry is in flight at a time; the caller gathers the rest into the next. */

bool tl_replica_can_propose(const struct tl_replica *replica);

/* Only when tl_replica_can_propose(). Copies `entry`. If it cannot commit, the epoch ends. */
void tl_replica_propose(struct tl_replica *replica, struct tl_str entry);

/* How many of this leader epoch's proposals have been committed and applied. */
uint64_t tl_replica_committed(const struct tl_replica *replica);

/* Confirming leadership, in read-index rounds. Only in a leader epoch. */

/* Returns the number of a round that has not begun, and makes the next tl_replica_run() that finds
 * no round in flight begin it. Once that round is confirmed, this node was still the only leader at
 * some moment after this call. */
uint64_t tl_replica_request_read_index(struct tl_replica *replica);

/* The same, or under a leader lease a round that is confirmed already. Then this node was still the
 * only leader during this call.
 *
 * The result never goes down, even as a lease begins. A session's replies wait both in its outbox
 * and in its gateway, each of which also holds some that the other lacks, and the two must let a
 * reply go at the same moment. */
uint64_t tl_replica_request_confirmation(struct tl_replica *replica);

/* While it is waived the lease is not used, and each round releases the members' promises. A
 * transfer fails unless the successor and a majority have been released. */
void tl_replica_waive_lease(struct tl_replica *replica, bool waived);

/* The highest round that a majority has acked in this leader epoch. */
uint64_t tl_replica_confirmed_read_index(const struct tl_replica *replica);

/* When the last round that was confirmed began, by the monotonic clock. It outlasts the epoch. */
int64_t tl_replica_confirmed_ns(const struct tl_replica *replica);

/* Whether these are a present member's id and pass. */
bool tl_replica_knows(const struct tl_replica *replica, const struct tl_credentials *member);

/* A follower's own term is an ack too. If it read that term after a request had reached it, and it
 * and this node are a majority, then no later leader had been elected when the request was made. */
bool tl_replica_is_confirmed_by(const struct tl_replica *replica,
                                const struct tl_credentials *member);

/* On a follower. Returns the address of the leader of its term, valid until the loop runs again; or
 * NULL if none has probed it. `own` is filled in either case. */
const char *tl_replica_credentials(const struct tl_replica *replica, struct tl_credentials *own);

/* On any node. Returns a ticket, which has caught up once this node has applied all that was
 * committed before the request. Without a leader it never does. */
uint64_t tl_replica_request_catch_up(struct tl_replica *replica);
bool tl_replica_has_caught_up(const struct tl_replica *replica, uint64_t ticket);

void tl_replica_wall_clocks(struct tl_replica *replica, struct tl_wall_clocks *clocks);

/* Only in a leader epoch. The members that the next round reaches believe their wall clocks,
 * whatever step those have taken (raft/core/wall_clock.h). */
void tl_replica_accept_clocks(struct tl_replica *replica);

/* Asks the voter at `address` (NULL: any that is up to date) to take over. */
bool tl_replica_transfer(struct tl_replica *replica, const char *address, struct tl_fault *fault);

/* A transfer has been asked for, and has neither succeeded nor run out of time. */
bool tl_replica_is_transferring(const struct tl_replica *replica);

/* This process is about to stop, so its leader should not hand over to it. */
void tl_replica_part(struct tl_replica *replica);

/* Members. Only in a leader epoch. */

/* Or NULL. */
const struct tl_member_state *tl_member_list_find(const struct tl_member_list *list,
                                                  struct tl_str address);

/* As committed. */
void tl_replica_members(const struct tl_replica *replica, struct tl_member_list *list);

/* These begin a change, and do nothing if it is under way or done. One that was begun may be lost,
 * so repeat it until the list shows it. A leader that is to be removed must then hand over. */
bool tl_replica_invite(struct tl_replica *replica, const char *address, struct tl_fault *fault);
bool tl_replica_remove(struct tl_replica *replica, const char *address, struct tl_fault *fault);

/* An address may pass to another member between two tries, and an id cannot. */
bool tl_replica_remove_id(struct tl_replica *replica, uint64_t id, struct tl_fault *fault);

#endif

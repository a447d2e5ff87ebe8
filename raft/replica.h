/* One member of a Raft cluster: canonical/raft behind its guards, and leadership confirmation.
 * It moves opaque bytes and knows nothing of timestamps.
 *
 * The owner polls. After every pass of its loop it calls tl_replica_run() and then looks at what
 * changed; the only calls back are those of `tl_machine`, which must not call the replica. */
#ifndef TL_RAFT_REPLICA_H
#define TL_RAFT_REPLICA_H

#include "base/buf.h"
#include "base/error.h"
#include "base/host.h"

enum { TL_MEMBERS_MAX = 9 };

/* A running cluster reaches each member's address within this time, if the network lets it. */
enum { TL_CLAIM_WAIT_MS = 400 };

struct tl_env; /* disk, network, clocks and randomness: raft/env.h */
struct tl_replica;

/* The replicated state. Returning false means that the bytes cannot be read, and stops the node. */
struct tl_machine {
    void *context;
    bool (*apply)(void *context, struct tl_str entry); /* every committed entry, in order */
    /* Appends about `size` more bytes of a snapshot; with SIZE_MAX, all that is left. Together the
     * parts must give the state as it is at the last, whatever was applied between them. */
    void (*snapshot)(void *context, struct tl_buf *out, size_t size);
    /* Replaces the whole state, and abandons a snapshot that was begun. */
    bool (*restore)(void *context, struct tl_str snapshot);
    /* About how much is left of the snapshot. With NULL, each is taken in one part. */
    size_t (*unwritten_bytes)(void *context);
};

/* Zero in a number means its default. The strings are copied. */
struct tl_replica_config {
    const char *address;      /* this member's, as the others and clients reach it */
    const char *const *peers; /* all first members, this one included; none for a cluster of one */
    size_t peer_count;
    const char *join; /* in place of `peers`: members of a running cluster, with commas; or NULL */

    /* How long an empty node listens for a cluster that claims its address, before it founds one:
     * TL_CLAIM_WAIT_MS, or 0 at an address that no cluster can know. */
    uint32_t claim_wait_ms;

    /* Silence before a follower campaigns. Lower shortens a failover; below a few syncs or
     * network round trips it deposes healthy leaders. It never affects safety. */
    uint32_t election_timeout_ms;

    /* Entries between snapshots. Lower keeps the log short; higher writes the state less often. */
    uint32_t snapshot_entries;

    /* A larger snapshot is written in parts of this size. Higher keeps the log waiting longer. */
    uint32_t snapshot_part_bytes;

    /* The most that it fetches of a snapshot that is offered. The default is no bound. */
    size_t snapshot_bytes_max;
};

enum tl_role { TL_ROLE_FOLLOWER, TL_ROLE_CANDIDATE, TL_ROLE_LEADER };

/* The strings are valid until the loop runs again. */
struct tl_replica_status {
    const char *address;
    enum tl_role role;  /* a leader that knows itself replaced is a follower */
    bool succeeding;    /* it campaigns because the leader has asked it to take over */
    const char *leader; /* or whom this node has just asked to take over; or NULL */
    uint64_t term;
    const char *members[TL_MEMBERS_MAX]; /* voters and learners */
    size_t member_count;
    const char *waiting; /* why this node takes no part, as a sentence; or NULL */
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

/* Does what is due: ticks, queued messages, a round that was asked for. Returns the monotonic
 * time, in nanoseconds, by which it must be called again. It is cheap when nothing is due. */
int64_t tl_replica_run(struct tl_replica *replica);

/* Why the replica has stopped for good (a failed write, a damaged record), naming the file and
 * the remedy; or NULL. A stopped replica sends nothing and has no reign. The owner should exit. */
const char *tl_replica_failure(const struct tl_replica *replica);

void tl_replica_status(const struct tl_replica *replica, struct tl_replica_status *status);

/* Names this spell as leader, or is 0. It is not 0 only once the barrier has been applied, so the
 * machine holds every earlier entry, and a first round has been confirmed, so the wall clocks are
 * known. Each spell has a higher number, and none comes back after it has ended. */
uint64_t tl_replica_reign(const struct tl_replica *replica);

/* Proposing. One entry is in flight at a time; the caller gathers the rest into the next. */

bool tl_replica_can_propose(const struct tl_replica *replica);

/* Only when tl_replica_can_propose(). Copies `entry`. If it cannot commit, the reign ends. */
void tl_replica_propose(struct tl_replica *replica, struct tl_str entry);

/* How many of this reign's proposals have been committed and applied. */
uint64_t tl_replica_committed(const struct tl_replica *replica);

/* Confirming leadership. Only during a reign. */

/* Returns the number of a round that has not begun, and makes the next tl_replica_run() that
 * finds no round in flight begin it. Once that round is confirmed, this node was still the only
 * leader at some moment after this call. */
uint64_t tl_replica_request_round(struct tl_replica *replica);

/* The highest round that a majority has answered in this reign. */
uint64_t tl_replica_confirmed_round(const struct tl_replica *replica);

/* On any node. Returns a ticket, for which the second becomes true once this node has applied all
 * that was committed before the first was called. Without a leader it never does. */
uint64_t tl_replica_request_read(struct tl_replica *replica);
bool tl_replica_has_caught_up(const struct tl_replica *replica, uint64_t ticket);

/* The voters' wall clocks, this node's included, each as its distance from this node's monotonic
 * clock. A voter that has not answered lately is left out. */
struct tl_wall_clocks {
    int64_t offsets_ns[TL_MEMBERS_MAX];
    size_t count;
    size_t voters;
};

void tl_replica_wall_clocks(struct tl_replica *replica, struct tl_wall_clocks *clocks);

/* Only during a reign. The members that the next round reaches believe their wall clocks, whatever
 * step those have taken (raft/wall_clock.h). */
void tl_replica_accept_clocks(struct tl_replica *replica);

/* Asks the voter at `address` (NULL: any that is up to date) to take over. */
bool tl_replica_transfer(struct tl_replica *replica, const char *address, struct tl_fault *fault);

/* A transfer has been asked for, and has neither succeeded nor run out of time. */
bool tl_replica_is_transferring(const struct tl_replica *replica);

/* This process is about to stop, so its leader should not hand over to it. */
void tl_replica_part(struct tl_replica *replica);

/* Members. Only during a reign. */

struct tl_member_state {
    char address[TL_ADDRESS_SIZE];
    bool leads;
    bool votes;
    bool invited;   /* its node has yet to join */
    bool reachable; /* it has answered within the election timeout */
    bool able;      /* and its disk is not overdue, nor is it about to stop */
    uint64_t round; /* the latest that it has answered, if it is reachable */
    uint64_t lag;   /* entries that it is not known to have stored */
};

struct tl_member_list {
    struct tl_member_state members[TL_MEMBERS_MAX];
    size_t count;
};

/* Or NULL. */
const struct tl_member_state *tl_member_list_find(const struct tl_member_list *list,
                                                  struct tl_str address);

/* As committed. */
void tl_replica_members(const struct tl_replica *replica, struct tl_member_list *list);

/* These begin a change, and do nothing if it is under way or done. One that was begun may be lost,
 * so repeat it until the list shows it. A leader that is to be removed must then hand over. */
bool tl_replica_invite(struct tl_replica *replica, const char *address, struct tl_fault *fault);
bool tl_replica_remove(struct tl_replica *replica, const char *address, struct tl_fault *fault);

#endif

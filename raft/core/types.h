/* The types of raft/replica.h that the layers beneath it use too. */
#ifndef TL_RAFT_CORE_TYPES_H
#define TL_RAFT_CORE_TYPES_H

#include "base/buf.h"
#include "base/error.h"
#include "base/host.h"

enum { TL_MEMBERS_MAX = 9 };

/* A running cluster reaches each member's address within this time, if the network lets it. */
enum { TL_CLAIM_WAIT_MS = 400 };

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
    const char *const *peers; /* all members, this one included; none for a cluster of one */
    size_t peer_count;
    const char *join; /* in place of `peers`: members of a running cluster, with commas; or NULL */

    /* How long an empty node listens for a cluster that claims its address, before it bootstraps
     * one: TL_CLAIM_WAIT_MS, or 0 at an address that no cluster can know. */
    uint32_t claim_wait_ms;

    /* Silence before a follower campaigns. Lower shortens a failover; below a few syncs or network
     * round trips it makes healthy leaders step down. It never affects safety. */
    uint32_t election_timeout_ms;

    /* As a leader it asks for a lease: raft/adapter/leader_lease.h. */
    bool leader_lease;

    /* Entries between snapshots. Lower keeps the log short; higher writes the state less often. */
    uint32_t snapshot_entries;

    /* A larger snapshot is written in parts of this size. Higher keeps the log waiting longer. */
    uint32_t snapshot_part_bytes;

    /* The most that it fetches of a snapshot that is offered. The default is no bound. */
    size_t snapshot_bytes_max;
};

enum tl_role { TL_ROLE_FOLLOWER, TL_ROLE_CANDIDATE, TL_ROLE_LEADER };

/* The voters' wall clocks, this node's included, each as its distance from this node's monotonic
 * clock. A voter that has not answered lately is left out. */
struct tl_wall_clocks {
    int64_t offsets_ns[TL_MEMBERS_MAX];
    size_t count;
    size_t voters;
};

enum { TL_RELEASE_NAME_SIZE = sizeof "65535.65535.65535" };

struct tl_member_state {
    uint64_t id;
    char address[TL_ADDRESS_SIZE];
    bool leads;
    bool votes;
    bool invited;                       /* its node has yet to join */
    bool reachable;                     /* it has answered within the election timeout */
    bool able;                          /* and its disk is not overdue, nor is it about to stop */
    bool promised;                      /* by its latest answer, it cannot vote yet */
    uint64_t round;                     /* the latest that it has answered, if it is reachable */
    uint64_t lag;                       /* entries that it is not known to have stored */
    char release[TL_RELEASE_NAME_SIZE]; /* as it said last; empty if it has not been heard */
};

struct tl_member_list {
    struct tl_member_state members[TL_MEMBERS_MAX];
    size_t count;
    /* The lowest of the members' newest versions of the peer protocol. It is 0 while one that has
     * joined has not been heard, or a change of members is under way. */
    uint64_t protocol_version;
};

/* What a follower shows its leader when it forwards its clients' requests. */
struct tl_credentials {
    uint64_t id;
    uint64_t pass; /* a secret that the leader tells only this member, in its probes */
    uint64_t term; /* the latest that the follower has seen, stored or not */
};

#endif

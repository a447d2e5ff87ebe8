/* Real replicas in the simulator, over a machine that notices when two of them diverge. */
#ifndef TL_TESTS_RAFT_CLUSTER_H
#define TL_TESTS_RAFT_CLUSTER_H

#include "base/sabotage.h"
#include "raft/core/message.h"
#include "raft/replica.h"
#include "tests/fake_hosts/sim.h"

#define MS TL_MILLISECOND_NS
#define SECOND TL_SECOND_NS

struct member {
    struct cluster *cluster;
    struct tl_sim_host *host;
    struct tl_replica *replica; /* NULL while it is down */
    struct tl_fault fault;      /* why it did not start */
    bool joins;                 /* it is started with --join */

    struct tl_sim_disk kept; /* a copy of its disk */

    /* The machine. */
    uint64_t applied; /* entries */
    uint64_t digest;  /* of them all */
    unsigned restores;
    size_t drafted_bytes;
    bool unreadable; /* it refuses entries and snapshots */

    /* A read that waits for a round. It must see every entry applied anywhere before it began. */
    uint64_t read_epoch;
    uint64_t read_round;
    uint64_t read_must_see;
    int64_t next_read_ns;
    uint64_t last_epoch;
};

struct cluster {
    struct tl_sim *sim;
    size_t size;
    size_t initial_size; /* the first so many; lower it before the start, and the rest join */
    struct member members[TL_MEMBERS_MAX];
    const char *addresses[TL_MEMBERS_MAX];
    uint32_t claim_wait_ms;
    uint32_t snapshot_entries;
    uint32_t snapshot_part_bytes; /* with 0, a snapshot is taken whole */
    size_t snapshot_bytes;        /* of padding */

    /* The load that every leader is put under. */
    bool proposing;
    bool reading;
    size_t entry_bytes; /* of padding */
    uint64_t proposals;
    uint64_t reads;

    uint64_t *history; /* the digest after each entry, as first applied */
    uint64_t history_size;
    const char *violation; /* the first, or NULL */
    unsigned epochs;

    enum tl_message_kind dropped_kind; /* these are of cluster_drop() */
    int dropped;
};

/* All members are down and have empty disks. */
struct cluster *cluster_new(uint64_t seed, size_t size);

/* Starts them all and waits for a leader epoch. */
struct member *cluster_start(struct cluster *cluster);

/* Fails the test if there was a violation, and ends any sabotage. */
void cluster_free(struct cluster *cluster);

void cluster_run(struct cluster *cluster, int64_t duration_ns);

/* Sets the network's tap to drop and count every message of this kind. */
void cluster_drop(struct cluster *cluster, enum tl_message_kind kind);

/* Runs until a member other than `except`, which may be NULL, is in a leader epoch. */
struct member *cluster_await_leader(struct cluster *cluster, const struct member *except);

/* Runs until `count` more entries have been committed. */
void cluster_commit(struct cluster *cluster, uint64_t count);

/* Every member that is up has applied every entry. */
bool cluster_in_step(const struct cluster *cluster);

/* The member `distance` places after this one, going round. */
struct member *member_after(const struct member *member, size_t distance);

/* The leader's view of `member`. Its address is empty if it is not listed. */
struct tl_member_state member_as_listed(const struct member *leader, const struct member *member);

/* Has the leader begin to remove `member`, which may be itself. */
bool member_remove(struct member *leader, const struct member *member);

bool member_start_with(struct member *member, struct tl_replica_config config);
bool member_start(struct member *member);
void member_crash(struct member *member);
void member_wipe(struct member *member);  /* crashes it first */
void member_adopt(struct member *member); /* as `tideline adopt` does; crashes it first */
/* Crashes it, and gives its host that address. No other host may have it when time passes. */
void member_move(struct member *member, const char *address);
void member_keep_copy(struct member *member);
void member_put_back(struct member *member);                      /* that copy; crashes it first */
bool member_says(const struct member *member, const char *words); /* of why it waits */
uint64_t member_epoch(const struct member *member);
struct tl_replica_status member_status(const struct member *member);

#endif

/* Bootstrap: how the first members agree on the first configuration, and so start a cluster.
 *
 * A data directory has a random id. Until its cluster is bootstrapped, a node greets the other
 * first members with the ids that it knows. It bootstraps the cluster once every one of them has
 * greeted it with the same complete list, or once a bootstrapped member shows it a list with its
 * own id. A bootstrapped node greets nobody, so an emptied directory gathers no such agreement.
 *
 * A running cluster keeps sending to each member's address, and that is its claim. A node listens
 * for one before it agrees to anything, and having heard one it bootstraps no cluster. If the claim
 * comes after it has bootstrapped one, however long after, it takes no more part. The claim is
 * stored, so a restart does not lift it. It ends when that member turns up elsewhere. */
#ifndef TL_RAFT_MEMBERSHIP_BOOTSTRAP_H
#define TL_RAFT_MEMBERSHIP_BOOTSTRAP_H

#include "raft/storage/storage.h"

/* For a node that has lost its data. It takes the node's address. */
#define TL_REJOIN_REMEDY                                                                     \
    "It takes no part, because it has forgotten its votes and its log. Restart it with the " \
    "directory that it had; or run `tideline member remove %s`, and then restart it with --join"

struct tl_bootstrap {
    struct tl_self *self;
    struct tl_storage *store;
    struct tl_configuration initial; /* in the order of their addresses */
    struct tl_configuration seeds;   /* the other nodes of --peers or --join, without ids */
    bool has_peers;                  /* they are those of --peers */
    uint64_t views[TL_MEMBERS_MAX];  /* the digest of the list that each last greeted with */
    int64_t next_greeting_ns;

    char objector[TL_ADDRESS_SIZE]; /* a node that stands in the way, or empty */
    struct tl_fault objection;
    bool replaced; /* the objection is that this address had another directory */
    struct tl_buf waiting;

    uint64_t initial_id; /* as in `struct tl_identity` */
    bool copied;         /* the directory is a copy of a member's: raft/membership/replacing.h */

    bool moved; /* with a cluster of several, which was therefore not bootstrapped here */

    /* The wait for a claim is counted in greetings, so a process that was paused still listens. */
    uint32_t claim_greetings, greetings_to_wait;
    struct tl_claim claim;
    int64_t next_question_ns; /* to those who made it */
};

/* Reads or creates the identity, and may bootstrap a cluster of one.
 * Fills in `self`, whose cluster id is 0 until the cluster is bootstrapped. A node that is to join
 * a cluster gets its id, and has no first members. It keeps the seeds of --join. */
bool tl_bootstrap_open(struct tl_bootstrap *bootstrap, struct tl_self *self,
                       struct tl_storage *store, const struct tl_replica_config *config,
                       struct tl_fault *fault);
void tl_bootstrap_close(struct tl_bootstrap *bootstrap);

/* Once it is known whether the node is its cluster's only member. Returns false, having stopped the
 * replica, if --peers cannot be meant for it. */
bool tl_bootstrap_check_peers(struct tl_bootstrap *bootstrap, bool alone);

static inline bool tl_bootstrap_is_claimed(const struct tl_bootstrap *bootstrap) {
    return bootstrap->claim.cluster_id != 0;
}

/* Only until the cluster is bootstrapped, or while the address is claimed. Returns when it is next
 * due. */
int64_t tl_bootstrap_run(struct tl_bootstrap *bootstrap, int64_t now_ns);

/* A HELLO or a BOOTSTRAPPED, at any time. */
void tl_bootstrap_receive(struct tl_bootstrap *bootstrap, const struct tl_message *message);

/* Any other message, at any time. Returns whether another cluster claims this address with it. */
bool tl_bootstrap_note_claim(struct tl_bootstrap *bootstrap, const struct tl_message *message);

/* Returns whether the message has ended the claim. */
bool tl_bootstrap_end_claim(struct tl_bootstrap *bootstrap, const struct tl_message *message);

/* Why the cluster is not bootstrapped yet, or must not serve after all; or NULL. */
const char *tl_bootstrap_waiting(const struct tl_bootstrap *bootstrap);

#endif

/* A new node's way into a running cluster.
 *
 * It asks the nodes of --join until the leader welcomes it, which the leader does once a
 * configuration that holds it is committed. It then stores whose cluster this is, and never asks
 * again. So a node that has been removed does not come back by being restarted. */
#ifndef TL_RAFT_MEMBERSHIP_JOINING_H
#define TL_RAFT_MEMBERSHIP_JOINING_H

#include "raft/membership/bootstrap.h"

struct tl_joining {
    struct tl_bootstrap *bootstrap;
    bool joins; /* through the seeds of `bootstrap` */
    int64_t next_request_ns;
    bool refused; /* it asks no more */
    struct tl_fault waiting;
};

/* Reads --join, which may be absent, into the seeds of `bootstrap`. */
bool tl_joining_open(struct tl_joining *joining, struct tl_bootstrap *bootstrap,
                     const struct tl_replica_config *config, struct tl_fault *fault);

/* Whether this node is to join, and has not been welcomed. The next two are only for then. */
bool tl_joining_is_pending(const struct tl_joining *joining);

/* Returns when it is next due. */
int64_t tl_joining_run(struct tl_joining *joining, int64_t now_ns);

void tl_joining_receive(struct tl_joining *joining, const struct tl_message *message);

/* Starts the store anew, for the learner that a WELCOME admits. `initial_id` is as in `struct
 * tl_identity`. Returns false if that has stopped the replica. */
bool tl_joining_enter(struct tl_joining *joining, const struct tl_message *welcome,
                      uint64_t initial_id);

#endif

/* The leader lease (dissertation, section 6.4.1), made of explicit promises.
 *
 * A probe may ask for a promise. The follower then neither votes nor campaigns for a time, whoever
 * asks and even in a transfer, and its ack says for how long. While a majority of its latest
 * configuration is so bound, no other leader can be elected, so the leader need not ask. It counts
 * from when the round began, and less than was promised.
 *
 * A probe that does not ask releases the follower from what it promised in earlier rounds. The
 * leader has forgotten those promises before it sends one.
 *
 * All times are of the boot clock, which counts suspension. */
#ifndef TL_RAFT_ADAPTER_LEADER_LEASE_H
#define TL_RAFT_ADAPTER_LEADER_LEASE_H

#include "raft/core/self.h"

struct raft;

/* What a follower keeps. Zeroed is none. */
struct tl_promise {
    uint64_t term, round; /* of the latest probe */
    int64_t until_ns;
    int64_t inherited_until_ns; /* what the process before this one may have promised */
};

void tl_promise_inherit(struct tl_promise *promise, const struct tl_self *self);

/* For a probe of this node's term. It is `fresh` if its sender was confirmed as the leader after
 * this process started, so that it is later than any that the one before has answered. Only a
 * node that is `willing` promises more. */
void tl_promise_follow(struct tl_promise *promise, const struct tl_self *self,
                       const struct tl_message *probe, bool fresh, bool willing);

int64_t tl_promise_left_ns(const struct tl_promise *promise, const struct tl_self *self);

/* Whether the node must not vote or campaign now. */
bool tl_promise_binds(const struct tl_promise *promise, const struct tl_self *self);

/* What a leader keeps. Zeroed is none. */
struct tl_leader_lease {
    bool asked;       /* by the latest round, */
    int64_t asked_ns; /* which began then */
    struct tl_promise_given {
        uint64_t id;
        int64_t until_ns;
    } promises[TL_MEMBERS_MAX]; /* each at the place of that member's ack */
};

/* Call as a round begins. */
void tl_leader_lease_begin_round(struct tl_leader_lease *lease, const struct tl_self *self,
                                 bool asks);

/* For an ack of the latest round. */
void tl_leader_lease_count(struct tl_leader_lease *lease, size_t place,
                           const struct tl_message *ack);

bool tl_leader_lease_holds(const struct tl_leader_lease *lease, const struct tl_self *self,
                           const struct raft *raft);

#endif

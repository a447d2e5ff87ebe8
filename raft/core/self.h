/* What every part of a replica shares: this node's identity, the sending of its messages, the
 * addresses of others, and whether it has stopped. */
#ifndef TL_RAFT_CORE_SELF_H
#define TL_RAFT_CORE_SELF_H

#include "raft/core/env.h"
#include "raft/core/message.h"

struct tl_self {
    struct tl_env *env;
    uint64_t id;
    uint64_t cluster_id;   /* 0 until the cluster is bootstrapped */
    uint64_t joined_index; /* by which it had been admitted; 0 for a first member */
    char address[TL_ADDRESS_SIZE];
    int64_t election_timeout_ns;
    bool retired;  /* it has been removed, and so does not campaign */
    bool arriving; /* at a new address, where it only asks questions: raft/membership/moving.h */
    bool stopped;
    struct tl_fault failure; /* why it has stopped */
    struct tl_buf outgoing;
    struct tl_message composed;       /* what `outgoing` begins with */
    struct tl_peer_releases releases; /* of the nodes of this cluster */

    /* Where other nodes are. A message names its sender only by id, and a node that has just
     * joined, or has been away, may have a leader that its own configuration does not hold. */
    struct tl_locations locations; /* as stored, with its own */
    const struct tl_configuration *initial;
    struct tl_member introduced[2 * TL_MEMBERS_MAX]; /* the oldest makes room */
    size_t introductions;
};

static inline int64_t tl_self_now_ns(const struct tl_self *self) {
    return self->env->monotonic_ns(self->env);
}

/* An id for a data directory. It is odd, and an invitation's is even. */
static inline uint64_t tl_self_draw_id(const struct tl_self *self) {
    return self->env->random(self->env) | 1;
}

/* Stops the replica for good. The first reason is the one that is kept. */
void tl_self_stop(struct tl_self *self, const char *format, ...) TL_PRINTF(2, 3);

/* Encodes `message` with this node's ids, in the version that suits its receiver, and returns the
 * buffer for any more payload. */
struct tl_buf *tl_self_compose(struct tl_self *self, struct tl_message message);

/* Sends what was composed, unless the replica has stopped. One of Raft's, the read index's or a
 * snapshot's goes to where its receiver is now, so `address` may be that member's label. */
void tl_self_send(struct tl_self *self, const char *address, enum tl_lane lane);

/* Sends `message` on the urgent lane, with `conf` as its payload unless that is NULL. */
void tl_self_tell(struct tl_self *self, const char *address, struct tl_message message,
                  const struct tl_configuration *conf);

/* The same, with a configuration of this node alone. */
void tl_self_present(struct tl_self *self, const char *address, struct tl_message message);

void tl_self_note_address(struct tl_self *self, const struct tl_member *node);
/* NULL if it is unknown. `configured` is the node's label in the configuration, or NULL. */
const char *tl_self_address_of(const struct tl_self *self, uint64_t id, const char *configured);

#endif

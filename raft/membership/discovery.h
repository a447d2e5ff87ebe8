/* Peer discovery: how nodes whose configurations differ find each other.
 *
 * An introduction says where its sender and all the members are. A leader introduces itself to the
 * members that do not answer, and a node that hears no leader to all that it knows, so a running
 * cluster sends one to an absent member's address several times a second, whatever its election
 * timeout. Once a member has joined or moved, each also tells all of them when it has news, and
 * every second.
 *
 * A node that is no member is told so when it speaks. It then stops campaigning, and only asks now
 * and then who leads, to send clients there. No promise rests on that: a removed node that is never
 * told can win no election. */
#ifndef TL_RAFT_MEMBERSHIP_DISCOVERY_H
#define TL_RAFT_MEMBERSHIP_DISCOVERY_H

#include "raft/membership/moving.h"

struct tl_discovery {
    struct tl_self *self;
    struct tl_io *io;
    struct tl_read_index *read_index;
    struct tl_moving *moving;
    int64_t next_introduction_ns, next_gossip_ns;

    /* The latest notice that this node has been removed, while `self->retired`. */
    uint64_t removed_index;
    struct tl_configuration members;
    const char *leader; /* in `members`; or NULL */
};

/* The status of a node that has been removed, and of one that has no configuration yet. */
extern const char tl_discovery_removed[], tl_discovery_admitted[];

/* Call after tl_io_run(). Returns when it is next due. */
int64_t tl_discovery_run(struct tl_discovery *discovery, int64_t now_ns);

/* An INTRODUCTION or a REMOVED. */
void tl_discovery_receive(struct tl_discovery *discovery, const struct tl_message *message);

/* Tells a node that it is no member, if that is so and is committed. */
void tl_discovery_dismiss(struct tl_discovery *discovery, uint64_t id);

#endif

/* How a node whose data directory is a copy becomes a member again.
 *
 * A copy may have forgotten votes and entries, so it never speaks under the id that it holds, and
 * to the others that member has crashed for good. The node draws a new id, and asks the leader to
 * put that in the place of the member at its address. Until it is welcomed it writes nothing, so it
 * stays a copy, and can still be adopted or recovered. It then starts anew as a learner.
 *
 * A request may arrive long after its sender has gone. So it counts only if it repeats the leader's
 * challenge, which changes whenever the member at that address does, or is heard. docs/raft.md has
 * the argument. */
#ifndef TL_RAFT_MEMBERSHIP_REPLACING_H
#define TL_RAFT_MEMBERSHIP_REPLACING_H

#include "raft/membership/joining.h"

struct tl_replacing {
    struct tl_joining *joining;
    bool pending; /* the directory is a copy of a member's. The functions are only for then. */
    uint64_t initial_id;         /* as in `struct tl_identity` */
    struct tl_member introduced; /* the latest node to introduce itself; or zeroed */
    int64_t next_request_ns;
    uint64_t challenge; /* the latest; or 0 */
    bool refused;
    bool outdated; /* so it cannot be adopted */
    struct tl_fault waiting;
};

/* Call after tl_bootstrap_open(). For a copy, this changes the node's id. */
void tl_replacing_open(struct tl_replacing *replacing, struct tl_joining *joining);

/* Returns when it is next due. */
int64_t tl_replacing_run(struct tl_replacing *replacing, int64_t now_ns);

void tl_replacing_receive(struct tl_replacing *replacing, const struct tl_message *message);

#endif

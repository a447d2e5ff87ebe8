/* How a leader changes the members, in its epoch: one at a time (dissertation, section 4.1).
 *
 *     invitation --(its node asks to join)--> learner --(it has caught up)--> voter
 *     any member --(a node with a copy asks from its address)--> learner, with that node's id
 *
 * Each arrow, the invitation and a removal are one entry in the log. An invitation holds an address
 * under a made-up id, and is sent nothing. A learner catches up before it votes (section 4.2.1).
 * The voters change only once a majority of the new ones has acked a round that began after the
 * change was wanted. A leader never removes itself: it hands over and asks its successor
 * (4.2.2). */
#ifndef TL_RAFT_MEMBERSHIP_CHANGES_H
#define TL_RAFT_MEMBERSHIP_CHANGES_H

#include "raft/membership/roster.h"

/* A step that is wanted. It is checked again when its turn comes, and forgotten if that is late. */
struct tl_step {
    enum tl_step_kind kind;
    struct tl_member member;
    uint64_t round;
    uint64_t challenge; /* that a copy has answered */
    int64_t expiry_ns;
};

/* Zeroed but for the first five is ready. */
struct tl_changes {
    struct tl_self *self;
    struct tl_io *io;
    struct tl_read_index *read_index;
    const struct tl_roster *roster;
    uint64_t epoch;                            /* as of the latest run; or 0 */
    struct tl_step ordered, requested, earned; /* by an operator, a new node, and a learner */

    struct tl_configuration committed; /* while the latest configuration is not */

    uint64_t target_index; /* what a learner must have: the commit index a moment ago */
    int64_t next_target_ns;

    int64_t resigning_until_ns, next_resignation_ns;
    int64_t next_warning_ns; /* that this node is unfit for peers */
};

/* Call after tl_io_run(), whose ticks make it due often enough, and before tl_read_index_run(). */
void tl_changes_run(struct tl_changes *changes, uint64_t epoch, int64_t now_ns);

/* A JOIN or a LEAVE, on any member. */
void tl_changes_receive(struct tl_changes *changes, const struct tl_message *message);

/* Only in a leader epoch. raft/replica.h has their contracts. */
bool tl_changes_invite(struct tl_changes *changes, const char *address, struct tl_fault *fault);
bool tl_changes_remove(struct tl_changes *changes, uint64_t id, struct tl_fault *fault);
void tl_changes_list(const struct tl_changes *changes, struct tl_member_list *list);

#endif

/* How a member comes back at another address, and how the others learn of it.
 *
 * A node that is started at a new address first asks its former one, and the members, whether its
 * id lives on elsewhere. It then stores its next generation (raft/core/locations.h), and introduces
 * itself. A node hears a peer only in the generation that it has stored for it. No entry in the log
 * is needed, so all members can move at once. docs/raft.md has the argument. */
#ifndef TL_RAFT_MEMBERSHIP_MOVING_H
#define TL_RAFT_MEMBERSHIP_MOVING_H

#include "raft/membership/bootstrap.h"
#include "raft/membership/roster.h"

struct tl_moving {
    const struct tl_roster *roster;
    struct tl_bootstrap *bootstrap;

    /* While `self->arriving`. The wait is counted in questions, so a paused process still waits. */
    char former[TL_ADDRESS_SIZE];
    uint64_t question;
    unsigned questions_left;
    int64_t next_question_ns;

    bool has_news;          /* a location has changed since discovery last told the members */
    bool has_heard;         /* another node of its cluster, since it started */
    bool is_reached;        /* by a member, at the address that it gives out */
    int64_t next_advice_ns; /* on its --peers; 0 before the first run */
    struct tl_fault waiting;
};

/* Call before tl_io_start(). If this fails the replica stops. */
void tl_moving_load(struct tl_moving *moving, const struct tl_roster *roster,
                    struct tl_bootstrap *bootstrap);

/* Call after tl_io_start(). It stops the replica if --peers cannot be meant for this directory. */
void tl_moving_start(struct tl_moving *moving);

/* While `self->arriving` nothing else may run, and this returns when it is next due. */
int64_t tl_moving_run(struct tl_moving *moving, int64_t now_ns);

/* Answers an introduction that asks a question, whatever its cluster. Returns whether it is one. */
bool tl_moving_answer(const struct tl_moving *moving, const struct tl_message *message);

/* Any other message of this cluster. Returns whether to act on it. */
bool tl_moving_receive(struct tl_moving *moving, const struct tl_message *message);

/* Why a node that has moved takes no part yet; or NULL. */
const char *tl_moving_waiting(const struct tl_moving *moving);

#endif

/* Keeping nodes in touch whose configurations differ.
 *
 * Once the members have changed, a leader introduces itself to those that do not answer, and a node
 * without a leader to all that it knows. A node that is no member is told so when it speaks. It
 * then stops campaigning, and only asks now and then who leads, to send clients there. No promise
 * rests on that: a removed node that is never told can win no election. */
#ifndef TL_RAFT_STANDING_H
#define TL_RAFT_STANDING_H

#include "raft/rounds.h"

struct tl_standing {
    struct tl_rounds *rounds;
    const struct tl_roster *seeds;
    int64_t next_introduction_ns;

    /* The latest word that this node has been removed, while `io->retired`. */
    uint64_t removed_index;
    struct tl_roster members;
    const char *leader; /* in `members`; or NULL */
};

extern const char tl_standing_removed[]; /* what such a node says of itself */

/* Call after tl_io_run(), whose ticks make it due often enough. */
void tl_standing_run(struct tl_standing *standing, int64_t now_ns);

/* An INTRODUCTION or a REMOVED. */
void tl_standing_receive(struct tl_standing *standing, const struct tl_message *message);

/* Tells a node that it is no member, if that is so and is committed. */
void tl_standing_dismiss(struct tl_standing *standing, uint64_t id);

#endif

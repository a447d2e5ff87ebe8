/* Where other nodes are. A message names its sender only by id, and a node that has just joined,
 * or has been away, may have a leader that its own configuration does not hold. */
#ifndef TL_RAFT_ADDRESSES_H
#define TL_RAFT_ADDRESSES_H

#include "raft/roster.h"

struct tl_address_book {
    const struct tl_roster *founders;
    struct tl_member introduced[2 * TL_MEMBERS_MAX]; /* the oldest makes room */
    size_t introductions;
};

void tl_address_note(struct tl_address_book *book, const struct tl_member *node);

/* NULL if it is unknown. Valid until the book or the configuration changes. */
const char *tl_address_of(const struct tl_address_book *book, const struct raft *raft, uint64_t id);

#endif

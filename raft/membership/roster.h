/* The members of the latest configuration, at the addresses that they have now.
 *
 * A configuration's addresses never change, and serve as its members' labels. Where a member has
 * moved, `self->locations` overrides its label. So two members may seem to share an address: one
 * has taken the other's, and the other has yet to say where it went. The one that was heard last
 * then holds it, and the other is displaced. Only what an operator sees rests on that. */
#ifndef TL_RAFT_MEMBERSHIP_ROSTER_H
#define TL_RAFT_MEMBERSHIP_ROSTER_H

#include "raft/adapter/read_index.h"

struct tl_roster {
    struct tl_self *self;
    struct tl_io *io;
    struct tl_read_index *read_index;
};

/* Gives each member of `conf` the name by which an operator knows it: its address, or ADDRESS/ID if
 * it is displaced. */
void tl_roster_name(const struct tl_roster *roster, struct tl_configuration *conf);

bool tl_roster_is_displaced(const struct tl_roster *roster, uint64_t id);

/* The member of that name, with its label; or zeroed. */
struct tl_io_member tl_roster_find(const struct tl_roster *roster, const char *name);

/* The members that are not displaced. */
void tl_roster_holders(const struct tl_roster *roster, struct tl_configuration *conf);

/* Every member that has joined, displaced or not. */
void tl_roster_locations(const struct tl_roster *roster, struct tl_locations *locations);

/* Whether any member is known by more than its label. */
bool tl_roster_has_locations(const struct tl_roster *roster);

/* Turns the address of a new member into a label that no other has. Returns false if none fits. */
bool tl_roster_label(const struct tl_roster *roster, char address[TL_ADDRESS_SIZE]);

/* Stores a node's location. Returns false if that has stopped the replica. */
bool tl_roster_store(const struct tl_roster *roster, struct tl_storage *store,
                     struct tl_location location);

/* Sends `message` as an INTRODUCTION, which says where this node and all the members are. */
void tl_roster_introduce(const struct tl_roster *roster, const char *address,
                         struct tl_message message);

#endif

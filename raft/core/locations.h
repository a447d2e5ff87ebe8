/* Where nodes are. A configuration keeps the address at which each member was admitted, and this
 * says where those that have moved are now.
 *
 * Only a node itself says where it is, and it numbers what it says with its generation. So of two
 * reports the later is known, by whatever way and however late they come. */
#ifndef TL_RAFT_CORE_LOCATIONS_H
#define TL_RAFT_CORE_LOCATIONS_H

#include "raft/core/configuration.h"

/* A generation's low half counts a data directory's moves. Joining and `tideline adopt` raise the
 * high half, so an adopted copy outranks its original however often that moves. */
enum { TL_GENERATION_MOVE_BITS = 32 };

static inline uint32_t tl_generation_moves(uint64_t generation) {
    return (uint32_t)generation;
}

/* By a random amount, so that of two copies of one original, one outranks the other. */
static inline uint64_t tl_generation_adopted(uint64_t generation, uint16_t random) {
    return generation + (((uint64_t)random + 1) << TL_GENERATION_MOVE_BITS);
}

struct tl_location {
    uint64_t id;
    uint64_t generation;
    char address[TL_ADDRESS_SIZE]; /* a node's own is empty if only its generation has changed */
};

enum { TL_LOCATIONS_MAX = 2 * TL_MEMBERS_MAX };

/* Zeroed is empty. */
struct tl_locations {
    size_t count;
    struct tl_location nodes[TL_LOCATIONS_MAX]; /* in the order in which they were put */
};

struct tl_location tl_location_of(uint64_t id, uint64_t generation, const char *address);

/* Or NULL. */
const struct tl_location *tl_locations_find(const struct tl_locations *locations, uint64_t id);

/* 0 for a node that is not there. */
uint64_t tl_locations_generation(const struct tl_locations *locations, uint64_t id);

/* Does nothing if the node is not there. */
void tl_locations_forget(struct tl_locations *locations, uint64_t id);

/* In place of the node's earlier one. Otherwise there must be room. */
void tl_locations_put(struct tl_locations *locations, struct tl_location location);

void tl_put_locations(struct tl_buf *out, const struct tl_locations *locations);
void tl_get_locations(struct tl_reader *in, struct tl_locations *locations);

#endif

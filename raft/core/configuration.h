/* A list of members, in our encoding and in the library's.
 *
 * A valid roster has 1 to TL_MEMBERS_MAX members, a voter among them, and no id or address twice.
 * An id of 0 stands for a member that has not been met, and only while a cluster is founded. */
#ifndef TL_RAFT_CORE_CONFIGURATION_H
#define TL_RAFT_CORE_CONFIGURATION_H

#include <stdio.h>

#include "base/check.h"
#include "base/codec.h"
#include "raft/core/types.h"

/* The numbers are libraft's, and are stored. An invitation holds an address for a node. */
enum { TL_MEMBER_LEARNER, TL_MEMBER_VOTER, TL_MEMBER_INVITED };

struct tl_member {
    uint64_t id;
    int role;
    char address[TL_ADDRESS_SIZE];
};

struct tl_roster {
    size_t count;
    struct tl_member members[TL_MEMBERS_MAX];
};

/* The addresses with commas between, as --peers takes them. */
struct tl_roster_text {
    char text[TL_MEMBERS_MAX * TL_ADDRESS_SIZE];
};

/* For an address that an operator gives: it has the form HOST:PORT. Nothing is looked up. */
bool tl_roster_check_address(struct tl_str address, struct tl_fault *fault);

/* Returns false if the roster is full, the id or address is taken, or the address is empty, too
 * long, or not all visible ASCII. */
bool tl_roster_add(struct tl_roster *roster, uint64_t id, int role, struct tl_str address);

/* The member's position, or `count`. */
size_t tl_roster_find_id(const struct tl_roster *roster, uint64_t id);
size_t tl_roster_find_address(const struct tl_roster *roster, struct tl_str address);

/* Every id is known. */
bool tl_roster_complete(const struct tl_roster *roster);

bool tl_roster_same_addresses(const struct tl_roster *a, const struct tl_roster *b);

/* A hash of the ids that is never 0. That of the first members is the cluster's id. */
uint64_t tl_roster_digest(const struct tl_roster *roster);

const char *tl_roster_show(const struct tl_roster *roster, struct tl_roster_text *out);

void tl_put_roster(struct tl_buf *out, const struct tl_roster *roster);
void tl_get_roster(struct tl_reader *in, struct tl_roster *roster); /* fails unless valid */

/* Fills the empty `out` with the data of a TL_ENTRY_CONFIGURATION, in libraft's encoding. */
void tl_roster_to_entry(struct tl_buf *out, const struct tl_roster *roster);

/* Reads such data. Returns its size without the padding, or 0 if it is not valid. */
size_t tl_roster_from_entry(struct tl_roster *roster, struct tl_str payload);

/* Whether the library's decoder, which checks no bounds, can be given this data. */
bool tl_roster_entry_valid(struct tl_str payload);

#endif

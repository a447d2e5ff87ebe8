/* A cluster's configuration, or any other list of members, and its encodings.
 *
 * A valid one has 1 to TL_MEMBERS_MAX members, a voter among them, and no id or address twice. An
 * id of 0 stands for a member that has not been met, and only during bootstrap. */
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

struct tl_configuration {
    size_t count;
    struct tl_member members[TL_MEMBERS_MAX];
};

/* The addresses with commas between, as --peers takes them. */
struct tl_configuration_text {
    char text[TL_MEMBERS_MAX * TL_ADDRESS_SIZE];
};

/* A member's address in a configuration is its label. If a member that has moved away has the same,
 * it is made unique with this in front. */
enum { TL_LABEL_PREFIX = '+' };

static inline const char *tl_label_address(const char *label) {
    while (label[0] == TL_LABEL_PREFIX && label[1] != '\0') {
        label++;
    }
    return label;
}

/* It is not empty or too long, and all visible ASCII. */
bool tl_configuration_is_address(struct tl_str address);

/* For an address that an operator gives: it has the form HOST:PORT. Nothing is looked up. */
bool tl_configuration_check_address(struct tl_str address, struct tl_fault *fault);

/* Returns false if the configuration is full, the id or address is taken, or that is no address. */
bool tl_configuration_add(struct tl_configuration *conf, uint64_t id, int role,
                          struct tl_str address);

/* The member's position, or `count`. */
size_t tl_configuration_find_id(const struct tl_configuration *conf, uint64_t id);
size_t tl_configuration_find_address(const struct tl_configuration *conf, struct tl_str address);

/* Every id is known. */
bool tl_configuration_complete(const struct tl_configuration *conf);

bool tl_configuration_same_addresses(const struct tl_configuration *a,
                                     const struct tl_configuration *b);

/* A hash of the ids that is never 0. That of the first members is the cluster's id. */
uint64_t tl_configuration_digest(const struct tl_configuration *conf);

const char *tl_configuration_show(const struct tl_configuration *conf,
                                  struct tl_configuration_text *out);

void tl_put_configuration(struct tl_buf *out, const struct tl_configuration *conf);
void tl_get_configuration(struct tl_reader *in,
                          struct tl_configuration *conf); /* fails unless valid */

/* Fills the empty `out` with the data of a TL_ENTRY_CONFIGURATION, in libraft's encoding. */
void tl_configuration_to_entry(struct tl_buf *out, const struct tl_configuration *conf);

/* Reads such data. Returns its size without the padding, or 0 if it is not valid. */
size_t tl_configuration_from_entry(struct tl_configuration *conf, struct tl_str payload);

/* Whether the library's decoder, which checks no bounds, can be given this data. */
bool tl_configuration_entry_valid(struct tl_str payload);

#endif

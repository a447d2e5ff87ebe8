/* Which versions of the peer protocol a node and its peers speak, so that members of two releases
 * can work together. docs/raft.md has the rules for changing the protocol. */
#ifndef TL_RAFT_CORE_VERSIONS_H
#define TL_RAFT_CORE_VERSIONS_H

#include "raft/core/types.h"

enum { TL_PEER_PROTOCOL_OLDEST = 2, TL_PEER_PROTOCOL_NEWEST = 2 };

/* What every message says of its sender. */
struct tl_release {
    uint64_t oldest, newest;      /* the versions that it speaks */
    uint64_t major, minor, patch; /* each at most UINT16_MAX */
};

extern const struct tl_release tl_this_release;

/* As "0.2.0". */
void tl_release_name(const struct tl_release *release, char name[TL_RELEASE_NAME_SIZE]);

/* The highest version that both speak, or 0. */
uint64_t tl_release_common_version(const struct tl_release *a, const struct tl_release *b);

/* What each peer said last. Zeroed is empty. */
struct tl_peer_releases {
    struct tl_peer_release {
        uint64_t id;
        uint64_t heard; /* the one that was heard longest ago makes room */
        struct tl_release release;
    } peers[2 * TL_MEMBERS_MAX];
    uint64_t hearings;
};

void tl_peer_releases_note(struct tl_peer_releases *releases, uint64_t id,
                           const struct tl_release *release);

/* NULL if the peer has not been heard. */
const struct tl_release *tl_peer_releases_find(const struct tl_peer_releases *releases,
                                               uint64_t id);

/* The version in which a node of `own` writes to this peer: the highest that both are known to
 * speak, or else its oldest. */
uint64_t tl_peer_releases_choose(const struct tl_peer_releases *releases, uint64_t id,
                                 const struct tl_release *own);

#endif

#include "raft/core/versions.h"

#include <stdio.h>

const struct tl_release tl_this_release = {TL_PEER_PROTOCOL_OLDEST, TL_PEER_PROTOCOL_NEWEST,
                                           TL_VERSION_NUMBERS};

void tl_release_name(const struct tl_release *release, char name[TL_RELEASE_NAME_SIZE]) {
    snprintf(name, TL_RELEASE_NAME_SIZE, "%hu.%hu.%hu", (uint16_t)release->major,
             (uint16_t)release->minor, (uint16_t)release->patch);
}

uint64_t tl_release_common_version(const struct tl_release *a, const struct tl_release *b) {
    uint64_t version = a->newest < b->newest ? a->newest : b->newest;
    return version >= a->oldest && version >= b->oldest ? version : 0;
}

void tl_peer_releases_note(struct tl_peer_releases *releases, uint64_t id,
                           const struct tl_release *release) {
    struct tl_peer_release *place = releases->peers;
    for (size_t i = 1; i < TL_COUNT(releases->peers) && place->id != id; i++) {
        struct tl_peer_release *peer = &releases->peers[i];
        place = peer->id == id || peer->heard < place->heard ? peer : place;
    }
    *place = (struct tl_peer_release){id, ++releases->hearings, *release};
}

const struct tl_release *tl_peer_releases_find(const struct tl_peer_releases *releases,
                                               uint64_t id) {
    for (size_t i = 0; i < TL_COUNT(releases->peers) && id != 0; i++) {
        if (releases->peers[i].id == id) {
            return &releases->peers[i].release;
        }
    }
    return NULL;
}

uint64_t tl_peer_releases_choose(const struct tl_peer_releases *releases, uint64_t id,
                                 const struct tl_release *own) {
    const struct tl_release *peer = tl_peer_releases_find(releases, id);
    uint64_t version = peer != NULL ? tl_release_common_version(own, peer) : 0;
    return version != 0 ? version : own->oldest;
}

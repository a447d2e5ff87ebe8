#include "node/places.h"

#include "base/hash.h"
#include "node/link.h"

/* A role is refused once it has more than this many places for each that is free. */
enum { TAKEN_PER_FREE_MAX = 4 };

struct tl_share {
    char *role;
    size_t taken;
    UT_hash_handle hh;
};

bool tl_link_is_pending(const struct tl_link *link) {
    return link->place.kind == TL_PLACE_NONE;
}

bool tl_link_awaits_turn(const struct tl_link *link) {
    return link->entries[TL_LINKS_RUNNABLE].link != NULL ||
           link->entries[TL_LINKS_PARKED].link != NULL;
}

bool tl_node_needs_login(const struct tl_node *node) {
    return tl_logins_are_required(node->logins);
}

void tl_node_explain_full(const struct tl_node *node, struct tl_fault *fault) {
    tl_fault_set(fault, TL_FAULT_LIMIT_EXCEEDED,
                 "this node has its %u connections; close some, or raise --max-connections",
                 node->config.max_connections);
}

static bool check_room(const struct tl_node *node, const struct tl_share *share,
                       struct tl_fault *fault) {
    size_t vacant = node->config.max_connections - node->places.taken;
    if (vacant == 0) {
        tl_node_explain_full(node, fault);
        return false;
    }
    return share == NULL || share->taken <= TAKEN_PER_FREE_MAX * vacant ||
           TL_FAIL(fault, LIMIT_EXCEEDED,
                   "role \"%s\" has %zu of this node's %u connections, and the rest are left to "
                   "other roles; close some, or raise --max-connections",
                   share->role, share->taken, node->config.max_connections);
}

bool tl_link_take_place(struct tl_link *link, struct tl_str role, struct tl_fault *fault) {
    struct tl_places *places = &link->node->places;
    struct tl_share *share = NULL;
    if (!tl_link_is_pending(link)) {
        return true;
    }
    if (role.size > 0) {
        HASH_FIND(hh, places->shares, role.data, (unsigned)role.size, share);
    }
    if (!check_room(link->node, share, fault)) {
        if (!tl_str_is(role, TL_ADMIN_ROLE) || places->admin_taken == TL_ADMIN_PLACES) {
            return false;
        }
        link->place.kind = TL_PLACE_ADMIN;
        places->admin_taken++;
        return true;
    }
    if (share == NULL && role.size > 0) {
        share = TL_NEW(struct tl_share);
        share->role = tl_copy(role);
        HASH_ADD_KEYPTR(hh, places->shares, share->role, (unsigned)role.size, share);
    }
    if (share != NULL) {
        share->taken++;
    }
    link->place = (struct tl_place){TL_PLACE_COMMON, share};
    places->taken++;
    return true;
}

void tl_link_leave_place(struct tl_link *link) {
    struct tl_places *places = &link->node->places;
    struct tl_share *share = link->place.share;
    places->taken -= link->place.kind == TL_PLACE_COMMON;
    places->admin_taken -= link->place.kind == TL_PLACE_ADMIN;
    if (share != NULL && --share->taken == 0) {
        HASH_DEL(places->shares, share);
        free(share->role);
        free(share);
    }
}

void tl_link_dismiss(struct tl_link *link, const struct tl_fault *fault) {
    if (!link->closing) {
        tl_link_begin_closing(link);
        link->protocol->refuse(link, fault);
    }
}

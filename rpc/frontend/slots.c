#include "rpc/frontend/slots.h"

#include "base/hash.h"
#include "rpc/frontend/connection.h"

/* A role is refused once it has more than this many slots for each that is free. */
enum { TAKEN_PER_FREE_MAX = 4 };

struct tl_share {
    char *role;
    size_t taken;
    UT_hash_handle hh;
};

bool tl_connection_is_pending(const struct tl_connection *conn) {
    return conn->slot.kind == TL_SLOT_NONE;
}

bool tl_connection_is_queued(const struct tl_connection *conn) {
    return conn->entries[TL_CONNECTIONS_RUNNABLE].conn != NULL ||
           conn->entries[TL_CONNECTIONS_PARKED].conn != NULL ||
           tl_outbox_is_holding(&conn->outbox) ||
           (tl_connection_is_pending(conn) && conn->protocol->is_blocked(conn)) ||
           tl_connection_is_busy(conn);
}

void tl_frontend_explain_full(const struct tl_frontend *frontend, struct tl_fault *fault) {
    tl_fault_set(fault, TL_FAULT_LIMIT_EXCEEDED,
                 "this node has its %u connections; close some, or raise --max-connections",
                 frontend->limits.max_connections);
}

static bool check_room(const struct tl_frontend *frontend, const struct tl_share *share,
                       struct tl_fault *fault) {
    size_t vacant = frontend->limits.max_connections - frontend->slots.taken;
    if (vacant == 0) {
        tl_frontend_explain_full(frontend, fault);
        return false;
    }
    return share == NULL || share->taken <= TAKEN_PER_FREE_MAX * vacant ||
           TL_FAIL(fault, LIMIT_EXCEEDED,
                   "role \"%s\" has %zu of this node's %u connections, and the rest are left to "
                   "other roles; close some, or raise --max-connections",
                   share->role, share->taken, frontend->limits.max_connections);
}

bool tl_connection_take_slot(struct tl_connection *conn, struct tl_str role,
                             struct tl_fault *fault) {
    struct tl_slots *slots = &conn->frontend->slots;
    struct tl_share *share = NULL;
    if (!tl_connection_is_pending(conn)) {
        return true;
    }
    if (role.size > 0) {
        HASH_FIND(hh, slots->shares, role.data, (unsigned)role.size, share);
    }
    if (!check_room(conn->frontend, share, fault)) {
        if (!tl_str_is(role, TL_ADMIN_ROLE) || slots->admin_taken == TL_ADMIN_SLOTS) {
            return false;
        }
        conn->slot.kind = TL_SLOT_ADMIN;
        slots->admin_taken++;
        slots->pending--;
        return true;
    }
    if (share == NULL && role.size > 0) {
        share = TL_NEW(struct tl_share);
        share->role = tl_copy(role);
        HASH_ADD_KEYPTR(hh, slots->shares, share->role, (unsigned)role.size, share);
    }
    if (share != NULL) {
        share->taken++;
    }
    conn->slot = (struct tl_slot){TL_SLOT_COMMON, share};
    slots->taken++;
    slots->pending--;
    return true;
}

void tl_connection_waive_slot(struct tl_connection *conn) {
    conn->frontend->slots.pending -= tl_connection_is_pending(conn);
    conn->slot.kind = TL_SLOT_MEMBER;
}

void tl_connection_free_slot(struct tl_connection *conn) {
    struct tl_slots *slots = &conn->frontend->slots;
    struct tl_share *share = conn->slot.share;
    slots->pending -= tl_connection_is_pending(conn);
    slots->taken -= conn->slot.kind == TL_SLOT_COMMON;
    slots->admin_taken -= conn->slot.kind == TL_SLOT_ADMIN;
    if (share != NULL && --share->taken == 0) {
        HASH_DEL(slots->shares, share);
        free(share->role);
        free(share);
    }
}

void tl_connection_dismiss(struct tl_connection *conn, const struct tl_fault *fault) {
    if (conn->state != TL_CONNECTION_CLOSING) {
        conn->backend->end_session(conn->channel, false);
        conn->protocol->refuse(conn, fault);
        tl_connection_begin_closing(conn);
    }
}

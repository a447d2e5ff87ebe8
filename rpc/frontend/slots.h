/* Connection slots: which connections count towards --max-connections.
 *
 * A connection is pending until its client logs in or, where no login is needed, asks for more than
 * `status`. Only then does it take a slot. The connections' owner bounds those that are pending. */
#ifndef TL_RPC_FRONTEND_SLOTS_H
#define TL_RPC_FRONTEND_SLOTS_H

#include "base/error.h"

struct tl_frontend;
struct tl_connection;

/* Slots beyond --max-connections, which only the role `admin` may take. */
enum { TL_ADMIN_SLOTS = 8 };

/* Zeroed is empty. */
struct tl_slots {
    struct tl_share *shares; /* the slots of each role */
    size_t taken;            /* of --max-connections */
    size_t admin_taken;      /* of TL_ADMIN_SLOTS */
    size_t pending;          /* connections without one */
};

/* Zeroed is that of a pending connection. */
struct tl_slot {
    enum { TL_SLOT_NONE, TL_SLOT_COMMON, TL_SLOT_ADMIN, TL_SLOT_MEMBER } kind;
    struct tl_share *share; /* of a common slot that a role has; or NULL */
};

/* Gives a pending connection a slot for the rest of its life. `role` is empty where no login is
 * needed. Fails with `limit_exceeded`, and the caller must then end the connection. */
bool tl_connection_take_slot(struct tl_connection *conn, struct tl_str role,
                             struct tl_fault *fault);

/* For a member's link and its streams, which that member counts. */
void tl_connection_waive_slot(struct tl_connection *conn);

void tl_connection_free_slot(struct tl_connection *conn);

bool tl_connection_is_pending(const struct tl_connection *conn);

/* Whether the connection has requests that wait for the scheduler or keep it busy, a login that
 * is being checked, or replies that are held. */
bool tl_connection_is_queued(const struct tl_connection *conn);

/* Ends a pending connection, with an error that waits for no other node. */
void tl_connection_dismiss(struct tl_connection *conn, const struct tl_fault *fault);

/* Why there is no room for one more connection. */
void tl_frontend_explain_full(const struct tl_frontend *frontend, struct tl_fault *fault);

#endif

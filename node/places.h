/* Which links count towards --max-connections.
 *
 * A link is pending until its client logs in or, where no login is needed, asks for more than
 * `status`. Only then does it take a place. The owner of the links bounds those that are pending.
 */
#ifndef TL_NODE_PLACES_H
#define TL_NODE_PLACES_H

#include "node/node.h"

/* Places beyond --max-connections, which only the role `admin` may take. */
enum { TL_ADMIN_PLACES = 8 };

/* The places of one role. */
struct tl_share;

/* Zeroed is empty. */
struct tl_places {
    struct tl_share *shares; /* by role */
    size_t taken;            /* of --max-connections */
    size_t admin_taken;      /* of TL_ADMIN_PLACES */
};

/* Zeroed is that of a pending link. */
struct tl_place {
    enum { TL_PLACE_NONE, TL_PLACE_COMMON, TL_PLACE_ADMIN } kind;
    struct tl_share *share; /* of a common place that a role has; or NULL */
};

/* Gives a pending link a place for the rest of its life. `role` is empty where no login is
 * needed. Fails with `limit_exceeded`, and the caller must then end the link. */
bool tl_link_take_place(struct tl_link *link, struct tl_str role, struct tl_fault *fault);
void tl_link_leave_place(struct tl_link *link);

bool tl_link_is_pending(const struct tl_link *link);

/* It has requests that the node has not got round to. */
bool tl_link_awaits_turn(const struct tl_link *link);

bool tl_node_needs_login(const struct tl_node *node);

/* Ends a pending link, with last words that wait for no other node. */
void tl_link_dismiss(struct tl_link *link, const struct tl_fault *fault);

/* Why there is no room for one more connection. */
void tl_node_explain_full(const struct tl_node *node, struct tl_fault *fault);

#endif

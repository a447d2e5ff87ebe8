/* Logins that have not matched the roles that this node has applied.
 *
 * Those may be out of date, so the password is called wrong only once the node has caught up with
 * what was committed when the login failed. A role that does not exist takes the same course. */
#ifndef TL_NODE_MISMATCH_H
#define TL_NODE_MISMATCH_H

#include "node/internal.h"
#include "node/login.h"

/* `doubt` is NULL if the password is wrong, and otherwise says why this node cannot tell. */
typedef void tl_mismatch_callback(void *context, const char *doubt);

/* `claim` is what the password was checked against. A later tl_node_run() logs a wrong one, and
 * calls `callback` unless that is NULL, within a second. */
void tl_mismatch_add(struct tl_node *node, const char *address, const struct tl_claim *claim,
                     tl_mismatch_callback *callback, void *context);

/* Whether the password is that of a role, or the node asks for none. If not, adds a mismatch. */
bool tl_node_admits(struct tl_node *node, const char *address, struct tl_str user,
                    struct tl_str password, tl_mismatch_callback *callback, void *context);

/* The callback for this context is no longer wanted. */
void tl_mismatch_forget(struct tl_node *node, const void *context);

/* Settles the mismatches that are due; or, if the node is `stopping`, all. */
void tl_mismatches_run(struct tl_node *node, bool stopping);
int64_t tl_mismatches_deadline_ns(const struct tl_node *node);

#endif

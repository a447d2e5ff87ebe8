/* What connections need of the process that they are in: a node, or a proxy. */
#ifndef TL_RPC_FRONTEND_HOST_H
#define TL_RPC_FRONTEND_HOST_H

#include "base/auth/verifier.h"
#include "rpc/frontend/backend.h"

struct tl_host {
    /* A proxy's has only channels for logins, and needs only the functions that open and end those.
     */
    const struct tl_backend *backend;
    bool keeps_history;

    /* Brings the frontend's `backend_state` up to date. Like now_ns(), returns monotonic time. */
    int64_t (*refresh)(void *context);
    int64_t (*now_ns)(void *context);
    const struct tl_cluster_state *(*cluster)(void *context); /* valid until the next call */
    bool (*needs_login)(void *context);

    /* These take a channel for a login. The first is false, and the caller is woken later, while
     * the host catches up with roles that may have changed. */
    bool (*may_log_in)(struct tl_channel *channel);
    /* Checks the password in `hello`, and fills in its `login`. */
    bool (*authenticate)(struct tl_channel *channel, struct tl_hello *hello);
    /* For SCRAM, as in rpc/pg/pg.h. */
    bool (*find_verifier)(struct tl_channel *channel, struct tl_str user,
                          struct tl_verifier *verifier);
    /* The password has not matched. The caller's refuse_login() follows. */
    void (*note_mismatch)(struct tl_channel *channel);

    /* The rest is NULL for a proxy. */

    /* On a leader: whether these are a present member's id and pass. */
    bool (*knows_member)(void *context, const struct tl_member_proof *member);
    /* On a leader: that member has opened a link. */
    void (*greet_member)(void *context, const struct tl_member_proof *member);
    /* On a follower: the address of the leader of its term, or NULL. It fills in `own` either way.
     */
    const char *(*follow)(void *context, struct tl_member_proof *own);
    /* On a leader: what a reply that is made now must wait for, as in `struct tl_response`.
     * `member` is as in `struct tl_channel_setup`. */
    uint64_t (*request_read_index)(void *context, const struct tl_member_proof *member);
};

#endif

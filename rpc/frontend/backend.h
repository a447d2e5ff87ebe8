/* The interface between client connections and whatever runs their requests.
 *
 * A connection opens a channel to the backend and submits requests on it. The backend answers at
 * once, or later through tl_connection_reply(), and says what each reply must wait for. */
#ifndef TL_RPC_FRONTEND_BACKEND_H
#define TL_RPC_FRONTEND_BACKEND_H

#include "base/auth/verifier.h"
#include "timeline/api/reply.h"

struct tl_connection;
struct tl_channel; /* the backend's side of one connection, which has at most one session */

/* The reply is borrowed until the backend is next called. It may be sent once tl_frontend_release()
 * has reported both the batch that it `needs` and `read_index`. 0 in either is no wait. */
struct tl_response {
    const struct tl_reply *reply; /* NULL if there is none yet */
    uint64_t read_index;
};

struct tl_backend {
    /* Brings the frontend's `backend_state` up to date. Like now_ns(), returns monotonic time. */
    int64_t (*refresh)(void *context);
    int64_t (*now_ns)(void *context);
    const struct tl_cluster_state *(*cluster)(void *context); /* valid until the next call */
    bool (*needs_login)(void *context);

    /* With `logs_in_first`, the connection submits nothing until its client has logged in. */
    struct tl_channel *(*open)(void *context, struct tl_connection *conn, const char *address,
                               bool logs_in_first);
    /* Drops the session, if any, and all requests under way. Must precede close(). */
    void (*end_session)(struct tl_channel *channel);
    void (*close)(struct tl_channel *channel);

    /* The first request begins the session. A backend that is not serving takes only queries of
     * the history. */
    struct tl_response (*submit)(struct tl_channel *channel, const struct tl_request *request);
    /* For a `ts` or `next` that stands for `count` calls. Without a reply, nothing has happened. */
    struct tl_response (*submit_merged)(struct tl_channel *channel,
                                        const struct tl_request *request, size_t count);
    /* Answers a request with this fault, as a reply of the session. */
    struct tl_response (*refuse)(struct tl_channel *channel, uint64_t id,
                                 const struct tl_fault *fault);
    /* Ends the request's wait, watch or query. Returns whether it was a query of the history. */
    bool (*cancel)(struct tl_channel *channel, uint64_t id);
    /* At a step-down: calls tl_connection_abort() for each request under way, and forgets the
     * session without ending it. */
    void (*abort)(struct tl_channel *channel);

    /* Whether a request waits that the session's later ones must not pass. */
    bool (*is_blocked)(const struct tl_channel *channel);
    struct tl_session_status (*status)(const struct tl_channel *channel); /* or zeroed */
    void (*renew_lease)(struct tl_channel *channel);
    /* Continues the paused replies for which tl_connection_wants_part() is true. */
    void (*resume)(struct tl_channel *channel);
    /* Frontiers' moves merge until they are asked for, so ask only when the client can take one. */
    struct tl_response (*next_notification)(struct tl_channel *channel);

    /* Checks the password in `hello`, and fills in its `login` if it is to begin a session. */
    bool (*authenticate)(struct tl_channel *channel, struct tl_hello *hello, bool for_session,
                         struct tl_fault *fault);
    /* For SCRAM, as in rpc/pg/pg.h. A mismatch is answered by tl_connection_refuse_login(). */
    bool (*find_verifier)(struct tl_channel *channel, struct tl_str user,
                          struct tl_verifier *verifier);
    void (*note_mismatch)(struct tl_channel *channel);
};

/* What a backend calls on a channel's connection. */

void tl_connection_reply(struct tl_connection *conn, struct tl_response response);
void tl_connection_notify(struct tl_connection *conn);    /* next_notification() has something */
void tl_connection_terminate(struct tl_connection *conn); /* the backend has ended the session */
void tl_connection_abort(struct tl_connection *conn, uint64_t id, bool in_doubt);
bool tl_connection_wants_part(const struct tl_connection *conn, uint64_t id);

/* `doubt` is NULL if the password is wrong, and otherwise says why the backend cannot tell. */
void tl_connection_refuse_login(struct tl_connection *conn, const char *doubt);

#endif

/* The interface between a caller, such as a client's connection, and whatever runs its requests.
 *
 * The caller opens a channel to the backend and submits requests on it. The backend answers at
 * once, or later through the caller's functions, and says what each reply must wait for.
 *
 * There are two backends. The local one runs requests on this node's engine while it leads. The
 * gateway takes them to whichever node leads, and is what clients' connections use. */
#ifndef TL_RPC_FRONTEND_BACKEND_H
#define TL_RPC_FRONTEND_BACKEND_H

#include "rpc/link/greeting.h"

struct tl_channel; /* the backend's side of one caller, which has at most one session */

/* The reply is borrowed until the backend is next called. It may be sent once tl_frontend_release()
 * has reported both the batch that it `needs` and `read_index`. 0 in either is no wait. */
struct tl_response {
    const struct tl_reply *reply; /* NULL if there is none yet */
    uint64_t read_index;
};

/* What a backend calls, with the channel's `owner`. */
struct tl_caller {
    void (*reply)(void *owner, struct tl_response response);
    /* What it waits for may have come: a notification, or an end to being blocked or busy. */
    void (*wake)(void *owner);
    /* The session is over: it was dropped or said `bye`, or else `why` says why. */
    void (*terminate)(void *owner, const struct tl_fault *why);
    bool (*wants_part)(void *owner, uint64_t id);
    /* `doubt` is NULL if the password is wrong, and otherwise says why the host cannot tell. */
    void (*refuse_login)(void *owner, const char *doubt);
};

struct tl_channel_setup {
    const struct tl_caller *caller;
    void *owner;
    const char *address; /* the client's; it outlives the channel */

    /* For the gateway. The caller takes replies that must still wait, and can do without them if
     * the leader steps down. Any other is given each reply only once it is safe. */
    bool holds_replies;

    /* For the local backend. */
    enum tl_channel_use {
        TL_CHANNEL_FOR_LOGIN, /* and for queries of the history; it has no session */
        TL_CHANNEL_FOR_OWN_GATEWAY,
        TL_CHANNEL_FOR_LINK,
    } use;
    bool logs_in_first; /* nothing is submitted until the client has logged in */
    /* Or NULL. The follower that forwards the requests, with the term that it read after they had
     * reached it. It outlives the channel. */
    const struct tl_member_proof *member;
};

struct tl_backend {
    struct tl_channel *(*open)(void *context, struct tl_channel_setup setup);
    /* Drops the session, if any, and all requests under way. Must precede close(). With
     * `may_resume` it is only the session's gateway that is out of touch. */
    void (*end_session)(struct tl_channel *channel, bool may_resume);
    /* The client has said goodbye behind a request that waits, so end_session() leaves no hold. */
    void (*waive_grace)(struct tl_channel *channel);
    void (*close)(struct tl_channel *channel);

    /* The first request begins the session. `source` is as in rpc/link/request.h. */
    struct tl_response (*submit)(struct tl_channel *channel, const struct tl_request *request,
                                 struct tl_str source);
    /* For a `ts` or `next` that stands for `count` calls, whose MessagePack-RPC messages are
     * `sources`. Without a reply, nothing has happened. */
    struct tl_response (*submit_merged)(struct tl_channel *channel,
                                        const struct tl_request *request, size_t count,
                                        struct tl_str sources);
    /* Answers a request with this fault, as a reply of the session. */
    struct tl_response (*refuse)(struct tl_channel *channel, uint64_t id,
                                 const struct tl_fault *fault);
    /* Ends the request's wait, watch or query, ahead of the `cancel` that is still to be submitted.
     * Returns whether it was a query of the history. */
    bool (*cancel)(struct tl_channel *channel, uint64_t id);

    /* Whether the caller must keep its next request for now. */
    bool (*is_blocked)(const struct tl_channel *channel);
    struct tl_session_status (*status)(const struct tl_channel *channel); /* or zeroed */
    /* Called only while the status is `busy`. The caller is woken once it no longer is. */
    void (*await_idle)(struct tl_channel *channel);
    void (*renew_lease)(struct tl_channel *channel);
    /* The client has room: continues the paused replies for which wants_part() is true. */
    void (*resume)(struct tl_channel *channel);
    /* Frontiers' moves merge until they are asked for, so ask only when the client can take one. */
    struct tl_response (*next_notification)(struct tl_channel *channel);
};

#endif

/* The local backend: runs requests on this node's engine and history. */
#ifndef TL_NODE_BACKEND_H
#define TL_NODE_BACKEND_H

#include "node/internal.h"
#include "node/login.h"

/* A channel is the `owner` of its session in the engine. */
struct tl_channel {
    struct tl_node *node;
    struct tl_channel_setup setup;
    struct tl_session *session;            /* from the first request to a leader */
    LIST_HEAD(, tl_channel_query) queries; /* of the history, under way */
    struct tl_buf cancelled; /* the ids of requests that were cancelled before they ran */
    /* The ids of the pipelined request under way, and of the last that succeeded; or 0. */
    uint64_t under_way, succeeded;
    /* The latest request that no gateway could repeat, while it is not answered in full. */
    struct tl_unrepeatable {
        bool unanswered;
        uint64_t id;
    } unrepeatable;
    bool waives_grace;
    struct tl_claim claim;
    bool logged_in; /* the client has proved `claim`, on a channel for a login */
    struct tl_catch_up {
        enum { TL_CATCH_UP_UNASKED, TL_CATCH_UP_AWAITED, TL_CATCH_UP_OVER } phase;
        uint64_t ticket;
        int64_t deadline_ns;
        TAILQ_ENTRY(tl_channel) next;
    } catch_up;
    struct tl_backup *backup; /* that the client is reading; or NULL */
    LIST_ENTRY(tl_channel) in_node;
};

/* The context of both is the node. */
extern const struct tl_backend tl_local_backend;
extern const struct tl_host tl_node_as_host;
extern const struct tl_engine_host tl_node_host;

/* Begins the session if need be. Only on a node that leads. */
struct tl_session *tl_channel_session(struct tl_channel *channel);

/* Says what the reply, which may be NULL, must wait for. */
struct tl_response tl_channel_respond(struct tl_channel *channel, const struct tl_reply *reply);

/* Whether even a planned change of leader would fail something: a long answer that has begun, a
 * change that takes many steps, or a backup. */
bool tl_node_has_long_work(const struct tl_node *node);

/* Passes the engine's events on to the channels' callers. */
void tl_node_poll_engine(struct tl_node *node);

/* catch_up.c: a follower applies what has been committed before it checks a login, so that a role
 * works on every node as soon as it is made. The first is `may_log_in` of `struct tl_host`. */
bool tl_channel_has_caught_up(struct tl_channel *channel);
void tl_channel_forget_catch_up(struct tl_channel *channel);
void tl_catch_ups_run(struct tl_node *node);
int64_t tl_catch_ups_deadline_ns(const struct tl_node *node);

/* members.c: SHOW MEMBERS and ALTER CLUSTER. */
bool tl_members_run(struct tl_node *node, struct tl_admin_command *command);

/* backup.c: BACKUP. The channel keeps what its client is reading until it is closed. */
bool tl_backup_run(struct tl_channel *channel, struct tl_admin_command *command);
void tl_backup_forget(struct tl_channel *channel);

#endif

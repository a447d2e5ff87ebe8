/* The local backend: runs the connections' requests on this node's engine and history. */
#ifndef TL_NODE_BACKEND_H
#define TL_NODE_BACKEND_H

#include "node/internal.h"
#include "node/login.h"

/* A channel is the `owner` of its session in the engine. */
struct tl_channel {
    struct tl_node *node;
    struct tl_connection *conn;
    const char *address;
    struct tl_session *session;            /* from the first request to a leader */
    LIST_HEAD(, tl_channel_query) queries; /* of the history, under way */
    struct tl_claim claim;
    bool logged_in;           /* the client has proved `claim`, which is all that a standby knows */
    struct tl_backup *backup; /* that the client is reading; or NULL */
    LIST_ENTRY(tl_channel) in_node;
};

extern const struct tl_backend tl_local_backend; /* its context is the node */
extern const struct tl_engine_host tl_node_host;

/* Begins the session if need be. Only on a node that leads. */
struct tl_session *tl_channel_session(struct tl_channel *channel);

/* Says what the reply, which may be NULL, must wait for. */
struct tl_response tl_channel_respond(struct tl_channel *channel, const struct tl_reply *reply);

/* Passes the engine's events on to the connections. */
void tl_node_poll_engine(struct tl_node *node);

/* members.c: SHOW MEMBERS and ALTER CLUSTER. */
bool tl_members_run(struct tl_node *node, struct tl_admin_command *command);

/* backup.c: BACKUP. The channel keeps what its client is reading until it is closed. */
bool tl_backup_run(struct tl_channel *channel, struct tl_admin_command *command);
void tl_backup_forget(struct tl_channel *channel);

#endif

/* A whole node without its sockets: replica, committed image, engine and client connections.
 * Bytes go in and out as arguments, and the rest through `tl_env`, so a simulator can run it. */
#ifndef TL_NODE_NODE_H
#define TL_NODE_NODE_H

#include "node/config.h"
#include "raft/replica.h"
#include "rpc/gateway/gateway.h"

struct tl_node;

/* `config.listen` is the node's address. Returns NULL with `fault` if it cannot start. */
struct tl_node *tl_node_open(struct tl_env *env, struct tl_config config, struct tl_fault *fault);

/* Every connection must have been closed. */
void tl_node_close(struct tl_node *node);

/* Call after every pass of the loop. */
void tl_node_run(struct tl_node *node);

/* The monotonic time by which to run it again. Ask after serving the connections that are ready. */
int64_t tl_node_deadline_ns(const struct tl_node *node);

/* The process is about to stop, so a leader hands over. Keep running it until it has left, which
 * takes a bounded time. */
void tl_node_begin_leaving(struct tl_node *node);
bool tl_node_has_left(const struct tl_node *node);

/* Call when the descriptor of `config.history` is readable. */
void tl_node_collect_scans(struct tl_node *node);

/* Why the node has stopped for good, or NULL. */
const char *tl_node_failure(const struct tl_node *node);

struct tl_replica *tl_node_replica(struct tl_node *node);
struct tl_frontend *tl_node_frontend(struct tl_node *node);
struct tl_gateway *tl_node_gateway(struct tl_node *node);

#endif

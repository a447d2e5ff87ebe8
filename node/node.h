/* A whole node without its sockets: replica, committed image, engine and client connections.
 * Bytes go in and out as arguments, and the rest through `tl_env`, so a simulator can run it.
 *
 *     bytes -> decode -> engine -> encode -> outbox -> commit and confirmation -> bytes
 */
#ifndef TL_NODE_NODE_H
#define TL_NODE_NODE_H

#include "node/config.h"
#include "raft/replica.h"

struct tl_node;
struct tl_link; /* a client's connection */

/* `config.listen` is the node's address. Returns NULL with `fault` if it cannot start. */
struct tl_node *tl_node_open(struct tl_env *env, struct tl_config config, struct tl_fault *fault);

/* Every link must have been closed. */
void tl_node_close(struct tl_node *node);

/* Call after every pass of the loop. */
void tl_node_run(struct tl_node *node);

/* The monotonic time by which to run it again. Ask after serving the links that it stirred. */
int64_t tl_node_deadline_ns(const struct tl_node *node);

/* The process is about to stop, so a leader hands over. Keep running it until it has left, which
 * takes a bounded time. */
void tl_node_begin_leaving(struct tl_node *node);
bool tl_node_has_left(const struct tl_node *node);

/* Logs that a client gave a wrong password: at most once a second, and without the name, which may
 * be a password typed in the wrong place. */
void tl_node_note_bad_login(struct tl_node *node, const char *address);

/* Call when the descriptor of `config.history` is readable. */
void tl_node_collect_scans(struct tl_node *node);

/* Why the node has stopped for good, or NULL. */
const char *tl_node_failure(const struct tl_node *node);

struct tl_replica *tl_node_replica(struct tl_node *node);

/* The owner of a link that has output, or whose wish for input may have changed; or NULL when
 * there are no more. Call it after tl_node_run(). */
void *tl_node_next_stirred(struct tl_node *node);

/* For a client of MessagePack-RPC, and for one of PostgreSQL's protocol. */
struct tl_link *tl_link_open(struct tl_node *node, void *owner, const char *address);
struct tl_link *tl_link_open_pg(struct tl_node *node, void *owner, const char *address);
void tl_link_close(struct tl_link *link);

/* False while the link is behind with its input or its client with the output. */
bool tl_link_wants_input(const struct tl_link *link);

/* Runs the requests that these bytes complete, or keeps them for later. */
void tl_link_receive(struct tl_link *link, struct tl_str bytes);

/* The client will send no more. What it has sent is still answered, unless it would wait. */
void tl_link_end_input(struct tl_link *link);

/* What may be sent now, and how much of it was. Report 0 too: clients that leave too much unread
 * are cut off, and their links are then finished. */
struct tl_str tl_link_output(const struct tl_link *link);
void tl_link_sent(struct tl_link *link, size_t size);

/* It has sent all that it ever will. */
bool tl_link_is_finished(const struct tl_link *link);

#endif

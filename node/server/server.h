/* A node on real sockets and a real disk, or a proxy on real sockets, with its loop. */
#ifndef TL_NODE_SERVER_SERVER_H
#define TL_NODE_SERVER_SERVER_H

#include "node/config.h"

struct tl_server;

/* Binds the address, and locks and loads a node's directory. With port 0 the system picks a
 * port, which only a cluster of one can use. Returns NULL with `fault` if it cannot start; the
 * code is `invalid_argument` when the configuration itself is wrong. */
struct tl_server *tl_server_open(const struct tl_config *config, struct tl_fault *fault);

/* Serves on the calling thread until tl_server_stop(). Returns false with `fault` if the node had
 * to stop by itself. Several servers may run in one process, each on its own thread. */
bool tl_server_run(struct tl_server *server, struct tl_fault *fault);

/* Safe in a signal handler and from any thread. */
void tl_server_stop(struct tl_server *server);

/* Has it read its TLS files again. Safe in a signal handler and from any thread. */
void tl_server_reload(struct tl_server *server);

void tl_server_close(struct tl_server *server);

#endif

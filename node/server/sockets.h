/* The accepted sockets of a server: tells peers from clients, and moves each client's bytes to
 * and from its connection. It uses plain events, since a bufferevent reads 4 KiB per pass of the
 * loop. */
#ifndef TL_NODE_SERVER_SOCKETS_H
#define TL_NODE_SERVER_SOCKETS_H

#include <event2/event.h>

#include "raft/system.h"
#include "rpc/frontend/frontend.h"

struct tl_sockets;

/* How many clients the process has descriptors for, when peers and the disk have theirs. */
uint32_t tl_sockets_clients_max(void);

/* The node takes at most `clients_max` clients. With `speaks_pg`, PostgreSQL's clients are served
 * on the main port too, which is the one that a standby's errors name. `tls` may be NULL, and so
 * may `system`, where there are no peers. */
struct tl_sockets *tl_sockets_open(struct event_base *loop, struct tl_frontend *frontend,
                                   struct tl_system *system, uint32_t clients_max, bool speaks_pg,
                                   struct tl_tls *tls);
void tl_sockets_close(struct tl_sockets *sockets);

enum tl_port { TL_PORT_MAIN, TL_PORT_PG };

void tl_sockets_add(struct tl_sockets *sockets, int descriptor, const char *address,
                    enum tl_port port);

/* Writes what the node has released, once per connection. Call it in every pass of the loop.
 * Returns whether a client has sent anything since the last call. */
bool tl_sockets_flush(struct tl_sockets *sockets);

#endif

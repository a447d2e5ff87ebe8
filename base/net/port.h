/* The listening TCP sockets of one address, on a libevent loop. */
#ifndef TL_BASE_NET_PORT_H
#define TL_BASE_NET_PORT_H

#include <event2/listener.h>

#include "base/host.h"

struct tl_bound_port {
    size_t count;
    struct evconnlistener *sockets[TL_ENDPOINTS_MAX]; /* without callbacks; the caller frees them */
    char address[TL_ADDRESS_SIZE]; /* as given, but with the port that the system picked for 0 */
};

/* Listens on each of a name's addresses that this machine has. The look-up may block. `flag` is the
 * setting that a failure tells to change. */
bool tl_port_bind(struct tl_bound_port *port, struct event_base *loop, const char *flag,
                  const char *address, int backlog, struct tl_fault *fault);

/* Begins or ceases to accept on all of them. */
void tl_port_accept(const struct tl_bound_port *port, bool accepting);

void tl_port_close(struct tl_bound_port *port);

/* An accepted connection's other end, as HOST:PORT in numbers. */
void tl_port_name_caller(const struct sockaddr *caller, socklen_t size, char name[TL_ADDRESS_SIZE]);

#endif

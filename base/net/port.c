#include "base/net/port.h"

#include <errno.h>
#include <netdb.h>
#include <stdio.h>

enum { PICKS_MAX = 100 };

static in_port_t *number_of(struct tl_endpoint *endpoint) {
    return endpoint->address.ss_family == AF_INET6
               ? &((struct sockaddr_in6 *)&endpoint->address)->sin6_port
               : &((struct sockaddr_in *)&endpoint->address)->sin_port;
}

/* Sets `*number` to the one that was bound. Returns 0 or an errno. */
static int add_socket(struct tl_bound_port *port, struct event_base *loop,
                      struct tl_endpoint endpoint, int backlog, in_port_t *number) {
    struct sockaddr *address = (struct sockaddr *)&endpoint.address;
    *number_of(&endpoint) = *number;
    struct evconnlistener *socket = evconnlistener_new_bind(
        loop, NULL, NULL, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_REUSEABLE,
        backlog, address, (int)endpoint.size);
    if (socket == NULL) {
        return errno;
    }
    port->sockets[port->count++] = socket;
    tl_socket_keep_alive(evconnlistener_get_fd(socket));
    getsockname(evconnlistener_get_fd(socket), address, &endpoint.size);
    *number = *number_of(&endpoint);
    return 0;
}

/* Gives every address the same number. Returns 0, or an errno with no socket left open. */
static int add_sockets(struct tl_bound_port *port, struct event_base *loop,
                       const struct tl_endpoints *endpoints, int backlog, in_port_t *number) {
    int cause = 0;
    for (size_t i = 0; i < endpoints->count; i++) {
        cause = add_socket(port, loop, endpoints->items[i], backlog, number);
        if (cause != 0 && cause != EADDRNOTAVAIL && cause != EAFNOSUPPORT) {
            tl_port_close(port);
            return cause;
        }
    }
    return port->count == 0 ? cause : 0;
}

bool tl_port_bind(struct tl_bound_port *port, struct event_base *loop, const char *flag,
                  const char *address, int backlog, struct tl_fault *fault) {
    struct tl_endpoints endpoints;
    port->count = 0;
    if (!tl_endpoints_resolve(address, &endpoints, fault)) {
        return false;
    }
    /* For port 0 the system picks a number that is free on the first address alone. */
    in_port_t asked = *number_of(&endpoints.items[0]);
    int tries = asked == 0 ? PICKS_MAX : 1;
    in_port_t number;
    int cause;
    do {
        number = asked;
        cause = add_sockets(port, loop, &endpoints, backlog, &number);
    } while (cause == EADDRINUSE && --tries > 0);
    if (cause != 0) {
        return TL_FAIL(fault, UNAVAILABLE, "cannot listen on %s: %s; choose another with %s",
                       address, strerror(cause), flag);
    }
    snprintf(port->address, sizeof port->address, "%.*s:%u", (int)(strrchr(address, ':') - address),
             address, ntohs(number));
    return true;
}

void tl_port_accept(const struct tl_bound_port *port, bool accepting) {
    for (size_t i = 0; i < port->count; i++) {
        (accepting ? evconnlistener_enable : evconnlistener_disable)(port->sockets[i]);
    }
}

void tl_port_close(struct tl_bound_port *port) {
    while (port->count > 0) {
        evconnlistener_free(port->sockets[--port->count]);
    }
}

void tl_port_name_caller(const struct sockaddr *caller, socklen_t size,
                         char name[TL_ADDRESS_SIZE]) {
    char host[INET6_ADDRSTRLEN + 32] = "?";
    char number[8] = "?";
    getnameinfo(caller, size, host, sizeof host, number, sizeof number,
                NI_NUMERICHOST | NI_NUMERICSERV);
    snprintf(name, TL_ADDRESS_SIZE, caller->sa_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host,
             number);
}

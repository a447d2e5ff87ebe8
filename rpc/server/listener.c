#include "rpc/server/listener.h"

#include <errno.h>
#include <event2/listener.h>
#include <netdb.h>
#include <stdio.h>

#include "base/host.h"
#include "base/log.h"
#include "base/mem.h"

enum { BACKLOG = 4096, PAUSE_US = 50000 };

struct tl_listener {
    size_t count;
    struct evconnlistener *sockets[TL_ENDPOINTS_MAX];
    struct event *pause;
    tl_accepted *accepted;
    void *context;
    bool failing;
    char address[TL_ADDRESS_SIZE];
};

struct numeric {
    char host[INET6_ADDRSTRLEN + 32];
    char port[8];
};

static struct numeric numeric(const struct sockaddr *address, socklen_t size) {
    struct numeric parts = {"?", "?"};
    getnameinfo(address, size, parts.host, sizeof parts.host, parts.port, sizeof parts.port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    return parts;
}

static void on_accept(struct evconnlistener *socket, evutil_socket_t descriptor,
                      struct sockaddr *peer, int size, void *context) {
    (void)socket;
    struct tl_listener *listener = context;
    struct numeric parts = numeric(peer, (socklen_t)size);
    char address[TL_ADDRESS_SIZE];
    snprintf(address, sizeof address, peer->sa_family == AF_INET6 ? "[%s]:%s" : "%s:%s", parts.host,
             parts.port);
    listener->failing = false;
    tl_socket_no_delay(descriptor);
    listener->accepted(listener->context, descriptor, address);
}

/* The connection that could not be accepted is still there, and would wake the loop at once. */
static void on_error(struct evconnlistener *socket, void *context) {
    struct tl_listener *listener = context;
    if (!listener->failing) {
        tl_log(TL_LOG_WARNING, "cannot accept connections on %s: %s", listener->address,
               strerror(errno));
    }
    listener->failing = true;
    evconnlistener_disable(socket);
    evtimer_add(listener->pause, &(struct timeval){.tv_usec = PAUSE_US});
}

static void on_pause_over(evutil_socket_t descriptor, short events, void *context) {
    (void)descriptor;
    (void)events;
    struct tl_listener *listener = context;
    for (size_t i = 0; i < listener->count; i++) {
        evconnlistener_enable(listener->sockets[i]);
    }
}

static in_port_t *port_of(struct tl_endpoint *endpoint) {
    return endpoint->address.ss_family == AF_INET6
               ? &((struct sockaddr_in6 *)&endpoint->address)->sin6_port
               : &((struct sockaddr_in *)&endpoint->address)->sin_port;
}

/* Sets `*port` to the one that was bound. Returns 0 or an errno. */
static int add_socket(struct tl_listener *listener, struct event_base *loop,
                      struct tl_endpoint endpoint, in_port_t *port) {
    struct sockaddr *address = (struct sockaddr *)&endpoint.address;
    *port_of(&endpoint) = *port;
    struct evconnlistener *socket =
        evconnlistener_new_bind(loop, on_accept, listener,
                                LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_REUSEABLE,
                                BACKLOG, address, (int)endpoint.size);
    if (socket == NULL) {
        return errno;
    }
    evconnlistener_set_error_cb(socket, on_error);
    listener->sockets[listener->count++] = socket;
    getsockname(evconnlistener_get_fd(socket), address, &endpoint.size);
    *port = *port_of(&endpoint);
    return 0;
}

struct tl_listener *tl_listener_open(struct event_base *loop, const char *address,
                                     tl_accepted *accepted, void *context, struct tl_fault *fault) {
    struct tl_endpoints endpoints;
    if (!tl_endpoints_resolve(address, &endpoints, fault)) {
        return NULL;
    }
    struct tl_listener *listener = TL_NEW(struct tl_listener);
    listener->accepted = accepted;
    listener->context = context;
    listener->pause = evtimer_new(loop, on_pause_over, listener);
    TL_ASSERT(listener->pause != NULL);
    in_port_t port = *port_of(&endpoints.items[0]);
    int cause = 0;
    bool harmless = true;
    for (size_t i = 0; i < endpoints.count && harmless; i++) {
        cause = add_socket(listener, loop, endpoints.items[i], &port);
        harmless = cause == 0 || cause == EADDRNOTAVAIL || cause == EAFNOSUPPORT;
    }
    if (!harmless || listener->count == 0) {
        tl_fault_set(fault, TL_FAULT_UNAVAILABLE,
                     "cannot listen on %s: %s; choose another with --listen", address,
                     strerror(cause));
        tl_listener_close(listener);
        return NULL;
    }
    snprintf(listener->address, sizeof listener->address, "%.*s:%u",
             (int)(strrchr(address, ':') - address), address, ntohs(port));
    return listener;
}

const char *tl_listener_address(const struct tl_listener *listener) {
    return listener->address;
}

void tl_listener_close(struct tl_listener *listener) {
    event_free(listener->pause);
    for (size_t i = 0; i < listener->count; i++) {
        evconnlistener_free(listener->sockets[i]);
    }
    free(listener);
}

#include "rpc/msgpack/listener.h"

#include <errno.h>

#include "base/log.h"
#include "base/mem.h"
#include "base/net/port.h"

enum { BACKLOG = 4096, PAUSE_US = 50000 };

struct tl_listener {
    struct tl_bound_port port;
    struct event *pause;
    tl_accepted *accepted;
    void *context;
    bool failing;
};

static void on_accept(struct evconnlistener *socket, evutil_socket_t descriptor,
                      struct sockaddr *peer, int size, void *context) {
    (void)socket;
    struct tl_listener *listener = context;
    char address[TL_ADDRESS_SIZE];
    tl_port_name_caller(peer, (socklen_t)size, address);
    listener->failing = false;
    tl_socket_no_delay(descriptor);
    listener->accepted(listener->context, descriptor, address);
}

/* The connection that could not be accepted is still there, and would wake the loop at once. */
static void on_error(struct evconnlistener *socket, void *context) {
    struct tl_listener *listener = context;
    if (!listener->failing) {
        tl_log(TL_LOG_WARNING, "cannot accept connections on %s: %s", listener->port.address,
               strerror(errno));
    }
    listener->failing = true;
    evconnlistener_disable(socket);
    evtimer_add(listener->pause, &(struct timeval){.tv_usec = PAUSE_US});
}

static void on_pause_over(evutil_socket_t descriptor, short events, void *context) {
    (void)descriptor;
    (void)events;
    tl_port_accept(&((struct tl_listener *)context)->port, true);
}

struct tl_listener *tl_listener_open(struct event_base *loop, const char *flag, const char *address,
                                     tl_accepted *accepted, void *context, struct tl_fault *fault) {
    struct tl_listener *listener = TL_NEW(struct tl_listener);
    if (!tl_port_bind(&listener->port, loop, flag, address, BACKLOG, fault)) {
        free(listener);
        return NULL;
    }
    listener->accepted = accepted;
    listener->context = context;
    listener->pause = evtimer_new(loop, on_pause_over, listener);
    TL_ASSERT(listener->pause != NULL);
    for (size_t i = 0; i < listener->port.count; i++) {
        evconnlistener_set_cb(listener->port.sockets[i], on_accept, listener);
        evconnlistener_set_error_cb(listener->port.sockets[i], on_error);
    }
    return listener;
}

const char *tl_listener_address(const struct tl_listener *listener) {
    return listener->port.address;
}

void tl_listener_close(struct tl_listener *listener) {
    event_free(listener->pause);
    tl_port_close(&listener->port);
    free(listener);
}

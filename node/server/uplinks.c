#include "node/server/uplinks.h"

#include "base/net/dial.h"
#include "node/server/socket_state.h"

struct tl_uplinks {
    struct tl_gateway *gateway;
    struct tl_network network;
    char buffer[TL_READ_SIZE];
};

struct transport {
    struct tl_uplinks *uplinks;
    struct tl_uplink *uplink;
    struct tl_dial *dial; /* or NULL */
    bool connected;
    bool writing;
    struct tl_stream stream;
    struct event readable, writable;
};

/* For a read or a write that gave `result`. */
static void fail(struct transport *transport, ssize_t result) {
    const char *why = result == 0 ? "it closed the connection" : strerror(errno);
    const char *of_tls = tl_stream_failure(&transport->stream);
    tl_uplink_fail(transport->uplink, of_tls != NULL ? of_tls : why);
}

static void on_readable(evutil_socket_t descriptor, short events, void *context) {
    (void)descriptor;
    (void)events;
    struct transport *transport = context;
    char *buffer = transport->uplinks->buffer;
    ssize_t size = tl_stream_receive(&transport->stream, buffer, TL_READ_SIZE);
    if (size > 0) {
        tl_uplink_receive(transport->uplink, (struct tl_str){buffer, (size_t)size});
    } else if (!tl_is_passing(size)) {
        fail(transport, size);
    }
}

/* It only ends the loop's sleep, and the pass then flushes. */
static void on_writable(evutil_socket_t descriptor, short events, void *context) {
    (void)descriptor;
    (void)events;
    (void)context;
}

static void on_dialled(void *context, struct tl_dial_outcome outcome) {
    struct transport *transport = context;
    struct event_base *loop = transport->uplinks->network.loop;
    transport->dial = NULL;
    if (outcome.failure != NULL) {
        tl_uplink_fail(transport->uplink, outcome.failure);
        return;
    }
    transport->connected = true;
    transport->stream = outcome.stream;
    event_assign(&transport->readable, loop, outcome.stream.descriptor, EV_READ | EV_PERSIST,
                 on_readable, transport);
    event_assign(&transport->writable, loop, outcome.stream.descriptor, EV_WRITE | EV_PERSIST,
                 on_writable, transport);
    event_add(&transport->readable, NULL);
}

/* A failure to write is left for the read, which first takes what the leader has already sent. */
static void flush(struct transport *transport) {
    struct tl_buf *out = &transport->uplink->out;
    ssize_t sent = tl_stream_send(&transport->stream, out->data, out->size);
    bool broken = sent < 0 && !tl_is_passing(sent);
    tl_buf_consume(out, broken ? out->size : sent > 0 ? (size_t)sent : 0);
    tl_event_watch(&transport->writable, &transport->writing,
                   !broken && (out->size > 0 || tl_stream_has_output(&transport->stream)));
}

static void hang_up(struct tl_uplink *uplink) {
    struct transport *transport = uplink->transport;
    if (transport != NULL && transport->dial != NULL) {
        tl_dial_cancel(transport->dial);
    }
    if (transport != NULL && transport->connected) {
        event_del(&transport->readable);
        event_del(&transport->writable);
        tl_stream_close(&transport->stream);
    }
    free(transport);
    uplink->transport = NULL;
}

void tl_uplinks_flush(struct tl_uplinks *uplinks) {
    for (struct tl_uplink *uplink = tl_gateway_uplinks(uplinks->gateway), *next; uplink != NULL;
         uplink = next) {
        struct transport *transport = uplink->transport;
        next = uplink->next;
        if (uplink->dropped) {
            hang_up(uplink);
            tl_uplink_free(uplink);
        } else if (transport == NULL) {
            transport = uplink->transport = TL_NEW(struct transport);
            transport->uplinks = uplinks;
            transport->uplink = uplink;
            transport->dial =
                tl_dial_start(&uplinks->network, uplink->address, on_dialled, transport);
        } else if (transport->connected) {
            flush(transport);
        }
    }
}

bool tl_uplinks_trust(struct tl_uplinks *uplinks, const char *ca, struct tl_fault *fault) {
    struct tl_tls *tls = tl_tls_open_client(ca, fault);
    if (tls != NULL) {
        tl_tls_close(uplinks->network.tls);
        uplinks->network.tls = tls;
    }
    return tls != NULL;
}

struct tl_uplinks *tl_uplinks_open(struct event_base *loop, struct tl_gateway *gateway) {
    struct tl_uplinks *uplinks = TL_NEW(struct tl_uplinks);
    uplinks->gateway = gateway;
    uplinks->network = (struct tl_network){.loop = loop, .resolver = tl_resolver_open(loop)};
    return uplinks;
}

/* The streams of connections that have just closed get their last frames. */
void tl_uplinks_close(struct tl_uplinks *uplinks) {
    for (struct tl_uplink *uplink = tl_gateway_uplinks(uplinks->gateway); uplink != NULL;
         uplink = uplink->next) {
        struct transport *transport = uplink->transport;
        if (transport != NULL && transport->connected) {
            flush(transport);
        }
        hang_up(uplink);
    }
    tl_resolver_close(uplinks->network.resolver);
    tl_tls_close(uplinks->network.tls);
    free(uplinks);
}

/* Relays TCP connections, and holds every byte back for a fixed time in each direction. It stands
 * for the distance between two zones, where the kernel offers no such queue.
 *
 *     delay-relay MICROSECONDS LISTEN TARGET [LISTEN TARGET]... */
#include <err.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <signal.h>

#include "base/buf.h"
#include "base/host.h"
#include "base/mem.h"
#include "base/number.h"
#include "rpc/msgpack/listener.h"

struct chunk {
    int64_t due_ns;
    size_t size; /* 0 for the end of the stream */
};

/* One end of a relayed connection, and what it has sent that is still on its way. */
struct end {
    struct pair *pair;
    struct end *other;
    struct bufferevent *socket;
    struct evbuffer *bytes;
    struct tl_buf chunks;
    struct event *timer;
};

struct pair {
    struct end ends[2];
};

struct route {
    struct event_base *loop;
    struct tl_endpoint target;
};

static int64_t delay_ns;

static void close_pair(struct pair *pair) {
    for (struct end *end = pair->ends; end < pair->ends + TL_COUNT(pair->ends); end++) {
        bufferevent_free(end->socket);
        evbuffer_free(end->bytes);
        event_free(end->timer);
        tl_buf_free(&end->chunks);
    }
    free(pair);
}

static struct chunk first_chunk(const struct end *end) {
    struct chunk chunk;
    memcpy(&chunk, end->chunks.data, sizeof chunk);
    return chunk;
}

static void set_timer(struct end *end) {
    int64_t left_us = tl_max(first_chunk(end).due_ns - tl_monotonic_ns(), 0) / TL_MICROSECOND_NS;
    event_add(end->timer, &(struct timeval){left_us / 1000000, left_us % 1000000});
}

static void on_due(evutil_socket_t descriptor, short events, void *context) {
    (void)descriptor;
    (void)events;
    struct end *end = context;
    struct chunk chunk;
    tl_buf_take(&end->chunks, &chunk, sizeof chunk);
    if (chunk.size == 0) {
        close_pair(end->pair);
        return;
    }
    evbuffer_remove_buffer(end->bytes, bufferevent_get_output(end->other->socket), chunk.size);
    if (end->chunks.size > 0) {
        set_timer(end);
    }
}

static void add_chunk(struct end *end, struct chunk chunk) {
    tl_buf_append(&end->chunks, &chunk, sizeof chunk);
    if (end->chunks.size == sizeof chunk) {
        set_timer(end);
    }
}

static void on_read(struct bufferevent *socket, void *context) {
    struct end *end = context;
    struct evbuffer *input = bufferevent_get_input(socket);
    add_chunk(end, (struct chunk){tl_monotonic_ns() + delay_ns, evbuffer_get_length(input)});
    evbuffer_add_buffer(end->bytes, input);
}

static void on_event(struct bufferevent *socket, short events, void *end) {
    if (events & BEV_EVENT_CONNECTED) {
        tl_socket_no_delay(bufferevent_getfd(socket));
    } else {
        /* Later, so that the bytes before it have been written. */
        add_chunk(end, (struct chunk){tl_monotonic_ns() + 2 * delay_ns, 0});
    }
}

static void on_accept(void *context, int descriptor, const char *address) {
    (void)address;
    const struct route *route = context;
    struct pair *pair = TL_NEW(struct pair);
    for (size_t i = 0; i < TL_COUNT(pair->ends); i++) {
        struct end *end = &pair->ends[i];
        *end = (struct end){
            pair, &pair->ends[1 - i],
            bufferevent_socket_new(route->loop, i == 0 ? descriptor : -1, BEV_OPT_CLOSE_ON_FREE),
            evbuffer_new(), .timer = evtimer_new(route->loop, on_due, end)};
        TL_ASSERT(end->socket != NULL && end->bytes != NULL && end->timer != NULL);
        bufferevent_setcb(end->socket, on_read, NULL, on_event, end);
        bufferevent_enable(end->socket, EV_READ);
    }
    if (bufferevent_socket_connect(pair->ends[1].socket,
                                   (const struct sockaddr *)&route->target.address,
                                   (int)route->target.size) != 0) {
        close_pair(pair);
    }
}

static struct tl_endpoint on_loopback(const char *address) {
    struct tl_endpoints found;
    struct tl_fault fault;
    if (!tl_endpoints_resolve(address, &found, &fault) ||
        !tl_endpoint_is_loopback(&found.items[0])) {
        errx(2, "%s is not HOST:PORT on loopback", address);
    }
    return found.items[0];
}

int main(int argc, char **argv) {
    char *rest = NULL;
    delay_ns = argc > 1 ? strtol(argv[1], &rest, 10) * TL_MICROSECOND_NS : 0;
    if (argc < 4 || argc % 2 != 0 || *rest != '\0' || delay_ns <= 0) {
        errx(2, "usage: delay-relay MICROSECONDS LISTEN TARGET [LISTEN TARGET]...");
    }
    signal(SIGPIPE, SIG_IGN);
    struct event_config *settings = event_config_new();
    event_config_set_flag(settings, EVENT_BASE_FLAG_PRECISE_TIMER | EVENT_BASE_FLAG_NO_CACHE_TIME);
    struct event_base *loop = event_base_new_with_config(settings);
    TL_ASSERT(loop != NULL);
    for (int i = 2; i < argc; i += 2) {
        struct route *route = TL_NEW(struct route);
        struct tl_fault fault;
        *route = (struct route){loop, on_loopback(argv[i + 1])};
        on_loopback(argv[i]);
        if (tl_listener_open(loop, "LISTEN", argv[i], on_accept, route, &fault) == NULL) {
            errx(1, "%s", fault.message);
        }
    }
    return event_base_dispatch(loop);
}

/* Drives the core with sockets and timers on a libevent loop. */
#include "rpc/client/async.h"

#include <errno.h>
#include <event2/event.h>
#include <stdio.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/host.h"
#include "base/mem.h"
#include "base/net/dial.h"
#include "base/number.h"
#include "base/sabotage.h"
#include "rpc/client/failure.h"

enum { READ_SIZE = 64 * 1024, REASON_SIZE = 128 };

struct tl_async {
    struct tl_core *core;
    struct tl_network network;
    struct event *soon;  /* a turn in this pass of the loop */
    struct event *timer; /* on a timerfd, since the loop's own timers stop in a suspension */
    int64_t timer_ns;    /* when it fires; or TL_NEVER */
    bool turn_coming;
    bool in_core; /* so a callback may be running */
    bool closing;
};

/* The `driver` of a link. */
struct wire {
    struct tl_async *async;
    struct tl_core_link *link;
    struct tl_dial *dial; /* until it has a stream and events; then NULL */
    struct tl_stream stream;
    struct event *readable;
    struct event *writable;
    bool blocked;    /* it waits to become writable */
    int write_error; /* reported only once the node's last words have been read */
};

static void turn(struct tl_async *async);

/* A lease runs out at the leader while this machine is suspended. */
static int64_t now_ns(void) {
    return TL_SABOTAGED("boot_clock") ? tl_monotonic_ns() : tl_boot_ns();
}

static void report(struct wire *wire, int error) {
    char room[REASON_SIZE];
    const char *why = tl_stream_failure(&wire->stream);
    if (why == NULL) {
        why = error != 0 ? strerror_r(error, room, sizeof room) : "it closed the connection";
    }
    tl_core_broken(wire->async->core, wire->link, why, now_ns());
}

static void on_readable(evutil_socket_t descriptor, short events, void *argument) {
    (void)descriptor;
    (void)events;
    struct wire *wire = argument;
    struct tl_async *async = wire->async;
    struct tl_buf *in = &wire->link->in;
    ssize_t size = tl_stream_receive(&wire->stream, tl_buf_reserve(in, READ_SIZE), READ_SIZE);
    if (size < 0 && (errno == EAGAIN || errno == EINTR)) {
        return;
    }
    async->in_core = true;
    async->turn_coming = true;
    if (size > 0) {
        in->size += (size_t)size;
        tl_core_received(async->core, wire->link, now_ns());
    } else {
        report(wire, size < 0 ? errno : wire->write_error);
    }
    turn(async);
}

static void on_writable(evutil_socket_t descriptor, short events, void *argument) {
    (void)descriptor;
    (void)events;
    struct wire *wire = argument;
    wire->blocked = false;
    turn(wire->async);
}

static void on_soon(evutil_socket_t descriptor, short events, void *async) {
    (void)descriptor;
    (void)events;
    turn(async);
}

static void on_timer(evutil_socket_t descriptor, short events, void *argument) {
    struct tl_async *async = argument;
    async->timer_ns = TL_NEVER;
    on_soon(descriptor, events, async);
}

static struct event *new_event(struct event_base *base, int descriptor, short events,
                               event_callback_fn callback, void *argument) {
    struct event *event = event_new(base, descriptor, events, callback, argument);
    TL_ASSERT(event != NULL);
    return event;
}

static void on_dialled(void *argument, struct tl_dial_outcome outcome) {
    struct wire *wire = argument;
    struct tl_async *async = wire->async;
    wire->dial = NULL;
    wire->link->looking_up = false;
    wire->stream = outcome.stream;
    async->in_core = true;
    async->turn_coming = true;
    if (outcome.refused) {
        tl_core_refused(async->core, wire->link, outcome.failure, now_ns());
    } else if (outcome.failure != NULL) {
        tl_core_broken(async->core, wire->link, outcome.failure, now_ns());
    } else {
        struct event_base *base = async->network.loop;
        int descriptor = wire->stream.descriptor;
        wire->readable = new_event(base, descriptor, EV_READ | EV_PERSIST, on_readable, wire);
        wire->writable = new_event(base, descriptor, EV_WRITE, on_writable, wire);
        event_add(wire->readable, NULL);
    }
    turn(async);
}

static void dial(struct tl_async *async, struct tl_core_link *link) {
    struct wire *wire = TL_NEW(struct wire);
    wire->async = async;
    wire->link = link;
    wire->dial = tl_dial_start(&async->network, link->address, on_dialled, wire);
    link->driver = wire;
}

static void hang_up(struct tl_core_link *link) {
    struct wire *wire = link->driver;
    if (wire == NULL) {
        return;
    }
    if (wire->dial != NULL) {
        tl_dial_cancel(wire->dial);
    } else if (wire->readable != NULL) {
        event_free(wire->readable);
        event_free(wire->writable);
        tl_stream_close(&wire->stream);
    }
    free(wire);
    link->driver = NULL;
}

static void flush(struct wire *wire) {
    enum { LARGE_SIZE = 256 * 1024 };
    struct tl_buf *out = &wire->link->out;
    if (wire->dial != NULL) {
        wire->link->looking_up = tl_dial_is_looking_up(wire->dial);
        return;
    }
    if (wire->blocked || wire->write_error != 0) {
        return;
    }
    ssize_t sent = tl_stream_send(&wire->stream, out->data, out->size);
    if (sent < 0 && errno != EAGAIN && errno != EINTR) {
        wire->write_error = errno;
        return;
    }
    if (sent > 0) {
        tl_buf_consume(out, (size_t)sent);
    }
    /* After a large write the core may have more, which it kept back for lack of room. */
    if (out->size > 0 || sent >= LARGE_SIZE || tl_stream_has_output(&wire->stream)) {
        wire->blocked = true;
        event_add(wire->writable, NULL);
    }
}

static void serve_links(struct tl_async *async) {
    struct tl_core_link *next;
    for (struct tl_core_link *link = TAILQ_FIRST(tl_core_links(async->core)); link != NULL;
         link = next) {
        next = TAILQ_NEXT(link, entry);
        if (link->dropped) {
            hang_up(link);
            tl_core_forget(async->core, link);
            continue;
        }
        if (link->driver == NULL) {
            dial(async, link);
        }
        flush(link->driver);
    }
}

/* A timer that is early only costs a turn, so it is moved only to bring it forward. */
static void wake_by(struct tl_async *async, int64_t due_ns) {
    if (due_ns < async->timer_ns) {
        async->timer_ns = due_ns;
        int64_t delay_ns = tl_max(1, tl_sub_clamped(due_ns, now_ns()));
        struct itimerspec delay = {.it_value = {delay_ns / TL_SECOND_NS, delay_ns % TL_SECOND_NS}};
        TL_ASSERT(timerfd_settime(event_get_fd(async->timer), 0, &delay, NULL) == 0);
        event_add(async->timer, NULL);
    }
}

static void destroy(struct tl_async *async) {
    struct tl_core_link *link;
    TAILQ_FOREACH (link, tl_core_links(async->core), entry) {
        hang_up(link);
    }
    tl_core_free(async->core);
    tl_resolver_close(async->network.resolver);
    tl_tls_close(async->network.tls);
    event_free(async->soon);
    int timer = event_get_fd(async->timer);
    event_free(async->timer);
    close(timer);
    free(async);
}

static void say_bye(struct tl_async *async) {
    async->in_core = true;
    tl_core_close(async->core, now_ns());
    serve_links(async);
}

static void turn(struct tl_async *async) {
    async->in_core = true;
    async->turn_coming = false;
    if (!async->closing) {
        int64_t due_ns = tl_core_run(async->core, now_ns());
        serve_links(async);
        wake_by(async, due_ns);
    }
    async->in_core = false;
    if (async->closing) {
        say_bye(async);
        destroy(async);
    }
}

/* From within a turn, the next one waits for the loop's next pass, so that it starves no socket. */
static void ask_for_turn(struct tl_async *async) {
    if (async->turn_coming) {
        return;
    }
    async->turn_coming = true;
    if (async->in_core) {
        wake_by(async, INT64_MIN);
    } else {
        event_active(async->soon, 0, 0);
    }
}

/* A host that is unknown now may be known later, but a malformed address never will be right. */
static enum tl_code check_addresses(const struct tl_core *core) {
    const char *address;
    for (size_t i = 0; (address = tl_core_address(core, i)) != NULL; i++) {
        struct tl_address_parts parts;
        struct tl_fault fault;
        if (!tl_address_parse(address, &parts, &fault)) {
            return TL_REFUSE(INVALID_ARGUMENT, "%s", fault.message);
        }
    }
    return TL_OK;
}

/* The core has accepted the options. */
static enum tl_code open_tls(const struct tl_client_options *given, struct tl_tls **tls) {
    struct tl_client_options options;
    tl_core_widen_options(&options, sizeof options, given);
    const char *ca = options.tls_ca != NULL ? options.tls_ca : getenv("TIDELINE_TLS_CA");
    struct tl_fault fault;
    if (ca == NULL || ca[0] == '\0' || (*tls = tl_tls_open_client(ca, &fault)) != NULL) {
        return TL_OK;
    }
    return TL_REFUSE(INVALID_ARGUMENT, "%s", fault.message);
}

static enum tl_code open_timer(int *timer) {
    char room[REASON_SIZE];
    *timer = timerfd_create(CLOCK_BOOTTIME, TFD_CLOEXEC | TFD_NONBLOCK);
    return *timer >= 0 ? TL_OK
                       : TL_REFUSE(SYSTEM, "cannot create the client's timer: %s",
                                   strerror_r(errno, room, sizeof room));
}

static const char *default_addresses(void) {
    const char *variable = getenv("TIDELINE_CONNECT");
    return variable != NULL && variable[0] != '\0' ? variable : TL_DEFAULT_ADDRESS;
}

enum tl_code tl_async_open(struct event_base *base, const char *addresses,
                           const struct tl_client_options *options, struct tl_async **opened) {
    *opened = NULL;
    if (base == NULL) {
        return TL_REFUSE(INVALID_ARGUMENT, "the event_base is NULL");
    }
    struct tl_core *core;
    enum tl_code code =
        tl_core_open(addresses != NULL ? addresses : default_addresses(), options, &core);
    if (code != TL_OK) {
        return code;
    }
    struct tl_tls *tls = NULL;
    code = check_addresses(core);
    if (code == TL_OK) {
        code = open_tls(options, &tls);
    }
    int timer = -1;
    if (code == TL_OK) {
        code = open_timer(&timer);
    }
    if (code != TL_OK) {
        tl_tls_close(tls);
        tl_core_free(core);
        return code;
    }
    struct tl_async *async = TL_NEW(struct tl_async);
    async->core = core;
    async->network = (struct tl_network){base, tl_resolver_open(base), tls};
    async->soon = new_event(base, -1, 0, on_soon, async);
    async->timer = new_event(base, timer, EV_READ, on_timer, async);
    async->timer_ns = TL_NEVER;
    *opened = async;
    return TL_OK;
}

void tl_async_close(struct tl_async *async) {
    if (async != NULL) {
        async->closing = true;
        if (!async->in_core) {
            turn(async);
        }
    }
}

void tl_async_close_and_wait(struct tl_async *async, int64_t patience_ns) {
    say_bye(async);
    int64_t until_ns = now_ns() + patience_ns;
    while (!TAILQ_EMPTY(tl_core_links(async->core)) && now_ns() < until_ns) {
        wake_by(async, until_ns);
        event_base_loop(async->network.loop, EVLOOP_ONCE);
    }
    destroy(async);
}

uint64_t tl_async_submit(struct tl_async *async, const struct tl_core_order *order,
                         tl_done_fn *done, void *context) {
    ask_for_turn(async);
    return tl_core_submit(async->core, order, done, context);
}

void tl_async_cancel(struct tl_async *async, uint64_t call) {
    ask_for_turn(async);
    tl_core_cancel(async->core, call);
}

bool tl_async_cluster_id(struct tl_async *async, char id[TL_CLUSTER_ID_SIZE]) {
    const char *cluster = tl_core_cluster(async->core);
    snprintf(id, TL_CLUSTER_ID_SIZE, "%s", cluster != NULL ? cluster : "");
    return cluster != NULL;
}

int64_t tl_async_trusted_until_ns(const struct tl_async *async, uint64_t hold) {
    return tl_core_trusted_until_ns(async->core, hold);
}

int64_t tl_async_ms_until(int64_t until_ns) {
    return tl_max(0, tl_sub_clamped(until_ns, now_ns()) / TL_MILLISECOND_NS);
}

int64_t tl_async_trusted_ms(struct tl_async *async, uint64_t hold) {
    return tl_async_ms_until(tl_async_trusted_until_ns(async, hold));
}

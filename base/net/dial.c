#include "base/net/dial.h"

#include <errno.h>
#include <event2/event.h>
#include <stdio.h>
#include <unistd.h>

#include "base/mem.h"

/* How long one address has before the next is tried beside it, and a look-up before the last answer
 * is used. */
enum { HEAD_START_US = 200000 };

struct reason {
    char text[TL_STREAM_REASON_SIZE];
};

struct tl_dial {
    const struct tl_network *network;
    tl_dialled *dialled;
    void *context;
    struct tl_address_parts parts;
    struct tl_lookup lookup;
    struct event *timer;

    size_t tried;
    size_t pending;
    struct event *attempts[TL_ENDPOINTS_MAX]; /* each owns its descriptor; or NULL */

    struct tl_stream stream; /* of the first that connected */
    struct event *ready;     /* for its handshake */
    struct reason failure;   /* the latest */
    int error;
};

static void note(struct tl_dial *dial, const char *what, const char *why) {
    snprintf(dial->failure.text, sizeof dial->failure.text, "%s%.200s", what, why);
}

static void note_errno(struct tl_dial *dial, int error) {
    char room[128];
    dial->error = error;
    note(dial, "", strerror_r(error, room, sizeof room));
}

/* Returns its descriptor, still open. */
static int end_attempt(struct tl_dial *dial, size_t index) {
    int descriptor = event_get_fd(dial->attempts[index]);
    event_free(dial->attempts[index]);
    dial->attempts[index] = NULL;
    dial->pending--;
    return descriptor;
}

static void stop_trying(struct tl_dial *dial) {
    evtimer_del(dial->timer);
    for (size_t i = 0; i < dial->tried; i++) {
        if (dial->attempts[i] != NULL) {
            close(end_attempt(dial, i));
        }
    }
}

void tl_dial_cancel(struct tl_dial *dial) {
    tl_lookup_stop(&dial->lookup);
    stop_trying(dial);
    event_free(dial->timer);
    if (dial->ready != NULL) {
        event_free(dial->ready);
    }
    tl_stream_close(&dial->stream);
    free(dial);
}

static void finish(struct tl_dial *dial, bool connected, bool refused) {
    struct reason failure = dial->failure;
    struct tl_dial_outcome outcome = {.stream.descriptor = -1,
                                      .failure = failure.text,
                                      .error = dial->error,
                                      .refused = refused,
                                      .unresolved = dial->tried == 0};
    if (connected) {
        outcome = (struct tl_dial_outcome){.stream = dial->stream};
        dial->stream = (struct tl_stream){.descriptor = -1};
    }
    tl_dialled *dialled = dial->dialled;
    void *context = dial->context;
    tl_dial_cancel(dial);
    dialled(context, outcome);
}

static struct event *await(struct tl_dial *dial, int descriptor, short events,
                           event_callback_fn callback) {
    struct event *event = event_new(dial->network->loop, descriptor, events, callback, dial);
    TL_ASSERT(event != NULL);
    event_add(event, NULL);
    return event;
}

static void shake_hands(evutil_socket_t descriptor, short events, void *argument) {
    (void)events;
    struct tl_dial *dial = argument;
    if (dial->ready != NULL) {
        event_free(dial->ready);
        dial->ready = NULL;
    }
    enum tl_handshake step = tl_stream_shake_hands(&dial->stream);
    if (step == TL_HANDSHAKE_READS || step == TL_HANDSHAKE_WRITES) {
        dial->ready =
            await(dial, descriptor, step == TL_HANDSHAKE_READS ? EV_READ : EV_WRITE, shake_hands);
        return;
    }
    if (step != TL_HANDSHAKE_DONE) {
        note(dial, "", tl_stream_failure(&dial->stream));
    }
    finish(dial, step == TL_HANDSHAKE_DONE, step == TL_HANDSHAKE_REFUSED);
}

static void try_next(struct tl_dial *dial);

static void on_attempt_over(evutil_socket_t descriptor, short events, void *argument) {
    struct tl_dial *dial = argument;
    size_t index = 0;
    while (dial->attempts[index] == NULL || event_get_fd(dial->attempts[index]) != descriptor) {
        index++;
    }
    end_attempt(dial, index);
    int error = 0;
    getsockopt(descriptor, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    if (error != 0) {
        close(descriptor);
        note_errno(dial, error);
        try_next(dial);
        return;
    }
    stop_trying(dial);
    dial->stream.descriptor = descriptor;
    if (dial->network->tls == NULL) {
        finish(dial, true, false);
    } else {
        tl_stream_secure(&dial->stream, tl_tls_connect(dial->network->tls, dial->parts.host));
        shake_hands(descriptor, events, dial);
    }
}

static void set_timer(struct tl_dial *dial, int delay_us) {
    evtimer_add(dial->timer, &(struct timeval){.tv_usec = delay_us});
}

/* If nothing is left, the timer tells the caller. */
static void try_next(struct tl_dial *dial) {
    const struct tl_endpoints *endpoints = &dial->lookup.endpoints;
    while (dial->tried < endpoints->count) {
        size_t index = dial->tried++;
        int descriptor = tl_endpoint_dial(&endpoints->items[index]);
        if (descriptor >= 0) {
            dial->attempts[index] = await(dial, descriptor, EV_WRITE, on_attempt_over);
            dial->pending++;
            break;
        }
        note_errno(dial, errno);
    }
    if (dial->pending == 0) {
        set_timer(dial, 0);
    } else if (dial->tried < endpoints->count) {
        set_timer(dial, HEAD_START_US);
    }
}

static void on_timer(evutil_socket_t descriptor, short events, void *argument) {
    (void)descriptor;
    (void)events;
    struct tl_dial *dial = argument;
    tl_lookup_stop(&dial->lookup);
    if (dial->pending == 0 && dial->tried == dial->lookup.endpoints.count) {
        finish(dial, false, false);
    } else {
        try_next(dial);
    }
}

static void on_answered(struct tl_lookup *lookup) {
    struct tl_dial *dial = TL_OWNER(lookup, struct tl_dial, lookup);
    if (lookup->endpoints.count == 0) {
        note(dial, "cannot resolve its name: ", lookup->failure);
    }
    try_next(dial);
}

struct tl_dial *tl_dial_start(const struct tl_network *network, const char *address,
                              tl_dialled *dialled, void *context) {
    struct tl_dial *dial = TL_NEW(struct tl_dial);
    dial->network = network;
    dial->dialled = dialled;
    dial->context = context;
    dial->stream.descriptor = -1;
    dial->lookup.answered = on_answered;
    dial->timer = evtimer_new(network->loop, on_timer, dial);
    TL_ASSERT(dial->timer != NULL);
    struct tl_fault fault;
    if (!tl_address_parse(address, &dial->parts, &fault)) {
        note(dial, "", fault.message);
        try_next(dial);
    } else if (tl_resolver_ask(network->resolver, &dial->parts, &dial->lookup)) {
        on_answered(&dial->lookup);
    } else if (dial->lookup.endpoints.count > 0) {
        set_timer(dial, HEAD_START_US);
    }
    return dial;
}

bool tl_dial_is_looking_up(const struct tl_dial *dial) {
    return dial->lookup.waiting;
}

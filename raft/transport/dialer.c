#include "raft/transport/dialer.h"

#include <endian.h>
#include <event2/event.h>
#include <stdio.h>

#include "base/host.h"
#include "base/log.h"
#include "base/mem.h"
#include "base/net/dial.h"
#include "base/number.h"
#include "raft/transport/wire.h"

#define REDIAL_NS (20 * TL_MILLISECOND_NS)
/* A handshake that fails costs both ends more than a refused connection. */
#define REDIAL_REFUSED_NS (250 * TL_MILLISECOND_NS)
#define COMPLAINT_INTERVAL_NS (10 * TL_SECOND_NS)

enum { PEERS_MAX = 32 };

/* A message of any size is taken while less than this is waiting. */
static const size_t backlog_bytes_max[TL_LANE_COUNT] = {
    [TL_LANE_LOG] = (size_t)8 * 1024 * 1024,
    [TL_LANE_URGENT] = (size_t)16 * 1024,
};

struct link {
    struct peer *peer;
    struct tl_dial *dial;    /* or NULL */
    struct tl_stream stream; /* while it has events */
    struct event *readable;
    struct event *writable; /* pending while there is something to send */
    struct tl_buf backlog;
    bool heard;
    unsigned silent_sweeps;
    int64_t next_dial_ns;
};

struct peer {
    struct tl_dialer *dialer;
    char address[TL_ADDRESS_SIZE];
    int64_t next_complaint_ns;
    uint64_t last_use;
    struct link links[TL_LANE_COUNT];
};

struct tl_dialer {
    struct tl_network network;
    const char *own_address; /* under TLS */
    uint64_t uses;
    size_t count;
    struct peer peers[PEERS_MAX];
};

static bool is_open(const struct link *link) {
    return link->dial != NULL || link->readable != NULL;
}

static void hang_up(struct link *link) {
    if (link->dial != NULL) {
        tl_dial_cancel(link->dial);
    }
    if (link->readable != NULL) {
        event_free(link->readable);
        event_free(link->writable);
        tl_stream_close(&link->stream);
    }
    tl_buf_free(&link->backlog);
    *link = (struct link){.peer = link->peer, .next_dial_ns = link->next_dial_ns};
}

static void hang_up_all(struct peer *peer) {
    for (size_t lane = 0; lane < TL_LANE_COUNT; lane++) {
        hang_up(&peer->links[lane]);
    }
}

/* For trouble that an operator must mend. */
static void complain(struct link *link, const char *why) {
    struct peer *peer = link->peer;
    int64_t now_ns = tl_monotonic_ns();
    link->next_dial_ns = now_ns + REDIAL_REFUSED_NS;
    if (now_ns >= peer->next_complaint_ns) {
        peer->next_complaint_ns = now_ns + COMPLAINT_INTERVAL_NS;
        tl_log(TL_LOG_WARNING, "cannot reach the peer %s: %s", peer->address, why);
    }
}

static void on_broken(struct link *link) {
    if (tl_stream_failure(&link->stream) != NULL) {
        complain(link, tl_stream_failure(&link->stream));
    } else if (link->stream.cipher != NULL && !link->heard) {
        complain(link, "it hung up after the TLS handshake; its log may say why");
    }
    hang_up(link);
}

static void on_readable(evutil_socket_t descriptor, short what, void *context) {
    struct link *link = context;
    (void)descriptor;
    (void)what;
    char signs_of_life[TL_STREAM_ROOM_MIN];
    ssize_t size = tl_stream_receive(&link->stream, signs_of_life, sizeof signs_of_life);
    if (size > 0) {
        link->heard = true;
        link->silent_sweeps = 0;
    } else if (size == 0 || !tl_wire_would_block()) {
        on_broken(link);
    }
}

static void flush(struct link *link) {
    ssize_t size = tl_stream_send(&link->stream, link->backlog.data, link->backlog.size);
    if (size < 0 && !tl_wire_would_block()) {
        on_broken(link);
        return;
    }
    tl_buf_consume(&link->backlog, size > 0 ? (size_t)size : 0);
    if (link->backlog.size > 0 || tl_stream_has_output(&link->stream)) {
        event_add(link->writable, NULL);
    } else {
        event_del(link->writable);
    }
}

static void on_writable(evutil_socket_t descriptor, short what, void *link) {
    (void)descriptor;
    (void)what;
    flush(link);
}

static void on_dialled(void *context, struct tl_dial_outcome outcome) {
    struct link *link = context;
    link->dial = NULL;
    if (outcome.failure != NULL) {
        if (outcome.refused || outcome.unresolved) {
            complain(link, outcome.failure);
        }
        hang_up(link);
        return;
    }
    struct event_base *loop = link->peer->dialer->network.loop;
    int descriptor = outcome.stream.descriptor;
    link->stream = outcome.stream;
    link->silent_sweeps = 0;
    link->readable = event_new(loop, descriptor, EV_READ | EV_PERSIST, on_readable, link);
    link->writable = event_new(loop, descriptor, EV_WRITE | EV_PERSIST, on_writable, link);
    TL_ASSERT(link->readable != NULL && link->writable != NULL);
    event_add(link->readable, NULL);
    flush(link);
}

/* A plain connection that keeps up takes the message without a copy. */
static void send_frame(struct link *link, struct tl_str message) {
    uint32_t head = htole32((uint32_t)message.size);
    struct iovec parts[] = {{&head, sizeof head}, {(void *)message.data, message.size}};
    bool keeps_up = link->readable != NULL && link->backlog.size == 0;
    size_t sent = 0;
    if (keeps_up && link->stream.cipher == NULL) {
        struct msghdr frame = {.msg_iov = parts, .msg_iovlen = TL_COUNT(parts)};
        ssize_t size = sendmsg(link->stream.descriptor, &frame, MSG_NOSIGNAL);
        sent = size > 0 ? (size_t)size : 0;
    }
    for (size_t i = 0; i < TL_COUNT(parts); i++) {
        if (sent < parts[i].iov_len) {
            tl_buf_append(&link->backlog, (char *)parts[i].iov_base + sent,
                          parts[i].iov_len - sent);
        }
        sent -= sent < parts[i].iov_len ? sent : parts[i].iov_len;
    }
    if (keeps_up && link->backlog.size > 0) {
        flush(link);
    }
}

static bool dial(struct link *link) {
    const struct tl_dialer *dialer = link->peer->dialer;
    int64_t now_ns = tl_monotonic_ns();
    if (now_ns < link->next_dial_ns) {
        return false;
    }
    link->next_dial_ns = now_ns + REDIAL_NS;
    link->dial = tl_dial_start(&dialer->network, link->peer->address, on_dialled, link);
    tl_buf_append(&link->backlog, TL_WIRE_PREFACE, TL_WIRE_PREFACE_SIZE);
    if (dialer->network.tls != NULL) {
        send_frame(link, tl_str_of(dialer->own_address));
    }
    return true;
}

/* When the table is full, the peer that was used longest ago makes room. */
static struct peer *peer_at(struct tl_dialer *dialer, const char *address) {
    struct peer *peer = &dialer->peers[0];
    for (size_t i = 0; i < dialer->count; i++) {
        if (strcmp(dialer->peers[i].address, address) == 0) {
            return &dialer->peers[i];
        }
        if (dialer->peers[i].last_use < peer->last_use) {
            peer = &dialer->peers[i];
        }
    }
    if (dialer->count < PEERS_MAX) {
        peer = &dialer->peers[dialer->count++];
    } else {
        hang_up_all(peer);
    }
    *peer = (struct peer){.dialer = dialer};
    snprintf(peer->address, sizeof peer->address, "%s", address);
    for (size_t lane = 0; lane < TL_LANE_COUNT; lane++) {
        peer->links[lane].peer = peer;
    }
    return peer;
}

void tl_dialer_send(struct tl_dialer *dialer, const char *address, enum tl_lane lane,
                    struct tl_str message) {
    if (message.size > TL_WIRE_MESSAGE_MAX) {
        tl_log(TL_LOG_ERROR, "cannot send %zu bytes to %s: a snapshot or entry may have at most %d",
               message.size, address, TL_WIRE_MESSAGE_MAX);
        return;
    }
    struct peer *peer = peer_at(dialer, address);
    struct link *link = &peer->links[lane];
    peer->last_use = ++dialer->uses;
    if ((is_open(link) || dial(link)) && link->backlog.size < backlog_bytes_max[lane]) {
        send_frame(link, message);
    }
}

static void sweep(struct link *link) {
    if (!is_open(link)) {
        return;
    }
    if (++link->silent_sweeps > TL_WIRE_SILENT_SWEEPS_MAX) {
        if (link->dial != NULL && tl_dial_is_looking_up(link->dial)) {
            complain(link, "the look-up of its name has not ended");
        }
        hang_up(link);
    } else if (link->backlog.size == 0) {
        send_frame(link, TL_STR(""));
    }
}

void tl_dialer_sweep(struct tl_dialer *dialer) {
    for (size_t i = 0; i < dialer->count; i++) {
        for (size_t lane = 0; lane < TL_LANE_COUNT; lane++) {
            sweep(&dialer->peers[i].links[lane]);
        }
    }
}

struct tl_dialer *tl_dialer_open(struct event_base *loop) {
    struct tl_dialer *dialer = TL_NEW(struct tl_dialer);
    dialer->network = (struct tl_network){.loop = loop, .resolver = tl_resolver_open(loop)};
    return dialer;
}

void tl_dialer_secure(struct tl_dialer *dialer, struct tl_tls *tls, const char *address) {
    dialer->network.tls = tls;
    dialer->own_address = address;
}

void tl_dialer_close(struct tl_dialer *dialer) {
    for (size_t i = 0; i < dialer->count; i++) {
        hang_up_all(&dialer->peers[i]);
    }
    tl_resolver_close(dialer->network.resolver);
    free(dialer);
}

#include "raft/dialer.h"

#include <endian.h>
#include <event2/event.h>
#include <stdio.h>
#include <unistd.h>

#include "base/host.h"
#include "base/log.h"
#include "base/mem.h"
#include "base/number.h"
#include "raft/wire.h"

#define REDIAL_NS (20 * TL_MILLISECOND_NS)
#define RESOLVE_AGAIN_NS (5 * TL_SECOND_NS)

enum { PEERS_MAX = 32 };

/* A message of any size is taken while less than this is waiting. */
static const size_t backlog_bytes_max[TL_LANE_COUNT] = {
    [TL_LANE_LOG] = (size_t)8 * 1024 * 1024,
    [TL_LANE_URGENT] = (size_t)16 * 1024,
};

struct link {
    int descriptor; /* or -1 */
    struct event *readable;
    struct event *writable; /* pending while `backlog` is not empty */
    struct tl_buf backlog;
    unsigned silent_sweeps;
    int64_t next_dial_ns;
};

struct peer {
    char address[TL_ADDRESS_SIZE];
    struct tl_endpoint endpoint; /* of size 0 until it is resolved */
    int64_t next_resolve_ns;
    uint64_t last_use;
    struct link links[TL_LANE_COUNT];
};

struct tl_dialer {
    struct event_base *loop;
    uint64_t uses;
    size_t count;
    struct peer peers[PEERS_MAX];
};

static void hang_up(struct link *link) {
    if (link->descriptor >= 0) {
        event_free(link->readable);
        event_free(link->writable);
        close(link->descriptor);
        tl_buf_free(&link->backlog);
        *link = (struct link){.descriptor = -1, .next_dial_ns = link->next_dial_ns};
    }
}

static void hang_up_all(struct peer *peer) {
    for (size_t lane = 0; lane < TL_LANE_COUNT; lane++) {
        hang_up(&peer->links[lane]);
    }
}

static void on_readable(evutil_socket_t descriptor, short what, void *context) {
    struct link *link = context;
    (void)what;
    char signs_of_life[64];
    ssize_t size = recv(descriptor, signs_of_life, sizeof signs_of_life, 0);
    if (size > 0) {
        link->silent_sweeps = 0;
    } else if (size == 0 || !tl_wire_would_block()) {
        hang_up(link);
    }
}

static void on_writable(evutil_socket_t descriptor, short what, void *context) {
    struct link *link = context;
    (void)what;
    ssize_t size = send(descriptor, link->backlog.data, link->backlog.size, MSG_NOSIGNAL);
    if (size >= 0) {
        tl_buf_consume(&link->backlog, (size_t)size);
        if (link->backlog.size == 0) {
            event_del(link->writable);
        }
    } else if (!tl_wire_would_block()) {
        hang_up(link);
    }
}

static bool resolve(struct peer *peer, int64_t now_ns) {
    if (peer->endpoint.size == 0 && now_ns >= peer->next_resolve_ns) {
        struct tl_fault fault;
        if (!tl_endpoint_resolve(peer->address, &peer->endpoint, &fault)) {
            tl_log(TL_LOG_WARNING, "cannot reach a peer: %s", fault.message);
            peer->next_resolve_ns = tl_monotonic_ns() + RESOLVE_AGAIN_NS;
        }
    }
    return peer->endpoint.size > 0;
}

static bool dial(struct event_base *loop, struct peer *peer, struct link *link) {
    int64_t now_ns = tl_monotonic_ns();
    if (now_ns < link->next_dial_ns || !resolve(peer, now_ns)) {
        return false;
    }
    link->next_dial_ns = now_ns + REDIAL_NS;
    link->descriptor = tl_endpoint_dial(&peer->endpoint);
    if (link->descriptor < 0) {
        return false;
    }
    link->readable = event_new(loop, link->descriptor, EV_READ | EV_PERSIST, on_readable, link);
    link->writable = event_new(loop, link->descriptor, EV_WRITE | EV_PERSIST, on_writable, link);
    TL_ASSERT(link->readable != NULL && link->writable != NULL);
    tl_buf_append(&link->backlog, TL_WIRE_PREFACE, TL_WIRE_PREFACE_SIZE);
    event_add(link->readable, NULL);
    event_add(link->writable, NULL);
    return true;
}

static void send_frame(struct link *link, struct tl_str message) {
    uint32_t head = htole32((uint32_t)message.size);
    struct iovec parts[] = {{&head, sizeof head}, {(void *)message.data, message.size}};
    size_t sent = 0;
    if (link->backlog.size == 0) {
        struct msghdr frame = {.msg_iov = parts, .msg_iovlen = TL_COUNT(parts)};
        ssize_t size = sendmsg(link->descriptor, &frame, MSG_NOSIGNAL);
        if (size < 0 && !tl_wire_would_block()) {
            hang_up(link);
            return;
        }
        sent = size > 0 ? (size_t)size : 0;
    }
    for (size_t i = 0; i < TL_COUNT(parts); i++) {
        if (sent < parts[i].iov_len) {
            tl_buf_append(&link->backlog, (char *)parts[i].iov_base + sent,
                          parts[i].iov_len - sent);
            event_add(link->writable, NULL);
        }
        sent -= sent < parts[i].iov_len ? sent : parts[i].iov_len;
    }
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
    *peer = (struct peer){0};
    snprintf(peer->address, sizeof peer->address, "%s", address);
    for (size_t lane = 0; lane < TL_LANE_COUNT; lane++) {
        peer->links[lane].descriptor = -1;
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
    if ((link->descriptor >= 0 || dial(dialer->loop, peer, link)) &&
        link->backlog.size < backlog_bytes_max[lane]) {
        send_frame(link, message);
    }
}

static void sweep(struct link *link) {
    if (link->descriptor < 0) {
        return;
    }
    if (++link->silent_sweeps > TL_WIRE_SILENT_SWEEPS_MAX) {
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
    dialer->loop = loop;
    return dialer;
}

void tl_dialer_close(struct tl_dialer *dialer) {
    for (size_t i = 0; i < dialer->count; i++) {
        hang_up_all(&dialer->peers[i]);
    }
    free(dialer);
}

#include "node/sockets.h"

#include <errno.h>
#include <event2/event_struct.h>
#include <sys/queue.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "base/host.h"
#include "base/log.h"
#include "base/mem.h"
#include "base/number.h"
#include "net/tls.h"
#include "node/opening.h"

#define COMPLAINT_INTERVAL_NS (10 * TL_SECOND_NS)

enum {
    READ_SIZE = 64 * 1024,
    /* Closing with input unread resets the connection, which can destroy the last reply. So a
     * finished connection is drained until its client closes, for at most this long. */
    DRAIN_S = 2,
    /* From accepting a connection to the end of its handshake. */
    HANDSHAKE_S = 5,
    /* A step may take a millisecond, and a crowd must not delay the heartbeats. */
    HANDSHAKE_STEPS_PER_PASS = 8,
    /* Descriptors that clients may not take, so that peers and the disk still get theirs. */
    DESCRIPTORS_RESERVED = 64,
};

enum stage {
    STAGE_NEW,     /* nothing has been read */
    STAGE_OPENING, /* under TLS, it has begun in plain text */
    STAGE_SHAKING, /* hands */
    STAGE_SECURED, /* and nothing has been read since */
    STAGE_LINKED,
    STAGE_DRAINING,
};

struct connection {
    struct tl_sockets *sockets;
    struct tl_stream stream;
    char *address;
    enum stage stage;
    bool is_pg;
    struct tl_buf opening;
    struct tl_link *link; /* only in STAGE_LINKED */
    bool reading, writing;
    struct event readable, writable, overdue;
    TAILQ_ENTRY(connection) in_all;
    TAILQ_ENTRY(connection) in_idle;
};

struct tl_sockets {
    struct event_base *loop;
    struct tl_node *node;
    struct tl_system *system;
    TAILQ_HEAD(, connection) all;
    TAILQ_HEAD(, connection) idle; /* those without a link, the oldest first */
    size_t count;
    size_t count_max;
    bool speaks_pg;
    struct tl_tls *tls;       /* or NULL */
    unsigned handshake_steps; /* in this pass */
    bool heard;               /* a client, in this pass */
    int64_t next_complaint_ns;
    char buffer[READ_SIZE];
};

static void set_idle(struct connection *connection, bool idle) {
    struct tl_sockets *sockets = connection->sockets;
    if (idle) {
        TAILQ_INSERT_TAIL(&sockets->idle, connection, in_idle);
    } else {
        TAILQ_REMOVE(&sockets->idle, connection, in_idle);
    }
}

/* Returns the stream, still open. */
static struct tl_stream forget(struct connection *connection) {
    struct tl_stream stream = connection->stream;
    event_del(&connection->readable);
    event_del(&connection->writable);
    event_del(&connection->overdue);
    if (connection->link != NULL) {
        tl_link_close(connection->link);
    } else {
        set_idle(connection, false);
    }
    TAILQ_REMOVE(&connection->sockets->all, connection, in_all);
    connection->sockets->count--;
    free(connection->address);
    tl_buf_free(&connection->opening);
    free(connection);
    return stream;
}

static void hang_up(struct connection *connection) {
    struct tl_stream stream = forget(connection);
    tl_stream_close(&stream);
}

static void watch(struct event *event, bool *watched, bool wanted) {
    if (wanted && !*watched) {
        event_add(event, NULL);
    } else if (!wanted && *watched) {
        event_del(event);
    }
    *watched = wanted;
}

static bool is_passing(ssize_t result) {
    return result < 0 && (errno == EAGAIN || errno == EINTR);
}

static void complain(const struct connection *connection, const char *why) {
    struct tl_sockets *sockets = connection->sockets;
    int64_t now_ns = tl_monotonic_ns();
    if (now_ns >= sockets->next_complaint_ns) {
        sockets->next_complaint_ns = now_ns + COMPLAINT_INTERVAL_NS;
        tl_log(TL_LOG_WARNING, "closed a connection from %s: %s", connection->address, why);
    }
}

static void begin_draining(struct connection *connection) {
    if (connection->link != NULL) {
        tl_link_close(connection->link);
        connection->link = NULL;
        set_idle(connection, true);
    }
    connection->stage = STAGE_DRAINING;
    tl_stream_end_output(&connection->stream);
    watch(&connection->writable, &connection->writing, false);
    watch(&connection->readable, &connection->reading, true);
    evtimer_add(&connection->overdue, &(struct timeval){.tv_sec = DRAIN_S});
}

static void flush(struct connection *connection) {
    struct tl_link *link = connection->link;
    struct tl_str output = tl_link_output(link);
    ssize_t sent = tl_stream_send(&connection->stream, output.data, output.size);
    if (sent < 0 && !is_passing(sent)) {
        hang_up(connection);
        return;
    }
    if (output.size > 0) {
        tl_link_sent(link, sent > 0 ? (size_t)sent : 0);
    }
    bool encrypted_waits = tl_stream_has_output(&connection->stream);
    if (tl_link_is_finished(link) && !encrypted_waits) {
        begin_draining(connection);
        return;
    }
    watch(&connection->writable, &connection->writing,
          encrypted_waits || tl_link_output(link).size > 0);
    watch(&connection->readable, &connection->reading, tl_link_wants_input(link));
}

/* A start-up message begins with its length, whose first byte is 0. */
static void learn_protocol(struct connection *connection, char first) {
    connection->is_pg |= connection->sockets->speaks_pg && first == 0;
}

static void open_link(struct connection *connection) {
    set_idle(connection, false);
    connection->stage = STAGE_LINKED;
    connection->link = (connection->is_pg ? tl_link_open_pg : tl_link_open)(
        connection->sockets->node, connection, connection->address);
}

static void shake_hands(struct connection *connection) {
    struct tl_sockets *sockets = connection->sockets;
    if (++sockets->handshake_steps > HANDSHAKE_STEPS_PER_PASS) {
        return;
    }
    enum tl_handshake step = tl_stream_shake_hands(&connection->stream);
    watch(&connection->writable, &connection->writing, step == TL_HANDSHAKE_WRITES);
    watch(&connection->readable, &connection->reading, step != TL_HANDSHAKE_WRITES);
    if (step == TL_HANDSHAKE_BROKEN) {
        hang_up(connection);
    } else if (step == TL_HANDSHAKE_REFUSED) {
        complain(connection, tl_stream_failure(&connection->stream));
        begin_draining(connection);
    } else if (step != TL_HANDSHAKE_DONE) {
        return;
    } else if (!connection->is_pg && tl_tls_is_peer(tl_stream_ssl(&connection->stream))) {
        tl_system_adopt_secure(sockets->system, forget(connection));
    } else {
        connection->stage = STAGE_SECURED;
        evtimer_del(&connection->overdue);
    }
}

static void begin_handshake(struct connection *connection) {
    connection->stage = STAGE_SHAKING;
    tl_stream_secure(&connection->stream, tl_tls_accept(connection->sockets->tls));
}

/* An answer is small and the connection new, so one that does not fit is the client's loss. */
static void read_opening(struct connection *connection) {
    struct tl_buf *opening = &connection->opening;
    ssize_t size = tl_stream_receive(&connection->stream, tl_buf_reserve(opening, TL_OPENING_SIZE),
                                     TL_OPENING_SIZE);
    if (size <= 0) {
        if (!is_passing(size)) {
            hang_up(connection);
        }
        return;
    }
    opening->size += (size_t)size;
    struct tl_buf answer = {0};
    enum tl_opening verdict = (connection->is_pg ? tl_opening_judge_pg : tl_opening_judge_rpc)(
        tl_buf_str(opening), &answer);
    tl_stream_send(&connection->stream, answer.data, answer.size);
    tl_buf_free(&answer);
    switch (verdict) {
    case TL_OPENING_PARTIAL:
        return;
    case TL_OPENING_DECLINED:
        break;
    case TL_OPENING_TLS:
        begin_handshake(connection);
        break;
    case TL_OPENING_CANCEL:
        open_link(connection);
        tl_link_receive(connection->link, tl_buf_str(opening));
        break;
    case TL_OPENING_REFUSED:
        begin_draining(connection);
        break;
    }
    tl_buf_free(opening);
}

/* Looks at the first byte. Returns whether the connection is now a client's. */
static bool identify(struct connection *connection) {
    struct tl_sockets *sockets = connection->sockets;
    unsigned char first;
    ssize_t size = recv(connection->stream.descriptor, &first, 1, MSG_PEEK);
    if (size <= 0) {
        if (!is_passing(size)) {
            hang_up(connection);
        }
        return false;
    }
    bool is_peer = first == TL_PEER_FIRST_BYTE && !connection->is_pg;
    learn_protocol(connection, (char)first);
    if (sockets->tls == NULL && is_peer) {
        tl_system_adopt(sockets->system, forget(connection).descriptor);
    } else if (sockets->tls == NULL) {
        if (first == TL_TLS_FIRST_BYTE) {
            complain(connection, "it speaks TLS, and this node has no --tls-cert");
        }
        open_link(connection);
        return true;
    } else if (is_peer) {
        complain(connection, "it is a peer without TLS; give every member a certificate");
        hang_up(connection);
    } else if (first == TL_TLS_FIRST_BYTE) {
        begin_handshake(connection);
    } else {
        connection->stage = STAGE_OPENING;
    }
    return false;
}

static void drain(struct connection *connection) {
    ssize_t size = recv(connection->stream.descriptor, connection->sockets->buffer, READ_SIZE, 0);
    if (size <= 0 && !is_passing(size)) {
        hang_up(connection);
    }
}

static void read_requests(struct connection *connection) {
    char *buffer = connection->sockets->buffer;
    ssize_t size = tl_stream_receive(&connection->stream, buffer, READ_SIZE);
    if (size > 0) {
        connection->sockets->heard = true;
        if (connection->link == NULL) {
            learn_protocol(connection, buffer[0]);
            open_link(connection);
        }
        tl_link_receive(connection->link, (struct tl_str){buffer, (size_t)size});
    } else if (size == 0 && connection->link != NULL) {
        tl_link_end_input(connection->link);
    } else if (!is_passing(size)) {
        hang_up(connection);
    }
}

static void on_readable(evutil_socket_t descriptor, short events, void *context) {
    (void)descriptor;
    (void)events;
    struct connection *connection = context;
    switch (connection->stage) {
    case STAGE_NEW:
        if (identify(connection)) {
            read_requests(connection);
        }
        break;
    case STAGE_OPENING:
        read_opening(connection);
        break;
    case STAGE_SHAKING:
        shake_hands(connection);
        break;
    case STAGE_SECURED:
    case STAGE_LINKED:
        read_requests(connection);
        break;
    case STAGE_DRAINING:
        drain(connection);
        break;
    }
}

static void on_writable(evutil_socket_t descriptor, short events, void *context) {
    (void)descriptor;
    (void)events;
    struct connection *connection = context;
    (connection->stage == STAGE_SHAKING ? shake_hands : flush)(connection);
}

static void on_overdue(evutil_socket_t descriptor, short events, void *connection) {
    (void)descriptor;
    (void)events;
    hang_up(connection);
}

void tl_sockets_add(struct tl_sockets *sockets, int descriptor, const char *address,
                    enum tl_port port) {
    /* It may be a peer, so it is let in at the cost of the connection that has longest said
     * nothing. */
    if (sockets->count >= sockets->count_max && !TAILQ_EMPTY(&sockets->idle)) {
        hang_up(TAILQ_FIRST(&sockets->idle));
    }
    struct connection *connection = TL_NEW(struct connection);
    connection->sockets = sockets;
    connection->stream.descriptor = descriptor;
    connection->is_pg = port == TL_PORT_PG;
    connection->address = tl_copy(tl_str_of(address));
    event_assign(&connection->readable, sockets->loop, descriptor, EV_READ | EV_PERSIST,
                 on_readable, connection);
    event_assign(&connection->writable, sockets->loop, descriptor, EV_WRITE | EV_PERSIST,
                 on_writable, connection);
    evtimer_assign(&connection->overdue, sockets->loop, on_overdue, connection);
    if (sockets->tls != NULL) {
        evtimer_add(&connection->overdue, &(struct timeval){.tv_sec = HANDSHAKE_S});
    }
    TAILQ_INSERT_TAIL(&sockets->all, connection, in_all);
    sockets->count++;
    set_idle(connection, true);
    watch(&connection->readable, &connection->reading, true);
    /* A client that vanishes without a word must not keep its session's holds for ever. */
    setsockopt(descriptor, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
}

bool tl_sockets_flush(struct tl_sockets *sockets) {
    bool heard = sockets->heard;
    sockets->heard = false;
    sockets->handshake_steps = 0;
    struct connection *connection;
    while ((connection = tl_node_next_stirred(sockets->node)) != NULL) {
        flush(connection);
    }
    return heard;
}

static size_t descriptors_allowed(void) {
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < UINT32_MAX ? limit.rlim_cur
                                                                                : UINT32_MAX;
}

uint32_t tl_sockets_clients_max(void) {
    size_t allowed = descriptors_allowed();
    return (uint32_t)(allowed > 2 * (size_t)DESCRIPTORS_RESERVED ? allowed - DESCRIPTORS_RESERVED
                                                                 : allowed / 2);
}

struct tl_sockets *tl_sockets_open(struct event_base *loop, struct tl_node *node,
                                   struct tl_system *system, uint32_t clients_max, bool speaks_pg,
                                   struct tl_tls *tls) {
    struct tl_sockets *sockets = TL_NEW(struct tl_sockets);
    sockets->loop = loop;
    sockets->node = node;
    sockets->system = system;
    sockets->speaks_pg = speaks_pg;
    sockets->tls = tls;
    sockets->count_max = clients_max + (size_t)DESCRIPTORS_RESERVED / 4;
    TAILQ_INIT(&sockets->all);
    TAILQ_INIT(&sockets->idle);
    return sockets;
}

void tl_sockets_close(struct tl_sockets *sockets) {
    for (struct connection *connection = TAILQ_FIRST(&sockets->all), *next; connection != NULL;
         connection = next) {
        next = TAILQ_NEXT(connection, in_all);
        hang_up(connection);
    }
    free(sockets);
}

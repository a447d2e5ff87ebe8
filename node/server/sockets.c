#include "node/server/socket_state.h"

#include <sys/resource.h>
#include <sys/socket.h>

#include "base/host.h"
#include "base/mem.h"
#include "base/number.h"

enum {
    /* Closing with input unread resets the connection, which can destroy the last reply. So a
     * finished connection is drained until its client closes, for at most this long. */
    DRAIN_S = 2,
    /* From accepting a connection to the end of its handshake, and to its login. */
    HANDSHAKE_S = 5,
    LOGIN_S = 10,
    /* Between looks at a connection whose end would raise no event. */
    CHECKUP_S = 2,
    /* Descriptors that clients may not take, so that peers, HTTP and the disk still get theirs. */
    DESCRIPTORS_RESERVED = 128,
    /* Sockets beyond --max-connections, for the admin and for connections that have no slot yet.
     * There are as many as the descriptors allow. */
    SPARE_SOCKETS_MIN = 64,
    SPARE_SOCKETS_MAX = 1024,
};

static void set_idle(struct tl_socket *sock, bool idle) {
    struct tl_sockets *sockets = sock->sockets;
    if (idle && !sock->idle) {
        TAILQ_INSERT_TAIL(&sockets->idle, sock, in_idle);
    } else if (!idle && sock->idle) {
        TAILQ_REMOVE(&sockets->idle, sock, in_idle);
    }
    sock->idle = idle;
}

struct tl_stream tl_socket_forget(struct tl_socket *sock) {
    struct tl_stream stream = sock->stream;
    event_del(&sock->readable);
    event_del(&sock->writable);
    event_del(&sock->overdue);
    event_del(&sock->checkup);
    if (sock->conn != NULL) {
        tl_connection_close(sock->conn);
    }
    set_idle(sock, false);
    TAILQ_REMOVE(&sock->sockets->all, sock, in_all);
    sock->sockets->count--;
    free(sock->address);
    tl_buf_free(&sock->opening);
    free(sock);
    return stream;
}

void tl_socket_hang_up(struct tl_socket *sock) {
    struct tl_stream stream = tl_socket_forget(sock);
    tl_stream_close(&stream);
}

void tl_event_watch(struct event *event, bool *watched, bool wanted) {
    if (wanted && !*watched) {
        event_add(event, NULL);
    } else if (!wanted && *watched) {
        event_del(event);
    }
    *watched = wanted;
}

void tl_socket_begin_draining(struct tl_socket *sock) {
    if (sock->conn != NULL) {
        tl_connection_close(sock->conn);
        sock->conn = NULL;
        set_idle(sock, true);
    }
    sock->stage = TL_STAGE_DRAINING;
    tl_stream_end_output(&sock->stream);
    tl_event_watch(&sock->writable, &sock->writing, false);
    tl_event_watch(&sock->readable, &sock->reading, true);
    evtimer_add(&sock->overdue, &(struct timeval){.tv_sec = DRAIN_S});
}

/* No event tells that a client is gone while its socket is not read, or while output is on its way,
 * when TCP's keepalive rests. */
static void await_checkup(struct tl_socket *sock) {
    if (!sock->awaits_checkup) {
        sock->awaits_checkup = true;
        evtimer_add(&sock->checkup, &(struct timeval){.tv_sec = CHECKUP_S});
    }
}

static void on_checkup(evutil_socket_t descriptor, short events, void *context) {
    (void)descriptor;
    (void)events;
    struct tl_socket *sock = context;
    enum tl_delivery delivery = tl_socket_delivery(sock->stream.descriptor);
    sock->awaits_checkup = false;
    if (delivery == TL_DELIVERY_FAILED) {
        tl_socket_hang_up(sock);
        return;
    }
    if (!sock->reading && !sock->spoke && sock->conn != NULL) {
        tl_connection_probe(sock->conn);
    }
    sock->spoke = false;
    if (delivery == TL_DELIVERY_UNDER_WAY || !sock->reading) {
        await_checkup(sock);
    }
}

static void flush(struct tl_socket *sock) {
    struct tl_connection *conn = sock->conn;
    set_idle(sock, tl_connection_is_pending(conn));
    await_checkup(sock);
    struct tl_str output = tl_connection_output(conn);
    ssize_t sent = tl_stream_send(&sock->stream, output.data, output.size);
    if (sent < 0 && !tl_is_passing(sent)) {
        tl_socket_hang_up(sock);
        return;
    }
    if (output.size > 0) {
        sock->spoke = true;
        tl_connection_sent(conn, sent > 0 ? (size_t)sent : 0);
    }
    bool encrypted_waits = tl_stream_has_output(&sock->stream);
    if (tl_connection_is_finished(conn) && !encrypted_waits) {
        tl_socket_begin_draining(sock);
        return;
    }
    tl_event_watch(&sock->writable, &sock->writing,
                   encrypted_waits || tl_connection_output(conn).size > 0);
    tl_event_watch(&sock->readable, &sock->reading,
                   tl_connection_wants_input(conn) && !(sock->late && sock->idle));
}

void tl_socket_open_connection(struct tl_socket *sock) {
    sock->stage = TL_STAGE_CONNECTED;
    sock->conn = (sock->is_pg ? tl_connection_open_pg : tl_connection_open)(sock->sockets->frontend,
                                                                            sock, sock->address);
}

static void drain(struct tl_socket *sock) {
    ssize_t size = recv(sock->stream.descriptor, sock->sockets->buffer, TL_READ_SIZE, 0);
    if (size <= 0 && !tl_is_passing(size)) {
        tl_socket_hang_up(sock);
    }
}

static void read_requests(struct tl_socket *sock) {
    char *buffer = sock->sockets->buffer;
    ssize_t size = tl_stream_receive(&sock->stream, buffer, TL_READ_SIZE);
    if (size > 0) {
        if (sock->conn == NULL) {
            tl_socket_learn_protocol(sock, buffer[0]);
            tl_socket_open_connection(sock);
        }
        tl_connection_receive(sock->conn, (struct tl_str){buffer, (size_t)size});
        /* A gateway's calls come in batches, and from afar, so no wake-up is worth a CPU. */
        sock->sockets->heard |= !tl_connection_is_link(sock->conn);
    } else if (size == 0 && sock->conn != NULL) {
        tl_connection_end_input(sock->conn);
    } else if (!tl_is_passing(size)) {
        tl_socket_hang_up(sock);
    }
}

static void on_readable(evutil_socket_t descriptor, short events, void *context) {
    (void)descriptor;
    (void)events;
    struct tl_socket *sock = context;
    switch (sock->stage) {
    case TL_STAGE_NEW:
        if (tl_socket_identify(sock)) {
            read_requests(sock);
        }
        break;
    case TL_STAGE_OPENING:
        tl_socket_read_opening(sock);
        break;
    case TL_STAGE_SHAKING:
        tl_socket_shake_hands(sock);
        break;
    case TL_STAGE_SECURED:
    case TL_STAGE_CONNECTED:
        read_requests(sock);
        break;
    case TL_STAGE_DRAINING:
        drain(sock);
        break;
    }
}

static void on_writable(evutil_socket_t descriptor, short events, void *context) {
    (void)descriptor;
    (void)events;
    struct tl_socket *sock = context;
    (sock->stage == TL_STAGE_SHAKING ? tl_socket_shake_hands : flush)(sock);
}

/* It may have logged in since it was last flushed. */
static bool has_slot(const struct tl_socket *sock) {
    return sock->conn != NULL && !tl_connection_is_pending(sock->conn);
}

/* Whether it is far enough to be told of an error, and has not been told its last. */
static bool can_be_told(const struct tl_socket *sock) {
    return sock->stage == TL_STAGE_CONNECTED ||
           sock->stage == (sock->sockets->tls != NULL ? TL_STAGE_SECURED : TL_STAGE_NEW);
}

/* What does not fit into the socket at once is the client's loss. */
static void send_last_words(struct tl_socket *sock, const struct tl_fault *fault) {
    if (sock->conn == NULL) {
        tl_socket_open_connection(sock);
    }
    tl_connection_dismiss(sock->conn, fault);
    struct tl_str output = tl_connection_output(sock->conn);
    tl_stream_send(&sock->stream, output.data, output.size);
}

static void on_overdue(evutil_socket_t descriptor, short events, void *context) {
    (void)descriptor;
    (void)events;
    struct tl_socket *sock = context;
    if (!can_be_told(sock)) {
        tl_socket_hang_up(sock);
    } else if (has_slot(sock) || !tl_frontend_needs_login(sock->sockets->frontend)) {
        return;
    } else if (sock->conn != NULL && tl_connection_is_queued(sock->conn)) {
        sock->late = true;
        tl_event_watch(&sock->readable, &sock->reading, false);
        evtimer_add(&sock->overdue, &(struct timeval){.tv_sec = 1});
    } else {
        struct tl_fault fault;
        tl_fault_set(&fault, TL_FAULT_TIMEOUT,
                     "a connection has %d seconds to log in, and this one has not", LOGIN_S);
        send_last_words(sock, &fault);
        tl_socket_begin_draining(sock);
    }
}

void tl_socket_await_login(struct tl_socket *sock) {
    int64_t left_us = tl_max(sock->login_due_ns - tl_monotonic_ns(), 0) / TL_MICROSECOND_NS;
    struct timeval left = {left_us / 1000000, left_us % 1000000};
    evtimer_add(&sock->overdue, &left);
}

/* A new connection may be a peer's or the admin's, so it is let in at the cost of the one that has
 * longest been without a slot. */
static void make_room(struct tl_sockets *sockets) {
    struct tl_socket *oldest;
    while ((oldest = TAILQ_FIRST(&sockets->idle)) != NULL && has_slot(oldest)) {
        set_idle(oldest, false);
    }
    if (oldest == NULL) {
        return;
    }
    if (can_be_told(oldest)) {
        struct tl_fault fault;
        tl_frontend_explain_full(sockets->frontend, &fault);
        send_last_words(oldest, &fault);
    }
    tl_socket_hang_up(oldest);
}

void tl_sockets_add(struct tl_sockets *sockets, int descriptor, const char *address,
                    enum tl_port port) {
    if (sockets->count >= sockets->count_max) {
        make_room(sockets);
    }
    struct tl_socket *sock = TL_NEW(struct tl_socket);
    sock->sockets = sockets;
    sock->stream.descriptor = descriptor;
    sock->is_pg = port == TL_PORT_PG;
    sock->address = tl_copy(tl_str_of(address));
    event_assign(&sock->readable, sockets->loop, descriptor, EV_READ | EV_PERSIST, on_readable,
                 sock);
    event_assign(&sock->writable, sockets->loop, descriptor, EV_WRITE | EV_PERSIST, on_writable,
                 sock);
    evtimer_assign(&sock->overdue, sockets->loop, on_overdue, sock);
    evtimer_assign(&sock->checkup, sockets->loop, on_checkup, sock);
    sock->login_due_ns = tl_monotonic_ns() + LOGIN_S * TL_SECOND_NS;
    evtimer_add(&sock->overdue,
                &(struct timeval){.tv_sec = sockets->tls != NULL ? HANDSHAKE_S : LOGIN_S});
    TAILQ_INSERT_TAIL(&sockets->all, sock, in_all);
    sockets->count++;
    set_idle(sock, true);
    tl_event_watch(&sock->readable, &sock->reading, true);
}

bool tl_sockets_flush(struct tl_sockets *sockets) {
    bool heard = sockets->heard;
    sockets->heard = false;
    sockets->handshake_steps = 0;
    struct tl_socket *sock;
    while ((sock = tl_frontend_next_ready(sockets->frontend)) != NULL) {
        flush(sock);
    }
    return heard;
}

/* A very small number is halved instead. */
static int64_t without(int64_t count, int64_t reserved) {
    return tl_max(count - reserved, count / 2);
}

static int64_t sockets_allowed(void) {
    struct rlimit limit;
    bool limited = getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < UINT32_MAX;
    return without(limited ? (int64_t)limit.rlim_cur : UINT32_MAX, DESCRIPTORS_RESERVED);
}

uint32_t tl_sockets_clients_max(void) {
    return (uint32_t)without(sockets_allowed(), SPARE_SOCKETS_MIN);
}

struct tl_sockets *tl_sockets_open(struct event_base *loop, struct tl_frontend *frontend,
                                   struct tl_system *system, uint32_t clients_max, bool speaks_pg,
                                   struct tl_tls *tls) {
    struct tl_sockets *sockets = TL_NEW(struct tl_sockets);
    sockets->loop = loop;
    sockets->frontend = frontend;
    sockets->system = system;
    sockets->speaks_pg = speaks_pg;
    sockets->tls = tls;
    sockets->count_max =
        (size_t)tl_min((int64_t)clients_max + SPARE_SOCKETS_MAX, sockets_allowed());
    TAILQ_INIT(&sockets->all);
    TAILQ_INIT(&sockets->idle);
    return sockets;
}

void tl_sockets_close(struct tl_sockets *sockets) {
    for (struct tl_socket *sock = TAILQ_FIRST(&sockets->all), *next; sock != NULL; sock = next) {
        next = TAILQ_NEXT(sock, in_all);
        tl_socket_hang_up(sock);
    }
    free(sockets);
}

#include "node/connection.h"

#include <sys/resource.h>
#include <sys/socket.h>

#include "base/host.h"
#include "base/mem.h"
#include "base/number.h"
#include "node/places.h"

enum {
    /* Closing with input unread resets the connection, which can destroy the last reply. So a
     * finished connection is drained until its client closes, for at most this long. */
    DRAIN_S = 2,
    /* From accepting a connection to the end of its handshake, and to its login. */
    HANDSHAKE_S = 5,
    LOGIN_S = 10,
    /* Between looks at a connection whose output is not yet acknowledged. */
    ACK_CHECK_S = 2,
    /* Descriptors that clients may not take, so that peers, HTTP and the disk still get theirs. */
    DESCRIPTORS_RESERVED = 128,
    /* Sockets beyond --max-connections, for the admin and for connections that have no place yet.
     * There are as many as the descriptors allow. */
    SPARE_SOCKETS_MIN = 64,
    SPARE_SOCKETS_MAX = 1024,
};

static void set_idle(struct tl_connection *connection, bool idle) {
    struct tl_sockets *sockets = connection->sockets;
    if (idle && !connection->idle) {
        TAILQ_INSERT_TAIL(&sockets->idle, connection, in_idle);
    } else if (!idle && connection->idle) {
        TAILQ_REMOVE(&sockets->idle, connection, in_idle);
    }
    connection->idle = idle;
}

struct tl_stream tl_connection_forget(struct tl_connection *connection) {
    struct tl_stream stream = connection->stream;
    event_del(&connection->readable);
    event_del(&connection->writable);
    event_del(&connection->overdue);
    event_del(&connection->unacknowledged);
    if (connection->link != NULL) {
        tl_link_close(connection->link);
    }
    set_idle(connection, false);
    TAILQ_REMOVE(&connection->sockets->all, connection, in_all);
    connection->sockets->count--;
    free(connection->address);
    tl_buf_free(&connection->opening);
    free(connection);
    return stream;
}

void tl_connection_hang_up(struct tl_connection *connection) {
    struct tl_stream stream = tl_connection_forget(connection);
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

void tl_connection_begin_draining(struct tl_connection *connection) {
    if (connection->link != NULL) {
        tl_link_close(connection->link);
        connection->link = NULL;
        set_idle(connection, true);
    }
    connection->stage = TL_STAGE_DRAINING;
    tl_stream_end_output(&connection->stream);
    tl_event_watch(&connection->writable, &connection->writing, false);
    tl_event_watch(&connection->readable, &connection->reading, true);
    evtimer_add(&connection->overdue, &(struct timeval){.tv_sec = DRAIN_S});
}

/* TCP's keepalive rests while there is output on its way. */
static void await_ack(struct tl_connection *connection) {
    if (!connection->awaits_ack) {
        connection->awaits_ack = true;
        evtimer_add(&connection->unacknowledged, &(struct timeval){.tv_sec = ACK_CHECK_S});
    }
}

static void on_unacknowledged(evutil_socket_t descriptor, short events, void *context) {
    (void)descriptor;
    (void)events;
    struct tl_connection *connection = context;
    enum tl_delivery delivery = tl_socket_delivery(connection->stream.descriptor);
    connection->awaits_ack = false;
    if (delivery == TL_DELIVERY_UNDER_WAY) {
        await_ack(connection);
    } else if (delivery == TL_DELIVERY_HOST_DEAD) {
        tl_connection_hang_up(connection);
    }
}

static void flush(struct tl_connection *connection) {
    struct tl_link *link = connection->link;
    set_idle(connection, tl_link_is_pending(link));
    await_ack(connection);
    struct tl_str output = tl_link_output(link);
    ssize_t sent = tl_stream_send(&connection->stream, output.data, output.size);
    if (sent < 0 && !tl_is_passing(sent)) {
        tl_connection_hang_up(connection);
        return;
    }
    if (output.size > 0) {
        tl_link_sent(link, sent > 0 ? (size_t)sent : 0);
    }
    bool encrypted_waits = tl_stream_has_output(&connection->stream);
    if (tl_link_is_finished(link) && !encrypted_waits) {
        tl_connection_begin_draining(connection);
        return;
    }
    tl_event_watch(&connection->writable, &connection->writing,
                   encrypted_waits || tl_link_output(link).size > 0);
    tl_event_watch(&connection->readable, &connection->reading,
                   tl_link_wants_input(link) && !(connection->late && connection->idle));
}

void tl_connection_open_link(struct tl_connection *connection) {
    connection->stage = TL_STAGE_LINKED;
    connection->link = (connection->is_pg ? tl_link_open_pg : tl_link_open)(
        connection->sockets->node, connection, connection->address);
}

static void drain(struct tl_connection *connection) {
    ssize_t size =
        recv(connection->stream.descriptor, connection->sockets->buffer, TL_READ_SIZE, 0);
    if (size <= 0 && !tl_is_passing(size)) {
        tl_connection_hang_up(connection);
    }
}

static void read_requests(struct tl_connection *connection) {
    char *buffer = connection->sockets->buffer;
    ssize_t size = tl_stream_receive(&connection->stream, buffer, TL_READ_SIZE);
    if (size > 0) {
        connection->sockets->heard = true;
        if (connection->link == NULL) {
            tl_connection_learn_protocol(connection, buffer[0]);
            tl_connection_open_link(connection);
        }
        tl_link_receive(connection->link, (struct tl_str){buffer, (size_t)size});
    } else if (size == 0 && connection->link != NULL) {
        tl_link_end_input(connection->link);
    } else if (!tl_is_passing(size)) {
        tl_connection_hang_up(connection);
    }
}

static void on_readable(evutil_socket_t descriptor, short events, void *context) {
    (void)descriptor;
    (void)events;
    struct tl_connection *connection = context;
    switch (connection->stage) {
    case TL_STAGE_NEW:
        if (tl_connection_identify(connection)) {
            read_requests(connection);
        }
        break;
    case TL_STAGE_OPENING:
        tl_connection_read_opening(connection);
        break;
    case TL_STAGE_SHAKING:
        tl_connection_shake_hands(connection);
        break;
    case TL_STAGE_SECURED:
    case TL_STAGE_LINKED:
        read_requests(connection);
        break;
    case TL_STAGE_DRAINING:
        drain(connection);
        break;
    }
}

static void on_writable(evutil_socket_t descriptor, short events, void *context) {
    (void)descriptor;
    (void)events;
    struct tl_connection *connection = context;
    (connection->stage == TL_STAGE_SHAKING ? tl_connection_shake_hands : flush)(connection);
}

/* It may have logged in since it was last flushed. */
static bool has_place(const struct tl_connection *connection) {
    return connection->link != NULL && !tl_link_is_pending(connection->link);
}

/* Whether it is far enough to be told of an error, and has not been told its last. */
static bool can_be_told(const struct tl_connection *connection) {
    return connection->stage == TL_STAGE_LINKED ||
           connection->stage ==
               (connection->sockets->tls != NULL ? TL_STAGE_SECURED : TL_STAGE_NEW);
}

/* What does not fit into the socket at once is the client's loss. */
static void send_last_words(struct tl_connection *connection, const struct tl_fault *fault) {
    if (connection->link == NULL) {
        tl_connection_open_link(connection);
    }
    tl_link_dismiss(connection->link, fault);
    struct tl_str output = tl_link_output(connection->link);
    tl_stream_send(&connection->stream, output.data, output.size);
}

static void on_overdue(evutil_socket_t descriptor, short events, void *context) {
    (void)descriptor;
    (void)events;
    struct tl_connection *connection = context;
    if (!can_be_told(connection)) {
        tl_connection_hang_up(connection);
    } else if (has_place(connection) || !tl_node_needs_login(connection->sockets->node)) {
        return;
    } else if (connection->link != NULL && tl_link_awaits_turn(connection->link)) {
        connection->late = true;
        tl_event_watch(&connection->readable, &connection->reading, false);
        evtimer_add(&connection->overdue, &(struct timeval){.tv_sec = 1});
    } else {
        struct tl_fault fault;
        tl_fault_set(&fault, TL_FAULT_TIMEOUT,
                     "a connection has %d seconds to log in, and this one has not", LOGIN_S);
        send_last_words(connection, &fault);
        tl_connection_begin_draining(connection);
    }
}

void tl_connection_await_login(struct tl_connection *connection) {
    int64_t left_us = tl_max(connection->login_due_ns - tl_monotonic_ns(), 0) / TL_MICROSECOND_NS;
    struct timeval left = {left_us / 1000000, left_us % 1000000};
    evtimer_add(&connection->overdue, &left);
}

/* A new connection may be a peer's or the admin's, so it is let in at the cost of the one that has
 * longest been without a place. */
static void make_room(struct tl_sockets *sockets) {
    struct tl_connection *oldest;
    while ((oldest = TAILQ_FIRST(&sockets->idle)) != NULL && has_place(oldest)) {
        set_idle(oldest, false);
    }
    if (oldest == NULL) {
        return;
    }
    if (can_be_told(oldest)) {
        struct tl_fault fault;
        tl_node_explain_full(sockets->node, &fault);
        send_last_words(oldest, &fault);
    }
    tl_connection_hang_up(oldest);
}

void tl_sockets_add(struct tl_sockets *sockets, int descriptor, const char *address,
                    enum tl_port port) {
    if (sockets->count >= sockets->count_max) {
        make_room(sockets);
    }
    struct tl_connection *connection = TL_NEW(struct tl_connection);
    connection->sockets = sockets;
    connection->stream.descriptor = descriptor;
    connection->is_pg = port == TL_PORT_PG;
    connection->address = tl_copy(tl_str_of(address));
    event_assign(&connection->readable, sockets->loop, descriptor, EV_READ | EV_PERSIST,
                 on_readable, connection);
    event_assign(&connection->writable, sockets->loop, descriptor, EV_WRITE | EV_PERSIST,
                 on_writable, connection);
    evtimer_assign(&connection->overdue, sockets->loop, on_overdue, connection);
    evtimer_assign(&connection->unacknowledged, sockets->loop, on_unacknowledged, connection);
    connection->login_due_ns = tl_monotonic_ns() + LOGIN_S * TL_SECOND_NS;
    evtimer_add(&connection->overdue,
                &(struct timeval){.tv_sec = sockets->tls != NULL ? HANDSHAKE_S : LOGIN_S});
    TAILQ_INSERT_TAIL(&sockets->all, connection, in_all);
    sockets->count++;
    set_idle(connection, true);
    tl_event_watch(&connection->readable, &connection->reading, true);
}

bool tl_sockets_flush(struct tl_sockets *sockets) {
    bool heard = sockets->heard;
    sockets->heard = false;
    sockets->handshake_steps = 0;
    struct tl_connection *connection;
    while ((connection = tl_node_next_stirred(sockets->node)) != NULL) {
        flush(connection);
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

struct tl_sockets *tl_sockets_open(struct event_base *loop, struct tl_node *node,
                                   struct tl_system *system, uint32_t clients_max, bool speaks_pg,
                                   struct tl_tls *tls) {
    struct tl_sockets *sockets = TL_NEW(struct tl_sockets);
    sockets->loop = loop;
    sockets->node = node;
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
    for (struct tl_connection *connection = TAILQ_FIRST(&sockets->all), *next; connection != NULL;
         connection = next) {
        next = TAILQ_NEXT(connection, in_all);
        tl_connection_hang_up(connection);
    }
    free(sockets);
}

#include "node/connection.h"

#include <sys/resource.h>
#include <sys/socket.h>

#include "base/mem.h"

enum {
    /* Closing with input unread resets the connection, which can destroy the last reply. So a
     * finished connection is drained until its client closes, for at most this long. */
    DRAIN_S = 2,
    /* From accepting a connection to the end of its handshake. */
    HANDSHAKE_S = 5,
    /* Descriptors that clients may not take, so that peers and the disk still get theirs. */
    DESCRIPTORS_RESERVED = 64,
};

static void set_idle(struct tl_connection *connection, bool idle) {
    struct tl_sockets *sockets = connection->sockets;
    if (idle) {
        TAILQ_INSERT_TAIL(&sockets->idle, connection, in_idle);
    } else {
        TAILQ_REMOVE(&sockets->idle, connection, in_idle);
    }
}

struct tl_stream tl_connection_forget(struct tl_connection *connection) {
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

static void flush(struct tl_connection *connection) {
    struct tl_link *link = connection->link;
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
    tl_event_watch(&connection->readable, &connection->reading, tl_link_wants_input(link));
}

void tl_connection_open_link(struct tl_connection *connection) {
    set_idle(connection, false);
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

static void on_overdue(evutil_socket_t descriptor, short events, void *connection) {
    (void)descriptor;
    (void)events;
    tl_connection_hang_up(connection);
}

void tl_sockets_add(struct tl_sockets *sockets, int descriptor, const char *address,
                    enum tl_port port) {
    /* It may be a peer, so it is let in at the cost of the connection that has longest said
     * nothing. */
    if (sockets->count >= sockets->count_max && !TAILQ_EMPTY(&sockets->idle)) {
        tl_connection_hang_up(TAILQ_FIRST(&sockets->idle));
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
    if (sockets->tls != NULL) {
        evtimer_add(&connection->overdue, &(struct timeval){.tv_sec = HANDSHAKE_S});
    }
    TAILQ_INSERT_TAIL(&sockets->all, connection, in_all);
    sockets->count++;
    set_idle(connection, true);
    tl_event_watch(&connection->readable, &connection->reading, true);
    /* A client that vanishes without a word must not keep its session's holds for ever. */
    setsockopt(descriptor, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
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
    for (struct tl_connection *connection = TAILQ_FIRST(&sockets->all), *next; connection != NULL;
         connection = next) {
        next = TAILQ_NEXT(connection, in_all);
        tl_connection_hang_up(connection);
    }
    free(sockets);
}

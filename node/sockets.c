#include "node/sockets.h"

#include <errno.h>
#include <event2/event_struct.h>
#include <sys/queue.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/mem.h"

enum {
    READ_SIZE = 64 * 1024,
    /* Closing with input unread resets the connection, which can destroy the last reply. So a
     * finished connection is drained until its client closes, for at most this long. */
    DRAIN_S = 2,
    /* Descriptors that clients may not take, so that peers and the disk still get theirs. */
    DESCRIPTORS_RESERVED = 64,
};

struct connection {
    struct tl_sockets *sockets;
    int descriptor;
    char *address;
    enum tl_port port;
    struct tl_link *link; /* NULL before its first byte, and while it is drained */
    bool draining;
    bool reading, writing;
    struct event readable, writable, drained;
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

/* Returns the descriptor, still open. */
static int forget(struct connection *connection) {
    int descriptor = connection->descriptor;
    event_del(&connection->readable);
    event_del(&connection->writable);
    event_del(&connection->drained);
    if (connection->link != NULL) {
        tl_link_close(connection->link);
    } else {
        set_idle(connection, false);
    }
    TAILQ_REMOVE(&connection->sockets->all, connection, in_all);
    connection->sockets->count--;
    free(connection->address);
    free(connection);
    return descriptor;
}

static void hang_up(struct connection *connection) {
    close(forget(connection));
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

static void begin_draining(struct connection *connection) {
    tl_link_close(connection->link);
    connection->link = NULL;
    connection->draining = true;
    set_idle(connection, true);
    shutdown(connection->descriptor, SHUT_WR);
    watch(&connection->writable, &connection->writing, false);
    watch(&connection->readable, &connection->reading, true);
    evtimer_add(&connection->drained, &(struct timeval){.tv_sec = DRAIN_S});
}

static void flush(struct connection *connection) {
    struct tl_link *link = connection->link;
    struct tl_str output = tl_link_output(link);
    if (output.size > 0) {
        ssize_t sent = send(connection->descriptor, output.data, output.size, MSG_NOSIGNAL);
        if (sent < 0 && !is_passing(sent)) {
            hang_up(connection);
            return;
        }
        tl_link_sent(link, sent > 0 ? (size_t)sent : 0);
    }
    if (tl_link_is_finished(link)) {
        begin_draining(connection);
        return;
    }
    watch(&connection->writable, &connection->writing, tl_link_output(link).size > 0);
    watch(&connection->readable, &connection->reading, tl_link_wants_input(link));
}

/* Returns whether the connection has become a client's. */
static bool identify(struct connection *connection) {
    struct tl_sockets *sockets = connection->sockets;
    unsigned char first;
    ssize_t size = recv(connection->descriptor, &first, 1, MSG_PEEK);
    if (size <= 0) {
        if (!is_passing(size)) {
            hang_up(connection);
        }
        return false;
    }
    if (first == TL_PEER_FIRST_BYTE && connection->port == TL_PORT_MAIN) {
        tl_system_adopt(sockets->system, forget(connection));
        return false;
    }
    set_idle(connection, false);
    /* A start-up message begins with its length, whose first byte is 0. */
    bool is_pg = connection->port == TL_PORT_PG || (sockets->speaks_pg && first == 0);
    connection->link =
        (is_pg ? tl_link_open_pg : tl_link_open)(sockets->node, connection, connection->address);
    return true;
}

static void on_readable(evutil_socket_t descriptor, short events, void *context) {
    (void)events;
    struct connection *connection = context;
    char *buffer = connection->sockets->buffer;
    if (connection->link == NULL && !connection->draining && !identify(connection)) {
        return;
    }
    ssize_t size = recv(descriptor, buffer, READ_SIZE, 0);
    if (is_passing(size) || (size > 0 && connection->draining)) {
        return;
    }
    if (size < 0 || connection->draining) {
        hang_up(connection);
    } else if (size == 0) {
        tl_link_end_input(connection->link);
    } else {
        tl_link_receive(connection->link, (struct tl_str){buffer, (size_t)size});
    }
}

static void on_writable(evutil_socket_t descriptor, short events, void *connection) {
    (void)descriptor;
    (void)events;
    flush(connection);
}

static void on_drained(evutil_socket_t descriptor, short events, void *connection) {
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
    connection->descriptor = descriptor;
    connection->port = port;
    connection->address = tl_copy(tl_str_of(address));
    event_assign(&connection->readable, sockets->loop, descriptor, EV_READ | EV_PERSIST,
                 on_readable, connection);
    event_assign(&connection->writable, sockets->loop, descriptor, EV_WRITE | EV_PERSIST,
                 on_writable, connection);
    evtimer_assign(&connection->drained, sockets->loop, on_drained, connection);
    TAILQ_INSERT_TAIL(&sockets->all, connection, in_all);
    sockets->count++;
    set_idle(connection, true);
    watch(&connection->readable, &connection->reading, true);
    /* A client that vanishes without a word must not keep its session's holds for ever. */
    setsockopt(descriptor, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
}

void tl_sockets_flush(struct tl_sockets *sockets) {
    struct connection *connection;
    while ((connection = tl_node_next_stirred(sockets->node)) != NULL) {
        flush(connection);
    }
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
                                   struct tl_system *system, uint32_t clients_max, bool speaks_pg) {
    struct tl_sockets *sockets = TL_NEW(struct tl_sockets);
    sockets->loop = loop;
    sockets->node = node;
    sockets->system = system;
    sockets->speaks_pg = speaks_pg;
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

/* An accepted socket, shared by the two halves of node/server/sockets.h. */
#ifndef TL_NODE_SERVER_SOCKET_STATE_H
#define TL_NODE_SERVER_SOCKET_STATE_H

#include <errno.h>
#include <event2/event_struct.h>
#include <sys/queue.h>

#include "node/server/sockets.h"

enum { TL_READ_SIZE = 64 * 1024 };

enum tl_stage {
    TL_STAGE_NEW,     /* nothing has been read */
    TL_STAGE_OPENING, /* under TLS, it has begun in plain text */
    TL_STAGE_SHAKING, /* hands */
    TL_STAGE_SECURED, /* and nothing has been read since */
    TL_STAGE_CONNECTED,
    TL_STAGE_DRAINING,
};

struct tl_socket {
    struct tl_sockets *sockets;
    struct tl_stream stream;
    char *address;
    enum tl_stage stage;
    bool is_pg;
    struct tl_buf opening;
    struct tl_connection *conn; /* only in TL_STAGE_CONNECTED */
    bool reading, writing;
    bool idle;           /* it is on that list */
    bool awaits_checkup; /* that timer is set */
    bool spoke;          /* it has had output since the last checkup */
    bool late;           /* its time to log in is up, so only what it has sent can still do that */
    int64_t login_due_ns;
    struct event readable, writable, overdue, checkup;
    TAILQ_ENTRY(tl_socket) in_all;
    TAILQ_ENTRY(tl_socket) in_idle;
};

struct tl_sockets {
    struct event_base *loop;
    struct tl_frontend *frontend;
    struct tl_system *system;
    TAILQ_HEAD(, tl_socket) all;
    TAILQ_HEAD(, tl_socket) idle; /* those without a slot, the oldest first */
    size_t count;
    size_t count_max;
    bool speaks_pg;
    struct tl_tls *tls;       /* or NULL */
    unsigned handshake_steps; /* in this pass */
    bool heard;               /* a client, in this pass */
    int64_t next_complaint_ns;
    char buffer[TL_READ_SIZE];
};

/* Whether a read or a write that gave `result` may be tried again. */
static inline bool tl_is_passing(ssize_t result) {
    return result < 0 && (errno == EAGAIN || errno == EINTR);
}

/* sockets.c: a client's bytes, and the connection's end. */

void tl_event_watch(struct event *event, bool *watched, bool wanted);
void tl_socket_open_connection(struct tl_socket *sock);
void tl_socket_begin_draining(struct tl_socket *sock);

/* Sets its timer to what is left of the time for logging in. */
void tl_socket_await_login(struct tl_socket *sock);

/* Both free the connection. The first returns its stream, still open. */
struct tl_stream tl_socket_forget(struct tl_socket *sock);
void tl_socket_hang_up(struct tl_socket *sock);

/* sockets_admit.c: whose connection it is, and its TLS. Each takes one step in its stage, and may
 * free the connection. */

/* Looks at the first byte. Returns whether the connection is now a client's. */
bool tl_socket_identify(struct tl_socket *sock);
void tl_socket_read_opening(struct tl_socket *sock);
void tl_socket_shake_hands(struct tl_socket *sock);

/* A start-up message begins with its length, whose first byte is 0. */
static inline void tl_socket_learn_protocol(struct tl_socket *sock, char first) {
    sock->is_pg |= sock->sockets->speaks_pg && first == 0;
}

#endif

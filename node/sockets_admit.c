/* A connection's way from being accepted to being a client's or a peer's. */
#include <sys/socket.h>

#include "base/host.h"
#include "base/log.h"
#include "base/number.h"
#include "net/tls.h"
#include "node/connection.h"
#include "node/opening.h"

#define COMPLAINT_INTERVAL_NS (10 * TL_SECOND_NS)

/* A step may take a millisecond, and a crowd must not delay the heartbeats. */
enum { HANDSHAKE_STEPS_PER_PASS = 8 };

static void complain(const struct tl_connection *connection, const char *why) {
    struct tl_sockets *sockets = connection->sockets;
    int64_t now_ns = tl_monotonic_ns();
    if (now_ns >= sockets->next_complaint_ns) {
        sockets->next_complaint_ns = now_ns + COMPLAINT_INTERVAL_NS;
        tl_log(TL_LOG_WARNING, "closed a connection from %s: %s", connection->address, why);
    }
}

void tl_connection_shake_hands(struct tl_connection *connection) {
    struct tl_sockets *sockets = connection->sockets;
    if (++sockets->handshake_steps > HANDSHAKE_STEPS_PER_PASS) {
        return;
    }
    enum tl_handshake step = tl_stream_shake_hands(&connection->stream);
    tl_event_watch(&connection->writable, &connection->writing, step == TL_HANDSHAKE_WRITES);
    tl_event_watch(&connection->readable, &connection->reading, step != TL_HANDSHAKE_WRITES);
    if (step == TL_HANDSHAKE_BROKEN) {
        tl_connection_hang_up(connection);
    } else if (step == TL_HANDSHAKE_REFUSED) {
        complain(connection, tl_stream_failure(&connection->stream));
        tl_connection_begin_draining(connection);
    } else if (step != TL_HANDSHAKE_DONE) {
        return;
    } else if (!connection->is_pg && tl_tls_is_peer(tl_stream_ssl(&connection->stream))) {
        tl_system_adopt_secure(sockets->system, tl_connection_forget(connection));
    } else {
        connection->stage = TL_STAGE_SECURED;
        tl_connection_await_login(connection);
    }
}

static void begin_handshake(struct tl_connection *connection) {
    connection->stage = TL_STAGE_SHAKING;
    tl_stream_secure(&connection->stream, tl_tls_accept(connection->sockets->tls));
}

/* An answer is small and the connection new, so one that does not fit is the client's loss. */
void tl_connection_read_opening(struct tl_connection *connection) {
    struct tl_buf *opening = &connection->opening;
    ssize_t size = tl_stream_receive(&connection->stream, tl_buf_reserve(opening, TL_OPENING_SIZE),
                                     TL_OPENING_SIZE);
    if (size <= 0) {
        if (!tl_is_passing(size)) {
            tl_connection_hang_up(connection);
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
        tl_connection_open_link(connection);
        tl_link_receive(connection->link, tl_buf_str(opening));
        break;
    case TL_OPENING_REFUSED:
        tl_connection_begin_draining(connection);
        break;
    }
    tl_buf_free(opening);
}

bool tl_connection_identify(struct tl_connection *connection) {
    struct tl_sockets *sockets = connection->sockets;
    unsigned char first;
    ssize_t size = recv(connection->stream.descriptor, &first, 1, MSG_PEEK);
    if (size <= 0) {
        if (!tl_is_passing(size)) {
            tl_connection_hang_up(connection);
        }
        return false;
    }
    bool is_peer = first == TL_PEER_FIRST_BYTE && !connection->is_pg;
    tl_connection_learn_protocol(connection, (char)first);
    if (sockets->tls == NULL && is_peer) {
        tl_system_adopt(sockets->system, tl_connection_forget(connection).descriptor);
    } else if (sockets->tls == NULL) {
        if (first == TL_TLS_FIRST_BYTE) {
            complain(connection, "it speaks TLS, and this node has no --tls-cert");
        }
        tl_connection_open_link(connection);
        return true;
    } else if (is_peer) {
        complain(connection, "it is a peer without TLS; give every member a certificate");
        tl_connection_hang_up(connection);
    } else if (first == TL_TLS_FIRST_BYTE) {
        begin_handshake(connection);
    } else {
        connection->stage = TL_STAGE_OPENING;
    }
    return false;
}

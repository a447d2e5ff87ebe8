/* A connection's way from being accepted to being a client's or a peer's. */
#include <sys/socket.h>

#include "base/host.h"
#include "base/log.h"
#include "base/net/tls.h"
#include "base/number.h"
#include "node/server/opening.h"
#include "node/server/socket_state.h"

#define COMPLAINT_INTERVAL_NS (10 * TL_SECOND_NS)

/* A step may take a millisecond, and a crowd must not delay the heartbeats. */
enum { HANDSHAKE_STEPS_PER_PASS = 8 };

static void complain(const struct tl_socket *sock, const char *why) {
    struct tl_sockets *sockets = sock->sockets;
    int64_t now_ns = tl_monotonic_ns();
    if (now_ns >= sockets->next_complaint_ns) {
        sockets->next_complaint_ns = now_ns + COMPLAINT_INTERVAL_NS;
        tl_log(TL_LOG_WARNING, "closed a connection from %s: %s", sock->address, why);
    }
}

void tl_socket_shake_hands(struct tl_socket *sock) {
    struct tl_sockets *sockets = sock->sockets;
    if (++sockets->handshake_steps > HANDSHAKE_STEPS_PER_PASS) {
        return;
    }
    enum tl_handshake step = tl_stream_shake_hands(&sock->stream);
    tl_event_watch(&sock->writable, &sock->writing, step == TL_HANDSHAKE_WRITES);
    tl_event_watch(&sock->readable, &sock->reading, step != TL_HANDSHAKE_WRITES);
    if (step == TL_HANDSHAKE_BROKEN) {
        tl_socket_hang_up(sock);
    } else if (step == TL_HANDSHAKE_REFUSED) {
        complain(sock, tl_stream_failure(&sock->stream));
        tl_socket_begin_draining(sock);
    } else if (step != TL_HANDSHAKE_DONE) {
        return;
    } else if (!sock->is_pg && sockets->system != NULL &&
               tl_tls_is_peer(tl_stream_ssl(&sock->stream))) {
        tl_system_adopt_secure(sockets->system, tl_socket_forget(sock));
    } else {
        sock->stage = TL_STAGE_SECURED;
        tl_socket_await_login(sock);
    }
}

static void begin_handshake(struct tl_socket *sock) {
    sock->stage = TL_STAGE_SHAKING;
    tl_stream_secure(&sock->stream, tl_tls_accept(sock->sockets->tls));
}

/* An answer is small and the connection new, so one that does not fit is the client's loss. */
void tl_socket_read_opening(struct tl_socket *sock) {
    struct tl_buf *opening = &sock->opening;
    ssize_t size =
        tl_stream_receive(&sock->stream, tl_buf_reserve(opening, TL_OPENING_SIZE), TL_OPENING_SIZE);
    if (size <= 0) {
        if (!tl_is_passing(size)) {
            tl_socket_hang_up(sock);
        }
        return;
    }
    opening->size += (size_t)size;
    struct tl_buf answer = {0};
    enum tl_opening outcome =
        (sock->is_pg ? tl_opening_judge_pg : tl_opening_judge_rpc)(tl_buf_str(opening), &answer);
    tl_stream_send(&sock->stream, answer.data, answer.size);
    tl_buf_free(&answer);
    switch (outcome) {
    case TL_OPENING_PARTIAL:
        return;
    case TL_OPENING_DECLINED:
        break;
    case TL_OPENING_TLS:
        begin_handshake(sock);
        break;
    case TL_OPENING_CANCEL:
        tl_socket_open_connection(sock);
        tl_connection_receive(sock->conn, tl_buf_str(opening));
        break;
    case TL_OPENING_REFUSED:
        tl_socket_begin_draining(sock);
        break;
    }
    tl_buf_free(opening);
}

bool tl_socket_identify(struct tl_socket *sock) {
    struct tl_sockets *sockets = sock->sockets;
    unsigned char first;
    ssize_t size = recv(sock->stream.descriptor, &first, 1, MSG_PEEK);
    if (size <= 0) {
        if (!tl_is_passing(size)) {
            tl_socket_hang_up(sock);
        }
        return false;
    }
    bool is_peer = first == TL_PEER_FIRST_BYTE && !sock->is_pg && sockets->system != NULL;
    tl_socket_learn_protocol(sock, (char)first);
    if (sockets->tls == NULL && is_peer) {
        tl_system_adopt(sockets->system, tl_socket_forget(sock).descriptor);
    } else if (sockets->tls == NULL) {
        if (first == TL_TLS_FIRST_BYTE) {
            complain(sock, "it speaks TLS, and this node has no --tls-cert");
        }
        tl_socket_open_connection(sock);
        return true;
    } else if (is_peer) {
        complain(sock, "it is a peer without TLS; give every member a certificate");
        tl_socket_hang_up(sock);
    } else if (first == TL_TLS_FIRST_BYTE) {
        begin_handshake(sock);
    } else {
        sock->stage = TL_STAGE_OPENING;
    }
    return false;
}

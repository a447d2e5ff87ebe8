/* A non-blocking TCP connection, plain or under TLS, that is used like a socket.
 *
 * It keeps no whole input back, so the descriptor's readiness tells when to read. Under TLS it may
 * keep output: while tl_stream_has_output(), wait until the descriptor is writable and send again,
 * even nothing. It raises no SIGPIPE. Plain, each call is just the system call. */
#ifndef TL_BASE_NET_STREAM_H
#define TL_BASE_NET_STREAM_H

#include <sys/socket.h>

#include "base/error.h"

/* The least room that tl_stream_receive() must be given under TLS. */
enum { TL_STREAM_ROOM_MIN = 32 * 1024, TL_STREAM_REASON_SIZE = 256 };

/* The most that one call sends. A fast reader would otherwise keep it going to the last byte. */
enum { TL_STREAM_SEND_MAX = 256 * 1024 };

struct ssl_st;
struct tl_cipher;

/* It may be moved. */
struct tl_stream {
    int descriptor;
    struct tl_cipher *cipher; /* NULL if it is plain */
};

enum tl_handshake {
    TL_HANDSHAKE_DONE,
    TL_HANDSHAKE_READS,   /* call again when the descriptor is readable */
    TL_HANDSHAKE_WRITES,  /* or writable */
    TL_HANDSHAKE_BROKEN,  /* the connection ended */
    TL_HANDSHAKE_REFUSED, /* by either end, which would do so again */
};

/* Takes over `ssl`. Nothing is sent or received until the handshake is done. */
void tl_stream_secure(struct tl_stream *stream, struct ssl_st *ssl);
enum tl_handshake tl_stream_shake_hands(struct tl_stream *stream);

/* Of a stream under TLS. */
const struct ssl_st *tl_stream_ssl(const struct tl_stream *stream);

/* Why TLS failed, as a clause about the other end; or NULL if it has not. */
const char *tl_stream_failure(const struct tl_stream *stream);

/* Only for the three functions that follow them. */
ssize_t tl_cipher_receive(struct tl_cipher *cipher, char *room, size_t size);
ssize_t tl_cipher_send(struct tl_cipher *cipher, const char *bytes, size_t size);
bool tl_cipher_has_output(const struct tl_cipher *cipher);

/* As recv(). A failure of TLS is EPROTO. */
static inline ssize_t tl_stream_receive(struct tl_stream *stream, char *room, size_t size) {
    return stream->cipher == NULL ? recv(stream->descriptor, room, size, 0)
                                  : tl_cipher_receive(stream->cipher, room, size);
}

/* As send(), but it may take 0 bytes. */
static inline ssize_t tl_stream_send(struct tl_stream *stream, const char *bytes, size_t size) {
    size = size < TL_STREAM_SEND_MAX ? size : TL_STREAM_SEND_MAX;
    if (stream->cipher != NULL) {
        return tl_cipher_send(stream->cipher, bytes, size);
    }
    return size > 0 ? send(stream->descriptor, bytes, size, MSG_NOSIGNAL) : 0;
}

static inline bool tl_stream_has_output(const struct tl_stream *stream) {
    return stream->cipher != NULL && tl_cipher_has_output(stream->cipher);
}

/* Tells the other end that no more will be sent. */
void tl_stream_end_output(struct tl_stream *stream);

/* Leaves the descriptor -1. It may be that already. */
void tl_stream_close(struct tl_stream *stream);

#endif

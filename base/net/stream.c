#include "base/net/stream.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <pthread.h>
#include <unistd.h>

#include "base/buf.h"
#include "base/mem.h"
#include "base/net/tls.h"
#include "base/slack.h"

enum {
    RECORD_BYTES_MAX = SSL3_RT_MAX_PLAIN_LENGTH,
    RECEIVE_BYTES_MAX = 48 * 1024,
    /* What is encrypted ahead of the socket, and so stays here if the other end does not read. */
    SEND_BYTES_MAX = 2 * RECORD_BYTES_MAX,
    OUTPUT_KEPT_BYTES = 4096,
    /* TLS's own answers to an end that asks for them and does not read. */
    OUTPUT_BYTES_MAX = 4 * SEND_BYTES_MAX,
};

/* OpenSSL reads and writes through this, so many records take one system call, and a write is
 * never left half done in OpenSSL. */
struct tl_cipher {
    SSL *ssl;
    int descriptor;
    bool established;
    bool ended;          /* its input has */
    bool broken;         /* the connection ended during the handshake */
    struct tl_str input; /* only within tl_cipher_receive() */
    struct tl_buf output;
    char *failure; /* or NULL */
};

static bool is_passing(void) {
    return errno == EAGAIN || errno == EINTR;
}

/* A handshake takes from the socket just what it needs, and so leaves what follows it there. */
static int give_input(BIO *bio, char *room, int size) {
    struct tl_cipher *cipher = BIO_get_data(bio);
    BIO_clear_retry_flags(bio);
    if (!cipher->established) {
        ssize_t received = recv(cipher->descriptor, room, (size_t)size, 0);
        if (received >= 0 || !is_passing()) {
            cipher->broken = received <= 0;
            return (int)received;
        }
    } else if (cipher->input.size > 0) {
        size_t taken = cipher->input.size < (size_t)size ? cipher->input.size : (size_t)size;
        memcpy(room, cipher->input.data, taken);
        cipher->input = tl_str_after(cipher->input, taken);
        return (int)taken;
    }
    BIO_set_retry_read(bio);
    return -1;
}

static int take_output(BIO *bio, const char *bytes, int size) {
    struct tl_cipher *cipher = BIO_get_data(bio);
    if (cipher->output.size > OUTPUT_BYTES_MAX) {
        return -1;
    }
    tl_buf_append(&cipher->output, bytes, (size_t)size);
    return size;
}

static long control(BIO *bio, int command, long number, void *pointer) {
    (void)bio;
    (void)number;
    (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

static BIO_METHOD *method;

static void make_method(void) {
    method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "tideline");
    TL_ASSERT(method != NULL);
    BIO_meth_set_read(method, give_input);
    BIO_meth_set_write(method, take_output);
    BIO_meth_set_ctrl(method, control);
}

void tl_stream_secure(struct tl_stream *stream, SSL *ssl) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_method);
    stream->cipher = TL_NEW(struct tl_cipher);
    stream->cipher->ssl = ssl;
    stream->cipher->descriptor = stream->descriptor;
    BIO *bio = BIO_new(method);
    TL_ASSERT(bio != NULL);
    BIO_set_data(bio, stream->cipher);
    BIO_set_init(bio, 1);
    SSL_set_bio(ssl, bio, bio);
}

/* Returns false, with errno, if the connection is broken. */
static bool flush(struct tl_cipher *cipher) {
    if (cipher->output.size == 0) {
        return true;
    }
    ssize_t sent = send(cipher->descriptor, cipher->output.data, cipher->output.size, MSG_NOSIGNAL);
    if (sent < 0) {
        return is_passing();
    }
    tl_buf_consume(&cipher->output, (size_t)sent);
    return true;
}

static void note_failure(struct tl_cipher *cipher) {
    long verdict = SSL_get_verify_result(cipher->ssl);
    int reason = ERR_GET_REASON(ERR_peek_error());
    const char *what = "TLS failed";
    const char *why = tl_tls_take_reason();
    if (cipher->broken) {
        why = "it closed the connection during the handshake";
    } else if (verdict != X509_V_OK) {
        what = "its TLS certificate is refused";
        why = X509_verify_cert_error_string(verdict);
    } else if (reason == SSL_R_WRONG_VERSION_NUMBER && !cipher->established) {
        what = "it does not speak TLS";
        why = "turn TLS on at both ends, or at neither";
    } else if (reason > SSL_AD_REASON_OFFSET && reason <= SSL_AD_REASON_OFFSET + UINT8_MAX) {
        what = "it refused the TLS connection";
    }
    char text[TL_STREAM_REASON_SIZE];
    snprintf(text, sizeof text, "%s: %s", what, why);
    free(cipher->failure);
    cipher->failure = tl_copy(tl_str_of(text));
    flush(cipher); /* the alert that tells the other end */
}

enum tl_handshake tl_stream_shake_hands(struct tl_stream *stream) {
    struct tl_cipher *cipher = stream->cipher;
    ERR_clear_error();
    int result = SSL_do_handshake(cipher->ssl);
    if (result == 1 || SSL_get_error(cipher->ssl, result) == SSL_ERROR_WANT_READ) {
        cipher->broken = !flush(cipher);
        if (!cipher->broken) {
            cipher->established = result == 1;
            if (cipher->output.size > 0) {
                return TL_HANDSHAKE_WRITES;
            }
            return cipher->established ? TL_HANDSHAKE_DONE : TL_HANDSHAKE_READS;
        }
    }
    note_failure(cipher);
    return cipher->broken ? TL_HANDSHAKE_BROKEN : TL_HANDSHAKE_REFUSED;
}

static size_t decrypt(struct tl_cipher *cipher, char *room, size_t size) {
    size_t filled = 0;
    ERR_clear_error();
    while (cipher->input.size > 0 && !cipher->ended) {
        size_t more;
        if (SSL_read_ex(cipher->ssl, room + filled, size - filled, &more) == 1) {
            filled += more;
            continue;
        }
        int error = SSL_get_error(cipher->ssl, 0);
        if (error == SSL_ERROR_WANT_READ) {
            continue;
        }
        if (error != SSL_ERROR_ZERO_RETURN) {
            note_failure(cipher);
        }
        /* This keeps the descriptor readable, so the end is told after what came before it. */
        shutdown(cipher->descriptor, SHUT_RD);
        cipher->ended = true;
    }
    cipher->input = (struct tl_str){0};
    return filled;
}

/* It leaves room for the record that is partly there, so all that it receives can be handed out. */
ssize_t tl_cipher_receive(struct tl_cipher *cipher, char *room, size_t size) {
    TL_ASSERT(cipher->established && size >= TL_STREAM_ROOM_MIN);
    if (!cipher->ended) {
        char records[RECEIVE_BYTES_MAX];
        size_t wanted = size - RECORD_BYTES_MAX;
        ssize_t received =
            recv(cipher->descriptor, records, wanted < sizeof records ? wanted : sizeof records, 0);
        if (received <= 0) {
            return received;
        }
        cipher->input = (struct tl_str){records, (size_t)received};
        size_t filled = decrypt(cipher, room, size);
        if (filled > 0) {
            return (ssize_t)filled;
        }
    }
    errno = cipher->ended ? EPROTO : EAGAIN;
    return cipher->ended && cipher->failure == NULL ? 0 : -1;
}

ssize_t tl_cipher_send(struct tl_cipher *cipher, const char *bytes, size_t size) {
    TL_ASSERT(cipher->established);
    if (!flush(cipher)) {
        return -1;
    }
    size_t taken = 0;
    while (taken < size && cipher->output.size == 0) {
        size_t piece = size - taken < SEND_BYTES_MAX ? size - taken : SEND_BYTES_MAX;
        if (cipher->failure == NULL &&
            SSL_write_ex(cipher->ssl, bytes + taken, piece, &piece) != 1) {
            note_failure(cipher);
        }
        if (cipher->failure != NULL) {
            errno = EPROTO;
            return -1;
        }
        if (!flush(cipher)) {
            return -1;
        }
        taken += piece;
    }
    tl_buf_trim(&cipher->output, OUTPUT_KEPT_BYTES);
    return (ssize_t)taken;
}

bool tl_cipher_has_output(const struct tl_cipher *cipher) {
    return cipher->output.size > 0;
}

const SSL *tl_stream_ssl(const struct tl_stream *stream) {
    return stream->cipher->ssl;
}

const char *tl_stream_failure(const struct tl_stream *stream) {
    return stream->cipher != NULL ? stream->cipher->failure : NULL;
}

static void say_goodbye(struct tl_cipher *cipher) {
    if (cipher != NULL && cipher->established && cipher->failure == NULL &&
        (SSL_get_shutdown(cipher->ssl) & SSL_SENT_SHUTDOWN) == 0) {
        SSL_shutdown(cipher->ssl);
        ERR_clear_error();
        flush(cipher);
    }
}

void tl_stream_end_output(struct tl_stream *stream) {
    say_goodbye(stream->cipher);
    shutdown(stream->descriptor, SHUT_WR);
}

void tl_stream_close(struct tl_stream *stream) {
    struct tl_cipher *cipher = stream->cipher;
    if (cipher != NULL) {
        say_goodbye(cipher);
        SSL_free(cipher->ssl);
        tl_buf_free(&cipher->output);
        free(cipher->failure);
        free(cipher);
    }
    if (stream->descriptor >= 0) {
        close(stream->descriptor);
    }
    *stream = (struct tl_stream){.descriptor = -1};
}

#include "raft/transport/receiver.h"

#include <endian.h>
#include <event2/event.h>
#include <stdio.h>

#include "base/host.h"
#include "base/log.h"
#include "base/mem.h"
#include "base/net/tls.h"
#include "base/number.h"
#include "base/slack.h"
#include "raft/transport/wire.h"

#define COMPLAINT_INTERVAL_NS (10 * TL_SECOND_NS)

enum { READ_BYTES_MIN = 16 * 1024, READ_BYTES_MAX = 1024 * 1024, KEPT_BYTES = 4 * READ_BYTES_MAX };

struct connection {
    struct tl_receiver *receiver;
    struct event *readable; /* NULL in a free place */
    struct tl_stream stream;
    struct tl_buf input;
    bool past_preface;
    bool trusted;
    bool has_spoken; /* a whole message has come */
    unsigned silent_sweeps;
};

struct tl_receiver {
    struct event_base *loop;
    const struct tl_env_listener *listener;
    struct tl_peer_trust trust; /* zeroed without TLS */
    size_t message_bytes_max;
    char defect[2 * TL_ADDRESS_SIZE];
    int64_t next_complaint_ns;
    struct connection connections[TL_RECEIVER_CONNECTIONS_MAX];
};

static void drop(struct connection *connection) {
    if (connection->readable != NULL) {
        event_free(connection->readable);
        tl_stream_close(&connection->stream);
        tl_buf_free(&connection->input);
        *connection = (struct connection){0};
    }
}

static void refuse(struct connection *connection, const char *defect) {
    struct tl_receiver *receiver = connection->receiver;
    int64_t now_ns = tl_monotonic_ns();
    if (now_ns >= receiver->next_complaint_ns) {
        receiver->next_complaint_ns = now_ns + COMPLAINT_INTERVAL_NS;
        tl_log(TL_LOG_WARNING, "closed a peer's connection: %s", defect);
    }
    drop(connection);
}

/* Makes room at the cost of the largest unfinished message. */
static void limit_unfinished(struct tl_receiver *receiver) {
    struct connection *largest = &receiver->connections[0];
    size_t bytes = 0;
    for (size_t i = 0; i < TL_RECEIVER_CONNECTIONS_MAX; i++) {
        struct connection *connection = &receiver->connections[i];
        bytes += connection->input.size;
        largest = connection->input.size > largest->input.size ? connection : largest;
    }
    if (bytes > receiver->message_bytes_max + READ_BYTES_MAX) {
        refuse(largest, "unfinished messages take too much memory");
    }
}

/* The authority may sign for others too, so a certificate for just any address is not enough. But a
 * node that is new, or was down, has yet to hear of some members, and one of them may lead. */
static const char *judge_claim(struct connection *connection, struct tl_str claim) {
    struct tl_receiver *receiver = connection->receiver;
    const struct ssl_st *ssl = tl_stream_ssl(&connection->stream);
    char address[TL_ADDRESS_SIZE];
    snprintf(address, sizeof address, "%.*s", (int)claim.size, claim.data);
    const char *flaw = "which its certificate does not name";
    if (tl_tls_peer_is_at(ssl, address)) {
        connection->trusted = receiver->trust.is_member(receiver->trust.context, address) ||
                              tl_tls_peer_shares_unit(ssl);
        flaw = "which is no member that this node knows of, and its certificate does not share an "
               "OU with this node's; see docs/tls.md";
    }
    snprintf(receiver->defect, sizeof receiver->defect, "it claims to be %s, %s", address, flaw);
    return connection->trusted ? NULL : receiver->defect;
}

/* Returns NULL, or why the connection must end. */
static const char *deliver_frames(struct connection *connection) {
    const struct tl_env_listener *listener = connection->receiver->listener;
    struct tl_buf *input = &connection->input;
    if (!connection->past_preface && input->size >= TL_WIRE_PREFACE_SIZE) {
        if (memcmp(input->data, TL_WIRE_PREFACE, TL_WIRE_PREFACE_SIZE) != 0) {
            return "it speaks another version of the peer protocol; run one release on every "
                   "member";
        }
        tl_buf_consume(input, TL_WIRE_PREFACE_SIZE);
        connection->past_preface = true;
    }
    while (connection->past_preface && input->size >= TL_WIRE_HEAD_SIZE) {
        uint32_t size;
        memcpy(&size, input->data, sizeof size);
        size = le32toh(size);
        if (size > (connection->trusted ? TL_WIRE_MESSAGE_MAX : TL_ADDRESS_SIZE - 1U)) {
            return "it announces a message that is too large";
        }
        if (size > connection->receiver->message_bytes_max) {
            return "it announces a message that is too large for --max-catalog-megabytes";
        }
        if (input->size - TL_WIRE_HEAD_SIZE < size) {
            break;
        }
        struct tl_str frame = {input->data + TL_WIRE_HEAD_SIZE, size};
        if (!connection->trusted) {
            const char *defect = judge_claim(connection, frame);
            if (defect != NULL) {
                return defect;
            }
        } else if (size > 0 && listener->received != NULL) {
            connection->has_spoken = true;
            listener->received(listener->context, frame);
        }
        tl_buf_consume(input, (size_t)TL_WIRE_HEAD_SIZE + size);
    }
    return NULL;
}

static void on_readable(evutil_socket_t descriptor, short what, void *context) {
    struct connection *connection = context;
    struct tl_buf *input = &connection->input;
    (void)what;
    (void)descriptor;
    size_t room = connection->stream.cipher != NULL ? TL_STREAM_ROOM_MIN : READ_BYTES_MIN;
    room = input->size < READ_BYTES_MIN ? room : READ_BYTES_MAX;
    ssize_t size = tl_stream_receive(&connection->stream, tl_buf_reserve(input, room), room);
    if (size > 0) {
        input->size += (size_t)size;
        connection->silent_sweeps = 0;
        const char *defect = deliver_frames(connection);
        if (defect != NULL) {
            refuse(connection, defect);
        } else {
            tl_buf_trim(input, KEPT_BYTES);
        }
        if (input->size > READ_BYTES_MIN) {
            limit_unfinished(connection->receiver);
        }
    } else if (size == 0 || !tl_wire_would_block()) {
        drop(connection);
    }
}

/* A free place is the best to take, then one that has never brought a message. */
static unsigned dispensability(const struct connection *connection) {
    enum { MUTE = TL_WIRE_SILENT_SWEEPS_MAX + 1, FREE = 2 * MUTE };
    if (connection->readable == NULL) {
        return FREE;
    }
    return connection->silent_sweeps + (connection->has_spoken ? 0 : MUTE);
}

void tl_receiver_limit(struct tl_receiver *receiver, size_t message_bytes_max) {
    if (message_bytes_max < receiver->message_bytes_max) {
        receiver->message_bytes_max = message_bytes_max;
    }
}

void tl_receiver_secure(struct tl_receiver *receiver, struct tl_peer_trust trust) {
    receiver->trust = trust;
}

void tl_receiver_adopt(struct tl_receiver *receiver, struct tl_stream stream) {
    TL_ASSERT((stream.cipher != NULL) == (receiver->trust.tls != NULL));
    struct connection *connection = &receiver->connections[0];
    for (size_t i = 1; i < TL_RECEIVER_CONNECTIONS_MAX; i++) {
        if (dispensability(&receiver->connections[i]) > dispensability(connection)) {
            connection = &receiver->connections[i];
        }
    }
    drop(connection);
    tl_socket_no_delay(stream.descriptor);
    connection->stream = stream;
    connection->trusted = stream.cipher == NULL;
    connection->receiver = receiver;
    connection->readable =
        event_new(receiver->loop, stream.descriptor, EV_READ | EV_PERSIST, on_readable, connection);
    TL_ASSERT(connection->readable != NULL);
    event_add(connection->readable, NULL);
}

void tl_receiver_sweep(struct tl_receiver *receiver) {
    for (size_t i = 0; i < TL_RECEIVER_CONNECTIONS_MAX; i++) {
        struct connection *connection = &receiver->connections[i];
        if (connection->readable == NULL) {
            continue;
        }
        if (connection->silent_sweeps == 0 && connection->past_preface && connection->trusted) {
            /* If this fails, reading finds out why. */
            tl_stream_send(&connection->stream, "", 1);
        }
        if (++connection->silent_sweeps > TL_WIRE_SILENT_SWEEPS_MAX) {
            drop(connection);
        }
    }
}

struct tl_receiver *tl_receiver_open(struct event_base *loop,
                                     const struct tl_env_listener *listener) {
    struct tl_receiver *receiver = TL_NEW(struct tl_receiver);
    receiver->loop = loop;
    receiver->listener = listener;
    receiver->message_bytes_max = TL_WIRE_MESSAGE_MAX;
    return receiver;
}

void tl_receiver_close(struct tl_receiver *receiver) {
    for (size_t i = 0; i < TL_RECEIVER_CONNECTIONS_MAX; i++) {
        drop(&receiver->connections[i]);
    }
    free(receiver);
}

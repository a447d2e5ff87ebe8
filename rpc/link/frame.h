/* A link is a gateway's connection to the leader. It lasts for at most one leader epoch, and
 * carries a stream of bytes each way for every session of that gateway. docs/gateways.md has the
 * rules.
 *
 * The gateway sends TL_LINK_PREFACE, and then both ends send frames. A later release may add kinds
 * of frame, and fields at the end of a payload, which this one passes over. */
#ifndef TL_RPC_LINK_FRAME_H
#define TL_RPC_LINK_FRAME_H

#include "base/codec.h"

/* MessagePack's nil, with which no request begins; a letter; and a line feed, so that an HTTP port
 * that is dialled by mistake answers. */
#define TL_LINK_PREFACE "\xC0G\n"

enum {
    TL_LINK_PREFACE_SIZE = sizeof TL_LINK_PREFACE - 1,
    TL_LINK_PAYLOAD_MAX = 32 * 1024,
    TL_LINK_MERGED_SOURCE_MAX = 1024,
    /* The bytes of a stream that may be under way before their receiver gives credit for more. */
    TL_LINK_WINDOW = 256 * 1024,
    TL_LINK_CREDIT_MIN = TL_LINK_WINDOW / 4,
};

/* These numbers are on the wire. Beside each: what `number` is, and the payload. */
enum tl_link_frame_kind {
    /* Either way. */
    TL_LINK_DATA = 0,       /* stream; its next bytes. With none, it renews a client's lease */
    TL_LINK_CREDIT = 1,     /* stream; how many more bytes may be sent */
    TL_LINK_CLOSE = 2,      /* stream; from the leader, a fault unless the session has ended; from
                               the gateway, 1 if its client has waived the grace */
    TL_LINK_CANCEL_KEY = 3, /* the process of a PostgreSQL CancelRequest; its secret */

    /* From the gateway. */
    TL_LINK_HELLO = 4,   /* 0; see rpc/link/greeting.h */
    TL_LINK_TERM = 5,    /* a member's term, read after all that follows had reached it */
    TL_LINK_PING = 6,    /* any, which comes back */
    TL_LINK_OPEN = 7,    /* a new stream; its client's address */
    TL_LINK_CANCEL = 8,  /* stream; the id of a request, ahead of the `cancel` in the stream */
    TL_LINK_MORE = 9,    /* stream; the id of the request whose next part the client can take */
    TL_LINK_POLL = 10,   /* stream, whose client can take notifications */
    TL_LINK_MERGED = 11, /* any, which comes back; a stream, its calls, their `n`, and a request */

    /* From the leader. */
    TL_LINK_WELCOME = 12, /* 0; see rpc/link/greeting.h */
    TL_LINK_REFUSAL = 13, /* 0; a fault. Nothing follows it */
    TL_LINK_PONG = 14,    /* the ping's, once leadership is confirmed; the members */
    TL_LINK_SHARES = 15, /* that of the merged calls; their answer, or nothing if they must split */
    TL_LINK_DOUBT = 16,  /* stream, some of whose unanswered requests have run */
    /* 0; the next leader's address, if known. It has stepped down, and nothing follows. A request
     * that has had no answer has not run, unless its stream is in doubt. */
    TL_LINK_RESIGNED = 17,
};

struct tl_link_frame {
    uint64_t kind;
    uint64_t number;
    struct tl_str payload;
};

static inline void tl_link_put(struct tl_buf *out, uint64_t kind, uint64_t number,
                               struct tl_str payload) {
    tl_put_uint(out, kind);
    tl_put_uint(out, number);
    tl_put_bytes(out, payload);
}

/* For a frame whose payload is one integer. */
void tl_link_put_pair(struct tl_buf *out, enum tl_link_frame_kind kind, uint64_t number,
                      uint64_t value);

/* Frames as much of `bytes` as `*credit` allows, which it uses up. Returns how much that was. */
size_t tl_link_put_data(struct tl_buf *out, uint64_t stream, struct tl_str bytes, size_t *credit);

enum tl_link_reading { TL_LINK_WHOLE, TL_LINK_PARTIAL, TL_LINK_BROKEN };

/* Reads the frame that `input` starts with, and gives its `size`. */
enum tl_link_reading tl_link_read(struct tl_str input, struct tl_link_frame *frame, size_t *size);

/* A stream is a series of messages, each after its size in four bytes. The first function returns
 * what the second takes, once the message has been appended. */
size_t tl_stream_message_begin(struct tl_buf *out);
void tl_stream_message_end(struct tl_buf *out, size_t start);

/* Of the message that `input` starts with, its head included; or 0 if the head has not arrived. */
size_t tl_stream_message_size(struct tl_str input);

/* Of a message that has all arrived. */
struct tl_reader tl_stream_message_body(struct tl_str input);

#endif

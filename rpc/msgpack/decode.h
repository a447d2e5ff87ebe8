/* A MessagePack-RPC stream to typed requests. */
#ifndef TL_RPC_MSGPACK_DECODE_H
#define TL_RPC_MSGPACK_DECODE_H

#include "base/mem.h"
#include "rpc/frame.h"
#include "rpc/msgpack/repeat.h"

/* A client's notification runs as a request with this id, and its reply is dropped. */
#define TL_NOTIFICATION_ID UINT64_MAX

/* One serves any number of connections, a request at a time. It must not be moved. */
struct tl_rpc_decoder {
    struct tl_frame_limits limits;
    size_t list_max; /* collections in one call */
    msgpack_zone zone;
    struct tl_arena arena;
    struct tl_rpc_repeat repeat;
    struct tl_request request;
    struct tl_fault fault;
};

void tl_rpc_decoder_init(struct tl_rpc_decoder *decoder, struct tl_frame_limits limits,
                         size_t list_max);
void tl_rpc_decoder_free(struct tl_rpc_decoder *decoder);

/* It borrows from the input, and from the decoder until that is next used. */
struct tl_decoded {
    enum tl_decoded_status {
        TL_DECODED,        /* size, request */
        TL_DECODE_PARTIAL, /* call again with the same start and more bytes */
        TL_DECODE_REFUSED, /* size, id, fault: the next message can be read */
        TL_DECODE_BROKEN,  /* id, fault: the stream cannot be read any further */
    } status;
    size_t size;
    const struct tl_request *request;
    bool repeated; /* it is the decoder's `repeat` */
    bool notifies; /* it came as a notification */
    uint64_t id;   /* 0 if it could not be read */
    const struct tl_fault *fault;
};

/* Decodes the message that `input` starts with. `scan` is the connection's. */
struct tl_decoded tl_rpc_decode(struct tl_rpc_decoder *decoder, struct tl_frame_scan *scan,
                                struct tl_str input);

/* The id of a request that has not all arrived, or 0. */
uint64_t tl_rpc_peek_id(struct tl_str input);

#endif

/* A MessagePack-RPC message to a typed request. */
#ifndef TL_RPC_SERVER_DECODE_H
#define TL_RPC_SERVER_DECODE_H

#include "base/mem.h"
#include "rpc/frame.h"
#include "timeline/request.h"

enum { TL_PROTOCOL_VERSION = 1 };

/* One serves any number of connections, a request at a time. */
struct tl_rpc_decoder {
    msgpack_zone zone;
    struct tl_arena arena;
    size_t list_max; /* collections in one call */
};

void tl_rpc_decoder_init(struct tl_rpc_decoder *decoder, size_t list_max);
void tl_rpc_decoder_free(struct tl_rpc_decoder *decoder);

enum tl_decoded {
    TL_DECODED,
    TL_DECODE_REFUSED, /* a request with an id that can be answered with the fault */
    TL_DECODE_GARBAGE, /* not a request: the peer speaks something else */
};

/* `message` was scanned whole. The request borrows from it and from the decoder. */
enum tl_decoded tl_rpc_decode(struct tl_rpc_decoder *decoder, struct tl_str message,
                              struct tl_request *request, struct tl_fault *fault);

/* Whether the stream can be the start of a request. It tells a stray HTTP or TLS client at once. */
bool tl_rpc_may_start(struct tl_str input, struct tl_fault *fault);

/* The id of a request that cannot be unpacked, or 0. */
uint64_t tl_rpc_salvage_id(struct tl_rpc_decoder *decoder, struct tl_str input);

#endif

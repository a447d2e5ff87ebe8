#include "rpc/msgpack/decode.h"

#include "rpc/msgpack/methods.h"

enum { ZONE_SIZE = 8192, ARRAY_16 = 0xDC, ARRAY_32 = 0xDD };

void tl_rpc_decoder_init(struct tl_rpc_decoder *decoder, struct tl_frame_limits limits,
                         size_t list_max) {
    *decoder = (struct tl_rpc_decoder){.limits = limits, .list_max = list_max};
    bool made = msgpack_zone_init(&decoder->zone, ZONE_SIZE);
    TL_ASSERT(made);
}

void tl_rpc_decoder_free(struct tl_rpc_decoder *decoder) {
    msgpack_zone_destroy(&decoder->zone);
    tl_arena_free(&decoder->arena);
}

uint64_t tl_rpc_peek_id(struct tl_str input) {
    uint64_t id;
    return tl_rpc_read_head(input, &id) > 0 ? id : 0;
}

static struct tl_decoded broken(const struct tl_rpc_decoder *decoder, struct tl_str input) {
    return (struct tl_decoded){TL_DECODE_BROKEN, .id = tl_rpc_peek_id(input),
                               .fault = &decoder->fault};
}

static struct tl_decoded not_a_request(struct tl_rpc_decoder *decoder, struct tl_str input) {
    tl_fault_set(&decoder->fault, TL_FAULT_INVALID_ARGUMENT,
                 "this port speaks MessagePack-RPC, where a request is [0, id, method, params] "
                 "with an unsigned id");
    return broken(decoder, input);
}

static struct tl_decoded decode_whole(struct tl_rpc_decoder *decoder, struct tl_str message) {
    msgpack_object_array parts = tl_frame_unpack(message, &decoder->zone).via.array;
    if (parts.size != 4 || parts.ptr[0].type != MSGPACK_OBJECT_POSITIVE_INTEGER ||
        parts.ptr[0].via.u64 != TL_MESSAGE_REQUEST ||
        parts.ptr[1].type != MSGPACK_OBJECT_POSITIVE_INTEGER) {
        return not_a_request(decoder, message);
    }
    struct tl_request *request = &decoder->request;
    *request = (struct tl_request){.ticket.id = parts.ptr[1].via.u64};
    tl_arena_reset(&decoder->arena);
    if (!tl_rpc_read_call(&parts.ptr[2], &parts.ptr[3], decoder->list_max, &decoder->arena, request,
                          &decoder->fault)) {
        return (struct tl_decoded){TL_DECODE_REFUSED, message.size, .id = request->ticket.id,
                                   .fault = &decoder->fault};
    }
    tl_rpc_repeat_keep(&decoder->repeat, message, request);
    return (struct tl_decoded){TL_DECODED, message.size, .request = request};
}

struct tl_decoded tl_rpc_decode(struct tl_rpc_decoder *decoder, struct tl_frame_scan *scan,
                                struct tl_str input) {
    if (input.size == 0) {
        return (struct tl_decoded){.status = TL_DECODE_PARTIAL};
    }
    struct tl_request *kept = &decoder->repeat.request;
    size_t size =
        scan->offset == 0 ? tl_rpc_repeat_match(&decoder->repeat, input, &kept->ticket.id) : 0;
    if (size > 0) {
        return (struct tl_decoded){TL_DECODED, size, .request = kept, .repeated = true};
    }
    /* The first byte gives away a stray HTTP or TLS client, which might otherwise wait for ever. */
    unsigned first = (unsigned char)input.data[0];
    if (first != TL_ARRAY_OF_FOUR && first != ARRAY_16 && first != ARRAY_32) {
        return not_a_request(decoder, input);
    }
    enum tl_frame_status status =
        tl_frame_scan(scan, input, &decoder->limits, &size, &decoder->fault);
    if (status == TL_FRAME_WHOLE) {
        return decode_whole(decoder, (struct tl_str){input.data, size});
    }
    return status == TL_FRAME_PARTIAL ? (struct tl_decoded){.status = TL_DECODE_PARTIAL}
                                      : broken(decoder, input);
}

#include "rpc/msgpack/decode.h"

#include "rpc/msgpack/methods.h"

enum { ZONE_SIZE = 8192, ARRAY_OF_THREE = 0x93, ARRAY_16 = 0xDC, ARRAY_32 = 0xDD };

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
                 "with an unsigned id, and a notification is [2, method, params]");
    return broken(decoder, input);
}

/* JavaScript's encoders send a large integer as a float. From 2^53 on, or 2^24 in a float of 32
 * bits, it may have been rounded, and so stays a float, which no parameter takes.
 * NOLINTNEXTLINE(misc-no-recursion): the frame's limits bound the depth */
static void make_floats_integers(msgpack_object *object) {
    if (object->type == MSGPACK_OBJECT_ARRAY) {
        for (uint32_t i = 0; i < object->via.array.size; i++) {
            make_floats_integers(&object->via.array.ptr[i]);
        }
    } else if (object->type == MSGPACK_OBJECT_MAP) {
        for (uint32_t i = 0; i < object->via.map.size; i++) {
            make_floats_integers(&object->via.map.ptr[i].key);
            make_floats_integers(&object->via.map.ptr[i].val);
        }
    } else if (object->type == MSGPACK_OBJECT_FLOAT64 || object->type == MSGPACK_OBJECT_FLOAT32) {
        double value = object->via.f64;
        double bound = object->type == MSGPACK_OBJECT_FLOAT64 ? 0x1p53 : 0x1p24;
        if (value > -bound && value < bound && value == (double)(int64_t)value) {
            object->type =
                value < 0 ? MSGPACK_OBJECT_NEGATIVE_INTEGER : MSGPACK_OBJECT_POSITIVE_INTEGER;
            object->via.i64 = (int64_t)value;
        }
    }
}

static bool is_message(msgpack_object_array parts, uint32_t size, uint64_t type) {
    return parts.size == size && parts.ptr[0].type == MSGPACK_OBJECT_POSITIVE_INTEGER &&
           parts.ptr[0].via.u64 == type;
}

static struct tl_decoded decode_whole(struct tl_rpc_decoder *decoder, struct tl_str message) {
    msgpack_object whole = tl_frame_unpack(message, &decoder->zone);
    make_floats_integers(&whole);
    msgpack_object_array parts = whole.via.array;
    bool notifies = is_message(parts, 3, TL_MESSAGE_NOTIFICATION);
    if (!notifies && (!is_message(parts, 4, TL_MESSAGE_REQUEST) ||
                      parts.ptr[1].type != MSGPACK_OBJECT_POSITIVE_INTEGER)) {
        return not_a_request(decoder, message);
    }
    struct tl_request *request = &decoder->request;
    *request =
        (struct tl_request){.ticket.id = notifies ? TL_NOTIFICATION_ID : parts.ptr[1].via.u64};
    tl_arena_reset(&decoder->arena);
    const msgpack_object *call = &parts.ptr[parts.size - 2];
    if (!tl_rpc_read_call(&call[0], &call[1], decoder->list_max, &decoder->arena, request,
                          &decoder->fault)) {
        return (struct tl_decoded){TL_DECODE_REFUSED, message.size, .id = request->ticket.id,
                                   .fault = &decoder->fault, .notifies = notifies};
    }
    tl_rpc_repeat_keep(&decoder->repeat, message, request);
    return (struct tl_decoded){TL_DECODED, message.size, .request = request, .notifies = notifies};
}

struct tl_decoded tl_rpc_decode(struct tl_rpc_decoder *decoder, struct tl_frame_scan *scan,
                                struct tl_str input) {
    if (input.size == 0) {
        return (struct tl_decoded){.status = TL_DECODE_PARTIAL};
    }
    struct tl_rpc_variant variant;
    size_t size = scan->offset == 0 ? tl_rpc_repeat_match(&decoder->repeat, input, &variant) : 0;
    if (size > 0) {
        struct tl_request *kept = &decoder->repeat.request;
        kept->ticket.id = variant.id;
        kept->count = variant.count;
        return (struct tl_decoded){TL_DECODED, size, .request = kept, .repeated = true};
    }
    /* The first byte gives away a stray HTTP or TLS client, which might otherwise wait for ever. */
    unsigned first = (unsigned char)input.data[0];
    if (first != TL_ARRAY_OF_FOUR && first != ARRAY_OF_THREE && first != ARRAY_16 &&
        first != ARRAY_32) {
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

#include "rpc/frame.h"

/* What a value's first bytes declare. */
struct header {
    size_t size;       /* of the whole value; for a container, of its header alone */
    uint64_t children; /* values inside a container */
    bool container;
};

enum { FIRST_FORMAT = 0xC0, UNUSED_FORMAT = 0xC1 };

/* The formats 0xC0 to 0xDF: bytes of length field, other bytes, and values per unit of length. */
static const struct format {
    uint8_t length_size, fixed_size, per_length;
} formats[32] = {
    {0, 0, 0}, {0, 0, 0}, {0, 0, 0}, {0, 0, 0},             /* nil, unused, false, true */
    {1, 0, 0}, {2, 0, 0}, {4, 0, 0},                        /* bin */
    {1, 1, 0}, {2, 1, 0}, {4, 1, 0},                        /* ext */
    {0, 4, 0}, {0, 8, 0},                                   /* float */
    {0, 1, 0}, {0, 2, 0}, {0, 4, 0}, {0, 8, 0},             /* uint */
    {0, 1, 0}, {0, 2, 0}, {0, 4, 0}, {0, 8, 0},             /* int */
    {0, 2, 0}, {0, 3, 0}, {0, 5, 0}, {0, 9, 0}, {0, 17, 0}, /* fixext */
    {1, 0, 0}, {2, 0, 0}, {4, 0, 0},                        /* str */
    {2, 0, 1}, {4, 0, 1},                                   /* array */
    {2, 0, 2}, {4, 0, 2},                                   /* map */
};

/* Returns false if the length field has not all arrived. */
static bool read_header(const unsigned char *bytes, size_t available, struct header *header) {
    unsigned first = bytes[0];
    if (first < 0x80 || first >= 0xE0) {
        *header = (struct header){.size = 1};
    } else if (first < 0xA0) {
        *header = (struct header){1, (uint64_t)(first & 0x0F) << (first < 0x90), true};
    } else if (first < FIRST_FORMAT) {
        *header = (struct header){.size = 1 + (first & 0x1F)};
    } else {
        struct format format = formats[first - FIRST_FORMAT];
        if (available <= format.length_size) {
            return false;
        }
        uint64_t length = 0;
        for (size_t i = 1; i <= format.length_size; i++) {
            length = length << 8 | bytes[i];
        }
        header->container = format.per_length > 0;
        header->children = length * format.per_length;
        header->size =
            1U + format.length_size + format.fixed_size + (header->container ? 0 : length);
    }
    return true;
}

static bool within_limits(const struct tl_frame_scan *scan, const struct header *header,
                          const struct tl_frame_limits *limits, struct tl_fault *fault) {
    if (scan->offset + header->size + header->children > limits->size_max) {
        return TL_FAIL(fault, LIMIT_EXCEEDED,
                       "a message may have at most %zu bytes: send it in smaller parts",
                       limits->size_max);
    }
    if (scan->values + header->children > limits->values_max || header->children > UINT32_MAX) {
        return TL_FAIL(fault, LIMIT_EXCEEDED,
                       "a message may hold at most %zu values: send it in smaller parts",
                       limits->values_max);
    }
    if (header->container && scan->depth == TL_FRAME_DEPTH_MAX) {
        return TL_FAIL(fault, LIMIT_EXCEEDED, "a message may nest arrays and maps at most %d deep",
                       TL_FRAME_DEPTH_MAX);
    }
    return true;
}

enum tl_frame_status tl_frame_scan(struct tl_frame_scan *scan, struct tl_str input,
                                   const struct tl_frame_limits *limits, size_t *size,
                                   struct tl_fault *fault) {
    while (scan->offset < input.size) {
        const unsigned char *bytes = (const unsigned char *)input.data + scan->offset;
        size_t available = input.size - scan->offset;
        struct header header;
        if (bytes[0] == UNUSED_FORMAT) {
            tl_fault_set(fault, TL_FAULT_INVALID_ARGUMENT, "the byte 0xC1 is not MessagePack");
            return TL_FRAME_REFUSED;
        }
        if (!read_header(bytes, available, &header)) {
            break;
        }
        if (!within_limits(scan, &header, limits, fault)) {
            return TL_FRAME_REFUSED;
        }
        if (header.size > available) {
            break;
        }
        scan->offset += header.size;
        if (header.children > 0) {
            scan->values += header.children;
            scan->left[scan->depth++] = (uint32_t)header.children;
            continue;
        }
        while (scan->depth > 0 && --scan->left[scan->depth - 1] == 0) {
            scan->depth--;
        }
        if (scan->depth == 0) {
            *size = scan->offset;
            scan->offset = 0;
            scan->values = 0;
            return TL_FRAME_WHOLE;
        }
    }
    return TL_FRAME_PARTIAL;
}

msgpack_object tl_frame_unpack(struct tl_str message, msgpack_zone *zone) {
    msgpack_object object;
    msgpack_zone_clear(zone);
    msgpack_unpack_return status = msgpack_unpack(message.data, message.size, NULL, zone, &object);
    TL_ASSERT(status == MSGPACK_UNPACK_SUCCESS);
    return object;
}

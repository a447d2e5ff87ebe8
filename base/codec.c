#include "base/codec.h"

enum { VARINT_SIZE_MAX = 10 };

void tl_put_uint(struct tl_buf *out, uint64_t value) {
    char *bytes = tl_buf_reserve(out, VARINT_SIZE_MAX);
    size_t size = 0;
    for (; value >= 0x80; value >>= 7) {
        bytes[size++] = (char)(value | 0x80);
    }
    bytes[size++] = (char)value;
    out->size += size;
}

void tl_put_int(struct tl_buf *out, int64_t value) {
    uint64_t doubled = (uint64_t)value << 1;
    tl_put_uint(out, value < 0 ? ~doubled : doubled);
}

void tl_put_bytes(struct tl_buf *out, struct tl_str bytes) {
    tl_put_uint(out, bytes.size);
    tl_buf_append(out, bytes.data, bytes.size);
}

static uint64_t fail(struct tl_reader *in) {
    in->failed = true;
    in->rest.size = 0;
    return 0;
}

static void skip(struct tl_reader *in, size_t size) {
    if (size > 0) {
        in->rest = (struct tl_str){in->rest.data + size, in->rest.size - size};
    }
}

uint64_t tl_get_uint(struct tl_reader *in) {
    uint64_t value = 0;
    for (size_t i = 0; i < VARINT_SIZE_MAX && i < in->rest.size; i++) {
        uint64_t byte = (unsigned char)in->rest.data[i];
        if (i == VARINT_SIZE_MAX - 1 && byte > 1) {
            break;
        }
        value |= (byte & 0x7F) << (7 * i);
        if (byte < 0x80) {
            skip(in, i + 1);
            return value;
        }
    }
    return fail(in);
}

int64_t tl_get_int(struct tl_reader *in) {
    uint64_t value = tl_get_uint(in);
    return (int64_t)(value & 1 ? ~(value >> 1) : value >> 1);
}

uint64_t tl_get_bounded(struct tl_reader *in, uint64_t max) {
    uint64_t value = tl_get_uint(in);
    return value <= max ? value : fail(in);
}

size_t tl_get_count(struct tl_reader *in) {
    uint64_t count = tl_get_uint(in);
    return count <= in->rest.size ? count : fail(in);
}

struct tl_str tl_get_bytes(struct tl_reader *in) {
    size_t size = tl_get_count(in);
    struct tl_str bytes = {in->rest.data, size};
    skip(in, size);
    return bytes;
}

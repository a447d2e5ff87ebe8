/* The fields of PostgreSQL's messages: big-endian integers, and text that ends in a NUL. */
#ifndef TL_RPC_PG_WIRE_H
#define TL_RPC_PG_WIRE_H

#include "base/codec.h"
#include "sql/pg_type.h"

/* These stand in a first message where the version would. */
enum { TL_PG_CANCEL_REQUEST = 80877102, TL_PG_SSL_REQUEST, TL_PG_GSS_REQUEST };

/* The first byte of each message that a server sends. */
enum {
    TL_PG_AUTHENTICATION = 'R',
    TL_PG_BACKEND_KEY_DATA = 'K',
    TL_PG_BIND_COMPLETE = '2',
    TL_PG_CLOSE_COMPLETE = '3',
    TL_PG_COMMAND_COMPLETE = 'C',
    TL_PG_COPY_DATA = 'd',
    TL_PG_COPY_OUT_RESPONSE = 'H',
    TL_PG_DATA_ROW = 'D',
    TL_PG_EMPTY_QUERY_RESPONSE = 'I',
    TL_PG_ERROR_RESPONSE = 'E',
    TL_PG_NEGOTIATE_PROTOCOL_VERSION = 'v',
    TL_PG_NOTICE_RESPONSE = 'N',
    TL_PG_NO_DATA = 'n',
    TL_PG_PARAMETER_DESCRIPTION = 't',
    TL_PG_PARAMETER_STATUS = 'S',
    TL_PG_PARSE_COMPLETE = '1',
    TL_PG_PORTAL_SUSPENDED = 's',
    TL_PG_READY_FOR_QUERY = 'Z',
    TL_PG_ROW_DESCRIPTION = 'T',
};

/* PostgreSQL counts from 2000-01-01. */
#define TL_PG_EPOCH_US INT64_C(946684800000000)

/* Readers fail as those of base/codec.h do. Bytes and text point into the input. */

static inline struct tl_str tl_pg_get_bytes(struct tl_reader *in, size_t size) {
    in->failed |= size > in->rest.size;
    if (in->failed || size == 0) {
        return TL_STR("");
    }
    struct tl_str bytes = {in->rest.data, size};
    in->rest = (struct tl_str){in->rest.data + size, in->rest.size - size};
    return bytes;
}

static inline uint64_t tl_pg_get_uint(struct tl_reader *in, size_t size) {
    struct tl_str bytes = tl_pg_get_bytes(in, size);
    uint64_t value = 0;
    for (size_t i = 0; i < bytes.size; i++) {
        value = value << 8 | (unsigned char)bytes.data[i];
    }
    return value;
}

static inline uint16_t tl_pg_get_16(struct tl_reader *in) {
    return (uint16_t)tl_pg_get_uint(in, 2);
}

static inline uint32_t tl_pg_get_32(struct tl_reader *in) {
    return (uint32_t)tl_pg_get_uint(in, 4);
}

static inline struct tl_str tl_pg_get_text(struct tl_reader *in) {
    size_t size = in->rest.size > 0 ? strnlen(in->rest.data, in->rest.size) : 0;
    struct tl_str text = tl_pg_get_bytes(in, size);
    tl_pg_get_bytes(in, 1);
    return text;
}

static inline void tl_pg_store(char *place, uint64_t value, size_t size) {
    for (size_t i = 0; i < size; i++) {
        place[i] = (char)(value >> 8 * (size - 1 - i));
    }
}

static inline void tl_pg_put_uint(struct tl_buf *out, uint64_t value, size_t size) {
    tl_pg_store(tl_buf_reserve(out, size), value, size);
    out->size += size;
}

static inline void tl_pg_put_text(struct tl_buf *out, const char *text) {
    tl_buf_append(out, text, strlen(text) + 1);
}

/* Returns the place of the message's length, for tl_pg_finish(). */
static inline size_t tl_pg_begin(struct tl_buf *out, char type) {
    tl_buf_append(out, &type, 1);
    tl_pg_put_uint(out, 0, 4);
    return out->size - 4;
}

static inline void tl_pg_finish(struct tl_buf *out, size_t start) {
    tl_pg_store(out->data + start, out->size - start, 4);
}

static inline void tl_pg_put_empty(struct tl_buf *out, char type) {
    tl_pg_finish(out, tl_pg_begin(out, type));
}

#endif

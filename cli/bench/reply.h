/* Reads the usual reply, [1, id, nil, [domain_id, ticks]], straight off the wire. The benchmark
 * shares its cores with what it measures, and a general decoder costs several times more. */
#ifndef TL_CLI_BENCH_REPLY_H
#define TL_CLI_BENCH_REPLY_H

#include <endian.h>
#include <tideline.h>

#include "base/str.h"

/* An unsigned integer of any width. Returns NULL for anything else, or if `at` is NULL. */
static inline const unsigned char *tl_bench_read_uint(const unsigned char *at, uint64_t *value) {
    enum { FIXINT_END = 0x80, UINT8 = 0xCC, UINT64 = 0xCF };
    if (at != NULL && at[0] < FIXINT_END) {
        *value = at[0];
        return at + 1;
    }
    if (at == NULL || at[0] < UINT8 || at[0] > UINT64) {
        return NULL;
    }
    unsigned size = 1U << (at[0] - UINT8);
    memcpy(value, at + 1, sizeof *value);
    *value = be64toh(*value) >> (64 - 8 * size);
    return at + 1 + size;
}

/* Returns the reply's size; or 0 if it has another shape, or has not all arrived. It may look into
 * the TL_BENCH_PADDING that follows `input`. */
static inline size_t tl_bench_read_reply(struct tl_str input, uint64_t *id,
                                         struct tl_timestamp *ts) {
    const unsigned char *start = (const unsigned char *)input.data;
    if (memcmp(start, "\x94\x01", 2) != 0) {
        return 0;
    }
    const unsigned char *at = tl_bench_read_uint(start + 2, id);
    if (at == NULL || memcmp(at, "\xC0\x92", 2) != 0) {
        return 0;
    }
    uint64_t domain_id;
    uint64_t ticks;
    at = tl_bench_read_uint(tl_bench_read_uint(at + 2, &domain_id), &ticks);
    if (at == NULL || (size_t)(at - start) > input.size || domain_id > UINT32_MAX ||
        ticks > INT64_MAX) {
        return 0;
    }
    *ts = (struct tl_timestamp){(uint32_t)domain_id, (int64_t)ticks};
    return (size_t)(at - start);
}

#endif

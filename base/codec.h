/* The field encoding of stored records and peer messages: LEB128 integers (zigzag when signed),
 * and bytes after their size.
 *
 * A reader that runs out of input or meets a bad value sets `failed` and returns zeroes from then
 * on, so a decoder reads every field and checks once. */
#ifndef TL_BASE_CODEC_H
#define TL_BASE_CODEC_H

#include <stdint.h>

#include "base/buf.h"

struct tl_reader {
    struct tl_str rest;
    bool failed;
};

void tl_put_uint(struct tl_buf *out, uint64_t value);
void tl_put_int(struct tl_buf *out, int64_t value);
void tl_put_bytes(struct tl_buf *out, struct tl_str bytes);

uint64_t tl_get_uint(struct tl_reader *in);
int64_t tl_get_int(struct tl_reader *in);
struct tl_str tl_get_bytes(struct tl_reader *in); /* points into the input */

/* An unsigned integer that is at most `max`. */
uint64_t tl_get_bounded(struct tl_reader *in, uint64_t max);

/* The length of a list whose elements take at least a byte each. */
size_t tl_get_count(struct tl_reader *in);

static inline bool tl_get_bool(struct tl_reader *in) {
    return tl_get_bounded(in, 1) == 1;
}

/* For a field that a record may end before, since it was added later. It is then 0. */
static inline uint64_t tl_get_later_uint(struct tl_reader *in, uint64_t max) {
    return in->rest.size > 0 ? tl_get_bounded(in, max) : 0;
}

static inline int64_t tl_get_later_int(struct tl_reader *in, int64_t absent) {
    return in->rest.size > 0 ? tl_get_int(in) : absent;
}

/* Every field was read, and nothing is left over. */
static inline bool tl_reader_done(const struct tl_reader *in) {
    return !in->failed && in->rest.size == 0;
}

#endif

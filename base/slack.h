/* Gives back the memory that a buffer holds beyond its bytes. A bound on the sizes of many buffers
 * is a bound on their memory only with this. */
#ifndef TL_BASE_SLACK_H
#define TL_BASE_SLACK_H

#include "base/buf.h"

/* The slow half of tl_buf_trim(). */
void tl_buf_shrink(struct tl_buf *buf);

/* Moves the bytes to a smaller allocation, if theirs is over `kept` and under a quarter used. */
static inline void tl_buf_trim(struct tl_buf *buf, size_t kept) {
    size_t allocated = buf->consumed + buf->capacity;
    if (allocated > kept && allocated / 4 > buf->size) {
        tl_buf_shrink(buf);
    }
}

/* Returns to the system the pages of the `size` bytes that were just consumed. Unlike trimming it
 * copies nothing, and it spreads the time that freeing a large buffer takes. */
void tl_buf_discard_consumed(const struct tl_buf *buf, size_t size);

#endif

#include "base/slack.h"

#include <stdint.h>
#include <sys/mman.h>

/* A multiple of any size of page. */
enum { STEP_BYTES = 2 * 1024 * 1024 };

void tl_buf_shrink(struct tl_buf *buf) {
    struct tl_buf smaller = {0};
    tl_buf_append(&smaller, buf->data, buf->size);
    tl_buf_free(buf);
    *buf = smaller;
}

void tl_buf_discard_consumed(const struct tl_buf *buf, size_t size) {
    /* The steps that were finished, as distances back from the first unconsumed byte. */
    for (size_t end = (uintptr_t)buf->data % STEP_BYTES;
         end < size && end + STEP_BYTES <= buf->consumed; end += STEP_BYTES) {
        madvise(buf->data - end - STEP_BYTES, STEP_BYTES, MADV_DONTNEED);
    }
}

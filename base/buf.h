/* A growing run of bytes, appended at the back and consumed from the front. Zeroed is empty. */
#ifndef TL_BASE_BUF_H
#define TL_BASE_BUF_H

#include "base/check.h"
#include "base/str.h"

struct tl_buf {
    char *data; /* the first unconsumed byte; appending may move it */
    size_t size;
    size_t capacity; /* from `data` on */
    size_t consumed; /* bytes of the allocation before `data` */
};

/* The slow half of tl_buf_reserve(). */
void tl_buf_grow(struct tl_buf *buf, size_t more);

/* Makes room for `more` bytes and returns where they go. The caller adds to `size`. */
static inline char *tl_buf_reserve(struct tl_buf *buf, size_t more) {
    if (buf->data == NULL || buf->capacity - buf->size < more) {
        tl_buf_grow(buf, more);
    }
    return buf->data + buf->size;
}

static inline void tl_buf_append(struct tl_buf *buf, const void *bytes, size_t size) {
    if (size > 0) {
        memcpy(tl_buf_reserve(buf, size), bytes, size);
        buf->size += size;
    }
}

static inline struct tl_str tl_buf_str(const struct tl_buf *buf) {
    return (struct tl_str){buf->data, buf->size};
}

/* Leaves a NUL after the text, which `size` does not count. */
void tl_buf_printf(struct tl_buf *buf, const char *format, ...) TL_PRINTF(2, 3);

/* Drops the first `size` bytes. A buffer that was large gives its memory back once it is empty. */
void tl_buf_consume(struct tl_buf *buf, size_t size);

/* Moves the first `size` bytes to `item`. With tl_buf_append() it makes a queue of such items. */
static inline void tl_buf_take(struct tl_buf *buf, void *item, size_t size) {
    memcpy(item, buf->data, size);
    tl_buf_consume(buf, size);
}

/* Moves all of `back` to the end of `front`. If as much has been consumed of `back` as `front`
 * holds, only `front` is copied. */
void tl_buf_join(struct tl_buf *front, struct tl_buf *back);

void tl_buf_free(struct tl_buf *buf);

#endif

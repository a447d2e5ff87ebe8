#include "base/buf.h"

#include <stdio.h>

#include "base/mem.h"

enum { CAPACITY_MIN = 128, CAPACITY_KEPT_MAX = 256 * 1024 };

static void move_to_front(struct tl_buf *buf) {
    if (buf->data != NULL && buf->consumed > 0) {
        buf->data = memmove(buf->data - buf->consumed, buf->data, buf->size);
        buf->capacity += buf->consumed;
        buf->consumed = 0;
    }
}

void tl_buf_grow(struct tl_buf *buf, size_t more) {
    TL_ASSERT(more < (size_t)-1 / 4 - buf->size);
    /* Moving without growing is allowed only when consuming has paid for it. */
    bool paid = buf->consumed >= buf->size;
    move_to_front(buf);
    if (buf->data != NULL && paid && buf->capacity - buf->size >= more) {
        return;
    }
    size_t capacity = buf->size + (more > buf->size ? more : buf->size);

    if (capacity > buf->capacity || buf->data == NULL) {
        buf->capacity = capacity < CAPACITY_MIN ? CAPACITY_MIN : capacity;
        buf->data = tl_resize(buf->data, buf->capacity, 1);
    }
}

void tl_buf_printf(struct tl_buf *buf, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    TL_ASSERT(size >= 0);
    va_start(arguments, format);
    vsnprintf(tl_buf_reserve(buf, (size_t)size + 1), (size_t)size + 1, format, arguments);
    va_end(arguments);
    buf->size += (size_t)size;
}

void tl_buf_consume(struct tl_buf *buf, size_t size) {
    TL_ASSERT(size <= buf->size);
    if (size == 0) {
        return;
    }
    buf->data += size;
    buf->size -= size;
    buf->capacity -= size;
    buf->consumed += size;
    if (buf->size == 0) {
        move_to_front(buf);
        if (buf->capacity > CAPACITY_KEPT_MAX) {
            tl_buf_free(buf);
        }
    }
}

void tl_buf_join(struct tl_buf *front, struct tl_buf *back) {
    size_t size = front->size;
    if (size == 0 || back->consumed < size) {
        tl_buf_append(front, back->data, back->size);
        tl_buf_free(back);
        return;
    }
    struct tl_buf joined = {memcpy(back->data - size, front->data, size), back->size + size,
                            back->capacity + size, back->consumed - size};
    tl_buf_free(front);
    *front = joined;
    *back = (struct tl_buf){0};
}

void tl_buf_free(struct tl_buf *buf) {
    if (buf->data != NULL) {
        free(buf->data - buf->consumed);
    }
    *buf = (struct tl_buf){0};
}

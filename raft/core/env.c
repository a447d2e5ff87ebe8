#include "raft/core/env.h"

#include "base/mem.h"

static struct tl_change *add_change(struct tl_batch *batch, struct tl_change change) {
    if (batch->count == batch->capacity) {
        batch->capacity = 2 * batch->capacity + 4;
        batch->changes = tl_resize(batch->changes, batch->capacity, sizeof change);
    }
    batch->changes[batch->count] = change;
    return &batch->changes[batch->count++];
}

struct tl_buf *tl_batch_put(struct tl_batch *batch, uint64_t key) {
    return &add_change(batch, (struct tl_change){.key = key, .last_key = key})->value;
}

void tl_batch_erase(struct tl_batch *batch, uint64_t key, uint64_t last_key) {
    add_change(batch, (struct tl_change){.erase = true, .key = key, .last_key = last_key});
}

size_t tl_batch_bytes(const struct tl_batch *batch) {
    size_t bytes = 0;
    for (size_t i = 0; i < batch->count; i++) {
        bytes += batch->changes[i].value.size;
    }
    return bytes;
}

void tl_batch_free(struct tl_batch *batch) {
    for (size_t i = 0; i < batch->count; i++) {
        tl_buf_free(&batch->changes[i].value);
    }
    free(batch->changes);
    *batch = (struct tl_batch){0};
}

#include "base/heap.h"

#include "base/mem.h"

static void put(struct tl_heap *heap, uint32_t index, struct tl_heap_entry entry) {
    heap->entries[index] = entry;
    entry.node->place = index + 1;
}

/* Fills the hole at `index` with `entry`, moving the hole up or down to where the entry belongs. */
static void settle(struct tl_heap *heap, uint32_t index, struct tl_heap_entry entry) {
    while (index > 0 && heap->entries[(index - 1) / 2].key > entry.key) {
        put(heap, index, heap->entries[(index - 1) / 2]);
        index = (index - 1) / 2;
    }
    for (uint32_t child = 2 * index + 1; child < heap->count; child = 2 * index + 1) {
        if (child + 1 < heap->count && heap->entries[child + 1].key < heap->entries[child].key) {
            child++;
        }
        if (heap->entries[child].key >= entry.key) {
            break;
        }
        put(heap, index, heap->entries[child]);
        index = child;
    }
    put(heap, index, entry);
}

void tl_heap_set(struct tl_heap *heap, struct tl_heap_node *node, int64_t key) {
    if (node->place == 0) {
        if (heap->count == heap->capacity) {
            TL_ASSERT(heap->capacity < UINT32_MAX / 4);
            heap->capacity = heap->capacity > 0 ? 2 * heap->capacity : 2;
            heap->entries = tl_resize(heap->entries, heap->capacity, sizeof *heap->entries);
        }
        node->place = ++heap->count;
    }
    settle(heap, node->place - 1, (struct tl_heap_entry){key, node});
}

void tl_heap_remove(struct tl_heap *heap, struct tl_heap_node *node) {
    if (node->place == 0) {
        return;
    }
    uint32_t index = node->place - 1;
    TL_ASSERT(index < heap->count && heap->entries[index].node == node);
    node->place = 0;
    if (index < --heap->count) {
        settle(heap, index, heap->entries[heap->count]);
    }
}

struct tl_heap_node *tl_heap_take(struct tl_heap *heap, int64_t bound) {
    if (heap->count == 0 || heap->entries[0].key > bound) {
        return NULL;
    }
    struct tl_heap_node *node = heap->entries[0].node;
    tl_heap_remove(heap, node);
    return node;
}

void tl_heap_free(struct tl_heap *heap) {
    free(heap->entries);
    *heap = (struct tl_heap){0};
}

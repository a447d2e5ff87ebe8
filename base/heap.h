/* A min-heap of nodes that live inside their owners, and can leave or change key in O(log n).
 * A zeroed heap is empty, and a zeroed node is in no heap. */
#ifndef TL_BASE_HEAP_H
#define TL_BASE_HEAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct tl_heap_node {
    uint32_t place; /* index + 1, or 0 */
};

struct tl_heap_entry {
    int64_t key;
    struct tl_heap_node *node;
};

struct tl_heap {
    struct tl_heap_entry *entries; /* the least first, and the rest in no useful order */
    uint32_t count;
    uint32_t capacity;
};

/* Inserts the node, or changes its key if it is in the heap. */
void tl_heap_set(struct tl_heap *heap, struct tl_heap_node *node, int64_t key);

/* Does nothing for a node that is in no heap. */
void tl_heap_remove(struct tl_heap *heap, struct tl_heap_node *node);

/* Removes and returns the least node if its key is at most `bound`; otherwise NULL. */
struct tl_heap_node *tl_heap_take(struct tl_heap *heap, int64_t bound);

/* INT64_MAX when empty. */
static inline int64_t tl_heap_least(const struct tl_heap *heap) {
    return heap->count > 0 ? heap->entries[0].key : INT64_MAX;
}

void tl_heap_free(struct tl_heap *heap);

#endif

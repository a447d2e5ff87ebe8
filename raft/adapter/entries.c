#include "raft/adapter/entries.h"

#include "base/mem.h"

/* Entries' bytes lie in blocks of one size. Allocated singly, among a catalog that grows, they
 * would leave holes that later and larger entries do not fit. */
enum { BLOCK_BYTES = 512 * 1024, LARGE_ENTRY_BYTES = BLOCK_BYTES / 4 };

struct tl_entry_block {
    size_t users; /* its entries, and the log while it is open */
    size_t size;
    char bytes[];
};

struct kept {
    struct tl_entry_view view;
    struct tl_entry_block *block;
};

static struct tl_entry_block *new_block(size_t capacity) {
    struct tl_entry_block *block = tl_resize(NULL, sizeof *block + capacity, 1);
    *block = (struct tl_entry_block){0};
    return block;
}

static void let_go(struct tl_entry_block *block) {
    if (block != NULL && --block->users == 0) {
        free(block);
    }
}

static struct tl_entry_block *block_for(struct tl_entries *entries, size_t size) {
    if (size > LARGE_ENTRY_BYTES) {
        return new_block(size);
    }
    if (entries->open_block == NULL || entries->open_block->size + size > BLOCK_BYTES) {
        let_go(entries->open_block);
        entries->open_block = new_block(BLOCK_BYTES);
        entries->open_block->users = 1;
    }
    return entries->open_block;
}

static const struct kept *kept_at(const struct tl_entries *entries, uint64_t index) {
    return (const struct kept *)entries->queue.data + (index - entries->offset - 1);
}

uint64_t tl_entries_last_index(const struct tl_entries *entries) {
    return entries->offset + entries->queue.size / sizeof(struct kept);
}

const struct tl_entry_view *tl_entries_at(const struct tl_entries *entries, uint64_t index) {
    if (index <= entries->offset || index > tl_entries_last_index(entries)) {
        return NULL;
    }
    return &kept_at(entries, index)->view;
}

uint64_t tl_entries_term(const struct tl_entries *entries, uint64_t index) {
    const struct tl_entry_view *entry = tl_entries_at(entries, index);
    if (entry != NULL) {
        return entry->term;
    }
    return index == entries->snapshot_index ? entries->snapshot_term : 0;
}

uint64_t tl_entries_find_configuration(const struct tl_entries *entries) {
    for (uint64_t index = tl_entries_last_index(entries); index > entries->offset; index--) {
        if (tl_entries_at(entries, index)->type == TL_ENTRY_CONFIGURATION) {
            return index;
        }
    }
    return 0;
}

void tl_entries_append(struct tl_entries *entries, struct tl_entry_view entry) {
    struct kept kept = {entry, block_for(entries, entry.data.size)};
    char *bytes = kept.block->bytes + kept.block->size;
    if (entry.data.size > 0) {
        memcpy(bytes, entry.data.data, entry.data.size);
    }
    kept.view.data.data = bytes;
    kept.block->size += entry.data.size;
    kept.block->users++;
    tl_buf_append(&entries->queue, &kept, sizeof kept);
}

void tl_entries_truncate(struct tl_entries *entries, uint64_t index) {
    TL_ASSERT(index > entries->offset);
    for (uint64_t last = tl_entries_last_index(entries); last >= index; last--) {
        let_go(kept_at(entries, last)->block);
        entries->queue.size -= sizeof(struct kept);
    }
}

void tl_entries_compact(struct tl_entries *entries, const struct tl_snapshot_view *snapshot,
                        unsigned trailing) {
    entries->snapshot_index = snapshot->index;
    entries->snapshot_term = snapshot->term;
    if (trailing == 0) {
        tl_entries_truncate(entries, entries->offset + 1);
        entries->offset = snapshot->index;
    }
    for (; entries->offset + trailing < snapshot->index; entries->offset++) {
        struct kept first;
        tl_buf_take(&entries->queue, &first, sizeof first);
        let_go(first.block);
    }
}

void tl_entries_free(struct tl_entries *entries) {
    tl_entries_truncate(entries, entries->offset + 1);
    tl_buf_free(&entries->queue);
    let_go(entries->open_block);
    entries->open_block = NULL;
}

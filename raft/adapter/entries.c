#include "raft/adapter/entries.h"

#include "base/mem.h"

uint64_t tl_entries_last_index(const struct tl_entries *entries) {
    return entries->offset + entries->views.size / sizeof(struct tl_entry_view);
}

const struct tl_entry_view *tl_entries_at(const struct tl_entries *entries, uint64_t index) {
    if (index <= entries->offset || index > tl_entries_last_index(entries)) {
        return NULL;
    }
    return (const struct tl_entry_view *)entries->views.data + (index - entries->offset - 1);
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
    entry.data.data = tl_copy(entry.data);
    tl_buf_append(&entries->views, &entry, sizeof entry);
}

void tl_entries_truncate(struct tl_entries *entries, uint64_t index) {
    TL_ASSERT(index > entries->offset);
    for (uint64_t last = tl_entries_last_index(entries); last >= index; last--) {
        free((char *)tl_entries_at(entries, last)->data.data);
        entries->views.size -= sizeof(struct tl_entry_view);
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
        struct tl_entry_view first;
        tl_buf_take(&entries->views, &first, sizeof first);
        free((char *)first.data.data);
    }
}

void tl_entries_free(struct tl_entries *entries) {
    tl_entries_truncate(entries, entries->offset + 1);
    tl_buf_free(&entries->views);
}

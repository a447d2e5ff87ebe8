/* The log in memory. The library keeps only each entry's term. */
#ifndef TL_RAFT_ADAPTER_ENTRIES_H
#define TL_RAFT_ADAPTER_ENTRIES_H

#include "raft/core/payload.h"

/* Zeroed is empty. */
struct tl_entries {
    struct tl_buf queue;
    struct tl_entry_block *open_block; /* which takes the next entry's bytes; or NULL */
    uint64_t offset;                   /* the index before the first */
    uint64_t snapshot_index, snapshot_term;
};

uint64_t tl_entries_last_index(const struct tl_entries *entries);

/* Or NULL. It is valid until the log changes. */
const struct tl_entry_view *tl_entries_at(const struct tl_entries *entries, uint64_t index);

/* Of an entry or of the snapshot's last; or 0. */
uint64_t tl_entries_term(const struct tl_entries *entries, uint64_t index);

/* The index of the last configuration, or 0. */
uint64_t tl_entries_find_configuration(const struct tl_entries *entries);

void tl_entries_append(struct tl_entries *entries, struct tl_entry_view entry); /* copies it */
void tl_entries_truncate(struct tl_entries *entries, uint64_t index);           /* from there on */

/* As tl_storage_put_snapshot(): keeps `trailing` entries up to the snapshot and all after it, or
 * with 0 none at all. */
void tl_entries_compact(struct tl_entries *entries, const struct tl_snapshot_view *snapshot,
                        unsigned trailing);

void tl_entries_free(struct tl_entries *entries);

#endif

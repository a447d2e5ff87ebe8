/* The keys of the store, and the envelope of each value: a checksum that also covers the key, and
 * the format's version. docs/raft.md has the layout. */
#ifndef TL_RAFT_STORAGE_RECORD_H
#define TL_RAFT_STORAGE_RECORD_H

#include "raft/core/self.h"

/* Each version reads the records of the earlier ones. */
enum { TL_STORE_VERSION = 2 };

enum {
    TL_KEY_IDENTITY = 1,
    TL_KEY_VOTE,
    TL_KEY_EXTENT,
    TL_KEY_SNAPSHOT,
    TL_KEY_CLAIM,
    TL_KEY_LOCATIONS,
    TL_KEY_OUTDATED,
    TL_KEY_LOG = 16, /* plus the entry's index */
};

/* The early parts of a large snapshot are in one of two banks, and the next is drafted in the
 * other. Chunks there are numbered from 0. */
#define TL_KEY_BANK(bank) ((UINT64_C(2) + (bank)) << 62)
#define TL_KEY_LAST_OF_LOG (TL_KEY_BANK(0) - 1)
#define TL_KEY_LAST_OF_BANK(bank) (TL_KEY_BANK(bank) + UINT32_MAX)

/* What an operator can do about a store that cannot be trusted. */
#define TL_STORE_REMEDY TL_MEMBER_REMEDY ". If there is no other member, use `tideline restore`"
#define TL_MEMBER_REMEDY                                                                       \
    "Keep this node down: the other members hold the data, and serve while a majority is up. " \
    "To replace it, run `tideline member remove`, and start it with an empty directory and "   \
    "--join. Never roll its disk back, because timestamps could then repeat"

/* And about a write that failed. */
#define TL_WRITE_REMEDY                                                                            \
    "Free some space or repair the disk, then start this node again; it has lost nothing that it " \
    "acknowledged"

/* Adds a record to `batch` and returns the buffer for its fields. Seal it before the next. */
struct tl_buf *tl_record_begin(struct tl_batch *batch, uint64_t key);
void tl_record_seal(struct tl_batch *batch);

/* Reads all the fields of a record. Returns false, or fails the reader, if they make no sense. */
typedef bool tl_record_reader(void *context, uint64_t key, struct tl_reader *in);

/* Reads the records from `key` to `last_key`. Stops the replica and returns false if one is damaged
 * or of another version. */
bool tl_record_scan(struct tl_self *self, uint64_t key, uint64_t last_key, tl_record_reader *read,
                    void *context);

/* Stops the replica, saying that the record at `key` has this `defect`, and returns false. */
bool tl_record_damaged(struct tl_self *self, uint64_t key, const char *defect);

#endif

/* The history's rows: packs on disk, and in memory too the rows that are in no pack yet and the
 * holds that are open. It is for one thread, and waits for the disk. */
#ifndef TL_HISTORY_STORE_H
#define TL_HISTORY_STORE_H

#include "base/hash.h"
#include "history/file.h"
#include "history/history.h"
#include "history/pack.h"

/* Finished rows, as records of a batch, until there are enough for a pack. */
struct tl_tail {
    struct tl_buf records;
    size_t rows;
    size_t stored_size; /* of `records`, which is also the id of the next chunk on disk */
    int64_t oldest_ms;
    uint64_t next_pack;
};

/* There is one for each hold of the cluster, so it is one allocation, and its key in the table is
 * the one within its record. */
struct tl_open_hold {
    uint64_t id;
    UT_hash_handle hh;
    uint32_t size;
    bool counted; /* by the resync under way */
    char record[];
};

struct tl_store {
    char *directory;
    struct tl_history_limits limits;
    struct tl_extent trim_bounds; /* of the packs that it makes */
    size_t pack_rows;             /* likewise; at most TL_PACK_ROWS */
    struct tl_file *file;
    uint64_t generation; /* rises when it starts afresh */

    struct tl_batch_head latest;
    struct tl_tail tails[TL_HISTORY_TABLES];
    struct tl_open_hold *open_holds;
    uint64_t next_hold_id;
    uint64_t resync_leader_epoch; /* or 0 outside a resync */
    uint64_t used_bytes;

    bool complained;     /* of trouble, and nothing has been written since */
    int64_t retry_at_ns; /* when a file that failed to load is next tried */
};

/* These numbers are stored. A pack's head is its part 0, and leaf i its part i + 1. */
enum tl_key_kind { TL_KEY_META = 0, TL_KEY_OPEN_HOLD = 1, TL_KEY_TAIL = 2, TL_KEY_PACK = 3 };

#define TL_KEY_ID_MAX ((UINT64_C(1) << 48) - 1)

static inline uint64_t tl_store_key(enum tl_key_kind kind, enum tl_history_table table, uint64_t id,
                                    size_t part) {
    return (uint64_t)kind << 60 | (uint64_t)table << 56 | id << 8 | part;
}

static inline enum tl_key_kind tl_store_key_kind(uint64_t key) {
    return (enum tl_key_kind)(key >> 60);
}

static inline uint64_t tl_store_key_id(uint64_t key) {
    return key >> 8 & TL_KEY_ID_MAX;
}

/* It touches no file before tl_store_ready(). */
struct tl_store *tl_store_open(const char *directory, struct tl_history_limits limits);
void tl_store_close(struct tl_store *store);

/* Call before each use of the file. It opens or mends that where it must, at worst by starting
 * afresh. If it returns false, tl_file_explain() says why. */
bool tl_store_ready(struct tl_store *store);

/* Applies batches, each as tl_put_bytes() writes it. Returns false if they are lost. */
bool tl_store_write(struct tl_store *store, struct tl_str batches);

/* The rest is for the store's own files. */

/* store_rows.c. All but the last two are called within a write. */
void tl_store_apply(struct tl_store *store, struct tl_str batch);
void tl_store_flush_tails(struct tl_store *store);
void tl_store_load_rows(struct tl_store *store);
void tl_store_forget_rows(struct tl_store *store);

#endif

/* The store's life: opening, mending, and keeping within its limits. */
#include "history/store.h"

#include <errno.h>

#include "base/host.h"
#include "base/log.h"
#include "base/number.h"

#define RETRY_NS TL_SECOND_NS

enum { FORMAT = 1 };

struct tl_store *tl_store_open(const char *directory, struct tl_history_limits limits) {
    struct tl_store *store = TL_NEW(struct tl_store);
    store->directory = tl_copy(tl_str_of(directory));
    store->limits = limits;
    store->trim_bounds = TL_TRIM_BOUNDS;
    store->pack_rows = TL_PACK_ROWS;
    return store;
}

static void unload(struct tl_store *store) {
    tl_store_forget_rows(store);
    if (store->file != NULL) {
        tl_file_close(store->file);
    }
    store->file = NULL;
}

void tl_store_close(struct tl_store *store) {
    unload(store);
    free(store->directory);
    free(store);
}

static void put_meta(struct tl_store *store) {
    struct tl_buf meta = {0};
    tl_put_uint(&meta, FORMAT);
    tl_batch_put_head(&meta, store->latest);
    for (size_t table = 0; table < TL_HISTORY_TABLES; table++) {
        tl_put_uint(&meta, store->tails[table].next_pack);
    }
    tl_file_put(store->file, TL_KEY_META, tl_buf_str(&meta));
    tl_buf_free(&meta);
}

static void load_meta(struct tl_store *store) {
    uint64_t key = TL_KEY_META;
    struct tl_reader in = {0};
    store->latest = (struct tl_batch_head){0};
    if (!tl_file_seek(store->file, &key, UINT64_MAX, &in.rest)) {
        store->generation++;
        return;
    }
    in.failed = key != TL_KEY_META || tl_get_uint(&in) != FORMAT;
    store->latest = tl_batch_get_head(&in);
    for (size_t table = 0; table < TL_HISTORY_TABLES; table++) {
        store->tails[table].next_pack = tl_get_bounded(&in, TL_KEY_ID_MAX / 2);
    }
    if (!tl_reader_done(&in)) {
        tl_file_note_damage(store->file);
    }
}

static void load(struct tl_store *store) {
    bool trusted = store->file != NULL && tl_file_is_untouched(store->file);
    unload(store);
    store->file = tl_file_open(store->directory, store->limits.size_bytes, trusted);
    tl_file_begin(store->file, false);
    load_meta(store);
    tl_store_load_rows(store);
    store->used_bytes = tl_file_used_bytes(store->file);
    store->retry_at_ns = tl_file_end(store->file) ? 0 : tl_monotonic_ns() + RETRY_NS;
}

static void start_afresh(struct tl_store *store) {
    tl_log(TL_LOG_WARNING, "the history in %s starts afresh: %s", store->directory,
           tl_file_explain(store->file));
    bool damaged = tl_file_trouble(store->file) == TL_FILE_DAMAGED;
    unload(store);
    if (!damaged) {
        tl_file_remove(store->directory);
    } else if (tl_file_set_aside(store->directory)) {
        tl_log(TL_LOG_WARNING, "the damaged history is kept as %s/%s, which you may delete",
               store->directory, TL_FILE_SET_ASIDE);
    } else {
        tl_log(TL_LOG_WARNING, "cannot set the damaged history in %s aside: %s", store->directory,
               strerror(errno));
    }
    load(store);
}

/* The time of the newest row in the table's first pack, whose key it gives; or TL_NEVER. A pack
 * that a wrong clock dated in the future goes with the next one that is not, and so does not keep
 * those after it. */
static int64_t first_pack_ms(struct tl_store *store, enum tl_history_table table, uint64_t *first) {
    uint64_t last = tl_store_key(TL_KEY_PACK, table, TL_KEY_ID_MAX, 0);
    struct tl_str bytes;
    *first = 0;
    for (uint64_t key = tl_store_key(TL_KEY_PACK, table, 0, 0);
         tl_file_seek(store->file, &key, last, &bytes); key += TL_LEAVES_MAX + 1) {
        struct tl_pack_head head;
        if (!tl_pack_read_head(bytes, table, &head)) {
            tl_file_note_damage(store->file);
            return TL_NEVER;
        }
        *first = *first != 0 ? *first : key;
        int64_t newest_ms = head.leaves[tl_history_schemas[table].age_leaf].values.max;
        if (newest_ms <= store->latest.at_ms) {
            return newest_ms;
        }
    }
    return *first != 0 ? store->latest.at_ms : TL_NEVER;
}

/* Deletes the pack whose newest row is the oldest, if that is before `before_ms`. */
static bool delete_oldest(struct tl_store *store, int64_t before_ms) {
    uint64_t oldest = 0;
    for (enum tl_history_table table = 0; table < TL_HISTORY_TABLES; table++) {
        uint64_t key;
        int64_t newest_ms = first_pack_ms(store, table, &key);
        if (newest_ms < before_ms) {
            before_ms = newest_ms;
            oldest = key;
        }
    }
    if (oldest != 0) {
        tl_file_delete(store->file, oldest, oldest + TL_LEAVES_MAX);
    }
    return oldest != 0;
}

static void shrink_to(struct tl_store *store, uint64_t size_bytes) {
    while ((store->used_bytes = tl_file_used_bytes(store->file)) > size_bytes &&
           delete_oldest(store, INT64_MAX)) {
    }
}

/* The free pages were too few, or too scattered. */
static void make_room(struct tl_store *store) {
    load(store);
    uint64_t before = store->used_bytes;
    tl_file_begin(store->file, true);
    shrink_to(store, before / 2);
    tl_file_end(store->file);
    /* LMDB uses the pages that a commit has freed only after one more. */
    tl_file_begin(store->file, true);
    put_meta(store);
    bool made = tl_file_end(store->file) && store->used_bytes < before;
    if (!made && tl_file_trouble(store->file) != TL_FILE_FAILED) {
        start_afresh(store);
    }
}

static bool needs_loading(const struct tl_store *store) {
    if (store->file == NULL) {
        return true;
    }
    enum tl_file_trouble trouble = tl_file_trouble(store->file);
    return (trouble == TL_FILE_FAILED && tl_monotonic_ns() >= store->retry_at_ns) ||
           (trouble == TL_FILE_SOUND && !tl_file_is_untouched(store->file));
}

bool tl_store_ready(struct tl_store *store) {
    if (needs_loading(store)) {
        load(store);
    } else if (tl_file_trouble(store->file) == TL_FILE_FULL) {
        make_room(store);
    }
    if (tl_file_trouble(store->file) == TL_FILE_DAMAGED) {
        start_afresh(store);
    }
    return tl_file_trouble(store->file) == TL_FILE_SOUND;
}

static bool try_write(struct tl_store *store, struct tl_str batches) {
    if (!tl_store_ready(store)) {
        return false;
    }
    tl_file_begin(store->file, true);
    for (struct tl_reader in = {.rest = batches}; in.rest.size > 0 && !in.failed;) {
        tl_store_apply(store, tl_get_bytes(&in));
    }
    tl_store_flush_tails(store);
    put_meta(store);
    while (delete_oldest(store, tl_sub_clamped(store->latest.at_ms, store->limits.age_ms))) {
    }
    /* The rest is for pages that are freed, and cannot be used again at once. */
    shrink_to(store, store->limits.size_bytes / 4 * 3);
    return tl_file_end(store->file);
}

bool tl_store_write(struct tl_store *store, struct tl_str batches) {
    bool written = try_write(store, batches) ||
                   (tl_file_trouble(store->file) != TL_FILE_FAILED && try_write(store, batches));
    if (!written && !store->complained) {
        tl_log(TL_LOG_WARNING, "the history in %s is losing rows, and the oracle goes on: %s",
               store->directory, tl_file_explain(store->file));
    }
    store->complained = !written;
    return written;
}

/* Batches, queries and stored values whose checksums are right, in any order, to the history's
 * store. Unless a value was planted, each query answers alike with the optimisations on and off. */
#include "input.h"
#include "shelf.h"

enum kind { RECORDS, BATCH, QUERY, PLANT, RESTART, KINDS };
enum { PACK_ROWS = 3, KEY_SIZE = 3 };

static const struct tl_history_limits limits = {.age_ms = 1000000, .size_bytes = 1 << 20};

static const char *const queries[] = {
    "SELECT * FROM history.holds ORDER BY expires_at DESC, name LIMIT 4",
    "SELECT holder.address FROM history.holds WHERE 'h' = ANY(collections) OR outcome IS NULL",
    "SELECT count(*) FROM history.holds WHERE NOT expires_at BETWEEN '1970-01-01' AND now()",
    "SELECT * FROM history.frontiers WHERE at > now() - '1s' AND lag NOT IN (1, -2)",
    "SELECT * FROM history.waits WHERE (blocker.kind <> 'a' OR at <= 5) LIMIT 9",
};

static void ask(struct shelf *shelf, struct tl_str sql, bool planted) {
    shelf->switches = (struct tl_search_switches){0};
    struct tl_search *search = shelf_search(shelf, sql);
    if (search == NULL) {
        return;
    }
    bool explained = search->query.explained;
    char *answer = tl_copy(tl_str_of(shelf_finish(shelf, search)));
    shelf->switches = (struct tl_search_switches){.no_trim = true, .no_pushdown = true};
    bool same = strcmp(answer, shelf_finish(shelf, shelf_search(shelf, sql))) == 0;
    TL_ASSERT(same || planted || explained);
    free(answer);
}

/* The kind of key and the table share a byte. An id and a part follow, and then the value. */
static void plant(struct shelf *shelf, struct tl_str bytes) {
    if (bytes.size < KEY_SIZE || !tl_store_ready(shelf->store)) {
        return;
    }
    const uint8_t *key = (const uint8_t *)bytes.data;
    tl_file_begin(shelf->store->file, true);
    tl_file_put(shelf->store->file, tl_store_key(key[0] >> 4, key[0] & 15, key[1], key[2]),
                tl_str_after(bytes, KEY_SIZE));
    tl_file_end(shelf->store->file);
}

void fuzz(struct tl_str input) {
    struct shelf *shelf = shelf_open(limits);
    shelf->store->pack_rows = PACK_ROWS;
    bool planted = false;
    for (struct step step = {0}; next_step(&input, &step);) {
        enum kind kind = step.control % KINDS;
        if (kind == RECORDS) {
            tl_buf_append(&shelf->records, step.bytes.data, step.bytes.size);
            TL_ASSERT(shelf_write(shelf));
        } else if (kind == BATCH) {
            TL_ASSERT(shelf_write_batch(shelf, step.bytes));
        } else if (kind == QUERY) {
            ask(shelf, step.bytes, planted);
        } else if (kind == PLANT) {
            planted = true;
            plant(shelf, step.bytes);
        } else {
            shelf_reopen(shelf, limits);
        }
    }
    for (size_t i = 0; i < TL_COUNT(queries); i++) {
        ask(shelf, tl_str_of(queries[i]), planted);
    }
    shelf_close(shelf);
}

static void put_rows(struct shelf *shelf) {
    shelf_add_step(shelf, TL_HISTORY_RESYNC_BEGINS);
    for (int i = 0; i <= PACK_ROWS; i++) {
        shelf_add_hold(shelf, "h", "here", NULL);
        shelf_add_hold(shelf, i == 0 ? "other" : "h", NULL, i == 0 ? NULL : "dropped");
        shelf_add_frontier(shelf, "c", i);
    }
    shelf_add_step(shelf, TL_HISTORY_RESYNC_ENDS);
}

/* One for each query, and one for each value that the rows are stored as. */
void make_seeds(void) {
    struct shelf *shelf = shelf_open(limits);
    struct tl_buf seed = {0};
    shelf->store->pack_rows = PACK_ROWS;
    put_rows(shelf);
    struct tl_buf batch = shelf_take_batch(shelf);
    TL_ASSERT(shelf_write_batch(shelf, tl_buf_str(&batch)));
    put_rows(shelf);
    for (size_t i = 0; i < TL_COUNT(queries); i++) {
        put_step(&seed, RECORDS, tl_buf_str(&shelf->records));
        put_step(&seed, QUERY, tl_str_of(queries[i]));
        save_seed(&seed);
    }
    struct tl_str value;
    tl_file_begin(shelf->store->file, false);
    for (uint64_t key = 0; tl_file_seek(shelf->store->file, &key, UINT64_MAX, &value); key++) {
        struct tl_buf keyed = {0};
        tl_buf_append(&keyed, (uint8_t[]){(uint8_t)(key >> 56), (uint8_t)(key >> 8), (uint8_t)key},
                      KEY_SIZE);
        tl_buf_append(&keyed, value.data, value.size);
        put_step(&seed, BATCH, tl_buf_str(&batch));
        put_step(&seed, PLANT, tl_buf_str(&keyed));
        put_step(&seed, RESTART, TL_STR(""));
        save_seed(&seed);
        tl_buf_free(&keyed);
    }
    tl_file_end(shelf->store->file);
    tl_buf_free(&batch);
    shelf_close(shelf);
}

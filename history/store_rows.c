/* A batch's records, on their way to the open holds, the tails and the packs. */
#include "base/number.h"
#include "history/store.h"

enum {
    /* A tail is packed early at this part of the size limit, or of the age limit. */
    TAIL_SIZE_PART = 16,
    TAIL_AGE_PART = 8,
    TAIL_SIZE_MAX = 8 << 20,
};

static void seal(struct tl_store *store, enum tl_history_table table) {
    struct tl_tail *tail = &store->tails[table];
    struct tl_pack pack;
    tl_pack_build(&pack, table, &(struct tl_reader){.rest = tl_buf_str(&tail->records)},
                  store->trim_bounds);
    tl_file_delete(store->file, tl_store_key(TL_KEY_TAIL, table, 0, 0),
                   tl_store_key(TL_KEY_TAIL, table, TL_KEY_ID_MAX, 0));
    uint64_t key = tl_store_key(TL_KEY_PACK, table, tail->next_pack++, 0);
    tl_file_put(store->file, key, tl_buf_str(&pack.head));
    for (size_t i = 0; i < tl_history_schemas[table].leaves.count; i++) {
        tl_file_put(store->file, key + 1 + i, tl_buf_str(&pack.leaves[i]));
    }
    tl_pack_free(&pack);
    tl_buf_consume(&tail->records, tail->records.size);
    tail->rows = tail->stored_size = 0;
}

static void add_to_tail(struct tl_store *store, const struct tl_history_record *record) {
    struct tl_tail *tail = &store->tails[record->table];
    int64_t at_ms = record->leaves[tl_history_schemas[record->table].age_leaf].number;
    tail->oldest_ms = tail->rows++ == 0 ? at_ms : tl_min(tail->oldest_ms, at_ms);
    tl_batch_put_record(&tail->records, record);
}

static void add_row(struct tl_store *store, const struct tl_history_record *record) {
    const struct tl_tail *tail = &store->tails[record->table];
    add_to_tail(store, record);
    if (tail->rows >= store->pack_rows || tail->records.size >= TAIL_SIZE_MAX ||
        tail->records.size >= store->limits.size_bytes / TAIL_SIZE_PART) {
        seal(store, record->table);
    }
}

void tl_store_flush_tails(struct tl_store *store) {
    for (enum tl_history_table table = 0; table < TL_HISTORY_TABLES; table++) {
        struct tl_tail *tail = &store->tails[table];
        if (tail->rows > 0 && tl_sub_clamped(store->latest.at_ms, tail->oldest_ms) >
                                  store->limits.age_ms / TAIL_AGE_PART) {
            seal(store, table);
        } else if (tail->records.size > tail->stored_size) {
            tl_file_put(store->file, tl_store_key(TL_KEY_TAIL, table, tail->stored_size, 0),
                        tl_str_after(tl_buf_str(&tail->records), tail->stored_size));
            tail->stored_size = tail->records.size;
        }
    }
}

static struct tl_open_hold *find_hold(struct tl_store *store, struct tl_str key) {
    struct tl_open_hold *hold;
    HASH_FIND(hh, store->open_holds, key.data, (unsigned)key.size, hold);
    return hold;
}

static uint64_t key_of(const struct tl_open_hold *hold) {
    return tl_store_key(TL_KEY_OPEN_HOLD, TL_HISTORY_HOLDS, hold->id, 0);
}

static struct tl_str bytes_of(const struct tl_open_hold *hold) {
    return (struct tl_str){hold->record, hold->size};
}

static struct tl_history_record record_of(const struct tl_open_hold *hold, struct tl_arena *arena) {
    struct tl_history_record record;
    tl_batch_get_record(&(struct tl_reader){.rest = bytes_of(hold)}, arena, &record);
    return record;
}

static struct tl_open_hold *add_hold(struct tl_store *store, uint64_t id, struct tl_str encoded,
                                     struct tl_arena *arena) {
    TL_ASSERT(encoded.size <= UINT32_MAX);
    struct tl_open_hold *hold = tl_alloc(1, sizeof *hold + encoded.size);
    hold->id = id;
    hold->size = (uint32_t)encoded.size;
    memcpy(hold->record, encoded.data, encoded.size);
    struct tl_str key = record_of(hold, arena).key;
    HASH_ADD_KEYPTR(hh, store->open_holds, key.data, (unsigned)key.size, hold);
    return hold;
}

static void remove_hold(struct tl_store *store, struct tl_open_hold *hold) {
    HASH_DEL(store->open_holds, hold);
    free(hold);
}

/* A later leader knows less of how a named hold began. */
static void inherit(struct tl_history_record *record, struct tl_history_record earlier) {
    struct tl_cell *acquired = &record->leaves[TL_HOLDS_ACQUIRED_AT];
    if (earlier.leaves[TL_HOLDS_ACQUIRED_AT].type != TL_CELL_NULL &&
        earlier.leaves[TL_HOLDS_ACQUIRED_AT].number < acquired->number) {
        *acquired = earlier.leaves[TL_HOLDS_ACQUIRED_AT];
    }
    if (record->leaves[TL_HOLDS_ADDRESS].type == TL_CELL_NULL) {
        for (size_t leaf = TL_HOLDS_ROLE; leaf <= TL_HOLDS_ADDRESS; leaf++) {
            record->leaves[leaf] = earlier.leaves[leaf];
        }
    }
}

static void close_hold(struct tl_store *store, struct tl_open_hold *hold,
                       const struct tl_history_record *row) {
    add_row(store, row);
    if (hold != NULL) {
        tl_file_delete(store->file, key_of(hold), key_of(hold));
        remove_hold(store, hold);
    }
}

static void apply_hold(struct tl_store *store, struct tl_history_record *record,
                       struct tl_arena *arena) {
    struct tl_open_hold *hold = find_hold(store, record->key);
    if (hold != NULL) {
        inherit(record, record_of(hold, arena));
    }
    if (record->step == TL_HISTORY_ROW) {
        close_hold(store, hold, record);
        return;
    }
    struct tl_buf encoded = {0};
    tl_batch_put_record(&encoded, record);
    if (hold == NULL || !tl_str_equal(tl_buf_str(&encoded), bytes_of(hold))) {
        uint64_t id = hold != NULL ? hold->id : store->next_hold_id++;
        if (hold != NULL) {
            remove_hold(store, hold);
        }
        hold = add_hold(store, id, tl_buf_str(&encoded), arena);
        tl_file_put(store->file, key_of(hold), bytes_of(hold));
    }
    tl_buf_free(&encoded);
    hold->counted = true;
}

static void end_resync(struct tl_store *store, struct tl_arena *arena) {
    struct tl_open_hold *hold;
    struct tl_open_hold *next;
    HASH_ITER (hh, store->open_holds, hold, next) {
        if (!hold->counted) {
            struct tl_history_record row = record_of(hold, arena);
            row.step = TL_HISTORY_ROW;
            row.leaves[TL_HOLDS_RELEASED_AT] =
                (struct tl_cell){.type = TL_CELL_INSTANT, .number = store->latest.at_ms};
            row.leaves[TL_HOLDS_OUTCOME] =
                (struct tl_cell){.type = TL_CELL_TEXT, .text = "unknown"};
            close_hold(store, hold, &row);
            tl_arena_reset(arena);
        }
    }
}

static void apply_record(struct tl_store *store, struct tl_history_record *record,
                         struct tl_arena *arena) {
    if (record->step == TL_HISTORY_RESYNC_BEGINS) {
        store->resync_leader_epoch = store->latest.leader_epoch;
        for (struct tl_open_hold *hold = store->open_holds; hold != NULL; hold = hold->hh.next) {
            hold->counted = false;
        }
    } else if (record->step == TL_HISTORY_RESYNC_ENDS) {
        if (store->resync_leader_epoch == store->latest.leader_epoch) {
            end_resync(store, arena);
        }
        store->resync_leader_epoch = 0;
    } else if (record->table == TL_HISTORY_HOLDS) {
        apply_hold(store, record, arena);
    } else {
        add_row(store, record);
    }
}

void tl_store_apply(struct tl_store *store, struct tl_str batch) {
    struct tl_reader in = {.rest = batch};
    struct tl_batch_head head = tl_batch_get_head(&in);
    struct tl_batch_head latest = store->latest;
    if (in.failed || head.leader_epoch < latest.leader_epoch ||
        (head.leader_epoch == latest.leader_epoch && head.number <= latest.number)) {
        return;
    }
    /* A batch that it missed may have named some of the holds. */
    if (head.number != latest.number + 1) {
        store->resync_leader_epoch = 0;
    }
    store->latest = head;
    struct tl_arena arena = {0};
    while (in.rest.size > 0 && !in.failed) {
        struct tl_history_record record;
        tl_batch_get_record(&in, &arena, &record);
        if (!in.failed) {
            apply_record(store, &record, &arena);
        }
        tl_arena_reset(&arena);
    }
    if (in.failed) {
        store->resync_leader_epoch = 0;
    }
    tl_arena_free(&arena);
}

/* Returns whether the value is one that belongs under its key. */
static bool load_value(struct tl_store *store, uint64_t key, struct tl_str value,
                       struct tl_arena *arena) {
    for (struct tl_reader in = {.rest = value}; in.rest.size > 0; tl_arena_reset(arena)) {
        struct tl_str encoded = in.rest;
        struct tl_history_record record;
        tl_batch_get_record(&in, arena, &record);
        struct tl_tail *tail = &store->tails[record.table];
        if (!in.failed && record.step == TL_HISTORY_ROW && tl_store_key_kind(key) == TL_KEY_TAIL &&
            tail->rows + 1 < TL_PACK_ROWS) {
            add_to_tail(store, &record);
            tail->stored_size = tail->records.size;
        } else if (tl_reader_done(&in) && record.step == TL_HISTORY_OPEN &&
                   tl_store_key_kind(key) == TL_KEY_OPEN_HOLD &&
                   find_hold(store, record.key) == NULL) {
            store->next_hold_id = add_hold(store, tl_store_key_id(key), encoded, arena)->id + 1;
        } else {
            return false;
        }
    }
    return true;
}

void tl_store_load_rows(struct tl_store *store) {
    struct tl_arena arena = {0};
    struct tl_str value;
    uint64_t last = tl_store_key(TL_KEY_PACK, 0, 0, 0) - 1;
    for (uint64_t key = TL_KEY_META + 1; tl_file_seek(store->file, &key, last, &value); key++) {
        if (!load_value(store, key, value, &arena)) {
            tl_file_note_damage(store->file);
        }
    }
    tl_arena_free(&arena);
}

void tl_store_forget_rows(struct tl_store *store) {
    struct tl_open_hold *hold = store->open_holds;
    HASH_CLEAR(hh, store->open_holds);
    for (struct tl_open_hold *next; hold != NULL; hold = next) {
        next = hold->hh.next;
        free(hold);
    }
    for (size_t table = 0; table < TL_HISTORY_TABLES; table++) {
        tl_buf_free(&store->tails[table].records);
        store->tails[table] = (struct tl_tail){0};
    }
    store->next_hold_id = 0;
    store->resync_leader_epoch = 0;
}

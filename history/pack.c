#include "history/pack.h"

#include "base/hash.h"
#include "base/number.h"

#define EMPTY ((struct tl_extent){INT64_MAX, INT64_MIN})

enum { BELOW = 1, ABOVE = 2 };

static void widen(struct tl_extent *extent, int64_t value) {
    extent->min = tl_min(extent->min, value);
    extent->max = tl_max(extent->max, value);
}

static void put_extent(struct tl_buf *out, struct tl_extent extent) {
    tl_put_int(out, extent.min);
    tl_put_int(out, extent.max);
}

static struct tl_extent get_extent(struct tl_reader *in) {
    int64_t min = tl_get_int(in);
    return (struct tl_extent){min, tl_get_int(in)};
}

static void put_index(struct tl_buf *out, const struct tl_cell *cells, size_t rows,
                      enum tl_cell_type type, struct tl_extent bounds) {
    struct tl_leaf_index index = {.values = EMPTY, .within = EMPTY};
    for (size_t i = 0; i < rows; i++) {
        index.nulls += cells[i].type == TL_CELL_NULL;
        if (tl_is_number(cells[i].type)) {
            widen(&index.values, cells[i].number);
            if (cells[i].number >= bounds.min && cells[i].number <= bounds.max) {
                widen(&index.within, cells[i].number);
            }
        }
    }
    tl_put_uint(out, index.nulls);
    if (!tl_is_number(type)) {
        return;
    }
    bool trims = type == TL_CELL_INSTANT && bounds.min <= bounds.max;
    unsigned marks = (trims && index.values.min < bounds.min ? BELOW : 0) |
                     (trims && index.values.max > bounds.max ? ABOVE : 0);
    put_extent(out, index.values);
    tl_put_uint(out, marks);
    if (marks != 0) {
        put_extent(out, bounds);
        put_extent(out, index.within);
    }
}

bool tl_pack_read_head(struct tl_str bytes, enum tl_history_table table,
                       struct tl_pack_head *head) {
    struct tl_columns leaves = tl_history_schemas[table].leaves;
    struct tl_reader in = {.rest = bytes};
    head->rows = tl_get_bounded(&in, TL_PACK_ROWS);
    for (size_t i = 0; i < leaves.count; i++) {
        struct tl_leaf_index *index = &head->leaves[i];
        *index = (struct tl_leaf_index){.nulls = tl_get_bounded(&in, head->rows)};
        if (!tl_is_number(leaves.items[i].type)) {
            continue;
        }
        index->values = get_extent(&in);
        uint64_t marks = tl_get_bounded(&in, BELOW | ABOVE);
        index->trimmed_below = (marks & BELOW) != 0;
        index->trimmed_above = (marks & ABOVE) != 0;
        if (marks != 0) {
            index->bounds = get_extent(&in);
            index->within = get_extent(&in);
        }
    }
    return tl_reader_done(&in);
}

/* The rows that are null, each as its distance from the last; and then each other value as its
 * difference from the last, modulo 2^64. */
static void put_numbers(struct tl_buf *out, const struct tl_cell *cells, size_t rows) {
    size_t nulls = 0;
    for (size_t i = 0; i < rows; i++) {
        nulls += cells[i].type == TL_CELL_NULL;
    }
    tl_put_uint(out, nulls);
    for (size_t i = 0, next = 0; i < rows; i++) {
        if (cells[i].type == TL_CELL_NULL) {
            tl_put_uint(out, i - next);
            next = i + 1;
        }
    }
    uint64_t last = 0;
    for (size_t i = 0; i < rows; i++) {
        if (cells[i].type != TL_CELL_NULL) {
            tl_put_int(out, (int64_t)((uint64_t)cells[i].number - last));
            last = (uint64_t)cells[i].number;
        }
    }
}

static void get_numbers(struct tl_reader *in, size_t rows, struct tl_vector *vector) {
    size_t next = 0;
    for (size_t nulls = tl_get_bounded(in, rows); nulls > 0 && !in->failed; nulls--) {
        next += tl_get_bounded(in, rows);
        in->failed |= next >= rows;
        if (!in->failed) {
            vector->nulls[next++] = true;
        }
    }
    uint64_t last = 0;
    for (size_t i = 0; i < rows; i++) {
        last += vector->nulls[i] ? 0 : (uint64_t)tl_get_int(in);
        vector->values[i] = (int64_t)last;
    }
}

struct entry {
    size_t code;
    UT_hash_handle hh;
};

static void write_blob(struct tl_buf *blob, const struct tl_cell *cell) {
    bool is_list = cell->type == TL_CELL_LIST;
    blob->size = 0;
    tl_buf_reserve(blob, 1);
    for (size_t i = 0; i < (is_list ? cell->item_count : 1); i++) {
        const char *text = is_list ? cell->items[i] : cell->text;
        tl_buf_append(blob, text, strlen(text) + 1);
    }
}

/* The distinct blobs, and then for each row 0 if it is null, or else its blob's place from 1. */
static void put_blobs(struct tl_buf *out, const struct tl_cell *cells, size_t rows,
                      struct tl_arena *arena) {
    struct entry *entries = NULL;
    struct tl_buf blob = {0};
    struct tl_buf codes = {0};
    for (size_t i = 0; i < rows; i++) {
        struct entry *entry = NULL;
        if (cells[i].type != TL_CELL_NULL) {
            write_blob(&blob, &cells[i]);
            HASH_FIND(hh, entries, blob.data, (unsigned)blob.size, entry);
            if (entry == NULL) {
                const char *key = tl_arena_copy(arena, tl_buf_str(&blob)).data;
                entry = tl_arena_alloc(arena, 1, sizeof *entry);
                entry->code = HASH_COUNT(entries) + 1;
                HASH_ADD_KEYPTR(hh, entries, key, (unsigned)blob.size, entry);
            }
        }
        tl_put_uint(&codes, entry != NULL ? entry->code : 0);
    }
    tl_put_uint(out, HASH_COUNT(entries));
    for (const struct entry *entry = entries; entry != NULL; entry = entry->hh.next) {
        tl_put_bytes(out, (struct tl_str){entry->hh.key, entry->hh.keylen});
    }
    tl_buf_append(out, codes.data, codes.size);
    HASH_CLEAR(hh, entries);
    tl_buf_free(&blob);
    tl_buf_free(&codes);
}

static void get_blobs(struct tl_reader *in, enum tl_cell_type type, size_t rows,
                      struct tl_arena *arena, struct tl_vector *vector) {
    vector->blob_count = tl_get_bounded(in, rows);
    vector->blobs = tl_arena_alloc(arena, vector->blob_count + 1, sizeof *vector->blobs);
    for (size_t i = 0; i < vector->blob_count; i++) {
        struct tl_str blob = vector->blobs[i] = tl_get_bytes(in);
        in->failed |= blob.size > 0 ? blob.data[blob.size - 1] != '\0' : type != TL_CELL_LIST;
    }
    for (size_t i = 0; i < rows; i++) {
        uint64_t code = tl_get_bounded(in, vector->blob_count);
        vector->nulls[i] = code == 0;
        vector->values[i] = code == 0 ? 0 : (int64_t)code - 1;
    }
}

bool tl_pack_read_leaf(struct tl_str bytes, enum tl_cell_type type, size_t rows,
                       struct tl_arena *arena, struct tl_vector *vector) {
    struct tl_reader in = {.rest = bytes};
    *vector = (struct tl_vector){.nulls = tl_arena_alloc(arena, rows, sizeof(bool)),
                                 .values = tl_arena_alloc(arena, rows, sizeof(int64_t))};
    if (tl_is_number(type)) {
        get_numbers(&in, rows, vector);
    } else {
        get_blobs(&in, type, rows, arena, vector);
    }
    return tl_reader_done(&in);
}

void tl_pack_build(struct tl_pack *pack, enum tl_history_table table, struct tl_reader *records,
                   struct tl_extent bounds) {
    struct tl_columns leaves = tl_history_schemas[table].leaves;
    struct tl_arena arena = {0};
    /* Leaf after leaf. */
    struct tl_cell *cells = tl_alloc(leaves.count * TL_PACK_ROWS, sizeof *cells);
    size_t rows = 0;
    for (; rows < TL_PACK_ROWS && records->rest.size > 0; rows++) {
        struct tl_history_record record;
        tl_batch_get_record(records, &arena, &record);
        TL_ASSERT(!records->failed && record.table == table);
        for (size_t i = 0; i < leaves.count; i++) {
            cells[i * TL_PACK_ROWS + rows] = record.leaves[i];
        }
    }
    *pack = (struct tl_pack){0};
    tl_put_uint(&pack->head, rows);
    for (size_t i = 0; i < leaves.count; i++) {
        const struct tl_cell *column = &cells[i * TL_PACK_ROWS];
        put_index(&pack->head, column, rows, leaves.items[i].type, bounds);
        if (tl_is_number(leaves.items[i].type)) {
            put_numbers(&pack->leaves[i], column, rows);
        } else {
            put_blobs(&pack->leaves[i], column, rows, &arena);
        }
    }
    free(cells);
    tl_arena_free(&arena);
}

void tl_pack_free(struct tl_pack *pack) {
    tl_buf_free(&pack->head);
    for (size_t i = 0; i < TL_LEAVES_MAX; i++) {
        tl_buf_free(&pack->leaves[i]);
    }
}

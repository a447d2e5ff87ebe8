#include "timeline/api/history_batch.h"

enum { KEY_SIZE_MAX = 400 };

void tl_batch_put_head(struct tl_buf *out, struct tl_batch_head head) {
    tl_put_uint(out, TL_HISTORY_BATCH_FORMAT);
    tl_put_uint(out, head.leader_epoch);
    tl_put_uint(out, head.number);
    tl_put_int(out, head.at_ms);
}

struct tl_batch_head tl_batch_get_head(struct tl_reader *in) {
    in->failed |= tl_get_uint(in) != TL_HISTORY_BATCH_FORMAT;
    struct tl_batch_head head = {.leader_epoch = tl_get_uint(in)};
    head.number = tl_get_uint(in);
    head.at_ms = tl_get_int(in);
    return head;
}

static bool has_row(enum tl_history_step step) {
    return step == TL_HISTORY_ROW || step == TL_HISTORY_OPEN;
}

static void put_leaf(struct tl_buf *out, const struct tl_cell *leaf) {
    if (leaf->type == TL_CELL_TEXT) {
        tl_put_bytes(out, tl_str_of(leaf->text));
    } else if (leaf->type == TL_CELL_LIST) {
        tl_put_uint(out, leaf->item_count);
        for (size_t i = 0; i < leaf->item_count; i++) {
            tl_put_bytes(out, tl_str_of(leaf->items[i]));
        }
    } else if (leaf->type != TL_CELL_NULL) {
        tl_put_int(out, leaf->number);
    }
}

void tl_batch_put_record(struct tl_buf *out, const struct tl_history_record *record) {
    tl_put_uint(out, record->step);
    if (!has_row(record->step)) {
        return;
    }
    struct tl_columns leaves = tl_history_schemas[record->table].leaves;
    uint64_t present = 0;
    for (size_t i = 0; i < leaves.count; i++) {
        enum tl_cell_type type = record->leaves[i].type;
        TL_ASSERT(type == TL_CELL_NULL || type == leaves.items[i].type);
        present |= (uint64_t)(type != TL_CELL_NULL) << i;
    }
    tl_put_uint(out, record->table);
    tl_put_bytes(out, record->key);
    tl_put_uint(out, present);
    for (size_t i = 0; i < leaves.count; i++) {
        put_leaf(out, &record->leaves[i]);
    }
}

static const char *get_text(struct tl_reader *in, struct tl_arena *arena) {
    struct tl_str text = tl_arena_copy(arena, tl_get_bytes(in));
    in->failed |= strlen(text.data) != text.size || !tl_utf8_valid(text);
    return text.data;
}

static struct tl_cell get_leaf(struct tl_reader *in, struct tl_arena *arena,
                               enum tl_cell_type type) {
    struct tl_cell leaf = {.type = type};
    if (type == TL_CELL_TEXT) {
        leaf.text = get_text(in, arena);
    } else if (type == TL_CELL_LIST) {
        leaf.item_count = (uint32_t)tl_get_count(in);
        const char **items = tl_arena_alloc(arena, leaf.item_count, sizeof *items);
        for (size_t i = 0; i < leaf.item_count; i++) {
            items[i] = get_text(in, arena);
        }
        leaf.items = items;
    } else {
        leaf.number = tl_get_int(in);
    }
    return leaf;
}

void tl_batch_get_record(struct tl_reader *in, struct tl_arena *arena,
                         struct tl_history_record *record) {
    *record = (struct tl_history_record){
        .step = (enum tl_history_step)tl_get_bounded(in, TL_HISTORY_RESYNC_ENDS)};
    if (!has_row(record->step)) {
        return;
    }
    record->table = (enum tl_history_table)tl_get_bounded(in, TL_HISTORY_TABLES - 1);
    record->key = tl_get_bytes(in);
    bool keyed = record->table == TL_HISTORY_HOLDS;
    in->failed |= record->key.size > KEY_SIZE_MAX || (record->key.size > 0) != keyed ||
                  (record->step == TL_HISTORY_OPEN && !keyed);
    struct tl_columns leaves = tl_history_schemas[record->table].leaves;
    uint64_t present = tl_get_bounded(in, (UINT64_C(1) << leaves.count) - 1);
    for (size_t i = 0; i < leaves.count; i++) {
        if (present >> i & 1) {
            record->leaves[i] = get_leaf(in, arena, leaves.items[i].type);
        }
    }
}

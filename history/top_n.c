#include "history/top_n.h"

/* Rows gathered beyond a LIMIT before they are sorted and cut. */
enum { SLACK_ROWS = 1024 };

/* A number, or a blob. */
struct value {
    bool is_null;
    int64_t number;
    struct tl_str blob;
};

/* The blobs follow the values. */
struct tl_found {
    uint64_t serial; /* breaks ties */
    size_t size;     /* in memory, or in the result if that is more */
    struct value values[];
};

size_t tl_top_n_count(const struct tl_top_n *top_n) {
    return top_n->rows.size / sizeof(struct tl_found *);
}

static struct tl_found **rows_of(const struct tl_top_n *top_n) {
    return (void *)top_n->rows.data;
}

static void keep_leaf(struct tl_top_n *top_n, size_t leaf, bool selected) {
    size_t place = 0;
    while (place < top_n->leaf_count && top_n->leaves[place] != leaf) {
        place++;
    }
    top_n->leaves[place] = leaf;
    top_n->places[leaf] = place;
    top_n->leaf_count += place == top_n->leaf_count;
    top_n->uses[place] += selected || top_n->uses[place] == 0;
}

void tl_top_n_init(struct tl_top_n *top_n, const struct tl_history_query *query) {
    *top_n = (struct tl_top_n){.query = query};
    for (size_t i = 0; !query->counts && i < query->column_count; i++) {
        for (size_t j = 0; j < tl_column_width(&query->columns[i]); j++) {
            keep_leaf(top_n, query->first_leaves[i] + j, true);
        }
    }
    for (size_t i = 0; i < query->key_count; i++) {
        keep_leaf(top_n, query->keys[i].leaf, false);
    }
}

static void cut_to(struct tl_top_n *top_n, size_t count) {
    for (size_t i = count; i < tl_top_n_count(top_n); i++) {
        top_n->size -= rows_of(top_n)[i]->size;
        free(rows_of(top_n)[i]);
    }
    top_n->rows.size = count * sizeof(struct tl_found *);
}

void tl_top_n_free(struct tl_top_n *top_n) {
    cut_to(top_n, 0);
    tl_buf_free(&top_n->rows);
}

bool tl_top_n_is_complete(const struct tl_top_n *top_n) {
    const struct tl_history_query *query = top_n->query;
    return query->limit == 0 ||
           (query->key_count == 0 && tl_top_n_count(top_n) >= (uint64_t)query->limit);
}

static int compare_values(const struct value *a, const struct value *b) {
    if (a->is_null || b->is_null) {
        return a->is_null - b->is_null;
    }
    return a->blob.size > 0 ? strcmp(a->blob.data, b->blob.data)
                            : (a->number > b->number) - (a->number < b->number);
}

static int compare_keys(const struct tl_top_n *top_n, const struct value *a,
                        const struct value *b) {
    for (size_t i = 0; i < top_n->query->key_count; i++) {
        struct tl_sort_key key = top_n->query->keys[i];
        size_t place = top_n->places[key.leaf];
        int order = compare_values(&a[place], &b[place]);
        if (order != 0) {
            return (order < 0) == key.descending ? 1 : -1;
        }
    }
    return 0;
}

static int compare_rows(const void *left, const void *right, void *top_n) {
    const struct tl_found *a = *(struct tl_found *const *)left;
    const struct tl_found *b = *(struct tl_found *const *)right;
    int order = compare_keys(top_n, a->values, b->values);
    return order != 0 ? order : (a->serial > b->serial) - (a->serial < b->serial);
}

static void sort_and_cut(struct tl_top_n *top_n) {
    uint64_t limit = (uint64_t)top_n->query->limit;
    if (top_n->query->key_count > 0 && tl_top_n_count(top_n) > 0) {
        qsort_r(rows_of(top_n), tl_top_n_count(top_n), sizeof(struct tl_found *), compare_rows,
                top_n);
    }
    if (tl_top_n_count(top_n) >= limit) {
        cut_to(top_n, limit);
        top_n->worst = limit > 0 ? rows_of(top_n)[limit - 1] : NULL;
    }
}

static bool check_size(const struct tl_top_n *top_n, struct tl_fault *fault) {
    return (tl_top_n_count(top_n) <= TL_RESULT_ROWS_MAX && top_n->size <= TL_RESULT_SIZE_MAX) ||
           TL_FAIL(fault, LIMIT_EXCEEDED,
                   "a result may have at most %d rows and %d MiB; add LIMIT, name fewer columns, "
                   "or ask for a shorter span of time",
                   TL_RESULT_ROWS_MAX, TL_RESULT_SIZE_MAX >> 20);
}

bool tl_top_n_finish(struct tl_top_n *top_n, struct tl_fault *fault) {
    sort_and_cut(top_n);
    return check_size(top_n, fault);
}

bool tl_top_n_may_use(const struct tl_top_n *top_n, const struct tl_pack_head *head) {
    struct tl_sort_key key = top_n->query->keys[0];
    if (top_n->worst == NULL || top_n->query->key_count == 0 ||
        !tl_is_number(tl_history_schemas[top_n->query->table].leaves.items[key.leaf].type)) {
        return true;
    }
    const struct tl_leaf_index *index = &head->leaves[key.leaf];
    struct value best = {.is_null = key.descending ? index->nulls > 0 : index->nulls == head->rows,
                         .number = key.descending ? index->values.max : index->values.min};
    int order = compare_values(&best, &top_n->worst->values[top_n->places[key.leaf]]);
    return key.descending ? order >= 0 : order <= 0;
}

static void keep_row(struct tl_top_n *top_n, const struct value *values, uint64_t serial) {
    size_t blobs_at = sizeof(struct tl_found) + top_n->leaf_count * sizeof *values;
    size_t blobs_size = 0;
    for (size_t i = 0; i < top_n->leaf_count; i++) {
        blobs_size += values[i].blob.size;
    }
    struct tl_found *found = tl_alloc(1, blobs_at + blobs_size);
    found->serial = serial;
    found->size = sizeof *found;
    char *room = (char *)found + blobs_at;
    for (size_t i = 0; i < top_n->leaf_count; i++) {
        found->values[i] = values[i];
        found->size += top_n->uses[i] * (sizeof *values + values[i].blob.size);
        if (values[i].blob.size > 0) {
            found->values[i].blob.data = memcpy(room, values[i].blob.data, values[i].blob.size);
            room += values[i].blob.size;
        }
    }
    top_n->size += found->size;
    tl_buf_append(&top_n->rows, &found, sizeof(struct tl_found *));
}

bool tl_top_n_add(struct tl_top_n *top_n, const struct tl_vector *vectors, uint64_t pack,
                  size_t row, struct tl_fault *fault) {
    struct value values[TL_LEAVES_MAX] = {0};
    for (size_t i = 0; i < top_n->leaf_count; i++) {
        const struct tl_vector *vector = &vectors[top_n->leaves[i]];
        values[i] = (struct value){.is_null = vector->nulls[row], .number = vector->values[row]};
        if (vector->blobs != NULL && !vector->nulls[row]) {
            values[i].blob = vector->blobs[vector->values[row]];
        }
    }
    uint64_t serial = pack * TL_PACK_ROWS + row;
    const struct tl_found *worst = top_n->worst;
    int order = worst != NULL ? compare_keys(top_n, values, worst->values) : -1;
    if (order > 0 || (order == 0 && serial > worst->serial)) {
        return true;
    }
    keep_row(top_n, values, serial);
    uint64_t limit = (uint64_t)top_n->query->limit;
    if (tl_top_n_count(top_n) <= limit) {
        return tl_top_n_count(top_n) < limit ? check_size(top_n, fault)
                                             : tl_top_n_finish(top_n, fault);
    }
    bool has_slack = tl_top_n_count(top_n) - limit < limit / 2 + SLACK_ROWS &&
                     top_n->size <= TL_RESULT_SIZE_MAX + TL_RESULT_SIZE_MAX / 2;
    return has_slack || tl_top_n_finish(top_n, fault);
}

static struct tl_cell list_of(struct tl_str blob, struct tl_arena *arena) {
    const char **items = NULL;
    uint32_t count = 0;
    for (size_t at = 0; at < blob.size; at += strlen(blob.data + at) + 1) {
        items = tl_arena_grow(arena, items, count, sizeof *items);
        items[count++] = blob.data + at;
    }
    return (struct tl_cell){.type = TL_CELL_LIST, .item_count = count, .items = items};
}

static struct tl_cell cell_of(const struct tl_top_n *top_n, const struct tl_found *row,
                              size_t index, struct tl_arena *arena) {
    const struct tl_column *column = &top_n->query->columns[index];
    const size_t *places = &top_n->places[top_n->query->first_leaves[index]];
    const struct value *value = &row->values[places[0]];
    if (column->type == TL_CELL_RECORD) {
        const char **items = tl_arena_alloc(arena, column->field_count, sizeof *items);
        for (size_t i = 0; i < column->field_count; i++) {
            items[i] = row->values[places[i]].blob.data;
        }
        return (struct tl_cell){
            .type = TL_CELL_RECORD, .item_count = (uint32_t)column->field_count, .items = items};
    }
    if (value->is_null) {
        return (struct tl_cell){.type = TL_CELL_NULL};
    }
    if (column->type == TL_CELL_LIST) {
        return list_of(value->blob, arena);
    }
    return column->type == TL_CELL_TEXT
               ? (struct tl_cell){.type = TL_CELL_TEXT, .text = value->blob.data}
               : (struct tl_cell){.type = column->type, .number = value->number};
}

void tl_top_n_fill(const struct tl_top_n *top_n, struct tl_table *table) {
    for (size_t row = 0; row < tl_top_n_count(top_n); row++) {
        for (size_t i = 0; i < top_n->query->column_count; i++) {
            tl_table_add(table, cell_of(top_n, rows_of(top_n)[row], i, table->arena));
        }
    }
}

#include "history/filter.h"

#include "history/predicate.h"

struct filter {
    struct tl_search *search;
    const struct tl_history_schema *schema;
    struct tl_pack_source source;
    struct tl_pack_head head;
    struct tl_arena arena;
    struct tl_vector vectors[TL_LEAVES_MAX]; /* those that have been read */
    bool damaged;
};

static void read_leaf(struct filter *filter, size_t leaf) {
    struct tl_pack_source source = filter->source;
    struct tl_str bytes = {0};
    uint64_t key = tl_store_key(TL_KEY_PACK, filter->search->query.table, source.id, 1 + leaf);
    if (filter->vectors[leaf].nulls != NULL) {
        return;
    }
    if (source.pack != NULL) {
        bytes = tl_buf_str(&source.pack->leaves[leaf]);
    } else if (!tl_file_seek(source.file, &key, key, &bytes)) {
        bytes = TL_STR("");
    }
    filter->damaged |=
        !tl_pack_read_leaf(bytes, filter->schema->leaves.items[leaf].type, filter->head.rows,
                           &filter->arena, &filter->vectors[leaf]);
    filter->search->tally.bytes_read += (int64_t)bytes.size;
    filter->search->tally.leaves_read |= UINT32_C(1) << leaf;
}

/* Without pushdown, a field costs its whole record. */
static const struct tl_vector *vector_of(struct filter *filter, size_t leaf) {
    size_t first = leaf;
    size_t end = leaf + 1;
    if (filter->search->switches.no_pushdown) {
        end = 0;
        for (const struct tl_column *column = filter->schema->columns.items; end <= leaf;
             column++) {
            first = end;
            end += tl_column_width(column);
        }
    }
    for (size_t i = first; i < end; i++) {
        read_leaf(filter, i);
    }
    return &filter->vectors[leaf];
}

static void judge_leaf(struct filter *filter, const struct tl_condition *condition,
                       uint8_t *truths) {
    const struct tl_vector *vector = vector_of(filter, condition->leaf);
    bool asks_null = condition->kind == TL_CONDITION_IS_NULL;
    if (filter->damaged) {
        return;
    }
    bool *passing = tl_arena_alloc(&filter->arena, vector->blob_count + 1, sizeof *passing);
    for (size_t i = 0; i < vector->blob_count && !asks_null; i++) {
        passing[i] = tl_blob_passes(condition, vector->blobs[i]);
    }
    for (size_t row = 0; row < filter->head.rows; row++) {
        int64_t value = vector->values[row];
        if (vector->nulls[row]) {
            truths[row] = asks_null ? TL_TRUE : TL_UNKNOWN;
        } else {
            bool passes =
                !asks_null &&
                (vector->blobs != NULL ? passing[value] : tl_number_passes(condition, value));
            truths[row] = passes ? TL_TRUE : TL_FALSE;
        }
    }
}

/* The truth of each row. */
/* NOLINTNEXTLINE(misc-no-recursion): a query nests at most TL_QUERY_NESTING_MAX deep */
static uint8_t *judge(struct filter *filter, const struct tl_condition *condition) {
    size_t rows = filter->head.rows;
    unsigned possible =
        tl_pack_truths(condition, &filter->head,
                       &(struct tl_index_use){.may_trim = !filter->search->switches.no_trim});
    bool settled = __builtin_popcount(possible) == 1;
    if (settled || !tl_is_logical(condition)) {
        uint8_t *truths = tl_arena_alloc(&filter->arena, rows, 1);
        if (settled) {
            memset(truths, __builtin_ctz(possible), rows);
        } else {
            judge_leaf(filter, condition, truths);
        }
        return truths;
    }
    uint8_t *truths = judge(filter, &condition->operands[0]);
    for (size_t row = 0; condition->kind == TL_CONDITION_NOT && row < rows; row++) {
        truths[row] = TL_TRUE - truths[row];
    }
    for (size_t i = 1; i < condition->operand_count; i++) {
        const uint8_t *others = judge(filter, &condition->operands[i]);
        for (size_t row = 0; row < rows; row++) {
            truths[row] = (truths[row] < others[row]) == (condition->kind == TL_CONDITION_AND)
                              ? truths[row]
                              : others[row];
        }
    }
    return truths;
}

/* With no `truths`, every row is wanted. */
static void gather(struct filter *filter, const uint8_t *truths) {
    struct tl_search *search = filter->search;
    struct tl_top_n *top_n = &search->top_n;
    bool read = false;
    for (size_t row = 0; row < filter->head.rows && !search->failed; row++) {
        if (truths != NULL && truths[row] != TL_TRUE) {
            continue;
        }
        if (search->query.counts) {
            search->tally.rows_found++;
            continue;
        }
        for (size_t i = 0; !read && i < top_n->leaf_count; i++) {
            vector_of(filter, top_n->leaves[i]);
        }
        read = true;
        if (filter->damaged || tl_top_n_is_complete(top_n)) {
            return;
        }
        search->tally.rows_found++;
        search->failed =
            !tl_top_n_add(top_n, filter->vectors, filter->source.id, row, &search->fault);
    }
}

bool tl_filter_pack(struct tl_search *search, struct tl_pack_source source, struct tl_str head) {
    const struct tl_history_query *query = &search->query;
    struct tl_search_tally *tally = &search->tally;
    struct filter filter = {
        .search = search, .schema = &tl_history_schemas[query->table], .source = source};
    struct tl_index_use use = {.may_trim = !search->switches.no_trim};
    unsigned possible = 0;
    filter.damaged = !tl_pack_read_head(head, query->table, &filter.head);
    if (!filter.damaged && tl_top_n_may_use(&search->top_n, &filter.head)) {
        possible = query->where != NULL ? tl_pack_truths(query->where, &filter.head, &use)
                                        : TL_ONLY(TL_TRUE);
    }
    bool skips = (possible & TL_ONLY(TL_TRUE)) == 0;
    tally->packs_by_trim += use.trim;
    tally->packs_by_ordinary += use.ordinary;
    tally->packs_skipped += skips;
    if (!skips) {
        tally->packs_read++;
        tally->rows_scanned += (int64_t)filter.head.rows;
        gather(&filter, possible != TL_ONLY(TL_TRUE) ? judge(&filter, query->where) : NULL);
    }
    if (filter.damaged) {
        tl_file_note_damage(source.file);
    }
    tl_arena_free(&filter.arena);
    return !skips;
}

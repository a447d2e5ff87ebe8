#include "history/sieve.h"

#include "history/verdict.h"

struct sieve {
    struct tl_search *search;
    const struct tl_history_schema *schema;
    struct tl_pack_source source;
    struct tl_pack_head head;
    struct tl_arena arena;
    struct tl_vector vectors[TL_LEAVES_MAX]; /* those that have been read */
    bool damaged;
};

static void read_leaf(struct sieve *sieve, size_t leaf) {
    struct tl_pack_source source = sieve->source;
    struct tl_str bytes = {0};
    uint64_t key = tl_store_key(TL_KEY_PACK, sieve->search->query.table, source.id, 1 + leaf);
    if (sieve->vectors[leaf].nulls != NULL) {
        return;
    }
    if (source.pack != NULL) {
        bytes = tl_buf_str(&source.pack->leaves[leaf]);
    } else if (!tl_file_seek(source.file, &key, key, &bytes)) {
        bytes = TL_STR("");
    }
    sieve->damaged |= !tl_pack_read_leaf(bytes, sieve->schema->leaves.items[leaf].type,
                                         sieve->head.rows, &sieve->arena, &sieve->vectors[leaf]);
    sieve->search->tally.bytes_read += (int64_t)bytes.size;
    sieve->search->tally.leaves_read |= UINT32_C(1) << leaf;
}

/* Without pushdown, a field costs its whole record. */
static const struct tl_vector *vector_of(struct sieve *sieve, size_t leaf) {
    size_t first = leaf;
    size_t end = leaf + 1;
    if (sieve->search->switches.no_pushdown) {
        end = 0;
        for (const struct tl_column *column = sieve->schema->columns.items; end <= leaf; column++) {
            first = end;
            end += tl_column_width(column);
        }
    }
    for (size_t i = first; i < end; i++) {
        read_leaf(sieve, i);
    }
    return &sieve->vectors[leaf];
}

static void judge_leaf(struct sieve *sieve, const struct tl_condition *condition, uint8_t *truths) {
    const struct tl_vector *vector = vector_of(sieve, condition->leaf);
    bool asks_null = condition->kind == TL_CONDITION_IS_NULL;
    if (sieve->damaged) {
        return;
    }
    bool *passing = tl_arena_alloc(&sieve->arena, vector->blob_count + 1, sizeof *passing);
    for (size_t i = 0; i < vector->blob_count && !asks_null; i++) {
        passing[i] = tl_blob_passes(condition, vector->blobs[i]);
    }
    for (size_t row = 0; row < sieve->head.rows; row++) {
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
static uint8_t *judge(struct sieve *sieve, const struct tl_condition *condition) {
    size_t rows = sieve->head.rows;
    unsigned possible =
        tl_pack_truths(condition, &sieve->head,
                       &(struct tl_index_use){.may_trim = !sieve->search->switches.no_trim});
    bool settled = __builtin_popcount(possible) == 1;
    if (settled || !tl_is_logical(condition)) {
        uint8_t *truths = tl_arena_alloc(&sieve->arena, rows, 1);
        if (settled) {
            memset(truths, __builtin_ctz(possible), rows);
        } else {
            judge_leaf(sieve, condition, truths);
        }
        return truths;
    }
    uint8_t *truths = judge(sieve, &condition->operands[0]);
    for (size_t row = 0; condition->kind == TL_CONDITION_NOT && row < rows; row++) {
        truths[row] = TL_TRUE - truths[row];
    }
    for (size_t i = 1; i < condition->operand_count; i++) {
        const uint8_t *others = judge(sieve, &condition->operands[i]);
        for (size_t row = 0; row < rows; row++) {
            truths[row] = (truths[row] < others[row]) == (condition->kind == TL_CONDITION_AND)
                              ? truths[row]
                              : others[row];
        }
    }
    return truths;
}

/* With no `truths`, every row is wanted. */
static void gather(struct sieve *sieve, const uint8_t *truths) {
    struct tl_search *search = sieve->search;
    struct tl_harvest *harvest = &search->harvest;
    bool read = false;
    for (size_t row = 0; row < sieve->head.rows && !search->failed; row++) {
        if (truths != NULL && truths[row] != TL_TRUE) {
            continue;
        }
        if (search->query.counts) {
            search->tally.rows_found++;
            continue;
        }
        for (size_t i = 0; !read && i < harvest->leaf_count; i++) {
            vector_of(sieve, harvest->leaves[i]);
        }
        read = true;
        if (sieve->damaged || tl_harvest_is_complete(harvest)) {
            return;
        }
        search->tally.rows_found++;
        search->failed =
            !tl_harvest_add(harvest, sieve->vectors, sieve->source.id, row, &search->fault);
    }
}

bool tl_sieve_pack(struct tl_search *search, struct tl_pack_source source, struct tl_str head) {
    const struct tl_history_query *query = &search->query;
    struct tl_search_tally *tally = &search->tally;
    struct sieve sieve = {
        .search = search, .schema = &tl_history_schemas[query->table], .source = source};
    struct tl_index_use use = {.may_trim = !search->switches.no_trim};
    unsigned possible = 0;
    sieve.damaged = !tl_pack_read_head(head, query->table, &sieve.head);
    if (!sieve.damaged && tl_harvest_may_use(&search->harvest, &sieve.head)) {
        possible = query->where != NULL ? tl_pack_truths(query->where, &sieve.head, &use)
                                        : TL_ONLY(TL_TRUE);
    }
    bool skips = (possible & TL_ONLY(TL_TRUE)) == 0;
    tally->packs_by_trim += use.trim;
    tally->packs_by_ordinary += use.ordinary;
    tally->packs_skipped += skips;
    if (!skips) {
        tally->packs_read++;
        tally->rows_scanned += (int64_t)sieve.head.rows;
        gather(&sieve, possible != TL_ONLY(TL_TRUE) ? judge(&sieve, query->where) : NULL);
    }
    if (sieve.damaged) {
        tl_file_note_damage(source.file);
    }
    tl_arena_free(&sieve.arena);
    return !skips;
}

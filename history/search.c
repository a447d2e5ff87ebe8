#include "history/search.h"

#include "base/number.h"
#include "history/filter.h"

/* Packs passed over by their heads in one step. */
enum { SKIPS_MAX = 1024 };

/* NOLINTNEXTLINE(misc-no-recursion): a query nests at most TL_QUERY_NESTING_MAX deep */
static const struct tl_condition *copy_conditions(const struct tl_condition *conditions,
                                                  size_t count, int64_t now_ms,
                                                  struct tl_arena *arena) {
    struct tl_condition *copies = tl_arena_alloc(arena, count, sizeof *copies);
    for (size_t i = 0; i < count; i++) {
        const struct tl_condition *condition = &conditions[i];
        struct tl_operand *values = tl_arena_alloc(arena, condition->value_count, sizeof *values);
        for (size_t j = 0; j < condition->value_count; j++) {
            values[j] = condition->values[j];
            values[j].text = values[j].text != NULL
                                 ? tl_arena_copy(arena, tl_str_of(values[j].text)).data
                                 : NULL;
            values[j].number = tl_add_clamped(values[j].number, values[j].from_now ? now_ms : 0);
        }
        copies[i] = *condition;
        copies[i].values = values;
        copies[i].operands =
            copy_conditions(condition->operands, condition->operand_count, now_ms, arena);
    }
    return copies;
}

struct tl_search *tl_search_new(const struct tl_history_query *query, int64_t now_ms) {
    struct tl_search *search = TL_NEW(struct tl_search);
    search->query = *query;
    if (query->where != NULL) {
        search->query.where = copy_conditions(query->where, 1, now_ms, &search->arena);
    }
    tl_top_n_init(&search->top_n, &search->query);
    return search;
}

void tl_search_free(struct tl_search *search) {
    tl_top_n_free(&search->top_n);
    tl_buf_free(&search->unpacked);
    tl_arena_free(&search->arena);
    free(search);
}

static void begin(struct tl_search *search, const struct tl_store *store) {
    const struct tl_tail *tail = &store->tails[search->query.table];
    search->begun = true;
    search->generation = store->generation;
    search->end_pack = search->unpacked_id = tail->next_pack;
    tl_buf_append(&search->unpacked, tail->records.data, tail->records.size);
    const struct tl_open_hold *hold =
        search->query.table == TL_HISTORY_HOLDS ? store->open_holds : NULL;
    for (; hold != NULL; hold = hold->hh.next) {
        tl_buf_append(&search->unpacked, hold->record, hold->size);
    }
}

/* Most columns rise with time, so the rows that fill such a query's LIMIT are likely to be new. */
static bool goes_backward(const struct tl_search *search) {
    return search->query.key_count > 0 && search->query.keys[0].descending;
}

/* Only the oldest pack is ever deleted, so the ids that remain have no gap. */
static void filter_stored(struct tl_search *search, struct tl_file *file) {
    enum tl_history_table table = search->query.table;
    bool backward = goes_backward(search);
    bool worked = false;
    for (size_t skips = 0; !worked && skips < SKIPS_MAX && search->next_pack < search->end_pack;
         skips++) {
        uint64_t last = tl_store_key(TL_KEY_PACK, table, search->end_pack - 1, 0);
        uint64_t key = backward ? last : tl_store_key(TL_KEY_PACK, table, search->next_pack, 0);
        struct tl_str head;
        if (!tl_file_seek(file, &key, last, &head)) {
            search->next_pack = search->end_pack;
            return;
        }
        uint64_t id = tl_store_key_id(key);
        if (backward) {
            search->end_pack = id;
        } else {
            search->next_pack = id + 1;
        }
        worked = tl_filter_pack(search, (struct tl_pack_source){.file = file, .id = id}, head);
    }
}

static void filter_unpacked(struct tl_search *search, const struct tl_store *store) {
    struct tl_reader records = {.rest = tl_buf_str(&search->unpacked)};
    struct tl_pack pack;
    tl_pack_build(&pack, search->query.table, &records, store->trim_bounds);
    tl_buf_consume(&search->unpacked, search->unpacked.size - records.rest.size);
    tl_filter_pack(
        search,
        (struct tl_pack_source){.pack = &pack, .file = store->file, .id = search->unpacked_id++},
        tl_buf_str(&pack.head));
    tl_pack_free(&pack);
}

static void add_item(struct tl_table *table, const char *item, int64_t count, const char *detail) {
    tl_table_text(table, item);
    tl_table_int(table, count);
    tl_table_text(table, detail);
}

static void report(struct tl_search *search, int64_t returned) {
    const struct tl_search_tally *tally = &search->tally;
    struct tl_columns leaves = tl_history_schemas[search->query.table].leaves;
    struct tl_table *table = &search->table;
    const char *names = NULL;
    for (size_t i = 0; i < leaves.count; i++) {
        if (tally->leaves_read >> i & 1) {
            names = tl_arena_listed(&search->arena, names, leaves.items[i].name);
        }
    }
    add_item(table, "packs read", tally->packs_read, NULL);
    add_item(table, "packs skipped", tally->packs_skipped, NULL);
    add_item(table, "trim index", tally->packs_by_trim, "packs judged by it");
    add_item(table, "min-max index", tally->packs_by_ordinary, "packs judged by it");
    add_item(table, "rows scanned", tally->rows_scanned, NULL);
    add_item(table, "rows matched", tally->rows_found, NULL);
    add_item(table, "rows returned", returned, NULL);
    add_item(table, "leaves read", __builtin_popcount(tally->leaves_read), names);
    add_item(table, "bytes read", tally->bytes_read, NULL);
}

static void conclude(struct tl_search *search) {
    const struct tl_history_query *query = &search->query;
    if (!tl_top_n_finish(&search->top_n, &search->fault)) {
        search->failed = true;
        return;
    }
    int64_t returned = query->counts ? query->limit > 0 : (int64_t)tl_top_n_count(&search->top_n);
    search->table = tl_table_of(&search->arena, tl_history_query_columns(query));
    if (query->explained) {
        report(search, returned);
    } else if (!query->counts) {
        tl_top_n_fill(&search->top_n, &search->table);
    } else if (returned > 0) {
        tl_table_int(&search->table, search->tally.rows_found);
    }
}

static bool fail(struct tl_search *search, const char *why) {
    search->failed = true;
    return TL_FAIL(&search->fault, UNKNOWN_OBJECT,
                   "this node's history cannot be read: %s; ask again, or ask another node", why);
}

bool tl_search_step(struct tl_search *search, struct tl_store *store) {
    if (!tl_store_ready(store)) {
        return fail(search, tl_file_explain(store->file));
    }
    if (!search->begun) {
        begin(search, store);
    }
    if (search->generation != store->generation) {
        return fail(search, "it was lost during the query");
    }
    if (tl_top_n_is_complete(&search->top_n) ||
        (search->next_pack == search->end_pack && search->unpacked.size == 0)) {
        conclude(search);
        return false;
    }
    tl_file_begin(store->file, false);
    if (search->unpacked.size > 0 &&
        (goes_backward(search) || search->next_pack == search->end_pack)) {
        filter_unpacked(search, store);
    } else {
        filter_stored(search, store->file);
    }
    return tl_file_end(store->file) ? !search->failed : fail(search, tl_file_explain(store->file));
}

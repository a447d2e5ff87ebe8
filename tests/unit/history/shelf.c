#include "shelf.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/log.h"
#include "sql/parse.h"

struct shelf *shelf_open(struct tl_history_limits limits) {
    tl_log_set_level(TL_LOG_NOTHING);
    struct shelf *shelf = TL_NEW(struct shelf);
    const char *parent = getenv("TMPDIR");
    tl_buf_printf(&shelf->directory, "%s/tideline-history-XXXXXX", parent ? parent : "/tmp");
    TL_ASSERT(mkdtemp(shelf->directory.data) != NULL);
    tl_buf_printf(&shelf->file, "%s/history.mdb", shelf->directory.data);
    shelf->store = tl_store_open(shelf->directory.data, limits);
    shelf->head.leader_epoch = 1;
    return shelf;
}

void shelf_close(struct shelf *shelf) {
    tl_store_close(shelf->store);
    tl_file_remove(shelf->directory.data);
    shelf->file.size = 0;
    tl_buf_printf(&shelf->file, "%s/" TL_FILE_SET_ASIDE, shelf->directory.data);
    unlink(shelf->file.data);
    TL_ASSERT(rmdir(shelf->directory.data) == 0);
    tl_buf_free(&shelf->directory);
    tl_buf_free(&shelf->file);
    tl_buf_free(&shelf->records);
    tl_buf_free(&shelf->answer);
    free(shelf);
}

void shelf_reopen(struct shelf *shelf, struct tl_history_limits limits) {
    size_t pack_rows = shelf->store->pack_rows;
    tl_store_close(shelf->store);
    shelf->store = tl_store_open(shelf->directory.data, limits);
    shelf->store->pack_rows = pack_rows;
}

void shelf_add_step(struct shelf *shelf, enum tl_history_step step) {
    tl_batch_put_record(&shelf->records, &(struct tl_history_record){.step = step});
}

void shelf_add_hold(struct shelf *shelf, const char *name, const char *address,
                    const char *outcome) {
    struct tl_cell now = {.type = TL_CELL_INSTANT, .number = shelf->head.at_ms};
    struct tl_history_record record = {
        .step = outcome != NULL ? TL_HISTORY_ROW : TL_HISTORY_OPEN,
        .table = TL_HISTORY_HOLDS,
        .key = tl_str_of(name),
        .leaves = {[TL_HOLDS_NAME] = text_cell(name),
                   [TL_HOLDS_COLLECTIONS] = {TL_CELL_LIST, 1, .items = &name},
                   [TL_HOLDS_ADDRESS] = text_cell(address),
                   [TL_HOLDS_ACQUIRED_AT] = now,
                   [TL_HOLDS_EXPIRES_AT] = {.type = TL_CELL_INSTANT, .number = TL_NO_EXPIRY_MS},
                   [TL_HOLDS_RELEASED_AT] = outcome != NULL ? now : text_cell(NULL),
                   [TL_HOLDS_OUTCOME] = text_cell(outcome)}};
    tl_batch_put_record(&shelf->records, &record);
}

void shelf_add_frontier(struct shelf *shelf, const char *collection, int64_t lag) {
    struct tl_history_record record = {
        .table = TL_HISTORY_FRONTIERS,
        .leaves = {[TL_FRONTIERS_COLLECTION] = text_cell(collection),
                   [TL_FRONTIERS_AT] = {.type = TL_CELL_INSTANT, .number = shelf->head.at_ms},
                   [TL_FRONTIERS_LAG] = {.type = TL_CELL_INT, .number = lag}}};
    tl_batch_put_record(&shelf->records, &record);
}

struct tl_buf shelf_take_batch(struct shelf *shelf) {
    struct tl_buf batch = {0};
    shelf->head.number++;
    tl_batch_put_head(&batch, shelf->head);
    tl_buf_append(&batch, shelf->records.data, shelf->records.size);
    tl_buf_free(&shelf->records);
    return batch;
}

bool shelf_write_batch(struct shelf *shelf, struct tl_str batch) {
    struct tl_buf sized = {0};
    tl_put_bytes(&sized, batch);
    bool written = tl_store_write(shelf->store, tl_buf_str(&sized));
    tl_buf_free(&sized);
    return written;
}

bool shelf_write(struct shelf *shelf) {
    struct tl_buf batch = shelf_take_batch(shelf);
    bool written = shelf_write_batch(shelf, tl_buf_str(&batch));
    tl_buf_free(&batch);
    return written;
}

struct tl_search *shelf_search(struct shelf *shelf, struct tl_str sql) {
    struct tl_arena arena = {0};
    struct tl_request request = {0};
    struct tl_fault fault;
    struct tl_search *search = NULL;
    if (tl_sql_parse(sql, SIZE_MAX, &arena, &request, &fault) &&
        request.ticket.kind == TL_REQUEST_HISTORY) {
        search = tl_search_new(request.query, shelf->head.at_ms);
        search->switches = shelf->switches;
    }
    tl_arena_free(&arena);
    return search;
}

void print_cell(struct tl_buf *out, const struct tl_cell *cell) {
    if (cell->type == TL_CELL_LIST || cell->type == TL_CELL_RECORD) {
        tl_buf_printf(out, "[");
        for (size_t i = 0; i < cell->item_count; i++) {
            tl_buf_printf(out, "%s,", cell->items[i] != NULL ? cell->items[i] : "-");
        }
        tl_buf_printf(out, "]");
    } else if (tl_is_number(cell->type)) {
        tl_buf_printf(out, "%" PRId64, cell->number);
    } else {
        tl_buf_printf(out, "%s", cell->type == TL_CELL_TEXT ? cell->text : "-");
    }
}

const char *shelf_finish(struct shelf *shelf, struct tl_search *search) {
    while (tl_search_step(search, shelf->store)) {
    }
    struct tl_buf *answer = &shelf->answer;
    const struct tl_table *table = &search->table;
    answer->size = 0;
    if (search->failed) {
        tl_buf_printf(answer, "%s: %s", tl_fault_name(search->fault.code), search->fault.message);
    }
    for (size_t i = 0; i < table->cell_count; i++) {
        print_cell(answer, &table->cells[i]);
        tl_buf_append(answer, (i + 1) % table->column_count == 0 ? ";" : " ", 1);
    }
    *tl_buf_reserve(answer, 1) = '\0';
    shelf->tally = search->tally;
    tl_search_free(search);
    return answer->data;
}

const char *shelf_ask(struct shelf *shelf, const char *sql) {
    struct tl_search *search = shelf_search(shelf, tl_str_of(sql));
    return search != NULL ? shelf_finish(shelf, search) : "it does not parse";
}

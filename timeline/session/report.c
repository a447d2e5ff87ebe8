#include "timeline/session/report.h"

#include "timeline/catalog/job.h"
#include "timeline/session/wait.h"
#include "timeline/session/watch.h"

enum {
    REPORT_BYTES =
        256 * 1024, /* more than it needs, since each one slows the freeing of every object */
    FREED_PER_SLICE = 4 << 20,
    SHORT_PER_SLICE = 16,
};

static size_t count_of(const struct tl_buf *pointers) {
    return pointers->size / sizeof(void *);
}

static void **items_of(const struct tl_buf *pointers) {
    return (void **)(void *)pointers->data;
}

struct tl_report_job *tl_report_new(struct tl_call *call, const struct tl_report_kind *kind,
                                    const struct tl_collections *collections) {
    const struct tl_request *request = call->request;
    struct tl_report_job *report = TL_NEW(struct tl_report_job);
    report->began = ++call->engine->serial;
    report->kind = kind;
    report->request = (struct tl_request){.ticket = request->ticket, .listing = request->listing};
    report->table = tl_table_of(&call->engine->arena, tl_request_columns(request));
    report->table.types_arena = &report->arena;
    if (kind->sources != NULL) {
        report->request.name = request->name.data != NULL
                                   ? tl_arena_copy(&report->arena, request->name)
                                   : request->name;
        report->source = kind->sources;
        report->cursor = report->source->first(call);
    }
    if (collections != NULL) {
        tl_buf_append(&report->collections, collections->items,
                      collections->count * sizeof(void *));
        tl_buf_append(&report->unsorted, collections->schemas,
                      collections->schema_count * sizeof(struct tl_range));
    }
    TAILQ_INSERT_TAIL(&call->engine->reports, report, in_engine);
    return report;
}

struct tl_table *tl_report_table(struct tl_engine *engine, struct tl_report_job *report) {
    report->table.cells = NULL;
    report->table.cell_count = 0;
    engine->reply.table = &report->table;
    return &report->table;
}

void tl_report_keep_rows(struct tl_engine *engine, struct tl_report_job *report) {
    const struct tl_table *table = &report->table;
    for (size_t at = 0; at < table->cell_count; at += table->column_count) {
        size_t size = table->column_count * sizeof(struct tl_cell);
        struct tl_cell *row =
            memcpy(tl_arena_alloc(&report->arena, 1, size), &table->cells[at], size);
        for (size_t i = 0; i < table->column_count; i++) {
            if (row[i].type == TL_CELL_TEXT) {
                struct tl_str text = tl_arena_copy(&report->arena, tl_str_of(row[i].text));
                row[i].text = text.data;
                size += text.size + sizeof(max_align_t) / 2;
            }
        }
        tl_buf_append(&report->rows, &row, sizeof row);
        report->row_bytes += size;
        tl_spend(engine, TL_ROW_WORK);
    }
}

/* The three steps. Each returns whether it is done. */

static void gather_one(struct tl_call *call, struct tl_report_job *report) {
    void *object = report->cursor;
    struct tl_str pattern = report->request.name;
    report->cursor = report->source->next(object);
    /* LIKE may try its pattern at each byte of a name. */
    size_t name_size = report->source->add_rows != NULL
                           ? TL_NAME_SIZE_MAX
                           : strlen(((const struct tl_collection *)object)->name);
    tl_spend(call->engine, 2 + pattern.size * name_size / 32);
    if (report->source->add_rows != NULL) {
        report->source->add_rows(call, tl_report_table(call->engine, report), object);
        tl_report_keep_rows(call->engine, report);
    } else if (tl_like(((const struct tl_collection *)object)->name, pattern)) {
        tl_buf_append(&report->collections, &object, sizeof object);
    }
}

static bool gather(struct tl_call *call, struct tl_report_job *report) {
    while (report->source != NULL && !tl_slice_is_over(call->engine)) {
        if (report->cursor != NULL) {
            gather_one(call, report);
        } else if ((++report->source)->first != NULL) {
            report->cursor = report->source->first(call);
        } else {
            report->source = NULL;
            report->rows_unsorted = true;
            tl_buf_append(&report->unsorted, &(struct tl_range){0, count_of(&report->collections)},
                          sizeof(struct tl_range));
        }
    }
    return report->source == NULL;
}

static int compare_collections(const void *a, const void *b, size_t context) {
    (void)context;
    return strcmp(((const struct tl_collection *)a)->name, ((const struct tl_collection *)b)->name);
}

static int compare_rows(const void *a, const void *b, size_t column_count) {
    return tl_rows_compare(a, b, column_count);
}

static bool sort(struct tl_engine *engine, struct tl_report_job *report) {
    struct tl_sorter *sorter = &report->sorter;
    while (tl_sorter_run(engine, sorter)) {
        tl_sorter_free(sorter);
        if (report->unsorted.size > 0) {
            struct tl_range range;
            tl_buf_take(&report->unsorted, &range, sizeof range);
            sorter->count = range.end - range.first;
            sorter->items = sorter->count > 0 ? items_of(&report->collections) + range.first : NULL;
            sorter->compare = compare_collections;
        } else if (report->rows_unsorted) {
            report->rows_unsorted = false;
            *sorter = (struct tl_sorter){.items = items_of(&report->rows),
                                         .count = count_of(&report->rows),
                                         .compare = compare_rows,
                                         .context = report->table.column_count};
        } else {
            return true;
        }
    }
    return false;
}

static bool send(struct tl_call *call, struct tl_report_job *report) {
    struct tl_engine *engine = call->engine;
    struct tl_table *table = tl_report_table(engine, report);
    while (report->collections.size + report->rows.size > 0 && !tl_slice_is_over(engine)) {
        size_t before = table->cell_count;
        if (report->collections.size > 0) {
            struct tl_collection *collection;
            tl_buf_take(&report->collections, &collection, sizeof collection);
            report->kind->add(call, report, collection);
        } else {
            const struct tl_cell *row;
            tl_buf_take(&report->rows, &row, sizeof row);
            for (size_t i = 0; i < table->column_count; i++) {
                tl_table_add(table, row[i]);
            }
        }
        tl_spend(engine, TL_ROW_WORK / 2 + (table->cell_count - before) * 3 / 2);
    }
    struct tl_reply *reply = &engine->reply;
    reply->shape = report->kind->of_frontiers ? TL_SHAPE_FRONTIERS : TL_SHAPE_TABLE;
    reply->rows_before = report->rows_sent;
    reply->kept_parts = &report->kept_parts;
    report->rows_sent += reply->frontier_count + tl_table_rows(table);
    if (!report->kind->of_frontiers) {
        tl_need_everything(engine);
    }
    return report->collections.size + report->rows.size == 0;
}

static void charge(struct tl_session *session, struct tl_report_job *report, size_t bytes) {
    tl_tally_remove(&session->tally, report->charged);
    tl_tally_add(&session->tally, bytes);
    report->charged = bytes;
}

/* The reply may still borrow from it. */
static void finish(struct tl_session *session, struct tl_report_job *report) {
    struct tl_engine *engine = session->engine;
    charge(session, report, 0);
    report->cursor = NULL;
    report->wait = NULL;
    if (report->watch != NULL) {
        tl_watch_free(report->watch);
    }
    if (engine->spent_report != NULL) {
        tl_report_retire(engine);
    }
    engine->spent_report = report;
}

/* Returns whether the answer is complete. */
static bool run_slice(struct tl_call *call, struct tl_report_job *report) {
    struct tl_engine *engine = call->engine;
    call->request = &report->request;
    if (!gather(call, report) || !sort(engine, report)) {
        return false;
    }
    if (!send(call, report)) {
        engine->reply.interim = engine->reply.partial =
            report->rows_sent > engine->reply.rows_before;
        return false;
    }
    engine->reply.notice = report->notice;
    if (report->watch != NULL) {
        tl_watch_begin(engine, report->watch, 0);
        report->watch = NULL;
    }
    return true;
}

static bool go_on(struct tl_call *call, struct tl_wait *wait, struct tl_report_job *report) {
    size_t pointers = report->collections.size + report->collections.consumed + report->rows.size +
                      report->rows.consumed;
    charge(call->session, report,
           REPORT_BYTES + 2 * pointers + report->row_bytes + report->kept_parts.size);
    call->waits = tl_budget_check_session(call);
    /* A short answer keeps its place among the session's requests. And a client that sends many
     * long ones and reads none must not have them all gathered, though one alone holds up no ping.
     */
    bool blocks = !wait->ticket.suspendable && (report->owed_work > 0 || report->crowded);
    if (blocks != wait->blocks) {
        call->session->blocked = wait->blocks = blocks;
    }
    if (call->engine->reply.partial) {
        tl_wait_pause(wait);
    } else {
        tl_wait_yield(call->engine, wait);
    }
    return call->waits;
}

static struct tl_report_job *report_of(const struct tl_wait *wait) {
    return *(struct tl_report_job **)wait->kept;
}

/* The dropped collections that are kept for the reports under way, as they may point to those. */
static bool is_graveyard_full(const struct tl_engine *engine) {
    size_t limit = engine->limits.sessions_bytes;
    return limit > 0 && count_of(&engine->graveyard) > limit / TL_OBJECT_BYTES;
}

void tl_reports_pass(struct tl_engine *engine, void *object) {
    struct tl_report_job *report;
    TAILQ_FOREACH (report, &engine->reports, in_engine) {
        if (report->cursor == object) {
            report->cursor = report->source->next(object);
        }
    }
    report = TAILQ_FIRST(&engine->reports);
    if (report->wait != NULL && !report->outlived && is_graveyard_full(engine)) {
        report->outlived = true;
        tl_wait_wake(engine, report->wait);
    }
}

/* One that is woken to fail makes no more rows, since its client has asked for none. */
static bool retry(struct tl_call *call, struct tl_wait *wait) {
    struct tl_report_job *report = report_of(wait);
    if (report->outlived) {
        return TL_REFUSE(call, LIMIT_EXCEEDED,
                         "too many collections were dropped before this answer was read; ask "
                         "again, and read it sooner");
    }
    call->waits = tl_elapsed_ns(call->engine, wait->started_ns) >= wait->timeout_ns;
    size_t left = call->engine->limits.slice_work > call->engine->work
                      ? call->engine->limits.slice_work - call->engine->work
                      : 0;
    report->owed_work -= left < report->owed_work ? left : report->owed_work;
    return call->waits || run_slice(call, report) || go_on(call, wait, report);
}

static const char *describe(struct tl_engine *engine, struct tl_wait *wait) {
    return tl_arena_format(&engine->arena,
                           "its rows to be made and read, of which %zu were; ask for fewer, or "
                           "raise statement_timeout",
                           report_of(wait)->rows_sent);
}

static void end(struct tl_engine *engine, struct tl_wait *wait) {
    (void)engine;
    wait->session->report_count--;
    finish(wait->session, report_of(wait));
}

bool tl_report_run(struct tl_call *call, struct tl_report_job *report) {
    static const struct tl_wait_kind kind = {retry, describe, end};
    const struct tl_request *request = call->request;
    /* All that begin in one pass share a slice, but each has enough for a short answer. */
    struct tl_engine *engine = call->engine;
    size_t slice = engine->limits.slice_work;
    size_t latest_start = slice - (slice + SHORT_PER_SLICE - 1) / SHORT_PER_SLICE;
    engine->work =
        engine->pass.report_work < latest_start ? engine->pass.report_work : latest_start;
    report->owed_work = engine->work;
    bool complete = run_slice(call, report);
    engine->pass.report_work = engine->work;
    call->request = request;
    struct tl_wait *wait = complete ? NULL : tl_wait_begin_job(call, &kind);
    if (wait == NULL) {
        finish(call->session, report);
        return complete;
    }
    report->crowded = call->session->report_count++ > 0;
    report->wait = wait;
    wait->kept = memcpy(tl_alloc(1, sizeof report), &report, sizeof report);
    if (!go_on(call, wait, report)) {
        tl_wait_abandon(call->engine, wait);
    }
    return call->waits;
}

/* Freeing. */

/* Returns whether it has freed all that it may. A buried collection's serial says when it was. */
static bool empty_graveyard(struct tl_engine *engine) {
    const struct tl_report_job *oldest = TAILQ_FIRST(&engine->reports);
    while (engine->graveyard.size > 0) {
        struct tl_collection *collection = items_of(&engine->graveyard)[0];
        if (oldest != NULL && oldest->began < collection->target.serial) {
            break;
        }
        if (tl_slice_is_over(engine)) {
            return false;
        }
        tl_buf_consume(&engine->graveyard, sizeof collection);
        free(collection);
        tl_spend(engine, 2);
    }
    return true;
}

static void bury_slice(struct tl_engine *engine, struct tl_timer *job) {
    if (!empty_graveyard(engine)) {
        tl_job_yield(engine, job);
    }
}

static void dispose(struct tl_engine *engine, struct tl_timer *job) {
    struct tl_report_job *report = TL_OWNER(job, struct tl_report_job, disposal);
    if (!tl_arena_free_some(&report->arena, FREED_PER_SLICE)) {
        tl_spend(engine, engine->limits.slice_work);
        tl_job_yield(engine, job);
        return;
    }
    tl_job_stop(engine, job);
    tl_buf_free(&report->collections);
    tl_buf_free(&report->rows);
    tl_buf_free(&report->unsorted);
    tl_buf_free(&report->kept_parts);
    tl_sorter_free(&report->sorter);
    TAILQ_REMOVE(&engine->reports, report, in_engine);
    free(report);
    if (engine->graveyard.size > 0) {
        engine->burial.fire = bury_slice;
        tl_job_yield(engine, &engine->burial);
    }
}

void tl_report_retire(struct tl_engine *engine) {
    struct tl_report_job *report = engine->spent_report;
    engine->spent_report = NULL;
    report->disposal.fire = dispose;
    dispose(engine, &report->disposal);
}

void tl_reports_dismantle(struct tl_engine *engine) {
    engine->spent_report = NULL;
    engine->work = 0;
    if (!TAILQ_EMPTY(&engine->reports)) {
        dispose(engine, &TAILQ_FIRST(&engine->reports)->disposal);
    } else {
        empty_graveyard(engine);
    }
}

#include "sql/rows.h"

#include "oracle/time/token.h"
#include "timeline/api/history_query.h"

static struct tl_table empty_table(const struct tl_reply *reply, struct tl_arena *arena) {
    return tl_table_of(arena, tl_request_columns(&(struct tl_request){.ticket = reply->ticket}));
}

static struct tl_table timestamp_table(const struct tl_reply *reply, struct tl_arena *arena) {
    struct tl_table table = empty_table(reply, arena);
    if (reply->ticket.as_token) {
        tl_table_text(&table, tl_time_token_print(reply->domain->id, reply->ticks).text);
        if (reply->ticket.extended) {
            tl_table_text(&table, tl_write_phase_name(reply->number));
        }
        return table;
    }
    tl_table_int(&table, reply->ticks);
    tl_table_text(&table, reply->domain->name);
    tl_table_time_if(&table, true, reply->domain->type, reply->ticks);
    if (reply->shape == TL_SHAPE_SELECTION) {
        tl_table_bool(&table, reply->ready);
    } else if (reply->ticket.extended) {
        tl_table_text(&table, tl_write_phase_name(reply->number));
    }
    return table;
}

static struct tl_table frontier_table(const struct tl_reply *reply, struct tl_arena *arena) {
    struct tl_table table = empty_table(reply, arena);
    for (size_t i = 0; i < reply->frontier_count; i++) {
        tl_table_frontier(&table, &reply->frontiers[i]);
        tl_table_bool(&table, reply->frontiers[i].dropped);
        if (reply->ticket.extended) {
            tl_table_bool(&table, false);
        }
    }
    if (tl_reply_is_heartbeat(reply)) {
        while (table.cell_count + 1 < table.column_count) {
            tl_table_null(&table);
        }
        tl_table_bool(&table, true);
    }
    return table;
}

static void note_stale_reports(const struct tl_reply *reply, struct tl_arena *arena,
                               struct tl_rows *rows) {
    for (size_t i = 0; i < reply->frontier_count; i++) {
        const struct tl_frontier_state *state = &reply->frontiers[i];
        const char **notice = &rows->notices[rows->notice_count++];
        if (rows->notice_count == TL_NOTICES_MAX) {
            *notice =
                tl_arena_format(arena, "%zu more reports are stale", reply->frontier_count - i);
            return;
        }
        struct tl_text upper = tl_time_print(state->domain->type, state->upper);
        *notice = tl_arena_format(
            arena, "the report for collection \"%s\" is stale and changed nothing: %s%s",
            state->name, state->closed ? "it is closed" : "its upper is already ",
            state->closed ? "" : upper.text);
    }
}

void tl_sql_rows(const struct tl_reply *reply, struct tl_arena *arena, struct tl_rows *rows) {
    rows->table = (struct tl_table){0};
    rows->notice_count = 0;
    if (reply->notice != NULL) {
        rows->notices[rows->notice_count++] = reply->notice;
    }
    if (reply->shape == TL_SHAPE_TIMESTAMP || reply->shape == TL_SHAPE_SELECTION) {
        rows->table = timestamp_table(reply, arena);
    } else if (reply->shape == TL_SHAPE_TABLE) {
        rows->table = *reply->table;
    } else if (reply->ticket.kind == TL_REQUEST_WATCH) {
        rows->table = frontier_table(reply, arena);
    } else {
        note_stale_reports(reply, arena, rows);
    }
    bool explains = rows->table.columns == tl_scan_report_columns.items;
    rows->tag = explains ? "EXPLAIN" : tl_request_rules[reply->ticket.kind].tag;
    if (rows->tag == NULL) {
        rows->tag = tl_arena_format(arena, "SELECT %zu", tl_table_rows(&rows->table));
    }
}

static const char *time_type_name(struct tl_time_type type, struct tl_arena *arena) {
    const char *zone = type.zone != NULL                  ? type.zone->name
                       : type.style == TL_STYLE_WITH_ZONE ? "UTC"
                                                          : NULL;
    return zone != NULL ? tl_arena_format(arena, "DateTime64(%u, '%s')", type.precision, zone)
                        : tl_arena_format(arena, "DateTime64(%u)", type.precision);
}

static const char *record_type_name(const struct tl_column *column, struct tl_arena *arena) {
    const char *name = "Tuple(";
    for (size_t i = 0; i < column->field_count; i++) {
        name = tl_arena_format(arena, "%s%s Nullable(String)%s", name, column->fields[i],
                               i + 1 < column->field_count ? ", " : ")");
    }
    return name;
}

const char *tl_sql_column_type(const struct tl_table *table, size_t index, struct tl_arena *arena) {
    static const char *const names[] = {[TL_CELL_BOOL] = "Bool",
                                        [TL_CELL_INT] = "Int64",
                                        [TL_CELL_TEXT] = "String",
                                        [TL_CELL_INSTANT] = "DateTime64(3, 'UTC')",
                                        [TL_CELL_LIST] = "Array(String)"};
    const struct tl_column *column = &table->columns[index];
    const struct tl_time_type *time = table->time_types != NULL ? table->time_types[index] : NULL;
    bool is_date_time =
        time != NULL && time->kind == TL_KIND_CLOCK && time->style != TL_STYLE_HYBRID;
    const char *name = column->type == TL_CELL_RECORD ? record_type_name(column, arena)
                       : is_date_time                 ? time_type_name(*time, arena)
                                                      : names[column->type];
    return column->required ? name : tl_arena_format(arena, "Nullable(%s)", name);
}

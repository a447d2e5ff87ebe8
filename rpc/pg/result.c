/* Tables as RowDescription, DataRow and CopyData. */
#include <inttypes.h>
#include <jansson.h>

#include "rpc/pg/state.h"

static const struct {
    enum tl_pg_type oid;
    int size;
} types[] = {[TL_CELL_BOOL] = {TL_PG_BOOL, 1},        [TL_CELL_INT] = {TL_PG_INT8, 8},
             [TL_CELL_TEXT] = {TL_PG_TEXT, -1},       [TL_CELL_INSTANT] = {TL_PG_TIMESTAMPTZ, 8},
             [TL_CELL_LIST] = {TL_PG_TEXT_ARRAY, -1}, [TL_CELL_RECORD] = {TL_PG_JSON, -1}};

void tl_pg_put_description(struct tl_buf *out, struct tl_columns columns, uint64_t binary) {
    if (columns.count == 0) {
        tl_pg_put_empty(out, TL_PG_NO_DATA);
        return;
    }
    size_t start = tl_pg_begin(out, TL_PG_ROW_DESCRIPTION);
    tl_pg_put_uint(out, columns.count, 2);
    for (size_t i = 0; i < columns.count; i++) {
        tl_pg_put_text(out, columns.items[i].name);
        tl_pg_put_uint(out, 0, 4); /* no table, */
        tl_pg_put_uint(out, 0, 2); /* and no column of one */
        tl_pg_put_uint(out, types[columns.items[i].type].oid, 4);
        tl_pg_put_uint(out, (uint16_t)types[columns.items[i].type].size, 2);
        tl_pg_put_uint(out, UINT32_MAX, 4); /* no type modifier */
        tl_pg_put_uint(out, binary >> i & 1, 2);
    }
    tl_pg_finish(out, start);
}

void tl_pg_put_copy_start(struct tl_buf *out, struct tl_columns columns) {
    size_t start = tl_pg_begin(out, TL_PG_COPY_OUT_RESPONSE);
    tl_pg_put_uint(out, 0, 1);
    tl_pg_put_uint(out, columns.count, 2);
    for (size_t i = 0; i < columns.count; i++) {
        tl_pg_put_uint(out, 0, 2);
    }
    tl_pg_finish(out, start);
}

static void put_list_text(struct tl_buf *out, const struct tl_cell *cell) {
    tl_buf_printf(out, "{");
    for (size_t i = 0; i < cell->item_count; i++) {
        tl_buf_printf(out, "%s\"", i > 0 ? "," : "");
        for (const char *text = cell->items[i]; *text != '\0'; text++) {
            tl_buf_printf(out, "%s%c", *text == '"' || *text == '\\' ? "\\" : "", *text);
        }
        tl_buf_printf(out, "\"");
    }
    tl_buf_printf(out, "}");
}

static void put_list_binary(struct tl_buf *out, const struct tl_cell *cell) {
    tl_pg_put_uint(out, cell->item_count > 0, 4); /* dimensions */
    tl_pg_put_uint(out, 0, 4);                    /* no nulls */
    tl_pg_put_uint(out, TL_PG_TEXT, 4);
    if (cell->item_count > 0) {
        tl_pg_put_uint(out, cell->item_count, 4);
        tl_pg_put_uint(out, 1, 4); /* the first index */
    }
    for (size_t i = 0; i < cell->item_count; i++) {
        tl_pg_put_uint(out, strlen(cell->items[i]), 4);
        tl_buf_append(out, cell->items[i], strlen(cell->items[i]));
    }
}

static void put_record(struct tl_buf *out, const struct tl_column *column,
                       const struct tl_cell *cell) {
    json_t *record = json_object();
    for (size_t i = 0; i < cell->item_count; i++) {
        json_t *value = json_string(cell->items[i]);
        json_object_set_new(record, column->fields[i], value != NULL ? value : json_null());
    }
    size_t size = json_dumpb(record, NULL, 0, JSON_COMPACT);
    json_dumpb(record, tl_buf_reserve(out, size), size, JSON_COMPACT);
    out->size += size;
    json_decref(record);
}

/* Of a cell that is not null. */
static void put_content(struct tl_buf *out, const struct tl_column *column,
                        const struct tl_cell *cell, bool binary) {
    if (cell->type == TL_CELL_TEXT) {
        tl_buf_append(out, cell->text, strlen(cell->text));
    } else if (cell->type == TL_CELL_RECORD) {
        put_record(out, column, cell);
    } else if (cell->type == TL_CELL_LIST) {
        (binary ? put_list_binary : put_list_text)(out, cell);
    } else if (binary) {
        uint64_t number = (uint64_t)cell->number;
        tl_pg_put_uint(out, cell->type == TL_CELL_INSTANT ? number * 1000 - TL_PG_EPOCH_US : number,
                       (size_t)types[cell->type].size);
    } else if (cell->type == TL_CELL_INSTANT) {
        tl_buf_printf(out, "%s+00", tl_instant_print(cell->number).text);
    } else if (cell->type == TL_CELL_INT) {
        tl_buf_printf(out, "%" PRId64, cell->number);
    } else {
        tl_buf_append(out, cell->number != 0 ? "t" : "f", 1);
    }
}

static void put_value(struct tl_buf *out, const struct tl_column *column,
                      const struct tl_cell *cell, bool binary) {
    tl_pg_put_uint(out, UINT32_MAX, 4); /* the length of a null */
    size_t start = out->size;
    if (cell->type != TL_CELL_NULL) {
        put_content(out, column, cell, binary);
        tl_pg_store(out->data + start - 4, out->size - start, 4);
    }
}

static void put_copied(struct tl_buf *out, const struct tl_column *column,
                       const struct tl_cell *cell) {
    static const char special[] = "\\\t\n\r";
    if (cell->type == TL_CELL_NULL) {
        tl_buf_append(out, "\\N", 2);
        return;
    }
    struct tl_buf text = {0};
    put_content(&text, column, cell, false);
    for (size_t i = 0; i < text.size; i++) {
        const char *found = strchr(special, text.data[i]);
        if (found != NULL) {
            tl_buf_printf(out, "\\%c", "\\tnr"[found - special]);
        } else {
            tl_buf_append(out, &text.data[i], 1);
        }
    }
    tl_buf_free(&text);
}

void tl_pg_put_rows(struct tl_buf *out, const struct tl_table *table,
                    const struct tl_pg_portal *portal) {
    size_t width = table->column_count;
    for (size_t row = 0; row < tl_table_rows(table); row++) {
        const struct tl_cell *cells = &table->cells[row * width];
        size_t start = tl_pg_begin(out, portal->copying ? TL_PG_COPY_DATA : TL_PG_DATA_ROW);
        if (!portal->copying) {
            tl_pg_put_uint(out, width, 2);
        }
        for (size_t i = 0; i < width; i++) {
            if (portal->copying) {
                put_copied(out, &table->columns[i], &cells[i]);
                tl_buf_append(out, i + 1 < width ? "\t" : "\n", 1);
            } else {
                put_value(out, &table->columns[i], &cells[i], portal->binary >> i & 1);
            }
        }
        tl_pg_finish(out, start);
    }
}

/* Tables as RowDescription, DataRow and CopyData. */
#include <inttypes.h>
#include <stdio.h>

#include "rpc/pg/state.h"

enum { INTEGER_TEXT_SIZE = 24 };

static const struct {
    enum tl_pg_type oid;
    int size;
} types[] = {[TL_CELL_BOOL] = {TL_PG_BOOL, 1},
             [TL_CELL_INT] = {TL_PG_INT8, 8},
             [TL_CELL_TEXT] = {TL_PG_TEXT, -1}};

void tl_pg_put_description(struct tl_buf *out, struct tl_columns columns, uint64_t binary) {
    if (columns.count == 0) {
        tl_pg_put_empty(out, 'n');
        return;
    }
    size_t start = tl_pg_begin(out, 'T');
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
    size_t start = tl_pg_begin(out, 'H');
    tl_pg_put_uint(out, 0, 1);
    tl_pg_put_uint(out, columns.count, 2);
    for (size_t i = 0; i < columns.count; i++) {
        tl_pg_put_uint(out, 0, 2);
    }
    tl_pg_finish(out, start);
}

/* Of a cell that is not null. */
static struct tl_str text_of(const struct tl_cell *cell, char room[INTEGER_TEXT_SIZE]) {
    if (cell->type == TL_CELL_INT) {
        return (struct tl_str){room,
                               (size_t)snprintf(room, INTEGER_TEXT_SIZE, "%" PRId64, cell->number)};
    }
    return tl_str_of(cell->type == TL_CELL_TEXT ? cell->text : cell->number != 0 ? "t" : "f");
}

static void put_value(struct tl_buf *out, const struct tl_cell *cell, bool binary) {
    char room[INTEGER_TEXT_SIZE];
    if (cell->type == TL_CELL_NULL) {
        tl_pg_put_uint(out, UINT32_MAX, 4);
    } else if (binary && cell->type != TL_CELL_TEXT) {
        size_t size = (size_t)types[cell->type].size;
        tl_pg_put_uint(out, size, 4);
        tl_pg_put_uint(out, (uint64_t)cell->number, size);
    } else {
        struct tl_str text = text_of(cell, room);
        tl_pg_put_uint(out, text.size, 4);
        tl_buf_append(out, text.data, text.size);
    }
}

static void put_copied(struct tl_buf *out, const struct tl_cell *cell) {
    static const char special[] = "\\\t\n\r";
    char room[INTEGER_TEXT_SIZE];
    if (cell->type == TL_CELL_NULL) {
        tl_buf_append(out, "\\N", 2);
        return;
    }
    struct tl_str text = text_of(cell, room);
    for (size_t i = 0; i < text.size; i++) {
        const char *found = strchr(special, text.data[i]);
        if (found != NULL) {
            tl_buf_printf(out, "\\%c", "\\tnr"[found - special]);
        } else {
            tl_buf_append(out, &text.data[i], 1);
        }
    }
}

void tl_pg_put_rows(struct tl_buf *out, const struct tl_table *table,
                    const struct tl_pg_portal *portal) {
    size_t width = table->column_count;
    for (size_t row = 0; row < tl_table_rows(table); row++) {
        const struct tl_cell *cells = &table->cells[row * width];
        size_t start = tl_pg_begin(out, portal->copying ? 'd' : 'D');
        if (!portal->copying) {
            tl_pg_put_uint(out, width, 2);
        }
        for (size_t i = 0; i < width; i++) {
            if (portal->copying) {
                put_copied(out, &cells[i]);
                tl_buf_append(out, i + 1 < width ? "\t" : "\n", 1);
            } else {
                put_value(out, &cells[i], portal->binary >> i & 1);
            }
        }
        tl_pg_finish(out, start);
    }
}

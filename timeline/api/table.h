/* Rows of values: what SHOW and EXPLAIN produce, and what every statement's result becomes. */
#ifndef TL_TIMELINE_API_TABLE_H
#define TL_TIMELINE_API_TABLE_H

#include "base/mem.h"
#include "oracle/time/type.h"

enum tl_cell_type {
    TL_CELL_NULL,
    TL_CELL_BOOL,
    TL_CELL_INT,
    TL_CELL_TEXT,
    TL_CELL_INSTANT, /* number: milliseconds since 1970 UTC */
    TL_CELL_LIST,    /* items: texts */
    TL_CELL_RECORD,  /* items: a text or NULL for each of the column's fields */
};

struct tl_column {
    const char *name;
    enum tl_cell_type type;
    bool required;             /* it is never null */
    const char *const *fields; /* of a record */
    size_t field_count;
};

struct tl_columns {
    const struct tl_column *items;
    size_t count;
};

#define TL_BOOL_COLUMN(name) {name, TL_CELL_BOOL, false, NULL, 0}
#define TL_INT_COLUMN(name) {name, TL_CELL_INT, false, NULL, 0}
#define TL_TEXT_COLUMN(name) {name, TL_CELL_TEXT, false, NULL, 0}
#define TL_INSTANT_COLUMN(name) {name, TL_CELL_INSTANT, false, NULL, 0}
#define TL_LIST_COLUMN(name) {name, TL_CELL_LIST, true, NULL, 0}
#define TL_RECORD_COLUMN(name, fields) {name, TL_CELL_RECORD, true, fields, TL_COUNT(fields)}
#define TL_REQUIRED_COLUMN(type, name) {name, TL_CELL_##type, true, NULL, 0}
#define TL_COLUMNS(array) {array, TL_COUNT(array)}

struct tl_cell {
    enum tl_cell_type type;
    uint32_t item_count;
    union {
        int64_t number; /* a boolean too */
        const char *text;
        const char *const *items;
    };
};

/* Cells are added in reading order. Text is copied into the arena. */
struct tl_table {
    struct tl_arena *arena;
    const struct tl_column *columns;
    size_t column_count;
    struct tl_cell *cells;
    size_t cell_count;
    /* By column, or NULL: the one clock type that its texts are times of; NULL while it has none,
     * and a type of another kind once they differ. */
    const struct tl_time_type **time_types;
    struct tl_arena *types_arena; /* where those are */
};

static inline struct tl_table tl_table_of(struct tl_arena *arena, struct tl_columns columns) {
    return (struct tl_table){arena, columns.items, columns.count, NULL, 0, NULL, arena};
}

static inline size_t tl_table_rows(const struct tl_table *table) {
    return table->column_count > 0 ? table->cell_count / table->column_count : 0;
}

/* Borrows what the cell points to. */
void tl_table_add(struct tl_table *table, struct tl_cell cell);

void tl_table_null(struct tl_table *table);
void tl_table_bool(struct tl_table *table, bool value);
void tl_table_int(struct tl_table *table, int64_t value);
void tl_table_text(struct tl_table *table, const char *text); /* NULL is null */

/* Null unless `present`. */
void tl_table_int_if(struct tl_table *table, bool present, int64_t value);
void tl_table_time_if(struct tl_table *table, bool present, struct tl_time_type type,
                      int64_t ticks);

/* A wall-clock time, in UTC to the millisecond; null for TL_NEVER. */
void tl_table_instant(struct tl_table *table, int64_t time_ns);

/* Of an instant's cell. */
struct tl_text tl_instant_print(int64_t time_ms);

/* SQL's LIKE, where a pattern whose data is NULL matches everything. */
bool tl_like(const char *name, struct tl_str pattern);

/* Orders the rows by their first column, then their second, and so on. */
void tl_table_sort(struct tl_table *table);
int tl_rows_compare(const struct tl_cell *a, const struct tl_cell *b, size_t column_count);

#endif

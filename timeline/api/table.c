#include "timeline/api/table.h"

#include "base/number.h"

void tl_table_add(struct tl_table *table, struct tl_cell cell) {
    enum tl_cell_type declared = table->columns[table->cell_count % table->column_count].type;
    TL_ASSERT(cell.type == TL_CELL_NULL || cell.type == declared);
    table->cells = tl_arena_grow(table->arena, table->cells, table->cell_count, sizeof cell);
    table->cells[table->cell_count++] = cell;
}

void tl_table_null(struct tl_table *table) {
    tl_table_add(table, (struct tl_cell){.type = TL_CELL_NULL});
}

void tl_table_bool(struct tl_table *table, bool value) {
    tl_table_add(table, (struct tl_cell){.type = TL_CELL_BOOL, .number = value});
}

void tl_table_int(struct tl_table *table, int64_t value) {
    tl_table_int_if(table, true, value);
}

void tl_table_int_if(struct tl_table *table, bool present, int64_t value) {
    tl_table_add(table,
                 (struct tl_cell){.type = present ? TL_CELL_INT : TL_CELL_NULL, .number = value});
}

void tl_table_text(struct tl_table *table, const char *text) {
    if (text == NULL) {
        tl_table_null(table);
        return;
    }
    const char *copy = tl_arena_copy(table->arena, tl_str_of(text)).data;
    tl_table_add(table, (struct tl_cell){.type = TL_CELL_TEXT, .text = copy});
}

static const struct tl_time_type instant_type = {TL_KIND_CLOCK, TL_STYLE_WITH_ZONE,
                                                 TL_MILLISECOND_PRECISION, NULL};

struct tl_text tl_instant_print(int64_t time_ms) {
    struct tl_time_type plain = instant_type;
    plain.style = TL_STYLE_TIMESTAMP;
    return tl_time_print(plain, time_ms);
}

/* For the cell that is added next. */
static void note_time_type(struct tl_table *table, struct tl_time_type type) {
    static const struct tl_time_type mixed = {.kind = TL_KIND_COUNTER};
    if (table->time_types == NULL) {
        table->time_types =
            tl_arena_alloc(table->types_arena, table->column_count, sizeof(struct tl_time_type *));
    }
    const struct tl_time_type **noted = &table->time_types[table->cell_count % table->column_count];
    if (*noted == NULL) {
        *noted = memcpy(tl_arena_alloc(table->types_arena, 1, sizeof type), &type, sizeof type);
    } else if ((*noted)->kind != type.kind || (*noted)->style != type.style ||
               (*noted)->precision != type.precision || (*noted)->zone != type.zone) {
        *noted = &mixed;
    }
}

void tl_table_time_if(struct tl_table *table, bool present, struct tl_time_type type,
                      int64_t ticks) {
    if (!present) {
        tl_table_null(table);
        return;
    }
    note_time_type(table, type);
    tl_table_text(table, tl_time_print(type, ticks).text);
}

void tl_table_instant(struct tl_table *table, int64_t time_ns) {
    struct tl_text printed = tl_instant_print(tl_floor_div(time_ns, TL_MILLISECOND_NS));
    note_time_type(table, instant_type);
    tl_table_text(table, time_ns != TL_NEVER ? printed.text : NULL);
}

static int compare_cells(const struct tl_cell *a, const struct tl_cell *b) {
    if (a->type != b->type || a->type == TL_CELL_NULL) {
        return (int)a->type - (int)b->type;
    }
    if (a->type == TL_CELL_TEXT) {
        return strcmp(a->text, b->text);
    }
    return (a->number > b->number) - (a->number < b->number);
}

int tl_rows_compare(const struct tl_cell *a, const struct tl_cell *b, size_t column_count) {
    int order = 0;
    for (size_t i = 0; order == 0 && i < column_count; i++) {
        order = compare_cells(&a[i], &b[i]);
    }
    return order;
}

static int compare_rows(const void *left, const void *right, void *table) {
    return tl_rows_compare(left, right, ((const struct tl_table *)table)->column_count);
}

void tl_table_sort(struct tl_table *table) {
    if (table->cell_count > 0) {
        qsort_r(table->cells, tl_table_rows(table), table->column_count * sizeof *table->cells,
                compare_rows, table);
    }
}

static const char *after_character(const char *text) {
    do {
        text++;
    } while (((unsigned char)*text & 0xC0) == 0x80);
    return text;
}

bool tl_like(const char *name, struct tl_str pattern) {
    if (pattern.data == NULL) {
        return true;
    }
    /* After a mismatch, the latest % takes one more character and the rest is tried again. */
    const char *retry_name = NULL;
    size_t retry_at = 0;
    size_t at = 0;
    while (*name != '\0' || at < pattern.size) {
        bool escaped = at + 1 < pattern.size && pattern.data[at] == '\\';
        int wanted = at < pattern.size ? pattern.data[at + escaped] : '\0';
        if (wanted == '%' && !escaped) {
            retry_name = name;
            retry_at = ++at;
        } else if (*name != '\0' && wanted == '_' && !escaped) {
            name = after_character(name);
            at++;
        } else if (*name != '\0' && wanted == *name) {
            name++;
            at += 1U + escaped;
        } else if (retry_name != NULL && *retry_name != '\0') {
            name = retry_name = after_character(retry_name);
            at = retry_at;
        } else {
            return false;
        }
    }
    return true;
}

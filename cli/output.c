#include "cli/output.h"

#include <inttypes.h>
#include <stdio.h>

#include "cli/rowbinary.h"
#include "cli/text.h"
#include "oracle/time/type.h"

const char *const tl_format_names[] = {"table", "csv", "json", NULL};

struct tl_flag tl_flag_format(unsigned *format) {
    return (struct tl_flag){"format", .choice = format, .choices = tl_format_names,
                            .help = "how rows are printed"};
}

struct tl_flag tl_flag_any_format(unsigned *format) {
    static const char *const names[] = {"table", "csv", "json", "rowbinary", NULL};
    struct tl_flag flag = tl_flag_format(format);
    flag.choices = names;
    return flag;
}

static void append(struct tl_buf *out, const char *text) {
    tl_buf_append(out, text, strlen(text));
}

static void repeat(struct tl_buf *out, char byte, size_t count) {
    memset(tl_buf_reserve(out, count), byte, count);
    out->size += count;
}

static void write_line(struct tl_buf *line, const char *end) {
    append(line, end);
    fwrite(line->data, 1, line->size, stdout);
    line->size = 0;
}

static struct tl_str text_of(const struct tl_datum *value) {
    return (struct tl_str){value->text, value->text_size};
}

/* Integers and booleans look the same in every format. */
static void append_scalar(struct tl_buf *out, const struct tl_datum *value) {
    if (value->type == TL_DATUM_INT) {
        tl_buf_printf(out, "%" PRId64, value->integer);
    } else if (value->type == TL_DATUM_BOOL) {
        append(out, value->integer != 0 ? "true" : "false");
    }
}

/* ---- Table ---- */

/* Replaces what `cell` holds, and returns its width. */
static size_t render_cell(struct tl_buf *cell, const struct tl_datum *value) {
    cell->size = 0;
    if (value->text != NULL) {
        return tl_text_escape(cell, text_of(value));
    }
    append_scalar(cell, value);
    return cell->size;
}

static void widen(struct tl_output *output, const struct tl_datum *values, size_t count) {
    struct tl_buf cell = {0};
    for (size_t i = 0; i < count; i++) {
        size_t width = render_cell(&cell, &values[i]);
        size_t *widest = &output->widths[i % output->column_count];
        *widest = width > *widest ? width : *widest;
    }
    tl_buf_free(&cell);
}

static void table_row(const struct tl_output *output, const struct tl_datum *row,
                      struct tl_buf *line) {
    struct tl_buf cell = {0};
    for (size_t i = 0; i < output->column_count; i++) {
        size_t padding = output->widths[i] - render_cell(&cell, &row[i]);
        bool right = row[i].type == TL_DATUM_INT;
        append(line, i == 0 ? " " : " | ");
        repeat(line, ' ', right ? padding : 0);
        tl_buf_append(line, cell.data, cell.size);
        repeat(line, ' ', right ? 0 : padding);
    }
    while (line->size > 0 && line->data[line->size - 1] == ' ') {
        line->size--;
    }
    write_line(line, "\n");
    tl_buf_free(&cell);
}

static void table_rule(const struct tl_output *output, struct tl_buf *line) {
    for (size_t i = 0; i < output->column_count; i++) {
        append(line, i == 0 ? "" : "+");
        repeat(line, '-', output->widths[i] + 2);
    }
    write_line(line, "\n");
}

/* ---- CSV ---- */

/* A spreadsheet would evaluate it. A signed integer comes to no harm. */
static bool looks_like_formula(struct tl_str text) {
    enum tl_time_kind kind;
    size_t at = 0;
    while (at < text.size && (text.data[at] == ' ' || text.data[at] == '\n')) {
        at++;
    }
    return at < text.size && text.data[at] != '\0' && strchr("=+-@", text.data[at]) != NULL &&
           !(tl_time_spelling(text, &kind) && kind == TL_KIND_COUNTER);
}

/* A semicolon is quoted too, as many spreadsheets take it for the separator. */
static bool needs_quotes(struct tl_str text) {
    for (const char *special = "\",;\n"; *special != '\0'; special++) {
        if (text.size == 0 || memchr(text.data, *special, text.size) != NULL) {
            return true;
        }
    }
    return false;
}

static void csv_text(struct tl_buf *line, struct tl_str text) {
    const char *quote = needs_quotes(text) ? "\"" : "";
    append(line, quote);
    append(line, looks_like_formula(text) ? "'" : "");
    while (text.size > 0) {
        const char *start = text.data;
        int32_t point = tl_text_take(&text);
        if (point == '"' || point == '\n') {
            append(line, point == '"' ? "\"\"" : "\n");
        } else {
            tl_text_escape(line, (struct tl_str){start, (size_t)(text.data - start)});
        }
    }
    append(line, quote);
}

static void csv_row(const struct tl_output *output, const struct tl_datum *row,
                    struct tl_buf *line) {
    for (size_t i = 0; i < output->column_count; i++) {
        append(line, i == 0 ? "" : ",");
        if (row[i].text != NULL) {
            csv_text(line, text_of(&row[i]));
        } else {
            append_scalar(line, &row[i]);
        }
    }
    write_line(line, "\r\n");
}

/* ---- JSON ---- */

/* Not with jansson, which lets the control characters above U+001F through to a terminal, refuses
 * text that is not UTF-8, and would merge two columns of one name. */
static void json_row(const struct tl_rowset *rows, const struct tl_datum *row,
                     struct tl_buf *line) {
    for (size_t i = 0; i < rows->column_count; i++) {
        append(line, i == 0 ? "{" : ",");
        tl_text_quote_json(line, tl_str_of(rows->columns[i]));
        append(line, ":");
        if (row[i].type == TL_DATUM_TEXT) {
            tl_text_quote_json(line, text_of(&row[i]));
        } else if (row[i].type == TL_DATUM_NIL || row[i].type == TL_DATUM_JSON) {
            append(line, row[i].text != NULL ? row[i].text : "null");
        } else {
            append_scalar(line, &row[i]);
        }
    }
    write_line(line, "}\n");
}

/* ---- Any format ---- */

static void print_header(struct tl_output *output, const struct tl_rowset *rows,
                         struct tl_buf *line) {
    struct tl_datum *names = tl_alloc(rows->column_count, sizeof *names);
    for (size_t i = 0; i < rows->column_count; i++) {
        names[i] = (struct tl_datum){TL_DATUM_TEXT, 0, rows->columns[i], strlen(rows->columns[i])};
    }
    if (output->format == TL_FORMAT_TABLE) {
        widen(output, names, rows->column_count);
        table_row(output, names, line);
        table_rule(output, line);
    } else if (output->format == TL_FORMAT_CSV) {
        csv_row(output, names, line);
    }
    free(names);
}

void tl_output_rows(struct tl_output *output, const struct tl_rowset *rows) {
    if (rows->column_count == 0) {
        return;
    }
    bool first = rows->column_count != output->column_count;
    if (first) {
        free(output->widths);
        output->widths = tl_alloc(rows->column_count, sizeof *output->widths);
        output->column_count = rows->column_count;
    }
    if (output->format == TL_FORMAT_TABLE) {
        widen(output, rows->values, rows->row_count * rows->column_count);
    }
    struct tl_buf line = {0};
    if (first) {
        print_header(output, rows, &line);
    }
    for (size_t i = 0; i < rows->row_count; i++) {
        const struct tl_datum *row = &rows->values[i * rows->column_count];
        if (output->format == TL_FORMAT_TABLE) {
            table_row(output, row, &line);
        } else if (output->format == TL_FORMAT_CSV) {
            csv_row(output, row, &line);
        } else {
            json_row(rows, row, &line);
        }
    }
    tl_buf_free(&line);
}

bool tl_output_binary(struct tl_output *output, const struct tl_rowset *rows,
                      struct tl_fault *fault) {
    struct tl_buf line = {0};
    if (output->types == NULL) {
        output->column_count = rows->column_count;
        output->types = tl_alloc(rows->column_count, sizeof *output->types);
        for (size_t i = 0; i < rows->column_count; i++) {
            output->types[i] = tl_copy(tl_str_of(rows->types[i]));
        }
        tl_rowbinary_header(rows, &line);
        write_line(&line, "");
    }
    bool written = true;
    for (size_t i = 0; written && i < rows->row_count * output->column_count; i++) {
        size_t column = i % output->column_count;
        written = tl_rowbinary_value(output->types[column], &rows->values[i], &line, fault);
        if (written && column + 1 == output->column_count) {
            write_line(&line, "");
        }
    }
    tl_buf_free(&line);
    return written;
}

void tl_output_free(struct tl_output *output) {
    for (size_t i = 0; output->types != NULL && i < output->column_count; i++) {
        free(output->types[i]);
    }
    free(output->types);
    free(output->widths);
}

#include "cli/shell/excerpt.h"

#include "cli/text.h"

/* How much of a long line is shown on either side of the place. */
enum { CONTEXT_SIZE = 70 };

static bool is_break(char byte) {
    return byte == '\n' || byte == '\r';
}

static bool ends_line(struct tl_str text, size_t at) {
    bool half = text.data[at] == '\r' && at + 1 < text.size && text.data[at + 1] == '\n';
    return is_break(text.data[at]) && !half;
}

size_t tl_count_line_ends(struct tl_str text) {
    size_t count = 0;
    for (size_t at = 0; at < text.size; at++) {
        count += ends_line(text, at);
    }
    return count;
}

/* Appends the bytes from `start` to `end`, a tab as a space. Returns the columns taken. */
static size_t append_code(struct tl_buf *out, struct tl_str text, size_t start, size_t end) {
    size_t columns = 0;
    for (size_t at = start; at < end; at++) {
        if (text.data[at] == '\t') {
            columns += tl_text_escape(out, (struct tl_str){text.data + start, at - start});
            columns += tl_text_escape(out, TL_STR(" "));
            start = at + 1;
        }
    }
    return columns + tl_text_escape(out, (struct tl_str){text.data + start, end - start});
}

static void write_out(FILE *out, struct tl_buf *text) {
    fflush(stdout);
    fwrite(text->data, 1, text->size, out);
    tl_buf_free(text);
}

void tl_excerpt_whole(FILE *out, struct tl_str statement) {
    struct tl_buf shown = {0};
    size_t start = 0;
    for (size_t at = 0; at < statement.size; at++) {
        if (is_break(statement.data[at])) {
            append_code(&shown, statement, start, at);
            tl_buf_append(&shown, "\n", ends_line(statement, at));
            start = at + 1;
        }
    }
    append_code(&shown, statement, start, statement.size);
    tl_buf_append(&shown, "\n", start < statement.size); /* unless it ends with one */
    write_out(out, &shown);
}

/* Whether an excerpt that reaches `distance` from its place may be cut before this byte. */
static bool may_cut(size_t distance, char byte) {
    return distance >= CONTEXT_SIZE && ((unsigned char)byte & 0xC0) != 0x80;
}

void tl_excerpt_place(struct tl_str statement, size_t position, const char *file, size_t line) {
    size_t place = position > 0 && position <= statement.size + 1 ? position - 1 : 0;
    size_t start = place;
    while (start > 0 && !is_break(statement.data[start - 1]) &&
           (start == place || !may_cut(place - start, statement.data[start]))) {
        start--;
    }
    size_t end = place;
    while (end < statement.size && !is_break(statement.data[end]) &&
           !may_cut(end - place, statement.data[end])) {
        end++;
    }
    bool cut_before = start > 0 && !is_break(statement.data[start - 1]);
    bool cut_after = end < statement.size && !is_break(statement.data[end]);

    struct tl_buf shown = {0};
    size_t columns = tl_text_escape(&shown, tl_str_of(file != NULL ? file : "LINE"));
    size_t label_size = shown.size;
    size_t lines = tl_count_line_ends((struct tl_str){statement.data, place});
    tl_buf_printf(&shown, "%c%zu: %s", file != NULL ? ':' : ' ', lines + (file != NULL ? line : 1),
                  cut_before ? "..." : "");
    columns += shown.size - label_size;
    columns += append_code(&shown, statement, start, place);
    append_code(&shown, statement, place, end);
    tl_buf_printf(&shown, "%s\n", cut_after ? "..." : "");
    if (position > 0) {
        tl_buf_printf(&shown, "%*s^\n", (int)columns, "");
    }
    write_out(stderr, &shown);
}

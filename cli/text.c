#include "cli/text.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>
#include <wchar.h>

#include "base/mem.h"
#include "base/number.h"

enum { GUESS_SIZE_MAX = 40, GUESS_EDITS_MAX = 2 };

static void append_escape(struct tl_buf *out, int32_t point, char first_byte) {
    if (point == '\n') {
        tl_buf_printf(out, "\\n");
    } else if (point == '\r') {
        tl_buf_printf(out, "\\r");
    } else if (point == '\t') {
        tl_buf_printf(out, "\\t");
    } else if (point < 0x80) {
        tl_buf_printf(out, "\\x%02X", (unsigned)(uint8_t)first_byte);
    } else {
        tl_buf_printf(out, "\\u%04X", (unsigned)point);
    }
}

size_t tl_text_escape(struct tl_buf *out, struct tl_str text) {
    size_t columns = 0;
    while (text.size > 0) {
        const char *start = text.data;
        int32_t point = tl_text_take(&text);
        if (tl_text_is_control(point)) {
            size_t before = out->size;
            append_escape(out, point, *start);
            columns += out->size - before;
        } else {
            tl_buf_append(out, start, (size_t)(text.data - start));
            int width = wcwidth(point);
            columns += width < 0 ? 1 : (size_t)width;
        }
    }
    return columns;
}

void tl_tell(const char *format, ...) {
    struct tl_arena arena = {0};
    va_list arguments;
    va_start(arguments, format);
    struct tl_str message = tl_arena_vprintf(&arena, format, arguments);
    va_end(arguments);
    struct tl_buf line = {0};
    tl_text_escape(&line, message);
    tl_buf_append(&line, "\n", 1);
    fflush(stdout);
    fwrite(line.data, 1, line.size, stderr);
    tl_buf_free(&line);
    tl_arena_free(&arena);
}

bool tl_choose(const char *const *choices, struct tl_str word, unsigned *index) {
    for (unsigned i = 0; choices[i] != NULL; i++) {
        if (tl_str_is_word(word, choices[i])) {
            *index = i;
            return true;
        }
    }
    return false;
}

/* Levenshtein's distance, ignoring case, to a `b` of at most GUESS_SIZE_MAX bytes. */
static size_t edits_between(struct tl_str a, struct tl_str b) {
    int64_t row[GUESS_SIZE_MAX + 1];
    TL_ASSERT(b.size <= GUESS_SIZE_MAX);
    for (size_t j = 0; j <= b.size; j++) {
        row[j] = (int64_t)j;
    }
    for (size_t i = 0; i < a.size; i++) {
        int64_t diagonal = row[0]++;
        for (size_t j = 0; j < b.size; j++) {
            bool differ = tolower((uint8_t)a.data[i]) != tolower((uint8_t)b.data[j]);
            int64_t best = tl_min(diagonal + differ, tl_min(row[j], row[j + 1]) + 1);
            diagonal = row[j + 1];
            row[j + 1] = best;
        }
    }
    return (size_t)row[b.size];
}

/* Whether `longer` is `shorter`, a dash and more. */
static bool extends(const char *longer, const char *shorter) {
    size_t size = strlen(shorter);
    return size > 0 && strncasecmp(longer, shorter, size) == 0 && longer[size] == '-';
}

void tl_guess_consider(struct tl_guess *guess, const char *candidate) {
    size_t edits = edits_between(tl_str_of(guess->typed), tl_str_of(candidate));
    bool close = edits <= GUESS_EDITS_MAX && edits < strlen(guess->typed);
    close = close || extends(guess->typed, candidate) || extends(candidate, guess->typed);
    if (close && (guess->best == NULL || edits < guess->edits)) {
        guess->best = candidate;
        guess->edits = edits;
    }
}

#include "cli/text.h"

#include <stdio.h>
#include <wchar.h>

#include "base/mem.h"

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

#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/characters.h"

/* An escape makes at most six bytes of one, and the rest of a line is short. */
enum { MESSAGE_SIZE = 2048, LINE_SIZE = 6 * MESSAGE_SIZE + 128 };

const char *const tl_log_level_names[] = {"debug", "info", "warning", "error", NULL};
const char *const tl_log_format_names[] = {"text", "json", NULL};

static enum tl_log_level lowest_level = TL_LOG_INFO;
static enum tl_log_format line_format = TL_LOG_TEXT;

void tl_log_set_level(enum tl_log_level level) {
    lowest_level = level;
}

void tl_log_set_format(enum tl_log_format format) {
    line_format = format;
}

static void append_escaped(struct tl_buf *line, struct tl_str text) {
    while (text.size > 0) {
        const char *start = text.data;
        int32_t point = tl_text_take(&text);
        if (!tl_text_is_control(point)) {
            tl_buf_append(line, start, (size_t)(text.data - start));
        } else if (point < 0x80) {
            tl_buf_printf(line, "\\x%02x", (unsigned)(uint8_t)*start);
        } else {
            tl_buf_printf(line, "\\u%04x", (unsigned)point);
        }
    }
}

static void append_time(struct tl_buf *line) {
    struct timespec now;
    struct tm parts;
    char date[32];
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(date, sizeof date, "%Y-%m-%dT%H:%M:%S", gmtime_r(&now.tv_sec, &parts));
    tl_buf_printf(line, "%s.%03ldZ", date, now.tv_nsec / 1000000);
}

static void write_line(enum tl_log_level level, const char *prefix, const char *format,
                       va_list arguments) {
    char message[MESSAGE_SIZE];
    char *rest = stpcpy(message, prefix);
    vsnprintf(rest, sizeof message - strlen(prefix), format, arguments);

    char room[LINE_SIZE]; /* any line fits, so the buffer never grows */
    struct tl_buf line = {.data = room, .capacity = sizeof room};
    if (line_format == TL_LOG_JSON) {
        tl_buf_printf(&line, "{\"time\":\"");
        append_time(&line);
        tl_buf_printf(&line, "\",\"level\":\"%s\",\"message\":", tl_log_level_names[level]);
        tl_text_quote_json(&line, tl_str_of(message));
        tl_buf_printf(&line, "}\n");
    } else {
        append_time(&line);
        tl_buf_printf(&line, " %s: ", tl_log_level_names[level]);
        append_escaped(&line, tl_str_of(message));
        tl_buf_printf(&line, "\n");
    }
    /* One call, so that the lines of two threads do not mix. */
    fwrite(line.data, 1, line.size, stderr);
}

void tl_log(enum tl_log_level level, const char *format, ...) {
    if (level < lowest_level || level >= TL_LOG_NOTHING) {
        return;
    }
    va_list arguments;
    va_start(arguments, format);
    write_line(level, "", format, arguments);
    va_end(arguments);
}

void tl_log_and_abort(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    write_line(TL_LOG_ERROR, "tideline: ", format, arguments);
    va_end(arguments);
    abort();
}

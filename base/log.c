#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <time.h>

#include "base/characters.h"

enum { MESSAGE_SIZE = 2048 };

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

void tl_log(enum tl_log_level level, const char *format, ...) {
    if (level < lowest_level || level >= TL_LOG_NOTHING) {
        return;
    }
    char message[MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    struct tl_buf line = {0};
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
    tl_buf_free(&line);
}

#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <time.h>

enum { MESSAGE_SIZE = 2048, ESCAPE_SIZE = 4 };

static enum tl_log_level lowest_level = TL_LOG_INFO;

void tl_log_set_level(enum tl_log_level level) {
    lowest_level = level;
}

static void escape(const char *text, char *out) {
    for (; *text != '\0'; text++) {
        unsigned char byte = (unsigned char)*text;
        if (byte < ' ' || byte == 0x7F) {
            out += snprintf(out, ESCAPE_SIZE + 1, "\\x%02x", byte);
        } else {
            *out++ = *text;
        }
    }
    *out = '\0';
}

void tl_log(enum tl_log_level level, const char *format, ...) {
    static const char *const names[] = {"debug", "info", "warning", "error"};
    if (level < lowest_level || level >= TL_LOG_NOTHING) {
        return;
    }
    char message[MESSAGE_SIZE];
    char escaped[MESSAGE_SIZE * ESCAPE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    escape(message, escaped);

    struct timespec now;
    struct tm parts;
    char date[32];
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(date, sizeof date, "%Y-%m-%dT%H:%M:%S", gmtime_r(&now.tv_sec, &parts));
    fprintf(stderr, "%s.%03ldZ %s: %s\n", date, now.tv_nsec / 1000000, names[level], escaped);
}

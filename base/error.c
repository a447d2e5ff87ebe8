#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

/* A message may quote any bytes that a client sent, and its reader expects UTF-8. */
static void mend_encoding(char *text) {
    for (size_t left = strlen(text); left > 0;) {
        size_t size = tl_utf8_char_size((struct tl_str){text, left});
        if (size == 0) {
            *text = '?';
            size = 1;
        }
        text += size;
        left -= size;
    }
}

void tl_fault_set(struct tl_fault *fault, enum tl_fault_code code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fault->message, sizeof fault->message, format, arguments);
    va_end(arguments);
    mend_encoding(fault->message);
    fault->code = code;
    fault->position = 0;
    fault->leader = NULL;
    fault->cluster = 0;
    fault->earliest.collection = NULL;
}

const char *tl_fault_name(enum tl_fault_code code) {
#define NAME(constant, name) #name,
    static const char *const names[] = {TL_FAULTS(NAME)};
#undef NAME
    return names[code];
}

#include "cli/small_file.h"

#include <errno.h>
#include <stdio.h>

#include "base/buf.h"

enum { KIB = 1024, SMALL_KIB_MAX = 256 };

/* Drops a byte-order mark, and turns CRLF and CR into LF. */
static void tidy(char *text) {
    const char *from = strncmp(text, "\xEF\xBB\xBF", 3) == 0 ? text + 3 : text;
    for (; *from != '\0'; from++) {
        if (*from != '\r') {
            *text++ = *from;
        } else if (from[1] != '\n') {
            *text++ = '\n';
        }
    }
    *text = '\0';
}

bool tl_text_file_read(const char *path, const char *what, size_t size_kib_max,
                       struct tl_arena *arena, char **text, struct tl_fault *fault) {
    struct tl_buf bytes = {0};
    size_t size_max = size_kib_max * KIB;
    FILE *file = fopen(path, "re");
    while (file != NULL && !feof(file) && !ferror(file) && bytes.size <= size_max) {
        char *room = tl_buf_reserve(&bytes, KIB);
        bytes.size += fread(room, 1, KIB, file);
    }
    const char *problem = file == NULL || ferror(file) ? strerror(errno) : NULL;
    if (file != NULL) {
        fclose(file);
    }
    *text = (char *)tl_arena_copy(arena, tl_buf_str(&bytes)).data;
    if (bytes.size > size_max) {
        problem = tl_arena_printf(arena, "it is larger than %zu KiB", size_kib_max).data;
    } else if (strlen(*text) < bytes.size) {
        problem = "it has a NUL byte, as UTF-16 does: save it as UTF-8";
    }
    tl_buf_free(&bytes);
    tidy(*text);
    return problem == NULL ||
           TL_FAIL(fault, INVALID_ARGUMENT, "cannot read the %s %s: %s", what, path, problem);
}

bool tl_small_file_read(const char *path, const char *what, struct tl_arena *arena, char **text,
                        struct tl_fault *fault) {
    return tl_text_file_read(path, what, SMALL_KIB_MAX, arena, text, fault);
}

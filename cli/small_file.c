#include "cli/small_file.h"

#include <errno.h>
#include <stdio.h>

enum { SIZE_KIB_MAX = 256, SIZE_BYTES_MAX = SIZE_KIB_MAX * 1024 };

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

bool tl_small_file_read(const char *path, const char *what, struct tl_arena *arena, char **text,
                        struct tl_fault *fault) {
    *text = tl_arena_alloc(arena, SIZE_BYTES_MAX + 2, 1);
    FILE *file = fopen(path, "re");
    size_t size = file != NULL ? fread(*text, 1, SIZE_BYTES_MAX + 1, file) : 0;
    const char *problem = NULL;
    if (file == NULL || ferror(file)) {
        problem = strerror(errno);
    } else if (size > SIZE_BYTES_MAX) {
        problem = tl_arena_printf(arena, "it is larger than %d KiB", SIZE_KIB_MAX).data;
    } else if (strlen(*text) < size) {
        problem = "it has a NUL byte, as UTF-16 does: save it as UTF-8";
    }
    if (file != NULL) {
        fclose(file);
    }
    tidy(*text);
    return problem == NULL ||
           TL_FAIL(fault, INVALID_ARGUMENT, "cannot read the %s %s: %s", what, path, problem);
}

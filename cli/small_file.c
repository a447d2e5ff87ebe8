#include "cli/small_file.h"

#include <errno.h>
#include <stdio.h>

#include "base/buf.h"
#include "sql/lex.h"

enum { KIB = 1024 };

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
        problem = tl_arena_format(arena, "it is larger than %zu KiB", size_kib_max);
    } else if (strlen(*text) < bytes.size) {
        problem = "it has a NUL byte, as UTF-16 does: save it as UTF-8";
    }
    tl_buf_free(&bytes);
    tidy(*text);
    return problem == NULL ||
           TL_FAIL(fault, INVALID_ARGUMENT, "cannot read the %s %s: %s", what, path, problem);
}

struct tl_str tl_text_trim(struct tl_str text) {
    struct tl_str kept = TL_STR("");
    for (size_t at = 0; at < text.size;) {
        size_t space = tl_lex_space(text, at);
        if (space == 0) {
            kept.data = kept.size == 0 ? text.data + at : kept.data;
            kept.size = (size_t)(text.data + at + 1 - kept.data);
        }
        at += space > 0 ? space : 1;
    }
    return kept;
}

size_t tl_comment_start(struct tl_str line, size_t at) {
    bool after_space = at == 0;
    while (at < line.size && !(after_space && strchr("#;", line.data[at]) != NULL)) {
        size_t space = tl_lex_space(line, at);
        after_space = space > 0;
        at += after_space ? space : 1;
    }
    return at;
}

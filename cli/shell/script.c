/* Statements from a file or a pipe. */
#include <errno.h>
#include <iconv.h>
#include <unistd.h>

#include "cli/shell/excerpt.h"
#include "cli/shell/shell.h"
#include "cli/shell/signals.h"

enum { READ_SIZE = 64 * 1024, PENDING_MIB_MAX = 64 };

struct script {
    struct tl_shell *shell;
    struct tl_source source;
    struct tl_buf raw; /* read, and not yet decoded */
    enum { UNDECIDED, UTF_8, UTF_16 } encoding;
    iconv_t converter; /* from UTF-16 */
};

static void give_up(struct script *script, const char *problem) {
    struct tl_source *source = &script->source;
    size_t line = source->lines_before + tl_count_line_ends(tl_buf_str(&source->pending)) + 1;
    script->shell->status = tl_cli_fail(script->shell->command, TL_EXIT_FAILED, "%s:%zu: %s",
                                        source->name, line, problem);
    script->shell->done = true;
}

/* UTF-16 shows by its byte-order mark, or by the zero half of a first character in ASCII. */
static const char *utf16_name(struct tl_str start) {
    if (start.size < 2) {
        return NULL;
    }
    if (memcmp(start.data, "\xFF\xFE", 2) == 0 || (start.data[0] != 0 && start.data[1] == 0)) {
        return "UTF-16LE";
    }
    if (memcmp(start.data, "\xFE\xFF", 2) == 0 || (start.data[0] == 0 && start.data[1] != 0)) {
        return "UTF-16BE";
    }
    return NULL;
}

/* These three return what is wrong with the input, or NULL. */

static const char *choose_encoding(struct script *script) {
    const char *name = utf16_name(tl_buf_str(&script->raw));
    script->encoding = UTF_8;
    if (name != NULL) {
        script->converter = iconv_open("UTF-8", name);
        if ((intptr_t)script->converter == -1) {
            return "this system cannot read UTF-16: save the script as UTF-8";
        }
        script->encoding = UTF_16;
    }
    return NULL;
}

static const char *convert(struct script *script, bool last) {
    struct tl_buf *text = &script->source.pending;
    char *from = script->raw.data;
    size_t left = script->raw.size;
    size_t room = 2 * left;
    char *to = tl_buf_reserve(text, room);
    bool valid = iconv(script->converter, &from, &left, &to, &room) != (size_t)-1 ||
                 (errno == EINVAL && !last);
    text->size = (size_t)(to - text->data);
    tl_buf_consume(&script->raw, script->raw.size - left);
    return valid ? NULL : "the script starts as UTF-16 and does not go on so: save it as UTF-8";
}

/* Moves the text that `raw` holds to the source, as far as it is sound. */
static const char *decode(struct script *script, bool last) {
    struct tl_buf *text = &script->source.pending;
    size_t before = text->size;
    const char *problem = NULL;
    if (script->encoding == UNDECIDED && (script->raw.size >= 2 || last)) {
        problem = choose_encoding(script);
    }
    if (script->encoding == UTF_16) {
        problem = convert(script, last);
    } else if (script->encoding == UTF_8 && problem == NULL) {
        tl_buf_append(text, script->raw.data, script->raw.size);
        script->raw.size = 0;
    }
    const char *nul =
        text->size > before ? memchr(text->data + before, 0, text->size - before) : NULL;
    if (nul != NULL) {
        text->size = (size_t)(nul - text->data);
        return "found a NUL byte, so this is not text: save the script as UTF-8";
    }
    return problem;
}

/* Returns false at the end of the input. */
static bool read_more(struct script *script, int descriptor) {
    ssize_t size = read(descriptor, tl_buf_reserve(&script->raw, READ_SIZE), READ_SIZE);
    if (size < 0) {
        if (errno != EINTR && errno != EAGAIN) {
            give_up(script, strerror(errno));
        }
        return true;
    }
    script->raw.size += (size_t)size;
    const char *problem = decode(script, size == 0);
    tl_shell_drain(script->shell, &script->source, size == 0 && problem == NULL);
    if (script->source.pending.size >> 20 >= PENDING_MIB_MAX) {
        problem = "no statement has ended in 64 MiB: is a semicolon or a closing quote missing?";
    }
    if (problem != NULL && !script->shell->done) {
        give_up(script, problem);
    }
    return size > 0;
}

void tl_shell_read(struct tl_shell *shell, int descriptor, const char *name) {
    struct script script = {.shell = shell, .source.name = name};
    bool more = true;
    while (more && !shell->done && tl_signals_stop() == 0) {
        more = !tl_signals_wait(descriptor) || read_more(&script, descriptor);
    }
    if (script.encoding == UTF_16) {
        iconv_close(script.converter);
    }
    tl_buf_free(&script.raw);
    tl_buf_free(&script.source.pending);
}

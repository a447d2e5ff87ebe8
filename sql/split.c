#include "sql/split.h"

#include "sql/lex.h"

enum { SPACE_SIZE_MAX = 3 };

static bool is_pair(struct tl_str rest, const char *pair) {
    return rest.size >= 2 && memcmp(rest.data, pair, 2) == 0;
}

static bool is_line_end(char byte) {
    return byte == '\n' || byte == '\r';
}

/* The input stops within what may be a comment's mark or a wide space. */
static bool undecided(const struct tl_splitter *splitter, struct tl_str rest) {
    char byte = rest.data[0];
    if (rest.size == 1 && (byte == '-' || byte == '/' || byte == '*')) {
        return true;
    }
    return !splitter->begun && !splitter->line_comment && splitter->comment_depth == 0 &&
           rest.size < SPACE_SIZE_MAX && tl_utf8_char_size(rest) == 0;
}

/* Each step returns how many bytes it has dealt with. */

static size_t step_in_comment(struct tl_splitter *splitter, struct tl_str rest) {
    if (is_pair(rest, "/*")) {
        splitter->comment_depth++;
        return 2;
    }
    if (is_pair(rest, "*/")) {
        splitter->comment_depth--;
        return 2;
    }
    return 1;
}

static size_t step_in_code(struct tl_splitter *splitter, struct tl_str rest) {
    char byte = rest.data[0];
    size_t space = tl_lex_space(rest, 0);
    if (space > 0) {
        return space;
    }
    if (is_pair(rest, "--")) {
        splitter->line_comment = true;
        return 2;
    }
    if (is_pair(rest, "/*")) {
        splitter->comment_start = splitter->offset;
        return step_in_comment(splitter, rest);
    }
    if (!splitter->begun && byte != ';') {
        splitter->begun = true;
        splitter->start = splitter->offset;
        splitter->command = byte == '\\';
    }
    if (byte == '\'' || byte == '"') {
        splitter->quote = byte;
    }
    return 1;
}

static size_t step(struct tl_splitter *splitter, struct tl_str rest) {
    if (splitter->line_comment) {
        splitter->line_comment = !is_line_end(rest.data[0]);
    } else if (splitter->comment_depth > 0) {
        return step_in_comment(splitter, rest);
    } else if (splitter->quote == '\0' && !splitter->command) {
        return step_in_code(splitter, rest);
    } else if (splitter->quote == rest.data[0]) {
        splitter->quote = '\0'; /* a doubled quote opens again at once */
    }
    return 1;
}

static bool ends_at(const struct tl_splitter *splitter, char byte) {
    if (splitter->command) {
        return is_line_end(byte);
    }
    return byte == ';' && splitter->begun && !splitter->line_comment &&
           !tl_splitter_enclosed(splitter);
}

static struct tl_split finish(struct tl_splitter *splitter, size_t end) {
    struct tl_split split = {splitter->command ? TL_SPLIT_COMMAND : TL_SPLIT_STATEMENT,
                             splitter->begun ? splitter->start : splitter->comment_start, end};
    *splitter = (struct tl_splitter){0};
    return split;
}

struct tl_split tl_sql_split(struct tl_splitter *splitter, struct tl_str input, bool last) {
    while (splitter->offset < input.size) {
        struct tl_str rest = {input.data + splitter->offset, input.size - splitter->offset};
        if (ends_at(splitter, rest.data[0])) {
            return finish(splitter, splitter->offset + !splitter->command);
        }
        if (!last && undecided(splitter, rest)) {
            break;
        }
        splitter->offset += step(splitter, rest);
    }
    if (last && (splitter->begun || splitter->comment_depth > 0)) {
        return finish(splitter, input.size);
    }
    return (struct tl_split){TL_SPLIT_NOTHING, 0, 0};
}

#include "sql/lex.h"

#include "base/check.h"
#include "base/mem.h"

static bool starts(struct tl_str text, size_t offset, const char *prefix) {
    if (offset == text.size || text.data[offset] != prefix[0]) {
        return false;
    }
    size_t size = strlen(prefix);
    return text.size - offset >= size && memcmp(text.data + offset, prefix, size) == 0;
}

/* The size of the one of `choices` that stands at `offset`, or 0. */
static size_t size_among(struct tl_str text, size_t offset, const char *const *choices) {
    for (; *choices != NULL; choices++) {
        if (starts(text, offset, *choices)) {
            return strlen(*choices);
        }
    }
    return 0;
}

static bool is_ascii(char byte) {
    return (unsigned char)byte < 0x80;
}

static bool is_digit(char byte) {
    return byte >= '0' && byte <= '9';
}

size_t tl_lex_space(struct tl_str text, size_t offset) {
    static const char *const wide[] = {"\u00A0", "\u2002", "\u2003", "\u2007", "\u2009",
                                       "\u200B", "\u202F", "\u3000", "\uFEFF", NULL};
    if (offset == text.size) {
        return 0;
    }
    char byte = text.data[offset];
    return is_ascii(byte) ? byte == ' ' || (byte >= '\t' && byte <= '\r')
                          : size_among(text, offset, wide);
}

static size_t typographic_quote(struct tl_str text, size_t offset) {
    static const char *const quotes[] = {"‘", "’", "‚", "“", "”", "„", "«", "»", "´", NULL};
    return size_among(text, offset, quotes);
}

static bool in_word(struct tl_str text, size_t offset) {
    char byte = text.data[offset];
    if (!is_ascii(byte)) {
        return tl_lex_space(text, offset) == 0 && typographic_quote(text, offset) == 0;
    }
    return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') || byte == '_' ||
           is_digit(byte);
}

static bool at_decimal_point(struct tl_str text, size_t offset) {
    return text.data[offset] == '.' && offset + 1 < text.size && is_digit(text.data[offset + 1]);
}

static struct tl_token word_or_number(struct tl_str text, size_t start) {
    bool number = is_digit(text.data[start]);
    size_t end = start;
    while (end < text.size && (in_word(text, end) || (number && at_decimal_point(text, end)))) {
        end++;
    }
    return (struct tl_token){number ? TL_TOKEN_NUMBER : TL_TOKEN_WORD, start, end, NULL, 0};
}

static struct tl_token parameter(struct tl_str text, size_t start) {
    size_t number = 0;
    size_t end = start + 1;
    for (; end < text.size && is_digit(text.data[end]); end++) {
        number =
            number <= TL_PARAMETERS_MAX ? number * 10 + (size_t)(text.data[end] - '0') : number;
    }
    return (struct tl_token){TL_TOKEN_PARAMETER, start, end, NULL,
                             number >= 1 && number <= TL_PARAMETERS_MAX ? number
                                                                        : TL_PARAMETERS_MAX + 1};
}

/* A doubled quote stands for itself. */
static struct tl_token quoted(struct tl_str text, size_t start) {
    char quote = text.data[start];
    for (size_t end = start + 1; end < text.size; end++) {
        if (text.data[end] == quote && (++end == text.size || text.data[end] != quote)) {
            return (struct tl_token){quote == '"' ? TL_TOKEN_QUOTED : TL_TOKEN_STRING, start, end,
                                     NULL, 0};
        }
    }
    return (struct tl_token){TL_TOKEN_BAD, start, text.size,
                             quote == '"' ? "expected a closing \" for this name, found the end"
                                          : "expected a closing ' for this string, found the end",
                             0};
}

/* The size of the comment at `start`; 0 if there is none, or if it is never closed. */
static size_t comment_size(struct tl_str text, size_t start) {
    size_t end = start;
    if (starts(text, start, "--")) {
        while (end < text.size && text.data[end] != '\n' && text.data[end] != '\r') {
            end++;
        }
        return end - start;
    }
    size_t depth = 0;
    do {
        if (starts(text, end, "/*")) {
            depth++;
            end += 2;
        } else if (depth > 0 && starts(text, end, "*/")) {
            depth--;
            end += 2;
        } else if (depth > 0) {
            end++;
        }
    } while (depth > 0 && end < text.size);
    return depth == 0 ? end - start : 0;
}

static size_t skip_blanks(struct tl_str text, size_t offset, bool comments) {
    size_t size;
    do {
        size = tl_lex_space(text, offset);
        if (size == 0 && comments) {
            size = comment_size(text, offset);
        }
        offset += size;
    } while (size > 0);
    return offset;
}

struct tl_token tl_lex(struct tl_str text, size_t offset, bool comments) {
    static const char *const pairs[] = {"::", "<=", ">=", "<>", "!=", NULL};
    TL_ASSERT(offset <= text.size);
    size_t start = skip_blanks(text, offset, comments);
    if (start == text.size) {
        /* An error at the end points just after the last token. */
        return (struct tl_token){TL_TOKEN_END, offset, offset, NULL, 0};
    }
    if (in_word(text, start)) {
        return word_or_number(text, start);
    }
    if (text.data[start] == '"' || text.data[start] == '\'') {
        return quoted(text, start);
    }
    if (text.data[start] == '$' && start + 1 < text.size && is_digit(text.data[start + 1])) {
        return parameter(text, start);
    }
    if (!is_ascii(text.data[start])) {
        return (struct tl_token){TL_TOKEN_BAD, start, start + typographic_quote(text, start),
                                 "expected a plain ' or \", found a typographic quote: retype it",
                                 0};
    }
    if (comments && starts(text, start, "/*")) {
        return (struct tl_token){TL_TOKEN_BAD, start, text.size,
                                 "expected a closing */ for this comment, found the end", 0};
    }
    size_t size = size_among(text, start, pairs);
    return (struct tl_token){TL_TOKEN_SYMBOL, start, start + (size > 0 ? size : 1), NULL, 0};
}

enum { LONG_TOKEN_BYTES = 256, REMEMBERED = 8 };

struct tl_long_tokens {
    size_t count;
    struct {
        size_t offset;
        struct tl_token token;
    } latest[REMEMBERED];
};

struct tl_long_tokens *tl_long_tokens_new(struct tl_arena *arena, struct tl_str text) {
    if (text.size < LONG_TOKEN_BYTES) {
        return NULL;
    }
    struct tl_long_tokens *known = tl_arena_alloc(arena, 1, sizeof *known);
    known->count = 0;
    return known;
}

struct tl_token tl_lex_once(struct tl_long_tokens *known, struct tl_str text, size_t offset,
                            bool comments) {
    for (size_t i = 0; known != NULL && i < known->count && i < REMEMBERED; i++) {
        if (known->latest[i].offset == offset) {
            return known->latest[i].token;
        }
    }
    struct tl_token token = tl_lex(text, offset, comments);
    size_t scanned = (token.kind == TL_TOKEN_END ? text.size : token.end) - offset;
    if (known != NULL && scanned >= LONG_TOKEN_BYTES) {
        size_t slot = known->count++ % REMEMBERED;
        known->latest[slot].offset = offset;
        known->latest[slot].token = token;
    }
    return token;
}

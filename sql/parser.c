#include "sql/parser.h"

#include <strings.h>

#include "base/buf.h"
#include "sql/casts.h"

enum { FOUND_SIZE_MAX = 40 };

struct tl_str tl_token_text(const struct tl_parser *parser, struct tl_token token) {
    return (struct tl_str){parser->text.data + token.start, token.end - token.start};
}

static bool is_parameter(struct tl_token token) {
    return token.kind == TL_TOKEN_STRING && token.parameter != 0;
}

static bool is_unbound(const struct tl_parser *parser) {
    return is_parameter(parser->token) && parser->parameters->values == NULL;
}

static void note_type(struct tl_parser *parser, struct tl_token token, enum tl_pg_type type) {
    enum tl_pg_type *types = is_parameter(token) ? parser->parameters->types : NULL;
    if (types != NULL && types[token.parameter - 1] == TL_PG_UNSPECIFIED) {
        types[token.parameter - 1] = type;
    }
}

void tl_note_numeric(struct tl_parser *parser, struct tl_token token) {
    note_type(parser, token, TL_PG_INT8);
}

struct tl_str tl_token_content(const struct tl_parser *parser, struct tl_token token) {
    if (is_parameter(token)) {
        /* Until it has a value, it has one that passes for any number, time or text. */
        const struct tl_str *values = parser->parameters->values;
        return values != NULL ? values[token.parameter - 1] : TL_STR("1");
    }
    struct tl_str text = tl_token_text(parser, token);
    if (token.kind != TL_TOKEN_QUOTED && token.kind != TL_TOKEN_STRING) {
        return text;
    }
    char *content = tl_arena_alloc(parser->arena, text.size, 1);
    size_t size = 0;
    for (size_t i = 1; i < text.size - 1; i += text.data[i] == text.data[0] ? 2 : 1) {
        content[size++] = text.data[i];
    }
    return (struct tl_str){content, size};
}

struct tl_token tl_peek(const struct tl_parser *parser, struct tl_token after) {
    return parser->failed ? parser->token : tl_after_casts(parser, after);
}

static void admit_parameter(struct tl_parser *parser) {
    struct tl_token token = parser->token;
    if (parser->parameters != NULL && token.parameter <= parser->parameters->count) {
        parser->token.kind = TL_TOKEN_STRING;
    } else {
        tl_refuse(parser, token.start, TL_FAULT_SYNTAX_ERROR,
                  "there is no parameter %.*s: only a prepared statement of the PostgreSQL "
                  "protocol has parameters, from $1 to $%d",
                  TL_SHOWN(tl_token_text(parser, token)), TL_PARAMETERS_MAX);
    }
}

void tl_next_token(struct tl_parser *parser) {
    parser->token = tl_peek(parser, parser->token);
    if (parser->token.kind == TL_TOKEN_PARAMETER) {
        admit_parameter(parser);
    }
    if (parser->token.kind == TL_TOKEN_BAD) {
        tl_refuse(parser, parser->token.start, TL_FAULT_SYNTAX_ERROR, "%s", parser->token.problem);
    }
    enum tl_pg_type cast = tl_cast_of(parser, parser->token);
    if (cast != TL_PG_UNSPECIFIED) {
        note_type(parser, parser->token, cast);
        tl_check_casts(parser);
    }
}

/* The offset in the statement of an offset in its current token's content. */
static size_t offset_outside(const struct tl_parser *outer, size_t offset) {
    if (is_parameter(outer->token)) {
        return outer->token.start;
    }
    char quote = outer->text.data[outer->token.start];
    size_t outside = outer->token.start + 1;
    for (size_t i = 0; i < offset; i++) {
        outside += outer->text.data[outside] == quote ? 2 : 1;
    }
    return outside;
}

static void stop(struct tl_parser *parser) {
    parser->failed = true;
    parser->token = (struct tl_token){TL_TOKEN_END, parser->text.size, parser->text.size, NULL, 0};
}

void tl_refuse_as_told(struct tl_parser *parser, size_t offset) {
    TL_ASSERT(!parser->failed);
    parser->fault->position =
        1 + (parser->outer != NULL ? offset_outside(parser->outer, offset) : offset);
    stop(parser);
}

void tl_refuse(struct tl_parser *parser, size_t offset, enum tl_fault_code code, const char *format,
               ...) {
    if (parser->failed) {
        return;
    }
    va_list arguments;
    va_start(arguments, format);
    tl_fault_set(parser->fault, code, "%s",
                 tl_arena_vprintf(parser->arena, format, arguments).data);
    va_end(arguments);
    tl_refuse_as_told(parser, offset);
}

static bool token_is(const struct tl_parser *parser, struct tl_token token, struct tl_str word) {
    return (token.kind == TL_TOKEN_WORD || token.kind == TL_TOKEN_SYMBOL) &&
           token.end - token.start == word.size &&
           strncasecmp(parser->text.data + token.start, word.data, word.size) == 0;
}

/* How far a phrase matches: its `rest` is empty if all of it does, and `token` comes after. */
struct match {
    const char *rest;
    struct tl_token token;
    size_t tokens;
};

static struct match match_phrase(const struct tl_parser *parser, const char *phrase) {
    struct match match = {phrase, parser->token, 0};
    while (*match.rest != '\0') {
        struct tl_str word = {match.rest, strcspn(match.rest, " ")};
        if (!token_is(parser, match.token, word)) {
            break;
        }
        match.rest += word.size + (match.rest[word.size] == ' ');
        match.token = tl_peek(parser, match.token);
        match.tokens++;
    }
    return match;
}

static bool consume(struct tl_parser *parser, struct match match) {
    if (*match.rest != '\0') {
        return false;
    }
    for (size_t i = 0; i < match.tokens; i++) {
        tl_next_token(parser);
    }
    return true;
}

static void remember(struct tl_parser *parser, struct tl_token token, const char *expected) {
    if (parser->failed) {
        return;
    }
    if (parser->expected_count == 0 || token.start > parser->furthest.start) {
        parser->furthest = token;
        parser->expected_count = 0;
    }
    bool known = false;
    for (size_t i = 0; i < parser->expected_count; i++) {
        known = known || strcmp(parser->expected[i], expected) == 0;
    }
    if (token.start == parser->furthest.start && !known) {
        TL_ASSERT(parser->expected_count < TL_EXPECTED_MAX);
        parser->expected[parser->expected_count++] = expected;
    }
}

void tl_note_expected(struct tl_parser *parser, const char *what) {
    remember(parser, parser->token, what);
}

bool tl_at(const struct tl_parser *parser, const char *phrase) {
    return *match_phrase(parser, phrase).rest == '\0';
}

bool tl_skip(struct tl_parser *parser, const char *phrase) {
    return consume(parser, match_phrase(parser, phrase));
}

bool tl_accept(struct tl_parser *parser, const char *phrase) {
    struct match match = match_phrase(parser, phrase);
    if (*match.rest != '\0') {
        remember(parser, match.token, match.rest);
    }
    return consume(parser, match);
}

void tl_expect(struct tl_parser *parser, const char *phrase) {
    if (!tl_accept(parser, phrase)) {
        tl_unexpected(parser, NULL);
    }
}

struct tl_str tl_expect_string(struct tl_parser *parser, const char *what) {
    if (parser->token.kind != TL_TOKEN_STRING) {
        tl_unexpected(parser, what);
    }
    struct tl_str content = tl_token_content(parser, parser->token);
    tl_next_token(parser);
    return content;
}

void tl_unsupported(struct tl_parser *parser, const char *phrase, const char *feature) {
    if (tl_at(parser, phrase)) {
        tl_refuse(parser, parser->token.start, TL_FAULT_INVALID_ARGUMENT,
                  "this version does not support %s", feature);
    }
}

/* Symbols go in quotes when they stand alone, and against the word that they follow. */
static void append_expected(struct tl_buf *out, const char *phrase) {
    const char *quote = strchr("(),=.*", phrase[0]) != NULL ? "\"" : "";
    tl_buf_printf(out, "%s", quote);
    for (; *phrase != '\0'; phrase++) {
        if (phrase[0] != ' ' || strchr("()", phrase[1]) == NULL) {
            tl_buf_append(out, phrase, 1);
        }
    }
    tl_buf_printf(out, "%s", quote);
}

static void append_found(struct tl_buf *out, const struct tl_parser *parser) {
    struct tl_token token = parser->furthest;
    struct tl_str text = tl_token_text(parser, token);
    if (token.kind == TL_TOKEN_END) {
        tl_buf_printf(out, "the end of the %s", parser->outer != NULL ? "string" : "statement");
        return;
    }
    size_t size = 0;
    while (size < text.size && size < FOUND_SIZE_MAX) {
        size += tl_utf8_char_size((struct tl_str){text.data + size, text.size - size});
    }
    const char *quote = token.kind == TL_TOKEN_STRING || token.kind == TL_TOKEN_QUOTED ? "" : "\"";
    tl_buf_printf(out, "%s%.*s%s%s", quote, (int)size, text.data, size < text.size ? "..." : "",
                  quote);
}

void tl_unexpected(struct tl_parser *parser, const char *what) {
    if (parser->failed) {
        return;
    }
    if (what != NULL) {
        tl_note_expected(parser, what);
    }
    struct tl_buf message = {0};
    for (size_t i = 0; i < parser->expected_count; i++) {
        bool last = i + 1 == parser->expected_count;
        tl_buf_printf(&message, "%s", i == 0 ? "expected " : last ? " or " : ", ");
        append_expected(&message, parser->expected[i]);
    }
    tl_buf_printf(&message, ", found ");
    append_found(&message, parser);
    tl_refuse(parser, parser->furthest.start, TL_FAULT_SYNTAX_ERROR, "%s",
              parser->furthest.kind == TL_TOKEN_BAD ? parser->furthest.problem : message.data);
    tl_buf_free(&message);
}

struct tl_parser *tl_value_begin(struct tl_parser *parser, struct tl_parser *inner,
                                 const char *quotes) {
    struct tl_token token = parser->token;
    bool quoted = token.kind == TL_TOKEN_STRING || token.kind == TL_TOKEN_QUOTED;
    if (parser->outer != NULL || !quoted ||
        (!is_parameter(token) && !strchr(quotes, parser->text.data[token.start]))) {
        return parser;
    }
    *inner = (struct tl_parser){.text = tl_token_content(parser, token),
                                .list_max = parser->list_max,
                                .arena = parser->arena,
                                .fault = parser->fault,
                                .outer = parser};
    inner->long_tokens = tl_long_tokens_new(inner->arena, inner->text);
    if (is_unbound(parser)) {
        stop(inner); /* it accepts nothing, and tl_value_end() does not mind */
    } else {
        tl_next_token(inner);
    }
    return inner;
}

void tl_value_end(struct tl_parser *parser, struct tl_parser *value) {
    if (value == parser) {
        return;
    }
    if (value->token.kind != TL_TOKEN_END) {
        tl_unexpected(value, "the end of the string");
    }
    if (value->failed && !is_unbound(parser)) {
        stop(parser);
    } else {
        tl_next_token(parser);
    }
}

/* Names, and lists of them. */
#include "sql/grammar.h"

void tl_check_name(struct tl_parser *parser, size_t offset, struct tl_str name) {
    if (name.size == 0) {
        tl_refuse(parser, offset, TL_FAULT_SYNTAX_ERROR, "expected a name, found an empty one");
    } else if (name.size > TL_NAME_SIZE_MAX) {
        tl_refuse(parser, offset, TL_FAULT_LIMIT_EXCEEDED,
                  "this name has %zu bytes, and the limit is %d: shorten it", name.size,
                  TL_NAME_SIZE_MAX);
    }
}

void tl_check_room(struct tl_parser *parser, size_t count) {
    if (count >= parser->list_max) {
        tl_refuse(parser, parser->token.start, TL_FAULT_LIMIT_EXCEEDED,
                  "a list may have at most %zu names: split the statement, or raise the server's "
                  "--max-collections-per-call",
                  parser->list_max);
    }
}

/* Only ASCII letters fold, so that a name means the same in every locale. */
static struct tl_str folded(struct tl_arena *arena, struct tl_str word) {
    char *name = tl_arena_alloc(arena, word.size, 1);
    for (size_t i = 0; i < word.size; i++) {
        char byte = word.data[i];
        name[i] = (char)(byte >= 'A' && byte <= 'Z' ? byte - 'A' + 'a' : byte);
    }
    return (struct tl_str){name, word.size};
}

static struct tl_str parse_part(struct tl_parser *parser) {
    struct tl_token token = parser->token;
    if (token.kind != TL_TOKEN_WORD && token.kind != TL_TOKEN_QUOTED) {
        tl_unexpected(parser, "a name");
        return TL_STR("");
    }
    struct tl_str part = tl_token_content(parser, token);
    tl_check_name(parser, token.start, part);
    tl_next_token(parser);
    if (token.kind == TL_TOKEN_QUOTED) {
        return part;
    }
    if (parser->token.start == token.end && tl_at(parser, "-")) {
        struct tl_token next = tl_peek(parser, parser->token);
        if (next.kind == TL_TOKEN_WORD && next.start == token.end + 1) {
            tl_refuse(parser, token.end, TL_FAULT_SYNTAX_ERROR,
                      "expected the end of the name, found \"-\": put such a name in double "
                      "quotes");
        }
    }
    return folded(parser->arena, part);
}

static struct tl_str qualified(struct tl_arena *arena, struct tl_str schema, struct tl_str last) {
    size_t size = schema.size + 1 + last.size;
    char *name = tl_arena_alloc(arena, size + 1, 1);
    memcpy(name, schema.data, schema.size);
    name[schema.size] = '.';
    memcpy(name + schema.size + 1, last.data, last.size);
    return (struct tl_str){name, size};
}

struct tl_str tl_parse_name(struct tl_parser *parser, enum tl_name_form form) {
    size_t start = parser->token.start;
    struct tl_str name = parse_part(parser);
    if (form != TL_NAME_PLAIN && tl_skip(parser, ".")) {
        bool all = form == TL_NAME_PATTERN && tl_accept(parser, "*");
        struct tl_str last = all ? TL_STR("*") : parse_part(parser);
        name = qualified(parser->arena, name, last);
        tl_check_name(parser, start, name);
    }
    return name;
}

struct tl_str tl_parse_name_value(struct tl_parser *parser) {
    struct tl_parser inner;
    struct tl_parser *value = tl_value_begin(parser, &inner, TL_NAME_QUOTES);
    struct tl_str name = tl_parse_name(value, TL_NAME_PLAIN);
    tl_value_end(parser, value);
    return name;
}

struct tl_names tl_parse_names(struct tl_parser *parser, enum tl_name_form form) {
    struct tl_str *items = NULL;
    size_t count = 0;
    do {
        struct tl_parser inner;
        struct tl_parser *value = tl_value_begin(parser, &inner, TL_NAME_QUOTES);
        do {
            tl_check_room(value, count);
            items = tl_arena_grow(parser->arena, items, count, sizeof *items);
            items[count++] = tl_parse_name(value, form);
        } while (value != parser && tl_accept(value, ","));
        tl_value_end(parser, value);
    } while (tl_accept(parser, ","));
    return (struct tl_names){items, count};
}

struct tl_names tl_parse_collections(struct tl_parser *parser) {
    bool enclosed = tl_skip(parser, "(");
    struct tl_names names = tl_parse_names(parser, TL_NAME_PATTERN);
    if (enclosed) {
        tl_expect(parser, ")");
    }
    return names;
}

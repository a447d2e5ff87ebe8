#include "sql/parse.h"

#include "sql/grammar.h"

const struct tl_syntax_group *const tl_sql_grammar[] = {
    &tl_timestamp_syntax,  &tl_setting_syntax,
    &tl_object_syntax,     &tl_transaction_syntax,
    &tl_inspection_syntax, &tl_write_syntax,
    &tl_owner_syntax,      &tl_role_syntax,
    &tl_cluster_syntax,    NULL};

/* The entry whose keywords come next, or NULL. With `noting`, an error lists those passed over. */
static const struct tl_syntax *find_syntax(struct tl_parser *parser, bool noting) {
    for (const struct tl_syntax_group *const *group = tl_sql_grammar; *group != NULL; group++) {
        for (const struct tl_syntax *entry = (*group)->entries; entry->synopsis != NULL; entry++) {
            if (entry->start != NULL && tl_at(parser, entry->start)) {
                return entry;
            }
            if (entry->start != NULL && noting && !entry->unlisted) {
                tl_note_expected(parser, entry->start);
            }
        }
    }
    return NULL;
}

static void check_encoding(struct tl_parser *parser) {
    struct tl_str text = parser->text;
    for (size_t at = 0; at < text.size && !parser->failed;) {
        size_t size = tl_utf8_char_size((struct tl_str){text.data + at, text.size - at});
        if (size == 0 || text.data[at] == '\0') {
            tl_refuse(parser, at, TL_FAULT_SYNTAX_ERROR,
                      "expected UTF-8 text, found the %sbyte 0x%02X: save or send it as UTF-8",
                      size == 0 ? "" : "NUL ", (unsigned)(unsigned char)text.data[at]);
        }
        at += size;
    }
}

void tl_parse_request(struct tl_parser *parser, struct tl_request *request) {
    const struct tl_syntax *syntax = find_syntax(parser, true);
    if (syntax != NULL) {
        tl_skip(parser, syntax->start);
        syntax->parse(parser, request);
        return;
    }
    tl_unsupported(parser, "SAVEPOINT", "savepoints");
    tl_unexpected(parser, NULL);
}

static bool skip_semicolons(struct tl_parser *parser) {
    bool any = false;
    while (tl_skip(parser, ";")) {
        any = true;
    }
    return any;
}

bool tl_parse_start(struct tl_parser *parser) {
    parser->text = parser->text.size > 0 ? parser->text : TL_STR("");
    check_encoding(parser);
    tl_next_token(parser);
    skip_semicolons(parser);
    return parser->token.kind != TL_TOKEN_END;
}

void tl_parse_end(struct tl_parser *parser) {
    bool ended = skip_semicolons(parser);
    if (parser->token.kind == TL_TOKEN_END) {
        return;
    }
    if (ended) {
        tl_refuse(parser, parser->token.start, TL_FAULT_SYNTAX_ERROR,
                  "expected one statement, found a second: send them one at a time");
    }
    const struct tl_syntax *next = find_syntax(parser, false);
    if (next != NULL) {
        tl_refuse(parser, parser->token.start, TL_FAULT_SYNTAX_ERROR,
                  "expected the end of the statement, found %s: is a semicolon missing?",
                  next->start);
    }
    tl_unexpected(parser, "the end of the statement");
}

bool tl_sql_parse(struct tl_str text, size_t list_max, struct tl_arena *arena,
                  struct tl_request *request, struct tl_fault *fault) {
    *request = (struct tl_request){
        .ticket = {.id = request->ticket.id, .kind = TL_REQUEST_PING, .statement = true},
        .timeout_ns = request->timeout_ns,
        .progress = request->progress,
    };
    struct tl_parser parser = {.text = text,
                               .long_tokens = tl_long_tokens_new(arena, text),
                               .list_max = list_max,
                               .arena = arena,
                               .fault = fault};
    if (tl_parse_start(&parser)) {
        tl_parse_request(&parser, request);
        tl_parse_end(&parser);
    }
    return !parser.failed;
}

#include "sql/parse.h"

#include "sql/grammar.h"

static const struct statement {
    const char *start;
    void (*parse)(struct tl_parser *parser, struct tl_request *request);
    bool unlisted; /* a synonym, or not for people: left out of error messages */
} statements[] = {
    {"SELECT", tl_parse_select, false},
    {"SHOW", tl_parse_show, false},
    {"SET", tl_parse_set, false},
    {"RESET", tl_parse_reset, false},
    {"CREATE", tl_parse_create, false},
    {"ALTER", tl_parse_alter, false},
    {"DROP", tl_parse_drop, false},
    {"ADVANCE", tl_parse_advance, false},
    {"CLOSE", tl_parse_close, false},
    {"BEGIN", tl_parse_begin, false},
    {"COMMIT", tl_parse_commit, false},
    {"ROLLBACK", tl_parse_rollback, false},
    {"EXPLAIN", tl_parse_explain, false},
    {"SUBSCRIBE", tl_parse_subscribe, false},
    {"FINISH", tl_parse_finish, false},
    {"BIND", tl_parse_bind, false},
    {"GRANT", tl_parse_grant, false},
    {"REVOKE", tl_parse_revoke, false},
    {"BACKUP", tl_parse_backup, true},
    {"END", tl_parse_commit, true},
    {"START TRANSACTION", tl_parse_begin, true},
    {"ABORT", tl_parse_rollback, true},
};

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
    for (size_t i = 0; i < TL_COUNT(statements); i++) {
        const struct statement *statement = &statements[i];
        if ((statement->unlisted ? tl_skip : tl_accept)(parser, statement->start)) {
            statement->parse(parser, request);
            return;
        }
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
    for (size_t i = 0; i < TL_COUNT(statements); i++) {
        if (tl_at(parser, statements[i].start)) {
            tl_refuse(parser, parser->token.start, TL_FAULT_SYNTAX_ERROR,
                      "expected the end of the statement, found %s: is a semicolon missing?",
                      statements[i].start);
        }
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
    struct tl_parser parser = {.text = text, .list_max = list_max, .arena = arena, .fault = fault};
    if (tl_parse_start(&parser)) {
        tl_parse_request(&parser, request);
        tl_parse_end(&parser);
    }
    return !parser.failed;
}

/* CREATE, ALTER, DROP, ADVANCE, CLOSE, FINISH and BIND. */
#include "sql/grammar.h"

static void refuse_other_objects(struct tl_parser *parser) {
    static const char *const relations[] = {"TABLE", "VIEW", "MATERIALIZED VIEW", "SOURCE",
                                            "OR REPLACE VIEW"};
    for (size_t i = 0; i < TL_COUNT(relations); i++) {
        if (tl_at(parser, relations[i])) {
            tl_refuse(parser, parser->token.start, TL_FAULT_SYNTAX_ERROR,
                      "expected COLLECTION, found %s: Tideline stores no rows, and tracks the "
                      "progress of a table, view or source as a collection; use CREATE COLLECTION",
                      relations[i]);
        }
    }
}

/* The condition, such as IF EXISTS, and the name. */
static void parse_subject(struct tl_parser *parser, struct tl_request *request,
                          const char *condition) {
    enum tl_request_kind kind = request->ticket.kind;
    bool collection = kind == TL_REQUEST_CREATE_COLLECTION || kind == TL_REQUEST_ALTER_COLLECTION ||
                      kind == TL_REQUEST_DROP_COLLECTION;
    request->lenient = tl_accept(parser, condition);
    request->name = tl_parse_name(parser, collection ? TL_NAME_COLLECTION : TL_NAME_PLAIN);
}

static struct tl_options *new_options(struct tl_parser *parser, struct tl_request *request) {
    struct tl_options *options = tl_arena_alloc(parser->arena, 1, sizeof *options);
    request->options = options;
    return options;
}

static void parse_created_kind(struct tl_parser *parser, struct tl_request *request) {
    request->temporary = tl_skip(parser, "TEMP") || tl_accept(parser, "TEMPORARY");
    refuse_other_objects(parser);
    if (tl_accept(parser, "TIMELINE")) {
        request->ticket.kind = TL_REQUEST_CREATE_TIMELINE;
    } else if (request->temporary) {
        tl_unexpected(parser, NULL);
    } else if (tl_accept(parser, "TIME DOMAIN")) {
        request->ticket.kind = TL_REQUEST_CREATE_DOMAIN;
    } else if (tl_accept(parser, "HOLD")) {
        request->ticket.kind = TL_REQUEST_CREATE_HOLD;
    } else {
        request->ticket.kind = TL_REQUEST_CREATE_COLLECTION;
        request->constant = tl_accept(parser, "CONSTANT");
        tl_expect(parser, "COLLECTION");
    }
}

static void parse_hold_place(struct tl_parser *parser, struct tl_request *request) {
    tl_expect(parser, "ON");
    request->names = tl_parse_collections(parser);
    if (!tl_accept(parser, "AT")) {
        return;
    }
    if (tl_accept(parser, "EARLIEST")) {
        request->as_of = TL_AS_OF_EARLIEST;
    } else {
        request->as_of = TL_AS_OF_EXACTLY;
        request->time = tl_parse_time(parser);
    }
}

static void parse_create_or_advance(struct tl_parser *parser, struct tl_request *request) {
    struct tl_options *options = new_options(parser, request);
    request->ticket.kind = TL_REQUEST_CREATE_HOLD;
    request->or_advance = true;
    tl_expect(parser, "HOLD");
    request->name = tl_parse_name(parser, TL_NAME_PLAIN);
    tl_expect(parser, "ON");
    request->names = tl_parse_collections(parser);
    tl_expect(parser, "AT");
    request->as_of = TL_AS_OF_EXACTLY;
    request->time = tl_parse_time(parser);
    if (tl_skip(parser, "WITH") || tl_at(parser, "(")) {
        tl_parse_options(parser, TL_REQUEST_CREATE_HOLD, options);
    } else {
        tl_note_expected(parser, "options in parentheses");
    }
    tl_parse_epoch(parser, request);
}

static void parse_create(struct tl_parser *parser, struct tl_request *request) {
    if (tl_parse_role(parser, TL_REQUEST_CREATE_ROLE, request)) {
        return;
    }
    if (tl_skip(parser, "OR ADVANCE")) {
        parse_create_or_advance(parser, request);
        return;
    }
    struct tl_options *options = new_options(parser, request);
    parse_created_kind(parser, request);
    parse_subject(parser, request, "IF NOT EXISTS");
    enum tl_request_kind kind = request->ticket.kind;
    if (kind == TL_REQUEST_CREATE_HOLD) {
        parse_hold_place(parser, request);
    }
    if (request->constant) {
        return;
    }
    if (tl_skip(parser, "WITH") || tl_at(parser, "(")) {
        tl_parse_options(parser, kind, options);
    } else if (kind == TL_REQUEST_CREATE_DOMAIN) {
        tl_unexpected(parser, "a type in parentheses, such as (TYPE COUNTER)");
    } else {
        tl_note_expected(parser, "options in parentheses");
    }
    request->no_wait = kind == TL_REQUEST_CREATE_HOLD && tl_accept(parser, "NOWAIT");
}

static void parse_restart(struct tl_parser *parser, struct tl_request *request) {
    request->ticket.kind = TL_REQUEST_RESTART_DOMAIN;
    request->time = tl_parse_time(parser);
    if (tl_accept(parser, "BRANCH")) {
        struct tl_token token = parser->token;
        request->branch = tl_parse_integer(parser);
        bool unbound = token.parameter != 0 && parser->parameters->values == NULL;
        if (request->branch < 1 && !unbound) {
            tl_refuse(parser, token.start, TL_FAULT_INVALID_ARGUMENT,
                      "BRANCH is PostgreSQL's timeline id, which is at least 1");
        }
    }
}

static void parse_alter(struct tl_parser *parser, struct tl_request *request) {
    if (tl_parse_role(parser, TL_REQUEST_ALTER_ROLE, request)) {
        return;
    }
    refuse_other_objects(parser);
    if (tl_skip(parser, "CLUSTER")) {
        tl_parse_alter_cluster(parser, request);
        return;
    }
    if (tl_accept(parser, "TIME DOMAIN")) {
        request->ticket.kind = TL_REQUEST_ALTER_DOMAIN;
    } else if (tl_accept(parser, "TIMELINE")) {
        request->ticket.kind = TL_REQUEST_ALTER_TIMELINE;
    } else if (tl_accept(parser, "COLLECTION")) {
        request->ticket.kind = TL_REQUEST_ALTER_COLLECTION;
    } else {
        tl_expect(parser, "HOLD");
        request->ticket.kind = TL_REQUEST_ALTER_HOLD;
    }
    parse_subject(parser, request, "IF EXISTS");
    if (request->ticket.kind == TL_REQUEST_ALTER_DOMAIN && tl_accept(parser, "RESTART AT")) {
        parse_restart(parser, request);
        return;
    }
    if (request->ticket.kind == TL_REQUEST_ALTER_COLLECTION && tl_accept(parser, "REBUILT AT")) {
        request->ticket.kind = TL_REQUEST_REBUILT;
        request->time = tl_parse_time(parser);
        tl_parse_epoch(parser, request);
        return;
    }
    tl_expect(parser, "SET");
    tl_parse_options(parser, request->ticket.kind, new_options(parser, request));
    if (request->ticket.kind == TL_REQUEST_ALTER_COLLECTION ||
        request->ticket.kind == TL_REQUEST_ALTER_HOLD) {
        tl_parse_epoch(parser, request);
    }
}

static void parse_drop(struct tl_parser *parser, struct tl_request *request) {
    if (tl_parse_role(parser, TL_REQUEST_DROP_ROLE, request)) {
        return;
    }
    refuse_other_objects(parser);
    if (tl_accept(parser, "SESSION")) {
        request->ticket.kind = TL_REQUEST_DROP_SESSION;
        request->lenient = tl_accept(parser, "IF EXISTS");
        request->session_id = (uint64_t)tl_parse_integer(parser);
        return;
    }
    if (tl_accept(parser, "TIME DOMAIN")) {
        request->ticket.kind = TL_REQUEST_DROP_DOMAIN;
    } else if (tl_accept(parser, "TIMELINE")) {
        request->ticket.kind = TL_REQUEST_DROP_TIMELINE;
    } else if (tl_accept(parser, "COLLECTION")) {
        request->ticket.kind = TL_REQUEST_DROP_COLLECTION;
    } else {
        tl_expect(parser, "HOLD");
        request->ticket.kind = TL_REQUEST_DROP_HOLD;
    }
    parse_subject(parser, request, "IF EXISTS");
    request->cascade = !tl_skip(parser, "RESTRICT") && tl_accept(parser, "CASCADE");
    if (request->ticket.kind == TL_REQUEST_DROP_COLLECTION ||
        request->ticket.kind == TL_REQUEST_DROP_HOLD) {
        tl_parse_epoch(parser, request);
    }
}

static void parse_reports(struct tl_parser *parser, struct tl_request *request, bool closing) {
    struct tl_report *reports = NULL;
    size_t count = 0;
    tl_expect(parser, "COLLECTION");
    do {
        tl_check_room(parser, count);
        reports = tl_arena_grow(parser->arena, reports, count, sizeof *reports);
        struct tl_report *report = &reports[count++];
        report->collection = tl_parse_name(parser, TL_NAME_PATTERN);
        if (!closing) {
            report->from = tl_accept(parser, "FROM") ? tl_parse_time(parser) : NULL;
            report->through = !tl_accept(parser, "TO");
            if (report->through) {
                tl_expect(parser, "THROUGH");
            }
            report->upper = *tl_parse_time(parser);
        }
    } while (tl_accept(parser, ","));
    request->ticket.kind = closing ? TL_REQUEST_CLOSE : TL_REQUEST_ADVANCE;
    request->reports = reports;
    request->report_count = count;
    tl_parse_epoch(parser, request);
}

static void parse_advance(struct tl_parser *parser, struct tl_request *request) {
    if (!tl_accept(parser, "HOLD")) {
        parse_reports(parser, request, false);
        return;
    }
    request->ticket.kind = TL_REQUEST_ADVANCE_HOLD;
    request->name = tl_parse_name(parser, TL_NAME_PLAIN);
    tl_expect(parser, "TO");
    request->time = tl_parse_time(parser);
    tl_parse_epoch(parser, request);
}

static void parse_close(struct tl_parser *parser, struct tl_request *request) {
    parse_reports(parser, request, true);
}

static void parse_finish(struct tl_parser *parser, struct tl_request *request) {
    request->ticket.kind = TL_REQUEST_FINISH;
    tl_expect(parser, "WRITE");
    request->time = tl_parse_time(parser);
    tl_parse_epoch(parser, request);
}

static void parse_bind(struct tl_parser *parser, struct tl_request *request) {
    request->ticket.kind = TL_REQUEST_BIND;
    request->time = tl_parse_time(parser);
    tl_expect(parser, "TO");
    request->other = tl_parse_time(parser);
    tl_parse_epoch(parser, request);
}

const struct tl_syntax_group tl_object_syntax = TL_SYNTAX_GROUP(
    "Objects",
    {"CREATE", parse_create, false,
     "CREATE TIME DOMAIN d (TYPE TIMESTAMP(p)|HYBRID|PG_LSN|COUNTER [, MAX DRIFT|JUMP x]);\n"
     "CREATE [TEMPORARY] TIMELINE name [(TIME DOMAIN d, POLICY fresh|fast|applied,\n"
     "    MAX STALENESS x, COLLECTIONS (a, s.*), READ HOLDS on|off, MAX HOLD LAG x, TTL x)];\n"
     "CREATE [CONSTANT] COLLECTION name [(TIME DOMAIN d, SINCE t, UPPER t|AUTO,\n"
     "    RETAIN HISTORY x|FOREVER, INPUTS (a, b), MAX HOLD LAG x, WRITE TIMEOUT x)];\n"
     "CREATE HOLD name ON (a, b) [AT t|EARLIEST] [(TTL x, MAX HOLD LAG x)] [NOWAIT];\n"
     "CREATE OR ADVANCE HOLD name ON (a, b) AT t [(TTL x, MAX HOLD LAG x)];\n"
     "x is a duration such as '1h30m', or ticks\n"},
    {"ALTER", parse_alter, false,
     "ALTER TIME DOMAIN|TIMELINE|COLLECTION|HOLD name SET (option, ...);\n"
     "ALTER TIME DOMAIN d RESTART AT lsn [BRANCH n];  ALTER COLLECTION a REBUILT AT t;\n"},
    {"DROP", parse_drop, false,
     "DROP TIME DOMAIN|TIMELINE|COLLECTION|HOLD [IF EXISTS] name [CASCADE];\n"
     "DROP SESSION [IF EXISTS] id;            end a session and its holds\n"},
    {"ADVANCE", parse_advance, false,
     "ADVANCE COLLECTION a [FROM t] TO|THROUGH t;  ADVANCE HOLD h TO t;\n"},
    {"CLOSE", parse_close, false, "CLOSE COLLECTION a;\n"});

const struct tl_syntax_group tl_write_syntax =
    TL_SYNTAX_GROUP("Writes and reclocking", {"FINISH", parse_finish, false, "FINISH WRITE t;\n"},
                    {"BIND", parse_bind, false, "BIND t TO t;\n"});

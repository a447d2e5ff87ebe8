/* SELECT, EXPLAIN and SUBSCRIBE. */
#include "sql/grammar.h"

static void parse_token_cast(struct tl_parser *parser, struct tl_request *request) {
    request->ticket.as_token = tl_skip(parser, ":: text");
}

/* [ON TIMELINE name] [AFTER t] */
static void parse_choice(struct tl_parser *parser, struct tl_request *request) {
    if (request->name.size == 0 && tl_accept(parser, "ON TIMELINE")) {
        request->name = tl_parse_name_value(parser);
    }
    tl_parse_after(parser, request);
}

/* What follows `ts() FROM`. */
static void parse_read(struct tl_parser *parser, struct tl_request *request) {
    request->names = tl_parse_collections(parser);
    if (!tl_accept(parser, "AS OF")) {
        parse_choice(parser, request);
    } else if (tl_accept(parser, "HOLD")) {
        request->as_of = TL_AS_OF_HOLD;
        request->name = tl_parse_name_value(parser);
    } else {
        request->as_of = tl_accept(parser, "AT LEAST") ? TL_AS_OF_AT_LEAST : TL_AS_OF_EXACTLY;
        request->time = tl_parse_time(parser);
    }
    if (request->ticket.as_token && tl_at(parser, "NOWAIT")) {
        tl_refuse(parser, parser->token.start, TL_FAULT_INVALID_ARGUMENT,
                  "a token does not say whether it is ready, so leave out NOWAIT or ::text");
    }
    request->no_wait = tl_accept(parser, "NOWAIT");
}

/* The optional last argument of a call, and its closing parenthesis. */
static void parse_timeline_argument(struct tl_parser *parser, struct tl_request *request) {
    if (tl_accept(parser, ",")) {
        request->name = tl_parse_name_value(parser);
    }
    tl_expect(parser, ")");
}

static void parse_next(struct tl_parser *parser, struct tl_request *request) {
    request->ticket.kind = TL_REQUEST_NEXT;
    request->count = 1;
    tl_expect(parser, "(");
    if (!tl_accept(parser, ")")) {
        request->count = tl_parse_integer(parser);
        parse_timeline_argument(parser, request);
    }
    parse_token_cast(parser, request);
    request->tracked = tl_accept(parser, "FOR");
    if (request->tracked) {
        request->names = tl_parse_collections(parser);
        request->ticket.extended = tl_accept(parser, "TOKEN");
        if (request->ticket.extended) {
            request->token_text = tl_expect_string(parser, "any text in single quotes");
        }
        tl_parse_epoch(parser, request);
    }
}

static void parse_reclock(struct tl_parser *parser, struct tl_request *request) {
    request->ticket.kind = TL_REQUEST_RECLOCK;
    tl_expect(parser, "(");
    request->time = tl_parse_time(parser);
    tl_expect(parser, ",");
    request->name = tl_parse_name_value(parser);
    tl_expect(parser, ")");
    parse_token_cast(parser, request);
}

static void parse_finalize(struct tl_parser *parser, struct tl_request *request) {
    request->ticket.kind = TL_REQUEST_FINALIZE;
    tl_expect(parser, "(");
    request->time = tl_parse_time(parser);
    parse_timeline_argument(parser, request);
    parse_token_cast(parser, request);
}

int tl_parse_comparison(struct tl_parser *parser) {
    static const struct {
        const char *symbol;
        int outcomes;
    } comparisons[] = {
        {"<", TL_LESS},
        {"<=", TL_LESS | TL_EQUAL},
        {"=", TL_EQUAL},
        {">=", TL_GREATER | TL_EQUAL},
        {">", TL_GREATER},
        {"<>", TL_LESS | TL_GREATER},
        {"!=", TL_LESS | TL_GREATER},
    };
    for (size_t i = 0; i < TL_COUNT(comparisons); i++) {
        if (tl_skip(parser, comparisons[i].symbol)) {
            return comparisons[i].outcomes;
        }
    }
    return 0;
}

static void parse_expression(struct tl_parser *parser, struct tl_request *request) {
    const struct tl_time_expr *time = tl_parse_time(parser);
    bool alone = time->cast.size == 0 && time->offset.form == TL_AMOUNT_ABSENT;
    parse_token_cast(parser, request);
    int outcomes = request->ticket.as_token ? 0 : tl_parse_comparison(parser);
    if (outcomes != 0) {
        request->ticket.kind = TL_REQUEST_COMPARE;
        request->comparison = outcomes;
        request->time = time;
        request->other = tl_parse_time(parser);
    } else if (alone && time->form == TL_TIME_TS) {
        request->ticket.kind = TL_REQUEST_TS;
        request->name = time->text;
        if (request->name.size == 0) {
            tl_note_expected(parser, "FROM");
        }
        parse_choice(parser, request);
    } else if (alone && time->form == TL_TIME_INTEGER && !request->ticket.as_token) {
        request->ticket.kind = TL_REQUEST_ECHO;
        request->integer = time->ticks;
    } else {
        request->ticket.kind = TL_REQUEST_EVALUATE;
        request->time = time;
    }
    if (tl_at(parser, "FROM")) {
        tl_refuse(parser, parser->token.start, TL_FAULT_SYNTAX_ERROR,
                  "expected the end of the statement, found FROM: a read is SELECT ts() FROM a, b, "
                  "with ON TIMELINE or SET timeline to choose its timeline");
    }
}

static void parse_select(struct tl_parser *parser, struct tl_request *request) {
    if (!tl_at(parser, "next_ts") && tl_at_history_query(parser)) {
        tl_parse_history_query(parser, false, request);
    } else if (tl_at(parser, "*")) {
        tl_refuse(parser, parser->token.start, TL_FAULT_SYNTAX_ERROR,
                  "expected ts(), found \"*\": Tideline stores no rows, and SELECT ts() FROM a "
                  "gives the timestamp at which to read a");
    } else if (tl_accept(parser, "next_ts")) {
        parse_next(parser, request);
    } else if (tl_accept(parser, "finalize")) {
        parse_finalize(parser, request);
    } else if (tl_accept(parser, "reclock")) {
        parse_reclock(parser, request);
    } else if (tl_at(parser, "ts ( ) FROM") || tl_at(parser, "ts ( ) :: text FROM")) {
        tl_expect(parser, "ts ( )");
        parse_token_cast(parser, request);
        tl_expect(parser, "FROM");
        request->ticket.kind = TL_REQUEST_READ;
        parse_read(parser, request);
    } else {
        parse_expression(parser, request);
    }
}

static void parse_explain(struct tl_parser *parser, struct tl_request *request) {
    if (tl_skip(parser, "ANALYZE SELECT")) {
        tl_parse_history_query(parser, true, request);
    } else if (tl_accept(parser, "TIMESTAMP")) {
        request->ticket.kind = TL_REQUEST_EXPLAIN_TIMESTAMP;
        tl_expect(parser, "FOR SELECT ts ( ) FROM");
        parse_read(parser, request);
    } else {
        request->ticket.kind = TL_REQUEST_EXPLAIN_COMPACTION;
        tl_expect(parser, "COMPACTION FOR");
        request->names = tl_parse_collections(parser);
    }
}

void tl_parse_subscribe(struct tl_parser *parser, struct tl_request *request) {
    request->ticket.kind = TL_REQUEST_WATCH;
    tl_skip(parser, "TO");
    request->names = tl_parse_collections(parser);
    request->ticket.extended = tl_accept(parser, "WITH");
    if (!request->ticket.extended) {
        return;
    }
    tl_expect(parser, "( PROGRESS");
    tl_skip(parser, "=");
    struct tl_amount period = tl_parse_amount_value(parser);
    request->heartbeat_ns = period.form == TL_AMOUNT_DURATION ? period.value : 0;
    tl_expect(parser, ")");
}

const struct tl_syntax_group tl_timestamp_syntax = TL_SYNTAX_GROUP(
    "Timestamps",
    {"SELECT", parse_select, false,
     "SELECT ts(['timeline']);                           one to read at\n"
     "SELECT next_ts([n [, 'timeline']]) [FOR a, b];     n to write at\n"
     "SELECT next_ts() FOR a, b TOKEN 'text';            the same, safe to repeat\n"
     "SELECT finalize(t [, 'timeline']);                 make all later ones at least t\n"
     "SELECT ts() FROM a, b [AS OF [AT LEAST] t | AS OF HOLD name] [NOWAIT];\n"
     "SELECT ts() [FROM a, b] [ON TIMELINE name] [AFTER t];\n"
     "SELECT ts()::text ...;                             a token that carries its domain\n"
     "SELECT reclock(t, 'domain');  SELECT t;  SELECT t < t;\n"
     "t is '2026-12-25 08:00:00', '16/B374D848', 42, ts() or now(), [::domain] [+ '5s']\n"});

const struct tl_syntax_group tl_inspection_syntax = TL_SYNTAX_GROUP(
    "Inspection",
    {"EXPLAIN", parse_explain, false,
     "EXPLAIN TIMESTAMP FOR SELECT ts() FROM a;  EXPLAIN COMPACTION FOR a;\n"
     "[EXPLAIN ANALYZE] SELECT columns FROM history.holds|frontiers|waits\n"
     "    [WHERE ...] [ORDER BY ...] [LIMIT n];\n"},
    {"SUBSCRIBE", tl_parse_subscribe, false, "SUBSCRIBE TO a, b [WITH (PROGRESS '1s')];\n"});

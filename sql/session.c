/* SET, RESET, SHOW and transactions. */
#include "base/number.h"
#include "sql/grammar.h"
#include "timeline/api/columns.h"

static const char *const weak_levels[] = {"read uncommitted", "read committed", "repeatable read"};

bool tl_sql_is_setting(struct tl_str name) {
    for (enum tl_setting setting = TL_SETTING_TIMELINE; setting < TL_SETTINGS; setting++) {
        if (tl_str_is_word(name, tl_setting_name(setting))) {
            return true;
        }
    }
    return false;
}

static enum tl_setting parse_setting(struct tl_parser *parser) {
    for (enum tl_setting setting = TL_SETTING_TIMELINE; setting < TL_SETTINGS; setting++) {
        if (tl_accept(parser, tl_setting_name(setting))) {
            return setting;
        }
    }
    tl_unexpected(parser, NULL);
    return TL_SETTING_ALL;
}

static void refuse_weak_levels(struct tl_parser *parser) {
    for (size_t i = 0; i < TL_COUNT(weak_levels); i++) {
        if (tl_at(parser, weak_levels[i])) {
            tl_refuse(parser, parser->token.start, TL_FAULT_INVALID_ARGUMENT,
                      "Tideline has no isolation level '%s': use 'serializable', 'strict "
                      "serializable' or 'strong session serializable'",
                      weak_levels[i]);
        }
    }
}

static void parse_isolation(struct tl_parser *parser, struct tl_request *request) {
    struct tl_parser inner;
    struct tl_parser *value = tl_value_begin(parser, &inner, TL_ANY_QUOTES);
    refuse_weak_levels(value);
    if (tl_accept(value, "serializable")) {
        request->isolation = TL_SERIALIZABLE;
    } else if (tl_accept(value, "strict serializable")) {
        request->isolation = TL_STRICT_SERIALIZABLE;
    } else {
        tl_expect(value, "strong session serializable");
        request->isolation = TL_STRONG_SESSION;
        if (value->token.kind != TL_TOKEN_END && !tl_at(value, ";")) {
            request->names = tl_parse_names(value, TL_NAME_PLAIN);
        }
    }
    tl_value_end(parser, value);
}

/* A bare number is milliseconds, as in PostgreSQL. No bound is 0. */
static int64_t parse_timeout_ns(struct tl_parser *parser) {
    size_t start = parser->token.start;
    struct tl_amount amount = tl_parse_amount_value(parser);
    if (amount.form == TL_AMOUNT_TICKS &&
        __builtin_mul_overflow(amount.value, TL_MILLISECOND_NS, &amount.value)) {
        tl_refuse(parser, start, TL_FAULT_OUT_OF_RANGE,
                  "this many milliseconds are over the longest duration, 292 years: use 0 for no "
                  "timeout");
    }
    return amount.value;
}

/* Free text if it is in a string. */
static struct tl_str parse_application(struct tl_parser *parser) {
    if (parser->token.kind != TL_TOKEN_STRING) {
        return tl_parse_name(parser, TL_NAME_PLAIN);
    }
    struct tl_str name = tl_token_content(parser, parser->token);
    if (name.size > 0) {
        tl_check_name(parser, parser->token.start, name);
    }
    tl_next_token(parser);
    return name;
}

static void parse_setting_value(struct tl_parser *parser, struct tl_request *request) {
    if (tl_skip(parser, "DEFAULT")) {
        request->ticket.kind = TL_REQUEST_RESET;
    } else if (request->setting == TL_SETTING_TRANSACTION_ISOLATION) {
        parse_isolation(parser, request);
    } else if (request->setting == TL_SETTING_STATEMENT_TIMEOUT ||
               request->setting == TL_SETTING_IDLE_TIMEOUT) {
        request->duration_ns = parse_timeout_ns(parser);
    } else if (request->setting == TL_SETTING_APPLICATION_NAME) {
        request->name = parse_application(parser);
    } else {
        request->names = tl_parse_names(parser, TL_NAME_PLAIN);
    }
}

static void refuse_transaction_level(struct tl_parser *parser, size_t offset) {
    tl_refuse(parser, offset, TL_FAULT_INVALID_ARGUMENT,
              "this version does not support an isolation level for one transaction: use SET "
              "transaction_isolation");
}

/* Every level of a session gives what any of the SQL standard's asks for. */
static bool skip_standard_level(struct tl_parser *parser) {
    size_t start = parser->token.start;
    if (!tl_skip(parser, "ISOLATION LEVEL")) {
        return false;
    }
    bool standard = tl_skip(parser, "serializable");
    for (size_t i = 0; !standard && i < TL_COUNT(weak_levels); i++) {
        standard = tl_skip(parser, weak_levels[i]);
    }
    if (!standard) {
        refuse_transaction_level(parser, start);
    }
    return standard;
}

/* A transaction only ever reads, so its access mode changes nothing. */
void tl_parse_transaction_modes(struct tl_parser *parser) {
    while (tl_skip(parser, "READ ONLY") || tl_skip(parser, "READ WRITE") ||
           tl_skip(parser, "DEFERRABLE") || tl_skip(parser, "NOT DEFERRABLE") ||
           skip_standard_level(parser)) {
        tl_skip(parser, ",");
    }
}

static void parse_set(struct tl_parser *parser, struct tl_request *request) {
    request->ticket.kind = TL_REQUEST_SET;
    request->local = tl_skip(parser, "LOCAL");
    if (tl_skip(parser, "SESSION CHARACTERISTICS AS TRANSACTION ISOLATION LEVEL")) {
        request->setting = TL_SETTING_TRANSACTION_ISOLATION;
        parse_isolation(parser, request);
        return;
    }
    tl_skip(parser, "SESSION");
    if (tl_at(parser, "TRANSACTION ISOLATION LEVEL")) {
        refuse_transaction_level(parser, tl_peek(parser, parser->token).start);
    }
    request->setting = parse_setting(parser);
    if (!tl_accept(parser, "=")) {
        tl_expect(parser, "TO");
    }
    parse_setting_value(parser, request);
}

static void parse_reset(struct tl_parser *parser, struct tl_request *request) {
    request->ticket.kind = TL_REQUEST_RESET;
    request->setting = tl_accept(parser, "ALL") ? TL_SETTING_ALL : parse_setting(parser);
}

static void parse_show(struct tl_parser *parser, struct tl_request *request) {
    static const char *const listings[] = {
        [TL_LIST_DOMAINS] = "TIME DOMAINS",    [TL_LIST_TIMELINES] = "TIMELINES",
        [TL_LIST_COLLECTIONS] = "COLLECTIONS", [TL_LIST_HOLDS] = "HOLDS",
        [TL_LIST_WRITES] = "WRITES",           [TL_LIST_SESSIONS] = "SESSIONS",
        [TL_LIST_MEMBERS] = "MEMBERS",         [TL_LIST_ROLES] = "ROLES",
        [TL_LIST_LOST_HOLDS] = "LOST HOLDS",
    };
    for (enum tl_listing listing = 0; listing < TL_COUNT(listings); listing++) {
        if (tl_accept(parser, listings[listing])) {
            request->ticket.kind = TL_REQUEST_SHOW;
            request->listing = listing;
            if (tl_accept(parser, "LIKE")) {
                request->name = tl_expect_string(parser, "a pattern in single quotes");
            }
            return;
        }
    }
    request->ticket.kind = TL_REQUEST_SHOW_SETTING;
    if (tl_skip(parser, "TRANSACTION ISOLATION LEVEL")) {
        request->setting = TL_SETTING_TRANSACTION_ISOLATION;
    } else {
        request->setting = tl_accept(parser, "ALL") ? TL_SETTING_ALL : parse_setting(parser);
    }
}

void tl_skip_transaction_word(struct tl_parser *parser) {
    if (!tl_skip(parser, "TRANSACTION")) {
        tl_skip(parser, "WORK");
    }
}

static void parse_begin(struct tl_parser *parser, struct tl_request *request) {
    request->ticket.kind = TL_REQUEST_BEGIN;
    tl_skip_transaction_word(parser);
    tl_parse_transaction_modes(parser);
    if (tl_accept(parser, "ACQUIRE READ HOLDS")) {
        request->names = tl_parse_collections(parser);
        tl_parse_transaction_modes(parser);
    }
}

static void parse_commit(struct tl_parser *parser, struct tl_request *request) {
    request->ticket.kind = TL_REQUEST_COMMIT;
    tl_skip_transaction_word(parser);
}

static void parse_rollback(struct tl_parser *parser, struct tl_request *request) {
    request->ticket.kind = TL_REQUEST_ROLLBACK;
    tl_skip_transaction_word(parser);
    tl_unsupported(parser, "TO", "savepoints");
}

const struct tl_syntax_group tl_setting_syntax = TL_SYNTAX_GROUP(
    "Listings and settings",
    {"SHOW", parse_show, false,
     "SHOW TIME DOMAINS|TIMELINES|COLLECTIONS|HOLDS|LOST HOLDS|WRITES|SESSIONS\n"
     "    |MEMBERS|ROLES"
     "    [LIKE 'a%'];\n"
     "SHOW setting|ALL;\n"},
    {"SET", parse_set, false,
     "SET [LOCAL] timeline|session_timeline|transaction_isolation|statement_timeout|\n"
     "    application_name|idle_in_transaction_session_timeout = value;\n"},
    {"RESET", parse_reset, false, "RESET setting|ALL;\n"});

const struct tl_syntax_group tl_transaction_syntax = TL_SYNTAX_GROUP(
    "Transactions", {"BEGIN", parse_begin, false, "BEGIN [ACQUIRE READ HOLDS (a, b)];\n"},
    {"COMMIT", parse_commit, false, "COMMIT;\n"},
    {"ROLLBACK", parse_rollback, false, "ROLLBACK;\n"},
    {"START TRANSACTION", parse_begin, true, "START TRANSACTION;    as BEGIN\n"},
    {"END", parse_commit, true, "END;                  as COMMIT\n"},
    {"ABORT", parse_rollback, true, "ABORT;                as ROLLBACK\n"});

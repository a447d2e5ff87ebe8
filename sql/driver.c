#include "sql/driver.h"

#include "sql/grammar.h"

#define RULE(constant, name, preset, access, reported) \
    {TL_TEXT_COLUMN(name), preset, TL_DRIVER_##access, reported},
const struct tl_driver_setting_rule tl_driver_settings[] = {TL_DRIVER_SETTING_LIST(RULE)};

bool tl_driver_setting_find(struct tl_str name, enum tl_driver_setting *setting) {
    for (*setting = 0; *setting < TL_DRIVER_SETTINGS; ++*setting) {
        if (tl_str_is_word(name, tl_driver_settings[*setting].column.name)) {
            return true;
        }
    }
    return false;
}

/* Each of these reads a statement after its first keywords, or returns false if it is one of the
 * engine's. */

/* application_name is the engine's. */
static bool take_setting(struct tl_parser *parser, struct tl_aside *aside) {
    if (tl_skip(parser, "TIME ZONE")) {
        aside->setting = TL_DRIVER_TIME_ZONE;
        return true;
    }
    if (tl_skip(parser, "NAMES")) {
        aside->setting = TL_DRIVER_CLIENT_ENCODING;
        return true;
    }
    if (!tl_driver_setting_find(tl_token_content(parser, parser->token), &aside->setting) ||
        aside->setting == TL_DRIVER_APPLICATION_NAME) {
        return false;
    }
    tl_next_token(parser);
    return true;
}

/* One string's content, or else all that is left as it was written. */
static struct tl_str parse_free_value(struct tl_parser *parser) {
    struct tl_token first = parser->token;
    struct tl_token last = first;
    if (first.kind == TL_TOKEN_END || tl_at(parser, ";")) {
        tl_unexpected(parser, "a value");
    }
    for (; parser->token.kind != TL_TOKEN_END && !tl_at(parser, ";"); tl_next_token(parser)) {
        last = parser->token;
    }
    return first.start == last.start
               ? tl_token_content(parser, first)
               : (struct tl_str){parser->text.data + first.start, last.end - first.start};
}

/* Each of the engine's levels meets all of the standard's. A driver sends SERIALIZABLE to ask for
 * the strongest that it knows, so that must not select the engine's weakest. */
static bool parse_characteristics(struct tl_parser *parser, struct tl_aside *aside) {
    aside->kind = TL_ASIDE_NO_EFFECT;
    if (tl_at(parser, "ISOLATION LEVEL STRICT") || tl_at(parser, "ISOLATION LEVEL STRONG")) {
        return false;
    }
    tl_parse_transaction_modes(parser);
    return true;
}

static bool parse_set(struct tl_parser *parser, struct tl_aside *aside) {
    if (tl_skip(parser, "SESSION CHARACTERISTICS AS TRANSACTION")) {
        return parse_characteristics(parser, aside);
    }
    if (tl_skip(parser, "TRANSACTION")) {
        aside->kind = TL_ASIDE_NO_EFFECT;
        tl_parse_transaction_modes(parser);
        return true;
    }
    bool local = !tl_skip(parser, "SESSION") && tl_skip(parser, "LOCAL");
    if (!take_setting(parser, aside)) {
        return false;
    }
    if (!tl_skip(parser, "=")) {
        tl_skip(parser, "TO");
    }
    if (tl_skip(parser, "DEFAULT")) {
        aside->kind = TL_ASIDE_RESET;
    } else {
        aside->text = parse_free_value(parser);
    }
    if (local) {
        aside->kind = TL_ASIDE_NO_EFFECT;
    }
    return true;
}

static bool parse_show(struct tl_parser *parser, struct tl_aside *aside) {
    if (!take_setting(parser, aside)) {
        return false;
    }
    aside->columns = (struct tl_columns){&tl_driver_settings[aside->setting].column, 1};
    return true;
}

static bool parse_current_setting(struct tl_parser *parser, struct tl_aside *aside) {
    static const struct tl_column column = TL_TEXT_COLUMN("current_setting");
    aside->kind = TL_ASIDE_SHOW;
    aside->columns = (struct tl_columns){&column, 1};
    if (parser->token.kind != TL_TOKEN_STRING || parser->token.parameter != 0 ||
        !tl_driver_setting_find(tl_token_content(parser, parser->token), &aside->setting)) {
        tl_refuse(parser, parser->token.start, TL_FAULT_INVALID_ARGUMENT,
                  "current_setting() takes the name of one of PostgreSQL's settings that drivers "
                  "ask for; use SHOW for Tideline's");
    }
    tl_next_token(parser);
    tl_expect(parser, ")");
    return true;
}

static bool parse_terminate(struct tl_parser *parser, struct tl_aside *aside) {
    static const struct tl_column column = TL_BOOL_COLUMN("pg_terminate_backend");
    aside->kind = TL_ASIDE_TERMINATE;
    aside->columns = (struct tl_columns){&column, 1};
    aside->process = tl_parse_integer(parser);
    tl_expect(parser, ")");
    return true;
}

static bool parse_select(struct tl_parser *parser, struct tl_aside *aside) {
    static const struct tl_column functions[] = {
        [TL_DRIVER_IS_IN_RECOVERY] = TL_BOOL_COLUMN("pg_is_in_recovery"),
        [TL_DRIVER_BACKEND_PID] = TL_INT_COLUMN("pg_backend_pid"),
        [TL_DRIVER_VERSION] = TL_TEXT_COLUMN("version"),
        [TL_DRIVER_CURRENT_SCHEMA] = TL_TEXT_COLUMN("current_schema"),
        [TL_DRIVER_CURRENT_DATABASE] = TL_TEXT_COLUMN("current_database"),
        [TL_DRIVER_CURRENT_USER] = TL_TEXT_COLUMN("current_user"),
        [TL_DRIVER_SESSION_USER] = TL_TEXT_COLUMN("session_user"),
        [TL_DRIVER_ADVISORY_UNLOCK_ALL] = TL_TEXT_COLUMN("pg_advisory_unlock_all")};
    tl_skip(parser, "pg_catalog .");
    if (tl_skip(parser, "current_setting (")) {
        return parse_current_setting(parser, aside);
    }
    if (tl_skip(parser, "pg_terminate_backend (")) {
        return parse_terminate(parser, aside);
    }
    for (aside->function = 0; aside->function < TL_COUNT(functions); aside->function++) {
        if (tl_skip(parser, functions[aside->function].name)) {
            tl_skip(parser, "( )");
            aside->columns = (struct tl_columns){&functions[aside->function], 1};
            return true;
        }
    }
    return false;
}

static bool parse_savepoint(struct tl_parser *parser, struct tl_aside *aside) {
    (void)aside;
    tl_skip(parser, "SAVEPOINT");
    tl_parse_name(parser, TL_NAME_PLAIN);
    return true;
}

static bool parse_rollback(struct tl_parser *parser, struct tl_aside *aside) {
    tl_skip_transaction_word(parser);
    aside->notice = "ROLLBACK TO undoes nothing: statements take effect at once";
    return tl_skip(parser, "TO") && parse_savepoint(parser, aside);
}

static bool parse_deallocate(struct tl_parser *parser, struct tl_aside *aside) {
    tl_skip(parser, "PREPARE");
    if (tl_accept(parser, "ALL")) {
        aside->kind = TL_ASIDE_DEALLOCATE_ALL;
        aside->tag = "DEALLOCATE ALL";
    } else {
        aside->text = tl_parse_name(parser, TL_NAME_PLAIN);
    }
    return true;
}

static bool parse_aside(struct tl_parser *parser, struct tl_aside *aside) {
    static const struct {
        const char *start;
        enum tl_aside_kind kind;
        const char *tag;
        bool (*parse)(struct tl_parser *parser, struct tl_aside *aside); /* or NULL */
    } forms[] = {
        {"SELECT", TL_ASIDE_FUNCTION, "SELECT 1", parse_select},
        {"SET", TL_ASIDE_SET, "SET", parse_set},
        {"RESET", TL_ASIDE_RESET, "RESET", take_setting},
        {"SHOW", TL_ASIDE_SHOW, "SHOW", parse_show},
        {"SAVEPOINT", TL_ASIDE_SAVEPOINT, "SAVEPOINT", parse_savepoint},
        {"RELEASE", TL_ASIDE_SAVEPOINT, "RELEASE", parse_savepoint},
        {"ROLLBACK", TL_ASIDE_SAVEPOINT, "ROLLBACK", parse_rollback},
        {"DEALLOCATE", TL_ASIDE_DEALLOCATE, "DEALLOCATE", parse_deallocate},
        {"DISCARD ALL", TL_ASIDE_DISCARD_ALL, "DISCARD ALL", NULL},
        {"CLOSE ALL", TL_ASIDE_CLOSE_ALL, "CLOSE CURSOR ALL", NULL},
        {"UNLISTEN *", TL_ASIDE_NO_EFFECT, "UNLISTEN", NULL},
    };
    struct tl_token first = parser->token;
    for (size_t i = 0; i < TL_COUNT(forms); i++) {
        if (!tl_skip(parser, forms[i].start)) {
            continue;
        }
        *aside = (struct tl_aside){.kind = forms[i].kind, .tag = forms[i].tag};
        if (forms[i].parse == NULL || forms[i].parse(parser, aside) || parser->failed) {
            return true;
        }
        break;
    }
    *aside = (struct tl_aside){0};
    parser->token = first;
    return false;
}

static void parse_copy(struct tl_parser *parser, struct tl_statement *statement) {
    statement->copy = true;
    tl_expect(parser, "( SUBSCRIBE");
    tl_parse_subscribe(parser, &statement->request);
    tl_expect(parser, ") TO STDOUT");
}

bool tl_sql_parse_statement(struct tl_str text, size_t list_max,
                            const struct tl_parameters *parameters, struct tl_arena *arena,
                            struct tl_statement *statement, struct tl_fault *fault) {
    *statement =
        (struct tl_statement){.request.ticket = {.kind = TL_REQUEST_PING, .statement = true},
                              .text = text,
                              .parameters = parameters};
    struct tl_parser parser = {.text = text,
                               .long_tokens = tl_long_tokens_new(arena, text),
                               .list_max = list_max,
                               .arena = arena,
                               .fault = fault,
                               .parameters = parameters};
    struct tl_parser again = parser;
    if (!tl_parse_start(&parser)) {
        return !parser.failed;
    }
    if (tl_skip(&parser, "COPY")) {
        parse_copy(&parser, statement);
    } else if (!parse_aside(&parser, &statement->aside)) {
        tl_parse_request(&parser, &statement->request);
    }
    tl_parse_end(&parser);
    if (!parser.failed) {
        return true;
    }
    struct tl_fault ignored;
    again.fault = &ignored;
    statement->request =
        (struct tl_request){.ticket = {.kind = TL_REQUEST_PING, .statement = true}};
    return tl_parse_type_lookup(&again, &statement->aside);
}

size_t tl_sql_count_parameters(struct tl_str text) {
    size_t count = 0;
    if (text.size == 0 || memchr(text.data, '$', text.size) == NULL) {
        return 0;
    }
    for (struct tl_token token = tl_lex(text, 0, true);
         token.kind != TL_TOKEN_END && token.kind != TL_TOKEN_BAD;
         token = tl_lex(text, token.end, true)) {
        if (token.parameter <= TL_PARAMETERS_MAX && token.parameter > count) {
            count = token.parameter;
        }
    }
    return count;
}

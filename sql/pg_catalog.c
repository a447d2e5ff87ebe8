/* Tells the queries of PostgreSQL's catalog among the statements that could not be parsed. */
#include "sql/casts.h"
#include "sql/grammar.h"

bool tl_sql_is_catalog_query(struct tl_str text) {
    static const char *const marks[] = {
        "pg_catalog",  "information_schema", "pg_class",    "pg_type",  "pg_namespace",
        "pg_database", "pg_tables",          "pg_settings", "pg_roles", "pg_stat_activity"};
    for (struct tl_token token = tl_lex(text, 0, true);
         token.kind != TL_TOKEN_END && token.kind != TL_TOKEN_BAD;
         token = tl_lex(text, token.end, true)) {
        for (size_t i = 0; i < TL_COUNT(marks); i++) {
            if (tl_str_is_word((struct tl_str){text.data + token.start, token.end - token.start},
                               marks[i])) {
                return true;
            }
        }
    }
    return false;
}

/* The value of `typname = value`, `oid = value::regtype` or `oid = to_regtype(value)`, if one of
 * those begins here. Otherwise it consumes at least one token. */
static bool take_type_name(struct tl_parser *parser, struct tl_str *name) {
    bool by_name = tl_skip(parser, "typname =") || tl_skip(parser, "oid = to_regtype (");
    bool by_oid = !by_name && tl_skip(parser, "oid =");
    struct tl_token value = parser->token;
    tl_next_token(parser);
    if (value.kind != TL_TOKEN_STRING || !(by_name || (by_oid && tl_at(parser, ":: regtype")))) {
        return false;
    }
    *name = tl_token_content(parser, value);
    return true;
}

/* Returns false if the phrase does not come. */
static bool skip_past(struct tl_parser *parser, const char *phrase) {
    while (parser->token.kind != TL_TOKEN_END && !tl_at(parser, phrase)) {
        tl_next_token(parser);
    }
    return tl_skip(parser, phrase);
}

bool tl_parse_type_lookup(struct tl_parser *parser, struct tl_aside *aside) {
    static const struct tl_column column = TL_INT_COLUMN("oid");
    if (!tl_parse_start(parser) || !tl_skip(parser, "SELECT") || !skip_past(parser, "FROM") ||
        !(tl_skip(parser, "pg_type") || tl_skip(parser, "pg_catalog . pg_type")) ||
        !skip_past(parser, "WHERE")) {
        return false;
    }
    struct tl_str name;
    bool absent = false;
    while (parser->token.kind != TL_TOKEN_END && !tl_at(parser, ";") && !tl_at(parser, "OR") &&
           !tl_at(parser, "NOT")) {
        absent |= take_type_name(parser, &name) && tl_pg_type_named(name) == TL_PG_UNSPECIFIED;
    }
    tl_parse_end(parser);
    if (parser->failed || !absent) {
        return false;
    }
    *aside =
        (struct tl_aside){.kind = TL_ASIDE_NO_EFFECT, .tag = "SELECT 0", .columns = {&column, 1}};
    return true;
}

/* SELECT ... FROM history.t, but for its WHERE clause. */
#include "sql/grammar.h"

static bool is_word(const struct tl_parser *parser, struct tl_token token, const char *word) {
    return tl_str_is_word(tl_token_text(parser, token), word);
}

/* The token after "FROM history", or the end. It looks no further than a list of columns can go. */
static struct tl_token find_table(const struct tl_parser *parser) {
    enum { TOKENS_MAX = 8 * TL_QUERY_COLUMNS_MAX };
    struct tl_token token = parser->token;
    for (size_t i = 0; i < TOKENS_MAX && token.kind != TL_TOKEN_END && token.kind != TL_TOKEN_BAD;
         i++) {
        struct tl_token next = tl_peek(parser, token);
        if (is_word(parser, token, "FROM") && is_word(parser, next, "history")) {
            return tl_peek(parser, next);
        }
        token = next;
    }
    return (struct tl_token){.kind = TL_TOKEN_END};
}

bool tl_at_history_query(const struct tl_parser *parser) {
    return !tl_at(parser, "ts (") && find_table(parser).kind != TL_TOKEN_END;
}

static enum tl_history_table parse_table(struct tl_parser *parser) {
    tl_expect(parser, ".");
    for (enum tl_history_table table = 0; table < TL_HISTORY_TABLES; table++) {
        if (tl_accept(parser, tl_history_schemas[table].name)) {
            return table;
        }
    }
    tl_unexpected(parser, NULL);
    return TL_HISTORY_HOLDS;
}

static void refuse_column(struct tl_parser *parser, size_t offset,
                          const struct tl_history_schema *schema, struct tl_str name) {
    const char *known = NULL;
    for (size_t i = 0; i < schema->leaves.count; i++) {
        known = tl_arena_listed(parser->arena, known, schema->leaves.items[i].name);
    }
    tl_refuse(parser, offset, TL_FAULT_UNKNOWN_OBJECT,
              "history.%s has no single value called \"%.*s\"; it has %s", schema->name,
              TL_SHOWN(name), known);
}

size_t tl_parse_leaf(struct tl_parser *parser, const struct tl_history_schema *schema) {
    size_t start = parser->token.start;
    struct tl_str name = tl_parse_name(parser, TL_NAME_COLLECTION);
    for (size_t i = 0; i < schema->leaves.count; i++) {
        if (tl_str_is(name, schema->leaves.items[i].name)) {
            return i;
        }
    }
    refuse_column(parser, start, schema, name);
    return 0;
}

static void add_column(struct tl_parser *parser, struct tl_history_query *query,
                       struct tl_column column, size_t leaf) {
    if (query->column_count == TL_QUERY_COLUMNS_MAX) {
        tl_refuse(parser, parser->token.start, TL_FAULT_LIMIT_EXCEEDED,
                  "a query may select at most %d columns", TL_QUERY_COLUMNS_MAX);
        return;
    }
    query->first_leaves[query->column_count] = leaf;
    query->columns[query->column_count++] = column;
}

static void parse_selected(struct tl_parser *parser, struct tl_history_query *query) {
    const struct tl_history_schema *schema = &tl_history_schemas[query->table];
    bool all = tl_accept(parser, "*");
    bool whole = !is_word(parser, tl_peek(parser, parser->token), ".");
    size_t leaf = 0;
    for (size_t i = 0; i < schema->columns.count; i++) {
        const struct tl_column *column = &schema->columns.items[i];
        if (all) {
            add_column(parser, query, *column, leaf);
        } else if (whole && column->type == TL_CELL_RECORD && tl_skip(parser, column->name)) {
            add_column(parser, query, *column, leaf);
            return;
        }
        leaf += tl_column_width(column);
    }
    if (!all) {
        leaf = tl_parse_leaf(parser, schema);
        add_column(parser, query, schema->leaves.items[leaf], leaf);
    }
}

static void parse_key(struct tl_parser *parser, struct tl_history_query *query) {
    const struct tl_history_schema *schema = &tl_history_schemas[query->table];
    size_t start = parser->token.start;
    struct tl_sort_key key = {.leaf = tl_parse_leaf(parser, schema)};
    key.descending = !tl_accept(parser, "ASC") && tl_accept(parser, "DESC");
    if (schema->leaves.items[key.leaf].type == TL_CELL_LIST || query->counts) {
        tl_refuse(parser, start, TL_FAULT_INVALID_ARGUMENT, "%s has no order",
                  query->counts ? "a count" : "a list");
    } else if (query->key_count == TL_QUERY_KEYS_MAX) {
        tl_refuse(parser, start, TL_FAULT_LIMIT_EXCEEDED, "ORDER BY may name at most %d columns",
                  TL_QUERY_KEYS_MAX);
    } else {
        query->keys[query->key_count++] = key;
    }
}

static void refuse_the_rest_of_sql(struct tl_parser *parser) {
    static const char *const clauses[] = {"DISTINCT", "JOIN",   "GROUP BY",
                                          "HAVING",   "OFFSET", "UNION"};
    for (size_t i = 0; i < TL_COUNT(clauses); i++) {
        if (tl_at(parser, clauses[i])) {
            tl_refuse(parser, parser->token.start, TL_FAULT_SYNTAX_ERROR,
                      "a query of the history has no %s; for that, export the rows with tideline "
                      "sql --format csv or rowbinary",
                      clauses[i]);
        }
    }
}

static void parse_clauses(struct tl_parser *parser, struct tl_history_query *query) {
    if (tl_accept(parser, "WHERE")) {
        tl_parse_where(parser, query);
    }
    if (tl_accept(parser, "ORDER BY")) {
        do {
            parse_key(parser, query);
        } while (tl_accept(parser, ","));
    }
    size_t start = parser->token.start;
    query->limit = tl_accept(parser, "LIMIT") ? tl_parse_integer(parser) : INT64_MAX;
    if (query->limit < 0) {
        tl_refuse(parser, start, TL_FAULT_INVALID_ARGUMENT, "LIMIT must not be negative");
    }
    refuse_the_rest_of_sql(parser);
}

void tl_parse_history_query(struct tl_parser *parser, bool explained, struct tl_request *request) {
    struct tl_history_query *query = tl_arena_alloc(parser->arena, 1, sizeof *query);
    request->ticket.kind = TL_REQUEST_HISTORY;
    request->query = query;
    query->explained = explained;
    if (!tl_at_history_query(parser)) {
        tl_refuse(parser, parser->token.start, TL_FAULT_SYNTAX_ERROR,
                  "EXPLAIN ANALYZE is for SELECT ... FROM history.t; for a read, use EXPLAIN "
                  "TIMESTAMP FOR");
        return;
    }
    /* The columns come first, and only the table says what they mean. */
    struct tl_parser ahead = *parser;
    ahead.token = find_table(parser);
    query->table = parse_table(&ahead);
    if (ahead.failed) {
        *parser = ahead;
        return;
    }
    refuse_the_rest_of_sql(parser);
    query->counts = tl_skip(parser, "count ( * )");
    if (query->counts) {
        add_column(parser, query, (struct tl_column)TL_REQUIRED_COLUMN(INT, "count"), 0);
    } else {
        do {
            parse_selected(parser, query);
        } while (tl_accept(parser, ","));
    }
    tl_expect(parser, "FROM history");
    parse_table(parser);
    parse_clauses(parser, query);
}

/* The WHERE clause of a query of the history. */
#include "base/number.h"
#include "oracle/time/token.h"
#include "sql/casts.h"
#include "sql/grammar.h"

struct clause {
    struct tl_parser *parser;
    struct tl_history_query *query;
    const struct tl_history_schema *schema;
    size_t terms, depth;
    bool negated;   /* under an odd number of NOTs */
    bool has_token; /* among the values of the predicate that is being read */
};

static void count_term(struct clause *clause) {
    if (++clause->terms > TL_QUERY_TERMS_MAX) {
        tl_refuse(clause->parser, clause->parser->token.start, TL_FAULT_LIMIT_EXCEEDED,
                  "WHERE may have at most %d conditions and values", TL_QUERY_TERMS_MAX);
    }
}

static struct tl_operand operand_at(int64_t time, int64_t per_ms) {
    return (struct tl_operand){.number = tl_floor_div(time, per_ms), .above = time % per_ms != 0};
}

static struct tl_operand parse_instant(struct tl_parser *parser) {
    static const struct tl_time_type micros = {.kind = TL_KIND_CLOCK,
                                               .precision = TL_POSTGRESQL_PRECISION};
    size_t start = parser->token.start;
    enum tl_time_kind spelling;
    if (parser->token.kind == TL_TOKEN_STRING) {
        struct tl_str text = tl_token_content(parser, parser->token);
        if (!tl_time_spelling(text, &spelling) || spelling != TL_KIND_COUNTER) {
            int64_t time_us = 0;
            if (!tl_time_parse(micros, text, &time_us, parser->fault)) {
                tl_refuse_as_told(parser, start);
            }
            tl_next_token(parser);
            return operand_at(time_us, TL_MILLISECOND_NS / TL_MICROSECOND_NS);
        }
        if (parser->token.parameter != 0 || tl_is_integer_type(tl_cast_of(parser, parser->token))) {
            struct tl_operand operand = {0};
            if (!tl_time_parse((struct tl_time_type){.kind = spelling}, text, &operand.number,
                               parser->fault)) {
                tl_refuse_as_told(parser, start);
            }
            tl_next_token(parser);
            return operand;
        }
    }
    if (parser->token.kind == TL_TOKEN_NUMBER || tl_at(parser, "-")) {
        return (struct tl_operand){.number = tl_parse_integer(parser)};
    }
    if (!tl_at(parser, "now ( )")) {
        tl_unexpected(parser, "a date in single quotes, now(), or milliseconds since 1970");
    }
    const struct tl_time_expr *time = tl_parse_time(parser);
    if (time->form != TL_TIME_NOW || time->cast.size > 0) {
        tl_refuse(parser, start, TL_FAULT_INVALID_ARGUMENT,
                  "here now() takes one offset, as in now() - '12h', and no cast");
    }
    struct tl_operand operand = operand_at(
        time->offset.value, time->offset.form == TL_AMOUNT_DURATION ? TL_MILLISECOND_NS : 1);
    operand.from_now = true;
    return operand;
}

static struct tl_operand parse_text(struct tl_parser *parser) {
    struct tl_str text = tl_expect_string(parser, "a text in single quotes");
    return (struct tl_operand){.text = tl_arena_copy(parser->arena, text).data};
}

static bool holds_timestamps(const struct tl_column *leaf) {
    struct tl_str name = tl_str_of(leaf->name);
    return tl_str_is(name, "ts") || tl_str_is(name, "since") || tl_str_is(name, "upper");
}

/* An integer, or in a column of timestamps a token. */
static struct tl_operand parse_number(struct clause *clause, const struct tl_column *leaf) {
    struct tl_parser *parser = clause->parser;
    struct tl_history_query *query = clause->query;
    struct tl_operand operand = {0};
    uint32_t domain_id;
    if (!holds_timestamps(leaf) || parser->token.kind != TL_TOKEN_STRING ||
        !tl_time_token_parse(tl_token_content(parser, parser->token), &domain_id,
                             &operand.number)) {
        return (struct tl_operand){.number = tl_parse_integer(parser)};
    }
    if (query->token_domain_name == NULL) {
        query->token_domain_id = domain_id;
        query->token_domain_name = tl_arena_alloc(parser->arena, TL_NAME_SIZE_MAX + 1, 1);
    } else if (query->token_domain_id != domain_id) {
        tl_refuse(
            parser, parser->token.start, TL_FAULT_DOMAIN_MISMATCH,
            "this token is of another time domain than the one before it, or of another fork; "
            "ask about one time domain at a time");
    }
    query->token_ticks = tl_max(query->token_ticks, operand.number);
    clause->has_token = true;
    tl_next_token(parser);
    return operand;
}

static void add_value(struct clause *clause, struct tl_condition *condition) {
    struct tl_parser *parser = clause->parser;
    const struct tl_column *leaf = &clause->schema->leaves.items[condition->leaf];
    if (tl_at(parser, "NULL")) {
        tl_refuse(parser, parser->token.start, TL_FAULT_INVALID_ARGUMENT,
                  "nothing compares with NULL; write %s IS NULL", leaf->name);
    } else if (leaf->type == TL_CELL_LIST) {
        tl_refuse(parser, parser->token.start, TL_FAULT_INVALID_ARGUMENT,
                  "%s is a list; write 'name' = ANY(%s)", leaf->name, leaf->name);
    }
    count_term(clause);
    struct tl_operand *values = tl_arena_grow(parser->arena, (void *)condition->values,
                                              condition->value_count, sizeof *values);
    values[condition->value_count++] = leaf->type == TL_CELL_INT       ? parse_number(clause, leaf)
                                       : leaf->type == TL_CELL_INSTANT ? parse_instant(parser)
                                                                       : parse_text(parser);
    condition->values = values;
}

static struct tl_condition negation_of(struct clause *clause, struct tl_condition condition) {
    struct tl_condition *operand = tl_arena_alloc(clause->parser->arena, 1, sizeof *operand);
    *operand = condition;
    return (struct tl_condition){.kind = TL_CONDITION_NOT, .operands = operand, .operand_count = 1};
}

static struct tl_condition parse_contains(struct clause *clause) {
    struct tl_parser *parser = clause->parser;
    struct tl_operand *value = tl_arena_alloc(parser->arena, 1, sizeof *value);
    *value = parse_text(parser);
    tl_expect(parser, "= ANY (");
    size_t start = parser->token.start;
    size_t leaf = tl_parse_leaf(parser, clause->schema);
    if (clause->schema->leaves.items[leaf].type != TL_CELL_LIST) {
        tl_refuse(parser, start, TL_FAULT_INVALID_ARGUMENT,
                  "ANY takes a list, such as collections");
    }
    tl_expect(parser, ")");
    return (struct tl_condition){
        .kind = TL_CONDITION_CONTAINS, .leaf = leaf, .values = value, .value_count = 1};
}

static struct tl_condition parse_predicate(struct clause *clause) {
    struct tl_parser *parser = clause->parser;
    if (parser->token.kind == TL_TOKEN_STRING) {
        return parse_contains(clause);
    }
    struct tl_condition condition = {.leaf = tl_parse_leaf(parser, clause->schema)};
    condition.outcomes = tl_parse_comparison(parser);
    if (condition.outcomes != 0) {
        add_value(clause, &condition);
        return condition;
    }
    tl_note_expected(parser, "a comparison");
    bool asks_null = tl_accept(parser, "IS");
    bool negated = tl_accept(parser, "NOT");
    if (asks_null) {
        condition.kind = TL_CONDITION_IS_NULL;
        tl_expect(parser, "NULL");
    } else if (tl_accept(parser, "BETWEEN")) {
        condition.kind = TL_CONDITION_BETWEEN;
        add_value(clause, &condition);
        tl_expect(parser, "AND");
        add_value(clause, &condition);
    } else {
        condition.kind = TL_CONDITION_IN;
        tl_expect(parser, "IN");
        tl_expect(parser, "(");
        do {
            add_value(clause, &condition);
        } while (tl_accept(parser, ","));
        tl_expect(parser, ")");
    }
    return negated ? negation_of(clause, condition) : condition;
}

/* A token says nothing of another domain's rows, so neither the predicate nor its negation may
 * select them. */
static struct tl_condition within_token_domain(struct clause *clause,
                                               struct tl_condition predicate) {
    struct tl_arena *arena = clause->parser->arena;
    struct tl_operand *name = tl_arena_alloc(arena, 1, sizeof *name);
    name->text = clause->query->token_domain_name;
    struct tl_condition *both = tl_arena_alloc(arena, 2, sizeof *both);
    both[0] = (struct tl_condition){.outcomes = clause->negated ? TL_LESS | TL_GREATER : TL_EQUAL,
                                    .values = name,
                                    .value_count = 1};
    while (strcmp(clause->schema->leaves.items[both[0].leaf].name, "domain") != 0) {
        both[0].leaf++;
    }
    both[1] = predicate;
    return (struct tl_condition){.kind = clause->negated ? TL_CONDITION_OR : TL_CONDITION_AND,
                                 .operands = both,
                                 .operand_count = 2};
}

/* NOLINTBEGIN(misc-no-recursion): parse_factor() bounds the depth */

static struct tl_condition parse_joined(struct clause *clause, enum tl_condition_kind kind);

static struct tl_condition parse_factor(struct clause *clause) {
    struct tl_parser *parser = clause->parser;
    struct tl_condition condition;
    count_term(clause);
    if (clause->depth++ > TL_QUERY_NESTING_MAX) {
        tl_refuse(parser, parser->token.start, TL_FAULT_LIMIT_EXCEEDED,
                  "parentheses and NOT may nest at most %d deep", TL_QUERY_NESTING_MAX);
    }
    if (tl_skip(parser, "NOT")) {
        clause->negated = !clause->negated;
        condition = negation_of(clause, parse_factor(clause));
        clause->negated = !clause->negated;
    } else if (tl_skip(parser, "(")) {
        condition = parse_joined(clause, TL_CONDITION_OR);
        tl_expect(parser, ")");
    } else {
        clause->has_token = false;
        condition = parse_predicate(clause);
        condition = clause->has_token ? within_token_domain(clause, condition) : condition;
    }
    clause->depth--;
    return condition;
}

static struct tl_condition parse_joined(struct clause *clause, enum tl_condition_kind kind) {
    struct tl_condition *operands = NULL;
    size_t count = 0;
    do {
        operands = tl_arena_grow(clause->parser->arena, operands, count, sizeof *operands);
        operands[count++] =
            kind == TL_CONDITION_OR ? parse_joined(clause, TL_CONDITION_AND) : parse_factor(clause);
    } while (tl_accept(clause->parser, kind == TL_CONDITION_OR ? "OR" : "AND"));
    return count == 1
               ? operands[0]
               : (struct tl_condition){.kind = kind, .operands = operands, .operand_count = count};
}

/* NOLINTEND(misc-no-recursion) */

void tl_parse_where(struct tl_parser *parser, struct tl_history_query *query) {
    struct clause clause = {
        .parser = parser, .query = query, .schema = &tl_history_schemas[query->table]};
    struct tl_condition *where = tl_arena_alloc(parser->arena, 1, sizeof *where);
    *where = parse_joined(&clause, TL_CONDITION_OR);
    query->where = where;
}

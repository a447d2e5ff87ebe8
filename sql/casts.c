#include "sql/casts.h"

#include "oracle/time/duration.h"

enum { TAIL_MAX = 3 };

/* A name comes before the shorter one that it begins with. */
static const struct type_name {
    const char *word;
    enum tl_pg_type type;
    const char *tail[TAIL_MAX + 1];
} names[] = {
    {"text", TL_PG_TEXT, {0}},
    {"varchar", TL_PG_VARCHAR, {0}},
    {"character", TL_PG_VARCHAR, {"varying"}},
    {"bigint", TL_PG_INT8, {0}},
    {"int8", TL_PG_INT8, {0}},
    {"integer", TL_PG_INT4, {0}},
    {"int", TL_PG_INT4, {0}},
    {"int4", TL_PG_INT4, {0}},
    {"smallint", TL_PG_INT2, {0}},
    {"int2", TL_PG_INT2, {0}},
    {"numeric", TL_PG_NUMERIC, {0}},
    {"boolean", TL_PG_BOOL, {0}},
    {"bool", TL_PG_BOOL, {0}},
    {"timestamptz", TL_PG_TIMESTAMPTZ, {0}},
    {"timestamp", TL_PG_TIMESTAMPTZ, {"with", "time", "zone"}},
    {"timestamp", TL_PG_TIMESTAMP, {"without", "time", "zone"}},
    {"timestamp", TL_PG_TIMESTAMP, {0}},
    {"date", TL_PG_DATE, {0}},
    {"interval", TL_PG_INTERVAL, {0}},
    {"pg_lsn", TL_PG_LSN, {0}},
};

enum tl_pg_type tl_pg_type_named(struct tl_str name) {
    for (size_t i = 0; i < TL_COUNT(names); i++) {
        if (names[i].tail[0] == NULL && tl_str_is_word(name, names[i].word)) {
            return names[i].type;
        }
    }
    return TL_PG_UNSPECIFIED;
}

bool tl_is_integer_type(enum tl_pg_type type) {
    return type == TL_PG_INT8 || type == TL_PG_INT4 || type == TL_PG_INT2 || type == TL_PG_NUMERIC;
}

static struct tl_token next_of(const struct tl_parser *parser, struct tl_token token) {
    return tl_lex_once(parser->long_tokens, parser->text, token.end, parser->outer == NULL);
}

static bool is(const struct tl_parser *parser, struct tl_token token, const char *word) {
    return tl_str_is_word(tl_token_text(parser, token), word);
}

/* If a cast begins at `*token`, moves that past it. Otherwise returns NULL. */
static const struct type_name *take_cast(const struct tl_parser *parser, struct tl_token *token) {
    if (!is(parser, *token, "::")) {
        return NULL;
    }
    struct tl_token first = next_of(parser, *token);
    for (const struct type_name *name = names; name < names + TL_COUNT(names); name++) {
        if (!is(parser, first, name->word)) {
            continue;
        }
        const char *const *word = name->tail;
        struct tl_token next = next_of(parser, first);
        for (; *word != NULL && is(parser, next, *word); word++) {
            next = next_of(parser, next);
        }
        if (*word == NULL) {
            *token = next;
            return name;
        }
    }
    return NULL;
}

static bool is_value(struct tl_token token) {
    return token.kind == TL_TOKEN_STRING || token.kind == TL_TOKEN_NUMBER ||
           token.kind == TL_TOKEN_PARAMETER;
}

enum tl_pg_type tl_cast_of(const struct tl_parser *parser, struct tl_token value) {
    if (!is_value(value)) {
        return TL_PG_UNSPECIFIED;
    }
    struct tl_token next = next_of(parser, value);
    const struct type_name *name = take_cast(parser, &next);
    return name != NULL ? name->type : TL_PG_UNSPECIFIED;
}

struct tl_token tl_after_casts(const struct tl_parser *parser, struct tl_token value) {
    struct tl_token next = next_of(parser, value);
    while (is_value(value) && take_cast(parser, &next) != NULL) {
    }
    return next;
}

bool tl_interval_parse(struct tl_str text, int64_t *duration_ns, struct tl_fault *fault) {
    size_t split = 0;
    for (int spaces = 0; split < text.size && spaces < 2; split++) {
        spaces += text.data[split] == ' ';
    }
    int64_t rest_ns;
    if (split == text.size || text.data[0] != '-' ||
        !tl_duration_parse(tl_str_after(text, split), &rest_ns, fault)) {
        return tl_duration_parse_signed(text, duration_ns, fault);
    }
    if (!tl_duration_parse_signed((struct tl_str){text.data, split}, duration_ns, fault)) {
        return false;
    }
    *duration_ns += rest_ns;
    return true;
}

/* NULL if `text` is a value of the type; or else what one looks like. */
static const char *example_unless_of(struct tl_str text, enum tl_pg_type type) {
    enum tl_time_kind kind;
    bool spelled = tl_time_spelling(text, &kind);
    bool is_date = spelled && kind == TL_KIND_CLOCK;
    if (tl_is_integer_type(type)) {
        return spelled && kind == TL_KIND_COUNTER ? NULL : "42";
    }
    switch (type) {
    case TL_PG_TIMESTAMP:
    case TL_PG_TIMESTAMPTZ:
        return is_date ? NULL : "'2026-12-25 08:00:00'";
    case TL_PG_DATE:
        return is_date && memchr(text.data, ':', text.size) == NULL ? NULL : "'2026-12-25'";
    case TL_PG_LSN:
        return spelled && kind == TL_KIND_LSN ? NULL : "'16/B374D848'";
    case TL_PG_INTERVAL: {
        int64_t duration_ns;
        struct tl_fault fault;
        return tl_interval_parse(text, &duration_ns, &fault)
                   ? NULL
                   : "'2 days 01:30:00', with no months or years";
    }
    case TL_PG_BOOL:
        return tl_str_is_word(text, "true") || tl_str_is_word(text, "false") ||
                       tl_str_is_word(text, "on") || tl_str_is_word(text, "off")
                   ? NULL
                   : "'true'";
    default:
        return NULL;
    }
}

void tl_check_casts(struct tl_parser *parser) {
    struct tl_token value = parser->token;
    if (value.parameter != 0 && parser->parameters->values == NULL) {
        return;
    }
    struct tl_token next = next_of(parser, value);
    bool checked[TL_COUNT(names)] = {false}; /* so that many casts of a long value stay linear */
    for (const struct type_name *name;
         !parser->failed && (name = take_cast(parser, &next)) != NULL;) {
        if (checked[name - names]) {
            continue;
        }
        checked[name - names] = true;
        struct tl_str text = tl_token_content(parser, value);
        const char *example = example_unless_of(text, name->type);
        if (example != NULL) {
            tl_refuse(parser, value.start, TL_FAULT_INVALID_ARGUMENT,
                      "'%.*s' is no value of PostgreSQL's type %s, which looks like %s; for a time "
                      "domain of that name, write ::\"%s\"",
                      TL_SHOWN(text), name->word, example, name->word);
        }
    }
}

/* The options of CREATE and ALTER. */
#include "sql/grammar.h"

enum option {
    TYPE,
    MAX_DRIFT,
    MAX_JUMP,
    TIME_DOMAIN,
    POLICY,
    MAX_STALENESS,
    COLLECTIONS,
    READ_HOLDS,
    MAX_HOLD_LAG,
    SINCE,
    UPPER,
    RETAIN_HISTORY,
    INPUTS,
    WRITE_TIMEOUT,
    TTL,
};

enum { OPTIONS = TTL + 1 };

_Static_assert(TL_REQUEST_KINDS <= 64, "a set of request kinds is one word");

#define IN(kind) (UINT64_C(1) << TL_REQUEST_##kind)
#define IN_TIMELINE (IN(CREATE_TIMELINE) | IN(ALTER_TIMELINE))
#define IN_COLLECTION (IN(CREATE_COLLECTION) | IN(ALTER_COLLECTION))

static const struct {
    const char *name;
    uint64_t statements;
} table[OPTIONS] = {
    [TYPE] = {"TYPE", IN(CREATE_DOMAIN)},
    [MAX_DRIFT] = {"MAX DRIFT", IN(CREATE_DOMAIN) | IN(ALTER_DOMAIN)},
    [MAX_JUMP] = {"MAX JUMP", IN(CREATE_DOMAIN) | IN(ALTER_DOMAIN)},
    [TIME_DOMAIN] = {"TIME DOMAIN", IN(CREATE_TIMELINE) | IN(CREATE_COLLECTION)},
    [POLICY] = {"POLICY", IN_TIMELINE},
    [MAX_STALENESS] = {"MAX STALENESS", IN_TIMELINE},
    [COLLECTIONS] = {"COLLECTIONS", IN_TIMELINE},
    [READ_HOLDS] = {"READ HOLDS", IN_TIMELINE},
    [MAX_HOLD_LAG] = {"MAX HOLD LAG",
                      IN_TIMELINE | IN_COLLECTION | IN(CREATE_HOLD) | IN(ALTER_HOLD)},
    [SINCE] = {"SINCE", IN_COLLECTION},
    [UPPER] = {"UPPER", IN(CREATE_COLLECTION)},
    [RETAIN_HISTORY] = {"RETAIN HISTORY", IN_COLLECTION},
    [INPUTS] = {"INPUTS", IN_COLLECTION},
    [WRITE_TIMEOUT] = {"WRITE TIMEOUT", IN_COLLECTION},
    [TTL] = {"TTL", IN(CREATE_HOLD) | IN(ALTER_HOLD) | IN_TIMELINE},
};

static bool takes(enum tl_request_kind kind, enum option option) {
    return table[option].statements >> kind & 1;
}

static struct tl_time_type parse_type_value(struct tl_parser *parser) {
    struct tl_parser inner;
    struct tl_parser *value = tl_value_begin(parser, &inner, TL_ANY_QUOTES);
    struct tl_time_type type = tl_parse_type(value);
    tl_value_end(parser, value);
    return type;
}

static enum tl_policy parse_policy(struct tl_parser *parser) {
    struct tl_parser inner;
    struct tl_parser *value = tl_value_begin(parser, &inner, TL_ANY_QUOTES);
    enum tl_policy policy = tl_accept(value, "fresh")  ? TL_POLICY_FRESH
                            : tl_accept(value, "fast") ? TL_POLICY_FAST
                                                       : TL_POLICY_APPLIED;
    if (policy == TL_POLICY_APPLIED) {
        tl_expect(value, "applied");
    }
    tl_value_end(parser, value);
    return policy;
}

static enum tl_switch parse_switch(struct tl_parser *parser) {
    struct tl_parser inner;
    struct tl_parser *value = tl_value_begin(parser, &inner, TL_ANY_QUOTES);
    bool on = tl_accept(value, "on") || tl_skip(value, "true");
    if (!on && !tl_skip(value, "false")) {
        tl_expect(value, "off");
    }
    tl_value_end(parser, value);
    return on ? TL_SWITCH_ON : TL_SWITCH_OFF;
}

/* `empty` is the phrase that stands for a list of none. A list needs parentheses or quotes here,
 * because commas also part the options. */
static struct tl_names parse_list(struct tl_parser *parser, const char *empty) {
    struct tl_parser inner;
    struct tl_parser *value = tl_value_begin(parser, &inner, TL_NAME_QUOTES);
    struct tl_names names = {0};
    if (!tl_accept(value, empty)) {
        if (value == parser && !tl_at(value, "(")) {
            tl_unexpected(value, "a list in parentheses");
        }
        names = tl_parse_collections(value);
    }
    tl_value_end(parser, value);
    return names;
}

static void parse_upper(struct tl_parser *parser, struct tl_options *options) {
    options->upper_auto = tl_str_is_word(tl_token_content(parser, parser->token), "AUTO");
    if (options->upper_auto) {
        tl_next_token(parser);
    } else {
        options->upper = tl_parse_time_value(parser);
    }
}

static void parse_value(struct tl_parser *parser, enum option option, struct tl_options *options) {
    switch (option) {
    case TYPE:
        options->type = parse_type_value(parser);
        break;
    case MAX_DRIFT:
        options->max_drift = tl_parse_amount_value(parser);
        break;
    case MAX_JUMP:
        options->max_jump = tl_parse_amount_value(parser);
        break;
    case TIME_DOMAIN:
        options->domain = tl_parse_name_value(parser);
        break;
    case POLICY:
        options->policy = parse_policy(parser);
        break;
    case MAX_STALENESS:
        options->max_staleness = tl_parse_amount_value(parser);
        break;
    case COLLECTIONS:
        options->has_collections = true;
        options->collections = parse_list(parser, "ALL");
        break;
    case READ_HOLDS:
        options->read_holds = parse_switch(parser);
        break;
    case MAX_HOLD_LAG:
        options->max_hold_lag = tl_parse_amount_value(parser);
        break;
    case SINCE:
        options->since = tl_parse_time_value(parser);
        break;
    case UPPER:
        parse_upper(parser, options);
        break;
    case RETAIN_HISTORY:
        tl_skip(parser, "FOR");
        options->retain_history = tl_parse_amount_value(parser);
        break;
    case INPUTS:
        options->has_inputs = true;
        options->inputs = parse_list(parser, "( )");
        break;
    case WRITE_TIMEOUT:
        options->write_timeout = tl_parse_amount_value(parser);
        break;
    case TTL:
        options->ttl = tl_parse_amount_value(parser);
        break;
    }
}

static bool parse_option_name(struct tl_parser *parser, enum tl_request_kind kind,
                              enum option *found) {
    for (unsigned option = 0; option < OPTIONS; option++) {
        if (takes(kind, option) && tl_skip(parser, table[option].name)) {
            *found = option;
            return true;
        }
    }
    /* All are listed, even after a first word that some of them share. */
    for (unsigned option = 0; option < OPTIONS; option++) {
        if (takes(kind, option)) {
            tl_note_expected(parser, table[option].name);
        }
    }
    tl_unexpected(parser, NULL);
    return false;
}

static void refuse_repeat(struct tl_parser *parser, size_t offset, enum tl_request_kind kind,
                          enum option repeated) {
    const char *valid = "";
    for (unsigned option = 0; option < OPTIONS; option++) {
        if (takes(kind, option)) {
            valid = tl_arena_listed(parser->arena, valid, table[option].name);
        }
    }
    tl_refuse(parser, offset, TL_FAULT_SYNTAX_ERROR,
              "expected each option (%s) at most once, found %s twice", valid,
              table[repeated].name);
}

void tl_parse_options(struct tl_parser *parser, enum tl_request_kind kind,
                      struct tl_options *options) {
    bool given[OPTIONS] = {false};
    size_t list_start = parser->token.start;
    tl_expect(parser, "(");
    do {
        size_t start = parser->token.start;
        enum option option;
        if (!parse_option_name(parser, kind, &option)) {
            return;
        }
        if (given[option]) {
            refuse_repeat(parser, start, kind, option);
        }
        given[option] = true;
        tl_skip(parser, "=");
        parse_value(parser, option, options);
    } while (tl_accept(parser, ","));
    tl_expect(parser, ")");
    if (takes(kind, TYPE) && !given[TYPE]) {
        tl_refuse(parser, list_start, TL_FAULT_SYNTAX_ERROR,
                  "expected the option TYPE, found a list without it: add TYPE TIMESTAMP(3), TYPE "
                  "PG_LSN or TYPE COUNTER");
    }
}

/* Integers, timestamps, distances in time, and time types. */
#include "oracle/time/duration.h"
#include "oracle/time/token.h"
#include "sql/casts.h"
#include "sql/grammar.h"

enum { NESTING_MAX = 8 };

static const struct tl_time_type counter = {.kind = TL_KIND_COUNTER};

static bool is_spelled(struct tl_str text, enum tl_time_kind kind) {
    enum tl_time_kind found;
    return tl_time_spelling(text, &found) && found == kind;
}

static int64_t integer_of(struct tl_parser *parser, size_t offset, struct tl_str text) {
    int64_t value = 0;
    if (!parser->failed && !tl_time_parse(counter, text, &value, parser->fault)) {
        tl_refuse_as_told(parser, offset);
    }
    return value;
}

int64_t tl_parse_integer(struct tl_parser *parser) {
    size_t start = parser->token.start;
    bool negative = !tl_skip(parser, "+") && tl_skip(parser, "-");
    tl_note_numeric(parser, parser->token);
    struct tl_str digits =
        (parser->token.parameter != 0 || tl_is_integer_type(tl_cast_of(parser, parser->token))
             ? tl_token_content
             : tl_token_text)(parser, parser->token);
    if (!is_spelled(digits, TL_KIND_COUNTER)) {
        tl_unexpected(parser, "an integer");
        return 0;
    }
    if (negative) {
        digits = tl_arena_printf(parser->arena, "-%.*s", (int)digits.size, digits.data);
    }
    int64_t value = integer_of(parser, start, digits);
    tl_next_token(parser);
    return value;
}

typedef bool duration_parser(struct tl_str text, int64_t *duration_ns, struct tl_fault *fault);

/* Ticks or a duration. */
static struct tl_amount amount_of(struct tl_parser *parser, size_t offset, struct tl_str text,
                                  duration_parser *parse) {
    if (is_spelled(text, TL_KIND_COUNTER)) {
        return (struct tl_amount){TL_AMOUNT_TICKS, integer_of(parser, offset, text)};
    }
    struct tl_amount amount = {TL_AMOUNT_DURATION, 0};
    if (!parser->failed && !parse(text, &amount.value, parser->fault)) {
        tl_refuse_as_told(parser, offset);
    }
    return amount;
}

static struct tl_amount parse_offset(struct tl_parser *parser, bool negative) {
    tl_skip(parser, "INTERVAL");
    struct tl_token token = parser->token;
    struct tl_amount amount = {TL_AMOUNT_TICKS, 0};
    if (token.kind == TL_TOKEN_STRING || token.kind == TL_TOKEN_NUMBER) {
        amount = amount_of(parser, token.start, tl_token_content(parser, token),
                           tl_cast_of(parser, token) == TL_PG_INTERVAL ? tl_interval_parse
                                                                       : tl_duration_parse_signed);
        tl_next_token(parser);
    } else if (tl_at(parser, "-")) {
        amount.value = tl_parse_integer(parser);
    } else {
        tl_unexpected(parser, "ticks or a duration such as '5s'");
    }
    if (negative && __builtin_sub_overflow(0, amount.value, &amount.value)) {
        tl_refuse(parser, token.start, TL_FAULT_OUT_OF_RANGE, "the offset does not fit in 64 bits");
    }
    return amount;
}

/* The tokens from here to the end of a value, as they were written. */
static struct tl_str bare_text(const struct tl_parser *parser) {
    size_t start = parser->token.start;
    size_t end = start;
    for (struct tl_token token = parser->token;
         token.kind == TL_TOKEN_WORD || token.kind == TL_TOKEN_NUMBER ||
         (token.kind == TL_TOKEN_SYMBOL && token.end - token.start == 1 &&
          strchr("+-./:", parser->text.data[token.start]) != NULL);
         token = tl_peek(parser, token)) {
        end = token.end;
        if (tl_cast_of(parser, token) != TL_PG_UNSPECIFIED) {
            break;
        }
    }
    return (struct tl_str){parser->text.data + start, end - start};
}

/* Consumes the tokens of what bare_text() returned. */
static void take_bare(struct tl_parser *parser, struct tl_str text) {
    size_t end = parser->token.start + text.size;
    while (parser->token.kind != TL_TOKEN_END && parser->token.start < end) {
        tl_next_token(parser);
    }
}

static bool is_date_or_lsn(struct tl_str text) {
    return is_spelled(text, TL_KIND_CLOCK) || is_spelled(text, TL_KIND_LSN);
}

/* A parameter is described to its driver as an integer, unless it has a cast or `as_text`. */
static void parse_quoted(struct tl_parser *parser, struct tl_time_expr *time, bool as_text) {
    struct tl_token token = parser->token;
    time->text = tl_token_content(parser, token);
    time->form = tl_time_token_parse(time->text, &time->domain_id, &time->ticks) ? TL_TIME_PAIR
                                                                                 : TL_TIME_TEXT;
    tl_next_token(parser);
    if (!as_text || tl_at(parser, "::")) {
        tl_note_numeric(parser, token);
    }
}

static void parse_base(struct tl_parser *parser, struct tl_time_expr *time, bool as_text) {
    struct tl_str bare = bare_text(parser);
    bool cast_to_integer = tl_is_integer_type(tl_cast_of(parser, parser->token));
    if (is_date_or_lsn(bare)) {
        tl_refuse(parser, parser->token.start, TL_FAULT_SYNTAX_ERROR,
                  "expected a timestamp, found %.*s: put a date or an LSN in single quotes",
                  TL_SHOWN(bare));
    } else if (parser->token.kind == TL_TOKEN_STRING && !cast_to_integer) {
        time->from_driver = parser->token.parameter != 0;
        parse_quoted(parser, time, as_text);
    } else if (cast_to_integer || parser->token.kind == TL_TOKEN_NUMBER || tl_at(parser, "-") ||
               tl_at(parser, "+")) {
        time->form = TL_TIME_INTEGER;
        time->from_driver = cast_to_integer;
        time->ticks = tl_parse_integer(parser);
    } else if (tl_accept(parser, "now ( )")) {
        time->form = TL_TIME_NOW;
    } else if (tl_accept(parser, "ts ( )")) {
        time->form = TL_TIME_TS;
    } else if (tl_skip(parser, "ts (")) {
        time->form = TL_TIME_TS;
        time->text = tl_parse_name_value(parser);
        tl_expect(parser, ")");
    } else {
        tl_unexpected(parser, "a timestamp");
    }
}

/* Makes `inner` the operand of a new timestamp, unless it has room for a cast and an offset. */
static struct tl_time_expr *nest(struct tl_parser *parser, struct tl_time_expr *inner) {
    if (inner->cast.size == 0 && inner->offset.form == TL_AMOUNT_ABSENT &&
        inner->form != TL_TIME_PAIR) {
        return inner;
    }
    size_t depth = 1;
    for (const struct tl_time_expr *time = inner; time->inner != NULL; time = time->inner) {
        depth++;
    }
    if (depth >= NESTING_MAX) {
        tl_refuse(parser, parser->token.start, TL_FAULT_LIMIT_EXCEEDED,
                  "a timestamp's casts and offsets nest at most %d deep", NESTING_MAX);
        return inner;
    }
    struct tl_time_expr *outer = tl_arena_alloc(parser->arena, 1, sizeof *outer);
    *outer = (struct tl_time_expr){.form = TL_TIME_NESTED, .inner = inner};
    return outer;
}

static struct tl_time_expr *parse_suffixes(struct tl_parser *parser, struct tl_time_expr *time) {
    while (!parser->failed && !tl_at(parser, ":: text") && tl_skip(parser, "::")) {
        struct tl_str name = tl_token_text(parser, parser->token);
        if (tl_pg_type_named(name) != TL_PG_UNSPECIFIED) {
            tl_refuse(
                parser, parser->token.start, TL_FAULT_SYNTAX_ERROR,
                "a cast to PostgreSQL's type %.*s must follow a literal or a parameter; for a time "
                "domain of that name, put it in double quotes",
                TL_SHOWN(name));
        }
        time = nest(parser, time);
        time->cast = tl_parse_name(parser, TL_NAME_PLAIN);
    }
    while (!parser->failed && (tl_at(parser, "-") || tl_at(parser, "+"))) {
        bool negative = tl_at(parser, "-");
        tl_next_token(parser);
        if (time->offset.form != TL_AMOUNT_ABSENT) {
            time = nest(parser, time);
        }
        time->offset = parse_offset(parser, negative);
    }
    return time;
}

static struct tl_time_expr *parse_time(struct tl_parser *parser, bool as_text) {
    size_t open = 0;
    while (!parser->failed && tl_skip(parser, "(")) {
        open++;
    }
    struct tl_time_expr *time = tl_arena_alloc(parser->arena, 1, sizeof *time);
    parse_base(parser, time, as_text);
    time = parse_suffixes(parser, time);
    for (; open > 0 && !parser->failed; open--) {
        tl_expect(parser, ")");
        time = parse_suffixes(parser, time);
    }
    return time;
}

struct tl_time_expr *tl_parse_time(struct tl_parser *parser) {
    return parse_time(parser, false);
}

void tl_parse_after(struct tl_parser *parser, struct tl_request *request) {
    if (tl_accept(parser, "AFTER")) {
        request->as_of = TL_AS_OF_AFTER;
        request->time = parse_time(parser, true);
    }
}

struct tl_time_expr tl_parse_time_value(struct tl_parser *parser) {
    struct tl_str bare = bare_text(parser);
    if (is_date_or_lsn(bare)) {
        take_bare(parser, bare);
        return (struct tl_time_expr){.form = TL_TIME_TEXT, .text = bare};
    }
    return *tl_parse_time(parser);
}

struct tl_amount tl_parse_amount_value(struct tl_parser *parser) {
    tl_skip(parser, "INTERVAL");
    struct tl_token token = parser->token;
    struct tl_str text = bare_text(parser);
    if (token.kind == TL_TOKEN_STRING || token.kind == TL_TOKEN_QUOTED) {
        text = tl_token_content(parser, token);
        tl_next_token(parser);
    } else if (text.size > 0) {
        take_bare(parser, text);
    } else {
        tl_unexpected(parser, "ticks or a duration such as '5s'");
    }
    if (tl_str_is_word(text, "FOREVER") || tl_str_is_word(text, "NONE") ||
        tl_str_is_word(text, "OFF")) {
        return (struct tl_amount){TL_AMOUNT_FOREVER, 0};
    }
    struct tl_amount amount = amount_of(parser, token.start, text, tl_duration_parse);
    if (amount.value < 0) {
        tl_refuse(parser, token.start, TL_FAULT_INVALID_ARGUMENT,
                  "%.*s is negative, and this value must be 0 or more", TL_SHOWN(text));
    }
    return amount;
}

static unsigned parse_precision(struct tl_parser *parser) {
    size_t start = parser->token.start;
    int64_t precision = tl_parse_integer(parser);
    if (precision < 0 || precision > TL_PRECISION_MAX) {
        tl_refuse(parser, start, TL_FAULT_INVALID_ARGUMENT,
                  "a precision is from 0 (seconds) to %d (nanoseconds)", TL_PRECISION_MAX);
    }
    return (unsigned)precision;
}

static struct tl_time_type parse_timestamp_type(struct tl_parser *parser,
                                                enum tl_clock_style style) {
    struct tl_time_type type = {TL_KIND_CLOCK, style, TL_POSTGRESQL_PRECISION, NULL};
    if (tl_accept(parser, "(")) {
        type.precision = parse_precision(parser);
        tl_expect(parser, ")");
    }
    if (style == TL_STYLE_TIMESTAMP && !tl_skip(parser, "WITHOUT TIME ZONE") &&
        tl_accept(parser, "WITH TIME ZONE")) {
        type.style = TL_STYLE_WITH_ZONE;
    }
    return type;
}

/* Only its name: the engine looks for its data. */
static const struct tl_zone *parse_zone(struct tl_parser *parser) {
    struct tl_str name = tl_token_content(parser, parser->token);
    struct tl_zone *zone = NULL;
    if (parser->token.parameter != 0 && parser->parameters->values == NULL) {
        name = TL_STR("UTC"); /* until it has a value */
    }
    if (parser->token.kind != TL_TOKEN_STRING) {
        tl_unexpected(parser, "a time zone in single quotes");
    } else if (!tl_zone_name_is_valid(name)) {
        tl_refuse(parser, parser->token.start, TL_FAULT_INVALID_ARGUMENT,
                  "'%.*s' is not the name of a time zone, such as 'UTC' or 'Asia/Tokyo'",
                  TL_SHOWN(name));
    } else if (!tl_zone_is_utc(name)) {
        zone = tl_arena_alloc(parser->arena, 1, sizeof *zone);
        zone->name = tl_arena_copy(parser->arena, name).data;
    }
    tl_next_token(parser);
    return zone;
}

static struct tl_time_type parse_datetime_type(struct tl_parser *parser) {
    tl_expect(parser, "(");
    struct tl_time_type type = {TL_KIND_CLOCK, TL_STYLE_DATETIME64, parse_precision(parser), NULL};
    if (tl_accept(parser, ",")) {
        type.zone = parse_zone(parser);
    }
    tl_expect(parser, ")");
    return type;
}

struct tl_time_type tl_parse_type(struct tl_parser *parser) {
    if (tl_accept(parser, "TIMESTAMP")) {
        return parse_timestamp_type(parser, TL_STYLE_TIMESTAMP);
    }
    if (tl_skip(parser, "TIMESTAMPTZ")) {
        return parse_timestamp_type(parser, TL_STYLE_WITH_ZONE);
    }
    if (tl_accept(parser, "DateTime64")) {
        return parse_datetime_type(parser);
    }
    if (tl_accept(parser, "EpochMillis")) {
        return (struct tl_time_type){TL_KIND_CLOCK, TL_STYLE_TIMESTAMP, TL_MILLISECOND_PRECISION,
                                     NULL};
    }
    if (tl_accept(parser, "HYBRID")) {
        return TL_HYBRID_TYPE;
    }
    if (tl_accept(parser, "PG_LSN") || tl_skip(parser, "PostgresLsn")) {
        return (struct tl_time_type){.kind = TL_KIND_LSN};
    }
    if (!tl_skip(parser, "BIGINT")) {
        tl_expect(parser, "COUNTER");
    }
    return counter;
}

#include "oracle/time/type.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/number.h"
#include "oracle/time/calendar.h"
#include "oracle/time/spelling.h"

#define HEX_DIGITS TL_DIGITS "abcdefABCDEF"

enum { LSN_HALF_DIGITS_MAX = 8 };

int64_t tl_step_ns(struct tl_time_type type) {
    static const int64_t lengths_ns[TL_PRECISION_MAX + 1] = {
        1000000000, 100000000, 10000000, 1000000, 100000, 10000, 1000, 100, 10, 1};
    TL_ASSERT(type.precision <= TL_PRECISION_MAX);
    return lengths_ns[type.precision];
}

int64_t tl_ticks_in(struct tl_time_type type, int64_t time_ns) {
    return tl_floor_div(time_ns, tl_step_ns(type)) * tl_step_ticks(type);
}

static int64_t steps_of(struct tl_time_type type, int64_t ticks) {
    return tl_floor_div(ticks, tl_step_ticks(type));
}

static int64_t counter_of(struct tl_time_type type, int64_t ticks) {
    return (int64_t)((uint64_t)ticks % (uint64_t)tl_step_ticks(type));
}

int64_t tl_ticks_ns(struct tl_time_type type, int64_t ticks) {
    return tl_mul_clamped(steps_of(type, ticks) + (counter_of(type, ticks) != 0), tl_step_ns(type));
}

struct tl_text tl_type_name(struct tl_time_type type) {
    if (type.kind == TL_KIND_LSN) {
        return (struct tl_text){"PG_LSN"};
    }
    if (type.kind == TL_KIND_COUNTER) {
        return (struct tl_text){"COUNTER"};
    }
    if (type.style == TL_STYLE_HYBRID) {
        return (struct tl_text){"HYBRID"};
    }
    struct tl_text out;
    if (type.zone != NULL) {
        snprintf(out.text, sizeof out.text, "DateTime64(%u, '%s')", type.precision,
                 type.zone->name);
        return out;
    }
    snprintf(out.text, sizeof out.text, "%s(%u)%s",
             type.style == TL_STYLE_DATETIME64 ? "DateTime64" : "TIMESTAMP", type.precision,
             type.style == TL_STYLE_WITH_ZONE ? " WITH TIME ZONE" : "");
    return out;
}

struct tl_text tl_time_print(struct tl_time_type type, int64_t ticks) {
    if (type.kind == TL_KIND_CLOCK) {
        return tl_calendar_print(type, ticks);
    }
    struct tl_text out;
    if (type.kind == TL_KIND_LSN) {
        /* No LSN is negative, but the tick before an upper of 0/0 is. */
        uint64_t bytes = ticks < 0 ? -(uint64_t)ticks : (uint64_t)ticks;
        snprintf(out.text, sizeof out.text, "%s%" PRIX64 "/%" PRIX64, ticks < 0 ? "-" : "",
                 bytes >> 32, bytes & UINT32_MAX);
    } else {
        snprintf(out.text, sizeof out.text, "%" PRId64, ticks);
    }
    return out;
}

static bool split_integer(struct tl_str text, bool *negative, struct tl_str *digits) {
    *negative = tl_take_one(&text, "+-") == '-';
    *digits = tl_take_run(&text, TL_DIGITS);
    return digits->size > 0 && text.size == 0;
}

static bool split_lsn(struct tl_str text, struct tl_str *high, struct tl_str *low) {
    *high = tl_take_run(&text, HEX_DIGITS);
    bool slash = tl_take_one(&text, "/");
    *low = tl_take_run(&text, HEX_DIGITS);
    return high->size > 0 && slash && low->size > 0 && text.size == 0;
}

/* Three numbers with separators, in any order, so that a wrong order gets its own message. */
static bool starts_with_date(struct tl_str text) {
    tl_take_one(&text, "+-");
    return tl_take_run(&text, TL_DIGITS).size > 0 && tl_take_one(&text, "-/.") &&
           tl_take_run(&text, TL_DIGITS).size > 0 && tl_take_one(&text, "-/.") &&
           tl_take_run(&text, TL_DIGITS).size > 0;
}

bool tl_time_spelling(struct tl_str text, enum tl_time_kind *kind) {
    bool negative;
    struct tl_str first;
    struct tl_str second;
    text = tl_trim(text);
    if (split_integer(text, &negative, &first)) {
        *kind = TL_KIND_COUNTER;
    } else if (split_lsn(text, &first, &second)) {
        *kind = TL_KIND_LSN;
    } else if (starts_with_date(text)) {
        *kind = TL_KIND_CLOCK;
    } else {
        return false;
    }
    return true;
}

static bool parse_counter(struct tl_str text, int64_t *ticks, struct tl_fault *fault) {
    bool negative;
    struct tl_str digits;
    if (!split_integer(text, &negative, &digits)) {
        return TL_FAIL(fault, INVALID_ARGUMENT, "'%.*s' is not an integer: write digits alone",
                       TL_SHOWN(text));
    }
    tl_wide value = negative ? -tl_decimal(digits) : tl_decimal(digits);
    if (value < INT64_MIN || value > INT64_MAX) {
        return TL_FAIL(fault, OUT_OF_RANGE,
                       "%.*s does not fit in 64 bits: integers run from %" PRId64 " to %" PRId64,
                       TL_SHOWN(text), INT64_MIN, INT64_MAX);
    }
    *ticks = (int64_t)value;
    return true;
}

static uint64_t lsn_half(struct tl_str digits) {
    char terminated[LSN_HALF_DIGITS_MAX + 1] = {0};
    memcpy(terminated, digits.data, digits.size);
    return strtoull(terminated, NULL, 16);
}

static bool parse_lsn(struct tl_str text, int64_t *ticks, struct tl_fault *fault) {
    struct tl_str high;
    struct tl_str low;
    if (!split_lsn(text, &high, &low) || high.size > LSN_HALF_DIGITS_MAX ||
        low.size > LSN_HALF_DIGITS_MAX) {
        return TL_FAIL(fault, INVALID_ARGUMENT,
                       "'%.*s' is not an LSN: write two hexadecimal numbers of up to 8 digits, "
                       "such as '16/B374D848'",
                       TL_SHOWN(text));
    }
    if (lsn_half(high) > INT32_MAX) {
        return TL_FAIL(fault, OUT_OF_RANGE, "'%.*s' is above the highest LSN, 7FFFFFFF/FFFFFFFF",
                       TL_SHOWN(text));
    }
    *ticks = (int64_t)(lsn_half(high) << 32 | lsn_half(low));
    return true;
}

bool tl_time_parse_in(struct tl_zones *zones, struct tl_time_type type, struct tl_str text,
                      int64_t *ticks, struct tl_fault *fault) {
    text = tl_trim(text);
    if (type.kind == TL_KIND_CLOCK) {
        return tl_calendar_parse(zones, type, text, ticks, fault);
    }
    if (type.kind == TL_KIND_LSN) {
        return parse_lsn(text, ticks, fault);
    }
    return parse_counter(text, ticks, fault);
}

bool tl_time_cast(struct tl_time_type from, struct tl_time_type to, int64_t *ticks,
                  struct tl_fault *fault) {
    TL_ASSERT(from.kind == TL_KIND_CLOCK && to.kind == TL_KIND_CLOCK);
    if (from.style == TL_STYLE_HYBRID && to.style == TL_STYLE_HYBRID) {
        return true;
    }
    tl_wide steps = steps_of(from, *ticks);
    steps = to.precision <= from.precision
                ? tl_floor_div((int64_t)steps, tl_step_ns(to) / tl_step_ns(from))
                : steps * (tl_step_ns(from) / tl_step_ns(to));
    tl_wide cast = steps * tl_step_ticks(to);
    if (cast < INT64_MIN || cast > INT64_MAX) {
        return tl_calendar_refuse_range(to, tl_str_of(tl_time_print(from, *ticks).text), fault);
    }
    *ticks = (int64_t)cast;
    return true;
}

static tl_wide instant_of(struct tl_time_type type, int64_t ticks) {
    tl_wide time_ns = (tl_wide)steps_of(type, ticks) * tl_step_ns(type);
    return time_ns * tl_step_ticks(TL_HYBRID_TYPE) + counter_of(type, ticks);
}

int tl_time_order(struct tl_time_type a_type, int64_t a, struct tl_time_type b_type, int64_t b) {
    tl_wide left = instant_of(a_type, a);
    tl_wide right = instant_of(b_type, b);
    return (left > right) - (left < right);
}

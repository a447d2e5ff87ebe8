#include "oracle/time/duration.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/number.h"
#include "oracle/time/spelling.h"

#define MINUTE_NS (60 * TL_SECOND_NS)
#define HOUR_NS (60 * MINUTE_NS)
#define DAY_NS (24 * HOUR_NS)

/* With the bytes of the micro sign and of the Greek mu. */
#define UNIT_LETTERS TL_LETTERS "\xC2\xB5\xCE\xBC"
#define EXAMPLES "'500ms', '1h30m' or '2 days'"

/* A fraction with more digits is not a whole number of nanoseconds in any unit. */
enum { FRACTION_DIGITS_MAX = 18 };

static const struct unit {
    int64_t length_ns; /* 0: it varies */
    const char *names[8];
} units[] = {
    {1, {"ns", "nsec", "nsecs", "nanosecond", "nanoseconds"}},
    {TL_MICROSECOND_NS, {"us", "µs", "μs", "usec", "usecs", "microsecond", "microseconds"}},
    {TL_MILLISECOND_NS, {"ms", "msec", "msecs", "millisecond", "milliseconds"}},
    {TL_SECOND_NS, {"s", "sec", "secs", "second", "seconds"}},
    {MINUTE_NS, {"m", "min", "mins", "minute", "minutes"}},
    {HOUR_NS, {"h", "hr", "hrs", "hour", "hours"}},
    {DAY_NS, {"d", "day", "days"}},
    {7 * DAY_NS, {"w", "week", "weeks"}},
    {0, {"mon", "mons", "month", "months", "y", "yr", "year", "years"}},
};

struct number {
    struct tl_str whole;
    struct tl_str fraction;
};

struct reading {
    struct tl_str text;
    struct tl_str rest;
    tl_wide total_ns;
    bool has_minus;
    struct tl_fault *fault;
};

static const struct unit *find_unit(struct tl_str name) {
    for (const struct unit *unit = units; unit < units + TL_COUNT(units); unit++) {
        for (size_t i = 0; i < TL_COUNT(unit->names) && unit->names[i] != NULL; i++) {
            if (tl_str_is_word(name, unit->names[i])) {
                return unit;
            }
        }
    }
    return NULL;
}

static bool refuse(const struct reading *in, const char *why) {
    return TL_FAIL(in->fault, INVALID_ARGUMENT, "'%.*s' is not a duration: %s", TL_SHOWN(in->text),
                   why);
}

static bool take_number(struct reading *in, struct number *number) {
    *number = (struct number){.whole = tl_take_run(&in->rest, TL_DIGITS)};
    if (tl_take_one(&in->rest, ".")) {
        number->fraction = tl_take_run(&in->rest, TL_DIGITS);
    }
    return number->whole.size + number->fraction.size > 0 || refuse(in, "write it like " EXAMPLES);
}

static bool add(struct reading *in, struct number number, int64_t unit_ns) {
    struct tl_str fraction = tl_without_final_zeroes(number.fraction);
    tl_wide scaled_ns = tl_decimal(fraction) * unit_ns;
    if (fraction.size > FRACTION_DIGITS_MAX || scaled_ns % tl_power_of_ten(fraction.size) != 0) {
        return refuse(in, "it is not a whole number of nanoseconds");
    }
    in->total_ns += tl_decimal(number.whole) * unit_ns + scaled_ns / tl_power_of_ten(fraction.size);
    if (in->total_ns > INT64_MAX) {
        return TL_FAIL(in->fault, OUT_OF_RANGE, "'%.*s' is over the longest duration, 292 years",
                       TL_SHOWN(in->text));
    }
    return true;
}

/* What follows the first colon of PostgreSQL's 01:30 or 01:30:00.5. */
static bool add_clock_form(struct reading *in, struct number hours) {
    struct number minutes;
    struct number seconds = {0};
    if (!take_number(in, &minutes) || (tl_take_one(&in->rest, ":") && !take_number(in, &seconds))) {
        return false;
    }
    if (hours.fraction.size + minutes.fraction.size > 0 || tl_decimal(minutes.whole) > 59 ||
        tl_decimal(seconds.whole) > 59) {
        return refuse(in, "with colons, write hours:minutes:seconds, such as '01:30:00'");
    }
    return add(in, hours, HOUR_NS) && add(in, minutes, MINUTE_NS) && add(in, seconds, TL_SECOND_NS);
}

static bool add_in_unit(struct reading *in, struct number number, struct tl_str name) {
    const struct unit *unit = find_unit(name);
    if (unit == NULL) {
        return refuse(in, "each number needs one of the units ns, us, ms, s, min, h, d and w, as "
                          "in " EXAMPLES);
    }
    if (unit->length_ns == 0) {
        return refuse(in, "months and years vary in length, so write it in days");
    }
    return add(in, number, unit->length_ns);
}

static bool add_term(struct reading *in) {
    struct number number;
    if (!take_number(in, &number)) {
        return false;
    }
    if (tl_take_one(&in->rest, ":")) {
        return add_clock_form(in, number);
    }
    tl_take_run(&in->rest, TL_BLANKS);
    return add_in_unit(in, number, tl_take_run(&in->rest, UNIT_LETTERS));
}

/* What follows the P of ISO 8601's P1DT2H30M. Before the T, an M is a month. */
static bool add_iso_form(struct reading *in) {
    bool in_time = false;
    do {
        in_time = in_time || tl_take_one(&in->rest, "Tt");
        struct number number;
        if (!take_number(in, &number)) {
            return false;
        }
        char letter = tl_take_one(&in->rest, in_time ? "HMShms" : "YMWDymwd");
        bool is_month = !in_time && tl_is_one_of(letter, "Mm");
        if (!add_in_unit(in, number, is_month ? TL_STR("month") : (struct tl_str){&letter, 1})) {
            return false;
        }
    } while (in->rest.size > 0);
    return true;
}

static bool add_terms(struct reading *in) {
    if (tl_str_is(in->rest, "0")) {
        return true;
    }
    if (tl_take_one(&in->rest, "Pp")) {
        return add_iso_form(in);
    }
    bool spaced = false;
    do {
        /* PostgreSQL reads '-1 day 02:00' as -22h, and Go reads '-1h30m' as -90m. */
        if (in->has_minus && spaced) {
            return refuse(in, "its minus sign could belong to the first part or to all of them");
        }
        if (!add_term(in)) {
            return false;
        }
        spaced = tl_take_run(&in->rest, "," TL_BLANKS).size > 0;
    } while (in->rest.size > 0 && !tl_str_is_word(in->rest, "ago"));
    return true;
}

static bool parse(struct tl_str text, bool is_signed, int64_t *duration_ns,
                  struct tl_fault *fault) {
    struct reading in = {.text = text, .rest = tl_trim(text), .fault = fault};
    tl_take_run(&in.rest, "@+" TL_BLANKS);
    in.has_minus = tl_take_one(&in.rest, "-");
    if ((is_signed || !in.has_minus) && !add_terms(&in)) {
        return false;
    }
    bool has_ago = tl_str_is_word(in.rest, "ago");
    if (!is_signed && (in.has_minus || has_ago)) {
        return refuse(&in, "it cannot be negative");
    }
    *duration_ns = (int64_t)(in.has_minus != has_ago ? -in.total_ns : in.total_ns);
    return true;
}

bool tl_duration_parse(struct tl_str text, int64_t *duration_ns, struct tl_fault *fault) {
    return parse(text, false, duration_ns, fault);
}

bool tl_duration_parse_signed(struct tl_str text, int64_t *duration_ns, struct tl_fault *fault) {
    return parse(text, true, duration_ns, fault);
}

/* Appends `count_ns` in a unit of 10^digits nanoseconds, with no more digits than it takes. */
static void append(struct tl_text *out, int64_t count_ns, size_t digits, const char *unit) {
    int64_t unit_ns = (int64_t)tl_power_of_ten(digits);
    int64_t fraction = count_ns % unit_ns;
    for (; digits > 0 && fraction % 10 == 0; digits--) {
        fraction /= 10;
    }
    size_t used = strlen(out->text);
    snprintf(out->text + used, sizeof out->text - used, "%" PRId64 "%s%.*" PRId64 "%s",
             count_ns / unit_ns, digits > 0 ? "." : "", (int)digits, fraction, unit);
}

struct tl_text tl_duration_print(int64_t duration_ns) {
    TL_ASSERT(duration_ns >= 0);
    struct tl_text out = {""};
    if (duration_ns >= HOUR_NS) {
        append(&out, duration_ns / HOUR_NS, 0, "h");
    }
    if (duration_ns % HOUR_NS >= MINUTE_NS) {
        append(&out, duration_ns % HOUR_NS / MINUTE_NS, 0, "m");
    }
    int64_t rest_ns = duration_ns % MINUTE_NS;
    if (duration_ns == 0 || (duration_ns >= TL_SECOND_NS && rest_ns > 0)) {
        append(&out, rest_ns, 9, "s");
    } else if (rest_ns >= TL_MILLISECOND_NS) {
        append(&out, rest_ns, 6, "ms");
    } else if (rest_ns >= TL_MICROSECOND_NS) {
        append(&out, rest_ns, 3, "us");
    } else if (rest_ns > 0) {
        append(&out, rest_ns, 0, "ns");
    }
    return out;
}

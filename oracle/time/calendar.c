#include "oracle/time/calendar.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/number.h"
#include "oracle/time/date.h"
#include "oracle/time/offset.h"

/* No int64 of seconds reaches this year, and counting its days does not overflow. */
#define YEAR_BOUND INT64_C(1000000000000)

/* A timestamp as it was written, not yet checked. */
struct written {
    struct tl_date date;
    int hour;
    int minute;
    int second;
    struct tl_str fraction;
    struct tl_str zone;
};

static int64_t floor_remainder(int64_t value, int64_t divisor) {
    return (value % divisor + divisor) % divisor;
}

/* A local time shows its offset only where it could not be read back without it. */
static bool shows_offset(struct tl_time_type type, tl_wide local_s) {
    if (type.zone == NULL) {
        return type.style == TL_STYLE_WITH_ZONE;
    }
    return type.zone->data == NULL || tl_zone_readings(type.zone->data, local_s).count > 1;
}

struct tl_text tl_calendar_print(struct tl_time_type type, int64_t ticks) {
    int64_t per_second = TL_SECOND_NS / tl_step_ns(type);
    int64_t steps = tl_floor_div(ticks, tl_step_ticks(type));
    int64_t counter = floor_remainder(ticks, tl_step_ticks(type));
    int64_t utc_s = tl_floor_div(steps, per_second);
    bool is_local = type.zone != NULL && type.zone->data != NULL;
    int offset_s = is_local ? tl_zone_offset_s(type.zone->data, utc_s) : 0;
    struct tl_text offset = {""};
    if (shows_offset(type, (tl_wide)utc_s + offset_s)) {
        offset = tl_offset_print(offset_s);
    }
    int64_t shifted_s = floor_remainder(utc_s, TL_DAY_S) + offset_s;
    struct tl_date date =
        tl_date_of(tl_floor_div(utc_s, TL_DAY_S) + tl_floor_div(shifted_s, TL_DAY_S));
    int of_day = (int)floor_remainder(shifted_s, TL_DAY_S);

    /* A precision of 0 prints no digit for a zero. */
    struct tl_text out;
    int size =
        snprintf(out.text, sizeof out.text,
                 "%s%04" PRId64 "-%02d-%02d %02d:%02d:%02d%s%.*" PRId64 "%s%s%.0" PRId64,
                 date.year < 0 ? "-" : "", imaxabs(date.year), date.month, date.day, of_day / 3600,
                 of_day / 60 % 60, of_day % 60, type.precision > 0 ? "." : "", (int)type.precision,
                 floor_remainder(steps, per_second), offset.text, counter != 0 ? "#" : "", counter);
    TL_ASSERT(size > 0 && (size_t)size < sizeof out.text);
    return out;
}

/* One or two digits; or -1. */
static int take_field(struct tl_str *rest) {
    struct tl_str digits = tl_take_run(rest, TL_DIGITS);
    return digits.size == 1 || digits.size == 2 ? (int)tl_decimal(digits) : -1;
}

static int take_field_after(struct tl_str *rest, const char *separators) {
    return tl_take_one(rest, separators) ? take_field(rest) : -1;
}

/* 25/12/2026, 12-25-26 and the like. */
static bool year_comes_last(struct tl_str text) {
    return take_field(&text) >= 0 && take_field_after(&text, "-/.") >= 0 &&
           tl_take_one(&text, "-/.");
}

/* Fails unless the year has four digits and the other two numbers can be read only one way. */
static bool take_date_with_year_last(struct tl_str *rest, struct tl_date *date) {
    int first = take_field(rest);
    int second = take_field_after(rest, "-/.");
    tl_take_one(rest, "-/.");
    struct tl_str year = tl_take_run(rest, TL_DIGITS);
    if (year.size != 4 || (first != second && first <= 12 && second <= 12)) {
        return false;
    }
    *date = (struct tl_date){(int64_t)tl_decimal(year), (int)tl_min(first, second),
                             (int)tl_max(first, second)};
    return true;
}

static bool take_date(struct tl_str *rest, struct tl_date *date) {
    bool negative = tl_take_one(rest, "+-") == '-';
    struct tl_str digits = tl_take_run(rest, TL_DIGITS);
    int64_t year = tl_decimal(digits) < YEAR_BOUND ? (int64_t)tl_decimal(digits) : YEAR_BOUND;
    date->year = negative ? -year : year;
    date->month = take_field_after(rest, "-/.");
    date->day = take_field_after(rest, "-/.");
    return digits.size >= 4 && date->month >= 0 && date->day >= 0;
}

static bool take_time(struct tl_str *rest, struct written *time) {
    time->hour = take_field(rest);
    time->minute = take_field_after(rest, ":");
    if (tl_take_one(rest, ":")) {
        time->second = take_field(rest);
        if (tl_take_one(rest, ".,")) {
            time->fraction = tl_take_run(rest, TL_DIGITS);
            if (time->fraction.size == 0) {
                return false;
            }
        }
    }
    return time->hour >= 0 && time->minute >= 0 && time->second >= 0;
}

static bool take_time_and_zone(struct tl_str rest, struct written *time) {
    tl_take_run(&rest, TL_BLANKS);
    /* The T of a zone such as Turkey starts no time. */
    bool is_name = rest.size > 1 && tl_is_one_of(rest.data[1], TL_LETTERS);
    bool has_time =
        (!is_name && tl_take_one(&rest, "Tt")) || (rest.size > 0 && isdigit((uint8_t)rest.data[0]));
    if (has_time && !take_time(&rest, time)) {
        return false;
    }
    time->zone = tl_trim(rest);
    return true;
}

static bool check_fields(const struct written *time, struct tl_str text, struct tl_fault *fault) {
    struct tl_date date = time->date;
    if (date.month < 1 || date.month > 12) {
        return TL_FAIL(fault, INVALID_ARGUMENT,
                       "'%.*s' is an impossible date: there is no month %d, and the order is "
                       "year-month-day",
                       TL_SHOWN(text), date.month);
    }
    if (date.day < 1 || date.day > tl_days_in_month(date.year, date.month)) {
        return TL_FAIL(fault, INVALID_ARGUMENT,
                       "'%.*s' is an impossible date: that month has days 1 to %d", TL_SHOWN(text),
                       tl_days_in_month(date.year, date.month));
    }
    if (time->hour > 23 || time->minute > 59 || time->second > 59) {
        return TL_FAIL(fault, INVALID_ARGUMENT,
                       "'%.*s' is an impossible time: a day runs from 00:00:00 to 23:59:59",
                       TL_SHOWN(text));
    }
    return true;
}

static bool read_fields(struct tl_str text, struct written *time, struct tl_fault *fault) {
    struct tl_str rest = text;
    bool year_is_last = year_comes_last(text);
    if (year_is_last && !take_date_with_year_last(&rest, &time->date)) {
        return TL_FAIL(fault, INVALID_ARGUMENT,
                       "'%.*s' is ambiguous, as its day-month order could be read both ways: write "
                       "year-month-day with a four-digit year, such as '2026-12-25'",
                       TL_SHOWN(text));
    }
    if ((!year_is_last && !take_date(&rest, &time->date)) || !take_time_and_zone(rest, time)) {
        return TL_FAIL(fault, INVALID_ARGUMENT,
                       "'%.*s' is not a date and time: write it like '2026-12-25 08:00:00.123'",
                       TL_SHOWN(text));
    }
    return check_fields(time, text, fault);
}

bool tl_calendar_refuse_range(struct tl_time_type type, struct tl_str text,
                              struct tl_fault *fault) {
    return TL_FAIL(fault, OUT_OF_RANGE, "'%.*s' is outside the range of %s, which is %s to %s",
                   TL_SHOWN(text), tl_type_name(type).text, tl_calendar_print(type, INT64_MIN).text,
                   tl_calendar_print(type, INT64_MAX).text);
}

/* Takes a hybrid timestamp's "#7" off the end of `time`. */
static bool take_counter(struct tl_time_type type, struct tl_str *time, int64_t *counter,
                         struct tl_fault *fault) {
    const char *sign = memchr(time->data, '#', time->size);
    if (type.style != TL_STYLE_HYBRID || sign == NULL) {
        return true;
    }
    struct tl_str rest = {sign + 1, time->size - (size_t)(sign + 1 - time->data)};
    struct tl_str digits = tl_take_run(&rest, TL_DIGITS);
    if (digits.size == 0 || rest.size > 0 || tl_decimal(digits) >= tl_step_ticks(type)) {
        return TL_FAIL(fault, INVALID_ARGUMENT,
                       "'%.*s' must end in a counter from 0 to %" PRId64 " after its #",
                       TL_SHOWN(*time), tl_step_ticks(type) - 1);
    }
    *counter = (int64_t)tl_decimal(digits);
    time->size = (size_t)(sign - time->data);
    return true;
}

bool tl_calendar_parse(struct tl_zones *zones, struct tl_time_type type, struct tl_str text,
                       int64_t *ticks, struct tl_fault *fault) {
    struct written time = {0};
    int64_t counter = 0;
    if ((text.size > 0 && !take_counter(type, &text, &counter, fault)) ||
        !read_fields(text, &time, fault)) {
        return false;
    }
    struct tl_str fraction = tl_without_final_zeroes(time.fraction);
    if (fraction.size > type.precision) {
        return TL_FAIL(fault, INVALID_ARGUMENT,
                       "'%.*s' has more digits after the second than the %u that %s keeps: round "
                       "it, or use a domain of higher precision",
                       TL_SHOWN(text), type.precision, tl_type_name(type).text);
    }
    int of_day = time.hour * 3600 + time.minute * 60 + time.second;
    struct tl_local_time local = {text, time.zone,
                                  (tl_wide)tl_day_of(time.date) * TL_DAY_S + of_day};
    int offset_s;
    if (!tl_offset_resolve(zones, type.zone, &local, &offset_s, fault)) {
        return false;
    }
    tl_wide total = (local.local_s - offset_s) * tl_power_of_ten(type.precision) +
                    tl_decimal(fraction) * tl_power_of_ten(type.precision - fraction.size);
    total = total * tl_step_ticks(type) + counter;
    if (total < INT64_MIN || total > INT64_MAX) {
        return tl_calendar_refuse_range(type, text, fault);
    }
    *ticks = (int64_t)total;
    return true;
}

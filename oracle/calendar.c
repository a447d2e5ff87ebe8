#include "oracle/calendar.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/number.h"
#include "oracle/spelling.h"

enum { DAY_S = 86400, DAYS_IN_400_YEARS = 146097, OFFSET_HOURS_MAX = 15 };

/* No int64 of seconds reaches this year, and counting its days does not overflow. */
#define YEAR_BOUND INT64_C(1000000000000)

struct date {
    int64_t year;
    int month;
    int day;
};

/* A timestamp as it was written, not yet checked. */
struct written {
    struct date date;
    int hour;
    int minute;
    int second;
    struct tl_str fraction;
    struct tl_str zone;
};

static int days_in_month(int64_t year, int month) {
    static const int days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    bool leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    return days[month - 1] + (month == 2 && leap);
}

static int64_t leap_years_before(int64_t year) {
    return tl_floor_div(year - 1, 4) - tl_floor_div(year - 1, 100) + tl_floor_div(year - 1, 400);
}

/* Days are counted from 1970-01-01. */
static int64_t first_day_of(int64_t year) {
    return (year - 1970) * 365 + leap_years_before(year) - leap_years_before(1970);
}

static int64_t day_of(struct date date) {
    int64_t day = first_day_of(date.year) + date.day - 1;
    for (int month = 1; month < date.month; month++) {
        day += days_in_month(date.year, month);
    }
    return day;
}

static struct date date_of(int64_t day) {
    /* The average length of a year misses by at most one, so start one above. */
    struct date date = {1971 + tl_floor_div(day * 400, DAYS_IN_400_YEARS), 1, 1};
    while (first_day_of(date.year) > day) {
        date.year--;
    }
    date.day += (int)(day - first_day_of(date.year));
    while (date.day > days_in_month(date.year, date.month)) {
        date.day -= days_in_month(date.year, date.month);
        date.month++;
    }
    return date;
}

static int64_t floor_remainder(int64_t value, int64_t divisor) {
    return (value % divisor + divisor) % divisor;
}

struct tl_text tl_calendar_print(struct tl_time_type type, int64_t ticks) {
    int64_t per_second = TL_SECOND_NS / tl_tick_ns(type);
    int64_t seconds = tl_floor_div(ticks, per_second);
    struct date date = date_of(tl_floor_div(seconds, DAY_S));
    int of_day = (int)floor_remainder(seconds, DAY_S);

    /* A precision of 0 prints no digit for a zero. */
    struct tl_text out;
    int size = snprintf(
        out.text, sizeof out.text, "%s%04" PRId64 "-%02d-%02d %02d:%02d:%02d%s%.*" PRId64 "%s",
        date.year < 0 ? "-" : "", imaxabs(date.year), date.month, date.day, of_day / 3600,
        of_day / 60 % 60, of_day % 60, type.precision > 0 ? "." : "", (int)type.precision,
        floor_remainder(ticks, per_second), type.style == TL_STYLE_WITH_ZONE ? "+00" : "");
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

static bool take_date(struct tl_str *rest, struct date *date) {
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

static bool take_apart(struct tl_str rest, struct written *time) {
    if (!take_date(&rest, &time->date)) {
        return false;
    }
    tl_take_run(&rest, TL_BLANKS);
    bool has_time = tl_take_one(&rest, "Tt") || (rest.size > 0 && isdigit((uint8_t)rest.data[0]));
    if (has_time && !take_time(&rest, time)) {
        return false;
    }
    time->zone = tl_trim(rest);
    return true;
}

/* Nothing, Z, UTC, GMT, +9, +09, +0530 or +05:30. */
static bool read_zone(struct tl_str zone, int *offset_s) {
    *offset_s = 0;
    if (zone.size == 0 || tl_str_is_word(zone, "Z") || tl_str_is_word(zone, "UTC") ||
        tl_str_is_word(zone, "GMT")) {
        return true;
    }
    char sign = tl_take_one(&zone, "+-");
    struct tl_str digits = tl_take_run(&zone, TL_DIGITS);
    int hours;
    int minutes;
    if (digits.size == 4) {
        hours = (int)tl_decimal(digits) / 100;
        minutes = (int)tl_decimal(digits) % 100;
    } else {
        hours = take_field(&digits);
        minutes = zone.size == sizeof ":30" - 1 ? take_field_after(&zone, ":") : 0;
    }
    *offset_s = (sign == '-' ? -60 : 60) * (hours * 60 + minutes);
    return sign != '\0' && zone.size == 0 && hours >= 0 && hours <= OFFSET_HOURS_MAX &&
           minutes >= 0 && minutes < 60;
}

static bool check_fields(const struct written *time, struct tl_str text, struct tl_fault *fault) {
    struct date date = time->date;
    if (date.month < 1 || date.month > 12) {
        return TL_FAIL(fault, INVALID_ARGUMENT,
                       "'%.*s' is an impossible date: there is no month %d, and the order is "
                       "year-month-day",
                       TL_SHOWN(text), date.month);
    }
    if (date.day < 1 || date.day > days_in_month(date.year, date.month)) {
        return TL_FAIL(fault, INVALID_ARGUMENT,
                       "'%.*s' is an impossible date: that month has days 1 to %d", TL_SHOWN(text),
                       days_in_month(date.year, date.month));
    }
    if (time->hour > 23 || time->minute > 59 || time->second > 59) {
        return TL_FAIL(fault, INVALID_ARGUMENT,
                       "'%.*s' is an impossible time: a day runs from 00:00:00 to 23:59:59",
                       TL_SHOWN(text));
    }
    return true;
}

static bool read_fields(struct tl_str text, struct written *time, int *offset_s,
                        struct tl_fault *fault) {
    if (year_comes_last(text)) {
        return TL_FAIL(fault, INVALID_ARGUMENT,
                       "'%.*s' does not start with a four-digit year, so its day-month order "
                       "could be read both ways: write year-month-day, such as '2026-12-25'",
                       TL_SHOWN(text));
    }
    if (!take_apart(text, time)) {
        return TL_FAIL(fault, INVALID_ARGUMENT,
                       "'%.*s' is not a date and time: write it like '2026-12-25 08:00:00.123'",
                       TL_SHOWN(text));
    }
    if (!read_zone(time->zone, offset_s)) {
        return TL_FAIL(fault, INVALID_ARGUMENT,
                       "'%.*s' ends in \"%.*s\", which is not a supported time zone: write a "
                       "24-hour time with Z, UTC, or an offset such as +09 or +05:30",
                       TL_SHOWN(text), TL_SHOWN(time->zone));
    }
    return check_fields(time, text, fault);
}

bool tl_calendar_parse(struct tl_time_type type, struct tl_str text, int64_t *ticks,
                       struct tl_fault *fault) {
    struct written time = {0};
    int offset_s;
    if (!read_fields(text, &time, &offset_s, fault)) {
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
    tl_wide seconds = (tl_wide)day_of(time.date) * DAY_S + of_day - offset_s;
    tl_wide total = seconds * tl_power_of_ten(type.precision) +
                    tl_decimal(fraction) * tl_power_of_ten(type.precision - fraction.size);
    if (total < INT64_MIN || total > INT64_MAX) {
        return TL_FAIL(fault, OUT_OF_RANGE, "'%.*s' is outside the range of %s, which is %s to %s",
                       TL_SHOWN(text), tl_type_name(type).text,
                       tl_calendar_print(type, INT64_MIN).text,
                       tl_calendar_print(type, INT64_MAX).text);
    }
    *ticks = (int64_t)total;
    return true;
}

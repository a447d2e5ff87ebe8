#include "oracle/time/zone_rule.h"

#include <stdlib.h>

#include "oracle/time/date.h"

enum { HOUR_S = 3600, CHANGE_HOURS_MAX = 167, THURSDAY = 4, MARCH_FIRST = 60 };

static bool take_number(struct tl_str *rest, int least, int most, int *number) {
    struct tl_str digits = tl_take_run(rest, TL_DIGITS);
    if (digits.size == 0 || tl_decimal(digits) < least || tl_decimal(digits) > most) {
        return false;
    }
    *number = (int)tl_decimal(digits);
    return true;
}

/* CET or <+0530>. */
static bool take_abbreviation(struct tl_str *rest) {
    if (tl_take_one(rest, "<")) {
        return tl_take_run(rest, TL_LETTERS TL_DIGITS "+-").size > 0 && tl_take_one(rest, ">");
    }
    return tl_take_run(rest, TL_LETTERS).size > 0;
}

static bool take_time(struct tl_str *rest, int *time_s) {
    int sign = tl_take_one(rest, "+-") == '-' ? -1 : 1;
    int hours = 0;
    int minutes = 0;
    int seconds = 0;
    bool valid = take_number(rest, 0, CHANGE_HOURS_MAX, &hours) &&
                 (!tl_take_one(rest, ":") || take_number(rest, 0, 59, &minutes)) &&
                 (!tl_take_one(rest, ":") || take_number(rest, 0, 59, &seconds));
    *time_s = sign * (hours * HOUR_S + minutes * 60 + seconds);
    return valid;
}

/* POSIX counts westward. */
static bool take_offset(struct tl_str *rest, int *offset_s) {
    bool valid = take_time(rest, offset_s);
    *offset_s = -*offset_s;
    return valid;
}

static bool take_day(struct tl_str *rest, struct tl_yearly_change *change) {
    if (tl_take_one(rest, "M")) {
        change->form = TL_CHANGE_WEEKDAY;
        return take_number(rest, 1, 12, &change->month) && tl_take_one(rest, ".") &&
               take_number(rest, 1, 5, &change->week) && tl_take_one(rest, ".") &&
               take_number(rest, 0, 6, &change->day);
    }
    bool skips_leap_day = tl_take_one(rest, "J");
    change->form = skips_leap_day ? TL_CHANGE_DAY_WITHOUT_LEAP : TL_CHANGE_DAY;
    return take_number(rest, skips_leap_day, 365, &change->day);
}

static bool take_change(struct tl_str *rest, struct tl_yearly_change *change) {
    change->time_s = 2 * HOUR_S;
    return tl_take_one(rest, ",") && take_day(rest, change) &&
           (!tl_take_one(rest, "/") || take_time(rest, &change->time_s));
}

static bool take_summer(struct tl_str *rest, struct tl_zone_rule *rule) {
    rule->summer_s = rule->standard_s + HOUR_S;
    return take_abbreviation(rest) && rest->size > 0 &&
           (rest->data[0] == ',' || take_offset(rest, &rule->summer_s)) &&
           take_change(rest, &rule->start) && take_change(rest, &rule->end);
}

bool tl_zone_rule_parse(struct tl_str text, struct tl_zone_rule *rule) {
    *rule = (struct tl_zone_rule){0};
    if (!take_abbreviation(&text) || !take_offset(&text, &rule->standard_s)) {
        return false;
    }
    rule->summer_s = rule->standard_s;
    return (text.size == 0 || take_summer(&text, rule)) && text.size == 0 &&
           abs(rule->standard_s) <= TL_OFFSET_MAX_S && abs(rule->summer_s) <= TL_OFFSET_MAX_S;
}

/* `year` is after 1970. */
static int64_t day_of_change(const struct tl_yearly_change *change, int64_t year) {
    if (change->form != TL_CHANGE_WEEKDAY) {
        int64_t day = tl_day_of((struct tl_date){year, 1, 1}) + change->day;
        bool past_leap_day = change->day >= MARCH_FIRST && tl_days_in_month(year, 2) == 29;
        return change->form == TL_CHANGE_DAY ? day : day - 1 + past_leap_day;
    }
    int64_t first = tl_day_of((struct tl_date){year, change->month, 1});
    int later = (change->day - (int)((first + THURSDAY) % 7) + 7) % 7 + (change->week - 1) * 7;
    return first + (later < tl_days_in_month(year, change->month) ? later : later - 7);
}

int tl_zone_rule_offset_s(const struct tl_zone_rule *rule, tl_wide utc_s) {
    if (rule->summer_s == rule->standard_s) {
        return rule->standard_s;
    }
    /* Dates and weekdays repeat every 400 years. */
    const int64_t cycle_s = (int64_t)TL_DAYS_IN_400_YEARS * TL_DAY_S;
    int64_t like_s = (int64_t)(utc_s % cycle_s) + 2 * cycle_s;
    int64_t this_year = tl_date_of(like_s / TL_DAY_S).year;

    /* A year's change can fall a week outside it. Of two at one instant the second wins, which is
     * how summer time all year round is written. */
    const struct tl_yearly_change *changes[] = {&rule->start, &rule->end};
    const int before_s[] = {rule->standard_s, rule->summer_s};
    int64_t latest_s = INT64_MIN;
    int offset_s = rule->standard_s;
    for (int64_t year = this_year - 2; year <= this_year + 1; year++) {
        for (size_t i = 0; i < 2; i++) {
            int64_t at_s =
                day_of_change(changes[i], year) * TL_DAY_S + changes[i]->time_s - before_s[i];
            if (at_s <= like_s && at_s >= latest_s) {
                latest_s = at_s;
                offset_s = before_s[1 - i];
            }
        }
    }
    return offset_s;
}

#include "oracle/time/date.h"

#include <stdbool.h>

#include "base/number.h"

int tl_days_in_month(int64_t year, int month) {
    static const int days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    bool leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    return days[month - 1] + (month == 2 && leap);
}

static int64_t leap_years_before(int64_t year) {
    return tl_floor_div(year - 1, 4) - tl_floor_div(year - 1, 100) + tl_floor_div(year - 1, 400);
}

static int64_t first_day_of(int64_t year) {
    return (year - 1970) * 365 + leap_years_before(year) - leap_years_before(1970);
}

int64_t tl_day_of(struct tl_date date) {
    int64_t day = first_day_of(date.year) + date.day - 1;
    for (int month = 1; month < date.month; month++) {
        day += tl_days_in_month(date.year, month);
    }
    return day;
}

struct tl_date tl_date_of(int64_t day) {
    /* The average length of a year misses by at most one, so start one above. */
    struct tl_date date = {1971 + tl_floor_div(day * 400, TL_DAYS_IN_400_YEARS), 1, 1};
    while (first_day_of(date.year) > day) {
        date.year--;
    }
    date.day += (int)(day - first_day_of(date.year));
    while (date.day > tl_days_in_month(date.year, date.month)) {
        date.day -= tl_days_in_month(date.year, date.month);
        date.month++;
    }
    return date;
}

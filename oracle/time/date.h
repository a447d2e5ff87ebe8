/* The proleptic Gregorian calendar. Days are counted from 1970-01-01. */
#ifndef TL_ORACLE_TIME_DATE_H
#define TL_ORACLE_TIME_DATE_H

#include <stdint.h>

enum { TL_DAY_S = 86400, TL_DAYS_IN_400_YEARS = 146097 };

/* Within a trillion years of now, so that counting days does not overflow. */
struct tl_date {
    int64_t year;
    int month;
    int day;
};

int tl_days_in_month(int64_t year, int month);
int64_t tl_day_of(struct tl_date date);
struct tl_date tl_date_of(int64_t day);

#endif

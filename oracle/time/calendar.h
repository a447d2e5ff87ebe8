/* Clock timestamps as text, in the proleptic Gregorian calendar and without leap seconds.
 *
 * Years are numbered as in ISO 8601, so the one before 0001 is 0000. The C library's calendar is
 * not used: its years end at 32 bits, and it has one time zone for the whole process. */
#ifndef TL_ORACLE_TIME_CALENDAR_H
#define TL_ORACLE_TIME_CALENDAR_H

#include "oracle/time/type.h"

/* The halves of tl_time_print() and tl_time_parse() for a clock `type`. */
struct tl_text tl_calendar_print(struct tl_time_type type, int64_t ticks);
bool tl_calendar_parse(struct tl_zones *zones, struct tl_time_type type, struct tl_str text,
                       int64_t *ticks, struct tl_fault *fault);

/* Fails with `out_of_range`, for a time that `type` cannot hold. */
bool tl_calendar_refuse_range(struct tl_time_type type, struct tl_str text, struct tl_fault *fault);

#endif

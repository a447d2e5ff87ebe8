/* The POSIX TZ string that ends a zone's file, such as "CET-1CEST,M3.5.0,M10.5.0/3". It governs
 * the times after the last listed transition. */
#ifndef TL_ORACLE_TIME_ZONE_RULE_H
#define TL_ORACLE_TIME_ZONE_RULE_H

#include <stdint.h>

#include "oracle/time/spelling.h"

/* Offsets are in seconds east of UTC. No place has ever been 16 hours from it. */
enum { TL_OFFSET_MAX_S = 16 * 3600 - 1 };

struct tl_yearly_change {
    enum { TL_CHANGE_WEEKDAY, TL_CHANGE_DAY, TL_CHANGE_DAY_WITHOUT_LEAP } form;
    int month;
    int week; /* 5 is the last */
    int day;  /* of the week from Sunday, or of the year */
    int time_s;
};

struct tl_zone_rule {
    int standard_s;
    int summer_s; /* equal to `standard_s` if nothing changes */
    struct tl_yearly_change start, end;
};

bool tl_zone_rule_parse(struct tl_str text, struct tl_zone_rule *rule);

int tl_zone_rule_offset_s(const struct tl_zone_rule *rule, tl_wide utc_s);

#endif

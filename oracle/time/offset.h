/* Offsets from UTC in timestamps: how they are written, and which one a written time means. */
#ifndef TL_ORACLE_TIME_OFFSET_H
#define TL_ORACLE_TIME_OFFSET_H

#include "oracle/time/type.h"

/* "+09", "+05:30" or "-00:44:30". */
struct tl_text tl_offset_print(int offset_s);

struct tl_local_time {
    struct tl_str text;   /* all of the timestamp, for messages */
    struct tl_str suffix; /* what follows its time: nothing, an offset, a zone, or both */
    tl_wide local_s;
};

/* With no suffix the time is in `home`, or in UTC if that is NULL. Fails with `invalid_argument`
 * unless the time names exactly one instant. */
bool tl_offset_resolve(struct tl_zones *zones, const struct tl_zone *home,
                       const struct tl_local_time *time, int *offset_s, struct tl_fault *fault);

#endif

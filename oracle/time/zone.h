/* A time zone, read from the bytes of its TZif file (RFC 8536).
 *
 * The C library's zones are not used: choosing one changes the whole process. */
#ifndef TL_ORACLE_TIME_ZONE_H
#define TL_ORACLE_TIME_ZONE_H

#include "oracle/time/zone_rule.h"

/* With a name alone, it is a zone whose data this machine lacks or has not looked for. */
struct tl_zone {
    const char *name;
    struct tl_zone_data *data; /* one block: release it with free() */
};

/* Returns NULL, or the cause as a phrase. Any bytes are safe. */
const char *tl_zone_decode(struct tl_str bytes, struct tl_zone_data **data);

/* How far east of UTC its clocks are at that instant. */
int tl_zone_offset_s(const struct tl_zone_data *data, tl_wide utc_s);

/* The offsets under which a zone's clocks show one local time: none if they skipped it, and
 * several if they were set back over it. */
struct tl_zone_readings {
    size_t count;
    int first_s;
    int last_s;
};

struct tl_zone_readings tl_zone_readings(const struct tl_zone_data *data, tl_wide local_s);

#endif

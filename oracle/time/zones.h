/* Time zones by name. Each is read once, and stays unchanged until the cache is freed. */
#ifndef TL_ORACLE_TIME_ZONES_H
#define TL_ORACLE_TIME_ZONES_H

#include "base/error.h"
#include "base/zoneinfo.h"
#include "oracle/time/zone.h"

/* Set `read` and zero the rest. With no reader, no zone has data. */
struct tl_zones {
    tl_zone_reader *read;
    struct tl_cached_zone *cached;
};

/* Z, UTC or GMT in any case, which need no data. */
bool tl_zone_is_utc(struct tl_str name);

/* A zone with data. Fails with `invalid_argument`, and looks again the next time. `zones` may be
 * NULL, and then has none. */
const struct tl_zone *tl_zones_find(struct tl_zones *zones, struct tl_str name,
                                    struct tl_fault *fault);

/* For a stored name, which must not fail: the zone lacks data until tl_zones_find() finds some. */
const struct tl_zone *tl_zones_keep(struct tl_zones *zones, struct tl_str name);

void tl_zones_free(struct tl_zones *zones);

#endif

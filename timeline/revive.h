/* Makes an old copy of the image safe to start a new cluster from. The cluster that it came from
 * went on for a time, and nothing that it may have issued then must be issued again. */
#ifndef TL_TIMELINE_REVIVE_H
#define TL_TIMELINE_REVIVE_H

#include "base/error.h"
#include "base/zoneinfo.h"
#include "timeline/image.h"

struct tl_census {
    size_t domains, timelines, collections, named_holds, open_writes, bindings;
};

/* Returns false if a row cannot be read. */
bool tl_census_take(const struct tl_image *image, struct tl_census *census);

#define TL_UNDATED INT64_MIN

struct tl_revival {
    int64_t now_ns;   /* by the wall clock */
    int64_t taken_ns; /* when the copy was current; or TL_UNDATED */
    /* Each is "domain=t": no timeline of that domain has returned more than t. */
    const char *const *floors;
    size_t floor_count;
    tl_zone_reader *read_zone;
};

/* Raises every oracle and the counters of ids, and puts one absent lease in the place of the leases
 * and graces. Other rows stay as they are.
 *
 * Appends lines for a person to `report`: where each domain resumes, or after a failure which ones
 * lack a floor. A failure leaves the image as it was. If a floor is refused, the `position` of the
 * fault says which, from 1. */
bool tl_revive(struct tl_image *image, const struct tl_revival *revival, struct tl_buf *report,
               struct tl_fault *fault);

#endif

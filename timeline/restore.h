/* Makes an old copy of the image safe to start a new cluster from. The cluster that it came from
 * went on for a time, and nothing that it may have issued then must be issued again. */
#ifndef TL_TIMELINE_RESTORE_H
#define TL_TIMELINE_RESTORE_H

#include "base/error.h"
#include "base/zoneinfo.h"
#include "timeline/catalog/image.h"

struct tl_inventory {
    size_t domains, timelines, collections, named_holds, open_writes, bindings;
};

/* Returns false if a row cannot be read. */
bool tl_inventory_take(const struct tl_image *image, struct tl_inventory *inventory);

#define TL_UNDATED INT64_MIN

struct tl_restore_options {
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
bool tl_restore(struct tl_image *image, const struct tl_restore_options *options,
                struct tl_buf *report, struct tl_fault *fault);

#endif

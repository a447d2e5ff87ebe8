/* The frontiers of what a read names: a collection, or a whole schema at the cost of one. */
#ifndef TL_TIMELINE_CATALOG_TARGET_H
#define TL_TIMELINE_CATALOG_TARGET_H

#include "timeline/catalog/collection.h"

/* Looks up a read's list, and checks that it is in one domain. Constant collections are left out,
 * and `*domain` is NULL if there are no others. */
bool tl_targets_get(struct tl_call *call, struct tl_names names, struct tl_targets *targets,
                    struct tl_domain **domain);

/* The highest `since`, and the lowest upper - 1. */
int64_t tl_target_since(struct tl_target *target);
int64_t tl_target_latest(struct tl_engine *engine, struct tl_target *target);

/* Whether every upper is above `ts`. */
bool tl_target_is_readable(struct tl_engine *engine, struct tl_target *target, int64_t ts);

/* A collection whose own upper or open write keeps it from being read at `ts`; or NULL. Of a
 * schema, only those with an id of at most `newest` count. */
struct tl_collection *tl_target_laggard(struct tl_target *target, int64_t ts, uint64_t newest);

/* Whether an upper follows G. */
bool tl_target_is_tracked(struct tl_target *target);

/* A collection that the hold does not cover; or NULL. */
const struct tl_collection *tl_target_not_held_by(struct tl_target *target,
                                                  const struct tl_read_hold *hold);

/* Fails with `compacted` if `ts` is below the `since` of any. */
bool tl_targets_check_since(struct tl_call *call, struct tl_targets targets, int64_t ts);

/* How many members of the hold's schemas have an id of at most `newest`. */
size_t tl_hold_count_members(const struct tl_read_hold *hold, uint64_t newest);

#endif

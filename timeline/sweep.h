/* Moves every `since` as far as it may go, a few times a second and a slice at a time.
 *
 *     since = max(since, min(min(upper - 1, G) - RETAIN HISTORY, every hold on the collection))
 *
 * Doing this beside the requests is what lets a hold be taken and released in constant time. A
 * collection that has reached its own upper leaves the sweep until that upper moves. */
#ifndef TL_TIMELINE_SWEEP_H
#define TL_TIMELINE_SWEEP_H

#include "timeline/state.h"

#define TL_SWEEP_PERIOD_NS (200 * TL_MILLISECOND_NS)

void tl_sweep_start(struct tl_engine *engine);

/* Adding and removing a collection may be repeated. */
void tl_sweep_add_collection(struct tl_engine *engine, struct tl_collection *collection);
void tl_sweep_remove_collection(struct tl_engine *engine, struct tl_collection *collection);

void tl_sweep_add_timeline(struct tl_engine *engine, struct tl_timeline *timeline);
void tl_sweep_remove_timeline(struct tl_engine *engine, struct tl_timeline *timeline);

/* The highest `since` that RETAIN HISTORY allows, counting back from `frontier`. */
int64_t tl_sweep_retained(const struct tl_collection *collection, int64_t frontier);

/* No `since` may move in a domain in which a session of an earlier leader could bring back a hold.
 */
bool tl_sweep_is_suspended(const struct tl_domain *domain);

#endif

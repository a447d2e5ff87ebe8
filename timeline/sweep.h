/* Moves every `since` as far as it may go, a few times a second and a slice at a time.
 *
 *     since = max(since, min(min(upper - 1, G) - RETAIN HISTORY, every hold on the collection))
 *
 * Doing this beside the requests is what lets a hold be taken and released in constant time. A
 * collection that has reached its own upper leaves the sweep until that upper moves. */
#ifndef TL_TIMELINE_SWEEP_H
#define TL_TIMELINE_SWEEP_H

#include "timeline/catalog/state.h"

#define TL_SWEEP_PERIOD_NS (200 * TL_MILLISECOND_NS)

void tl_sweep_start(struct tl_engine *engine);

#endif

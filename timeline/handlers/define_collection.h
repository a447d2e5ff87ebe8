/* ALTER COLLECTION … REBUILT AT, for a collection that has lost its hold on its inputs. */
#ifndef TL_TIMELINE_HANDLERS_DEFINE_COLLECTION_H
#define TL_TIMELINE_HANDLERS_DEFINE_COLLECTION_H

#include "timeline/catalog/collection.h"

/* Adds its inputs to `inputs`. Fails if they could not be held once it is rebuilt at `since`. */
bool tl_view_plan_inputs(struct tl_call *call, const struct tl_collection *view, int64_t since,
                         struct tl_targets *inputs);

/* Makes it readable at the call's time and at nothing earlier, and holds its inputs again. */
bool tl_rebuild_view(struct tl_call *call, struct tl_collection *view);

#endif

/* ADVANCE and CLOSE COLLECTION, and `frontiers`. A call checks every report before it moves any. */
#ifndef TL_TIMELINE_HANDLERS_ADVANCE_H
#define TL_TIMELINE_HANDLERS_ADVANCE_H

#include "timeline/session/expr.h"

/* Reads an upper and gives its `latest`: the upper - 1, which with `through` is `expr` itself. */
bool tl_upper_resolve(struct tl_call *call, const struct tl_time_expr *expr, bool through,
                      struct tl_place place, int64_t *latest);

#endif

/* Something that a collection's `since` may not pass. */
#ifndef TL_TIMELINE_BOUND_H
#define TL_TIMELINE_BOUND_H

#include "timeline/collection.h"

/* The texts are in the engine's arena, or borrowed. */
struct tl_bound {
    const char *kind;
    const char *name;
    const char *holder;
    int64_t ts;
    int64_t held_since_ns;
};

/* explain_compaction.c: what it may compact to when nothing holds it, and G is `present`. */
struct tl_bound tl_own_bound(struct tl_engine *engine, const struct tl_collection *collection,
                             int64_t present);

#endif

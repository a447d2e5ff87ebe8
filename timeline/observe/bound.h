/* Something that a collection's `since` may not pass. */
#ifndef TL_TIMELINE_OBSERVE_BOUND_H
#define TL_TIMELINE_OBSERVE_BOUND_H

#include "timeline/catalog/collection.h"

/* The texts are in the engine's arena, or borrowed. */
struct tl_bound {
    const char *kind;
    const char *name;
    const char *holder;
    int64_t ts;
    int64_t held_since_ns;
};

/* What it may compact to when nothing holds it, and G is `present`. */
struct tl_bound tl_own_bound(struct tl_engine *engine, const struct tl_collection *collection,
                             int64_t present);

/* The lowest bound, in constant time. One that has no name of its own goes by its session's. */
struct tl_blocker {
    const char *kind;
    const char *name; /* or NULL */
};

struct tl_blocker tl_blocker_of(struct tl_engine *engine, const struct tl_collection *collection,
                                int64_t present);

#endif

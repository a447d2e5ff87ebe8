/* Who is behind a hold, in words. The texts are in the engine's arena, or borrowed. */
#ifndef TL_TIMELINE_SESSION_HOLDER_H
#define TL_TIMELINE_SESSION_HOLDER_H

#include "timeline/catalog/collection.h"

struct tl_holder_label {
    const char *kind;
    const char *name;
    const char *holder;         /* the session that has it or made it; or NULL */
    struct tl_session *session; /* that it ends with; or NULL */
    int64_t expires_ns;         /* by the engine's now_ns, or TL_NEVER */
};

struct tl_holder_label tl_holder_label(struct tl_engine *engine, const struct tl_read_hold *hold);

/* As the subject of a sentence: `timeline "dev"`, `a transaction of session 7`. */
const char *tl_holder_phrase(struct tl_engine *engine, const struct tl_read_hold *hold);

/* In the engine's arena. */
struct tl_holds {
    struct tl_read_hold **items;
    size_t count;
};

/* The holds on the collection, once each and the lowest first; or at least the lowest `most`. Those
 * of timelines are brought up to date, unless they have been since the engine's serial was `began`.
 */
struct tl_holds tl_holders_of(struct tl_engine *engine, const struct tl_collection *collection,
                              size_t most, uint64_t began);

/* The lowest hold that is up to date; or NULL. */
const struct tl_read_hold *tl_holder_lowest(struct tl_engine *engine,
                                            const struct tl_collection *collection);

#endif

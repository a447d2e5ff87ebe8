/* Dropping a collection or a time domain, and what becomes of everything that pointed at it.
 *
 * A drop that does not fit in one slice marks its object in the log. From then on it is finished
 * whatever happens, by the next leader if need be. */
#ifndef TL_TIMELINE_SESSION_DROP_H
#define TL_TIMELINE_SESSION_DROP_H

#include "timeline/catalog/collection.h"

struct tl_timeline;

struct tl_drop {
    struct tl_domain *domain;
    struct tl_collection *collection; /* or NULL for the whole domain */
    uint64_t session_id;              /* of the one that asked; or 0 */
    uint64_t serial;
    struct tl_timer job;
    struct tl_heap waits; /* the statements that wait for its end */
    LIST_ENTRY(tl_drop) in_engine;
};

/* Drops the collection, or for NULL the domain. The call waits if that takes more than a slice. */
void tl_drop_begin(struct tl_call *call, struct tl_domain *domain,
                   struct tl_collection *collection);

/* Marks the object, and has a job go on with it. Neither this nor tl_drop_free() touches the
 * journal. */
struct tl_drop *tl_drop_resume(struct tl_engine *engine, struct tl_domain *domain,
                               struct tl_collection *collection);
void tl_drop_free(struct tl_engine *engine, struct tl_drop *drop);

void tl_drop_timeline(struct tl_engine *engine, struct tl_timeline *timeline);

/* Or NULL. */
struct tl_collection *tl_domain_any_collection(const struct tl_domain *domain);

/* Of a hold on the collection's schema: whether that stood for it. */
static inline bool tl_hold_stands_for(const struct tl_read_hold *hold,
                                      const struct tl_collection *collection) {
    return hold->of_members && collection->id <= hold->newest;
}

#endif

/* Open writes: those that `next` began on collections with UPPER AUTO, and no one has finished. */
#ifndef TL_TIMELINE_CATALOG_WRITE_H
#define TL_TIMELINE_CATALOG_WRITE_H

#include "timeline/catalog/collection.h"

/* What is stored of a write, besides its collections. The first two fields are its key. */
struct tl_write_record {
    int64_t domain_id;
    int64_t first;
    int64_t count;
    int64_t opened_ns; /* by the engine's now_ns */
    int64_t served_ns; /* the same by its served_ns, from which WRITE TIMEOUT counts */
    uint64_t session;  /* it is orphaned once this one has ended */
    struct tl_write_token token;
    char *holder;
    bool cut; /* it has left one of its collections unfinished */
};

/* A write's place in one collection. */
struct tl_written {
    struct tl_heap_node node;
    struct tl_write *write;
    struct tl_collection *collection; /* NULL once that is dropped, or has timed the write out */
};

struct tl_write {
    struct tl_row row;
    struct tl_write_record record;
    UT_hash_handle hh, by_token;
    struct tl_named_write *named; /* or NULL */
    size_t open_count;            /* of `items`, those with a collection */
    size_t item_count;
    struct tl_written items[];
};

/* Touches no journal, and takes over `record.holder`. Every target has UPPER AUTO. */
struct tl_write *tl_write_add(struct tl_engine *engine, struct tl_write_record record,
                              struct tl_targets targets);

/* These return NULL if there is none. */
struct tl_write *tl_write_find(struct tl_engine *engine, const struct tl_domain *domain,
                               int64_t first);
struct tl_write *tl_write_lowest(const struct tl_collection *collection);

/* Ends it on all of its collections, logs that, and frees it. */
void tl_write_finish(struct tl_engine *engine, struct tl_write *write);

/* Fails with `in_use` if the collection has an open write. `or_else` ends the advice. */
bool tl_writes_check_none(struct tl_call *call, const struct tl_collection *collection,
                          const char *or_else);

/* Takes the collection out of the writes that have outlasted its WRITE TIMEOUT; or out of all.
 * They stop at the end of the slice. The second returns whether it is done. */
void tl_writes_expire(struct tl_engine *engine, struct tl_collection *collection);
bool tl_writes_leave_collection(struct tl_engine *engine, struct tl_collection *collection);

/* Frees them all, and tells no one. */
void tl_writes_free(struct tl_engine *engine);

#endif

/* Every collection, by name and in the order added.
 *
 * It is linear hashing as in base/hash.h, whose tables would take 72 bytes a collection for
 * these 36. */
#ifndef TL_TIMELINE_CATALOG_COLLECTION_INDEX_H
#define TL_TIMELINE_CATALOG_COLLECTION_INDEX_H

#include <sys/queue.h>

#include "timeline/api/request.h"

struct tl_collection;

struct tl_collection_index {
    TAILQ_HEAD(, tl_collection) all; /* through `in_index` */
    size_t count;
    struct tl_collection **buckets;
    unsigned bucket_count;
};

void tl_collection_index_init(struct tl_collection_index *index);
void tl_collection_index_free(struct tl_collection_index *index);

/* Its name must be free. */
void tl_collection_index_add(struct tl_collection_index *index, struct tl_collection *collection);
void tl_collection_index_remove(struct tl_collection_index *index,
                                struct tl_collection *collection);

/* Returns NULL if there is none. */
struct tl_collection *tl_collection_index_find(const struct tl_collection_index *index,
                                               struct tl_str name);

/* For a loop that is about to look up item `at` of a list: has the processor fetch what the next
 * few will need. In a large catalog a lookup is otherwise several cache misses, one after another.
 */
void tl_collection_index_prefetch(const struct tl_collection_index *index, struct tl_names names,
                                  size_t at);

#endif

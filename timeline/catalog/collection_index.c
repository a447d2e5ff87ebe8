#include "timeline/catalog/collection.h"

void tl_collection_index_init(struct tl_collection_index *index) {
    *index = (struct tl_collection_index){.buckets = tl_alloc(1, sizeof *index->buckets),
                                          .bucket_count = 1};
    TAILQ_INIT(&index->all);
}

void tl_collection_index_free(struct tl_collection_index *index) {
    free(index->buckets);
}

static struct tl_collection **bucket_of(const struct tl_collection_index *index, unsigned hash) {
    return &index->buckets[tl_hash_bucket(hash, index->bucket_count)];
}

static void push(struct tl_collection_index *index, struct tl_collection *collection) {
    struct tl_collection **bucket = bucket_of(index, collection->hash);
    collection->next_in_bucket = *bucket;
    *bucket = collection;
}

/* The array has room up to the next power of two. */
static void add_bucket(struct tl_collection_index *index) {
    unsigned added = index->bucket_count;
    if ((added & (added - 1)) == 0) {
        index->buckets = tl_resize(index->buckets, 2 * (size_t)added, sizeof *index->buckets);
    }
    struct tl_collection **split = bucket_of(index, added);
    struct tl_collection *next = *split;
    *split = index->buckets[index->bucket_count++] = NULL;
    for (struct tl_collection *each; (each = next) != NULL;) {
        next = each->next_in_bucket;
        push(index, each);
    }
}

void tl_collection_index_add(struct tl_collection_index *index, struct tl_collection *collection) {
    collection->hash = tl_hash(collection->name, strlen(collection->name));
    TAILQ_INSERT_TAIL(&index->all, collection, in_index);
    push(index, collection);
    if (++index->count > index->bucket_count) {
        add_bucket(index);
    }
}

void tl_collection_index_remove(struct tl_collection_index *index,
                                struct tl_collection *collection) {
    struct tl_collection **link = bucket_of(index, collection->hash);
    while (*link != collection) {
        link = &(*link)->next_in_bucket;
    }
    *link = collection->next_in_bucket;
    TAILQ_REMOVE(&index->all, collection, in_index);
    index->count--;
}

struct tl_collection *tl_collection_index_find(const struct tl_collection_index *index,
                                               struct tl_str name) {
    unsigned hash = tl_hash(name.data, name.size);
    struct tl_collection *each = *bucket_of(index, hash);
    while (each != NULL && (each->hash != hash || !tl_str_is(name, each->name))) {
        each = each->next_in_bucket;
    }
    return each;
}

void tl_collection_index_prefetch(const struct tl_collection_index *index, struct tl_names names,
                                  size_t at) {
    enum { STRIDE = 6, DEPTH = 3 };
    if (at + (size_t)STRIDE * DEPTH >= names.count) {
        return;
    }
    /* The nearer a name is, the further its chain is followed through what was fetched before. */
    for (size_t depth = 0; depth < DEPTH; depth++) {
        struct tl_str name = names.items[at + STRIDE * (DEPTH - depth)];
        struct tl_collection *const *bucket = bucket_of(index, tl_hash(name.data, name.size));
        __builtin_prefetch(bucket);
        const struct tl_collection *collection = depth > 0 ? *bucket : NULL;
        collection = depth > 1 && collection != NULL ? collection->next_in_bucket : collection;
        if (collection != NULL) {
            __builtin_prefetch(&collection->target);
            __builtin_prefetch(&collection->latest);
            __builtin_prefetch(&collection->next_in_bucket);
            __builtin_prefetch(collection->name);
        }
    }
}

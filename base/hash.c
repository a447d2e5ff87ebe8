#include "base/hash.h"

/* So that libtideline needs no further library. */
#define XXH_INLINE_ALL
#include <xxhash.h>

unsigned tl_hash(const void *key, size_t size) {
    return (unsigned)XXH3_64bits(key, size);
}

uint64_t tl_hash64(const void *key, size_t size, uint64_t seed) {
    return XXH3_64bits_withSeed(key, size, seed);
}

static void push(UT_hash_bucket *bucket, UT_hash_handle *handle) {
    handle->hh_prev = NULL;
    handle->hh_next = bucket->hh_head;
    if (bucket->hh_head != NULL) {
        bucket->hh_head->hh_prev = handle;
    }
    bucket->hh_head = handle;
    bucket->count++;
}

/* The array has room up to the next power of two. */
static void add_bucket(UT_hash_table *table) {
    unsigned added = table->num_buckets++;
    if ((added & (added - 1)) == 0) {
        table->buckets = tl_resize(table->buckets, 2 * (size_t)added, sizeof *table->buckets);
    }
    UT_hash_bucket *split = &table->buckets[tl_hash_bucket(added, added)];
    UT_hash_handle *next = split->hh_head;
    *split = table->buckets[added] = (UT_hash_bucket){0};
    for (UT_hash_handle *handle; (handle = next) != NULL;) {
        next = handle->hh_next;
        push(&table->buckets[tl_hash_bucket(handle->hashv, table->num_buckets)], handle);
    }
}

void tl_hash_insert(UT_hash_bucket *bucket, UT_hash_handle *handle) {
    push(bucket, handle);
    if (handle->tbl->num_items > handle->tbl->num_buckets) {
        add_bucket(handle->tbl);
    }
}

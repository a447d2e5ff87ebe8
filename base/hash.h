/* uthash, allocating as base/mem.h does: on its own it would exit without a word. Its own hash
 * takes over twice as long as XXH3 over a name. */
#ifndef TL_BASE_HASH_H
#define TL_BASE_HASH_H

#include <stdint.h>

#include "base/mem.h"

unsigned tl_hash(const void *key, size_t size);

/* The same on every machine and in every release, so it may be stored. Short keys that differ a
 * little collide under seeds that differ a little, so a seed should be a hash or a constant. */
uint64_t tl_hash64(const void *key, size_t size, uint64_t seed);

static inline uint64_t tl_hash_number(uint64_t number) {
    return tl_hash64("", 0, number);
}

#define HASH_FUNCTION(key, size, hash) ((hash) = tl_hash(key, size))
#define uthash_malloc(size) tl_resize(NULL, size, 1)
#define uthash_fatal(message) tl_assert_failed(message, __FILE__, __LINE__)

#include <uthash.h>

/* Every session has several tables, and most hold an item or two. */
#undef HASH_INITIAL_NUM_BUCKETS
#undef HASH_INITIAL_NUM_BUCKETS_LOG2
#define HASH_INITIAL_NUM_BUCKETS 2U
#define HASH_INITIAL_NUM_BUCKETS_LOG2 1U

/* uthash doubles a table in one step, which for a million items stops the loop for tens of
 * milliseconds. These two replace that with linear hashing, which adds one bucket at a time. */
#undef HASH_TO_BKT
#undef HASH_ADD_TO_BKT
#define HASH_TO_BKT(hash, count, index) ((index) = tl_hash_bucket(hash, count))
#define HASH_ADD_TO_BKT(bucket, field, handle, failed) tl_hash_insert(&(bucket), handle)

/* Those whose bucket is yet to be added are in the one that it will be split from. */
static inline unsigned tl_hash_bucket(unsigned hash, unsigned count) {
    unsigned mask = ~0U >> __builtin_clz(count);
    return hash & ((hash & mask) < count ? mask : mask >> 1);
}

void tl_hash_insert(UT_hash_bucket *bucket, UT_hash_handle *handle);

#endif

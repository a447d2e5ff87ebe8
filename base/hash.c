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

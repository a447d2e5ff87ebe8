/* uthash, allocating as base/mem.h does: on its own it would exit without a word. Its own hash
 * takes over twice as long as XXH3 over a name. */
#ifndef TL_BASE_HASH_H
#define TL_BASE_HASH_H

#include <stdint.h>

#include "base/mem.h"

unsigned tl_hash(const void *key, size_t size);

/* The same on every machine and in every release, so it may be stored. */
uint64_t tl_hash64(const void *key, size_t size, uint64_t seed);

#define HASH_FUNCTION(key, size, hash) ((hash) = tl_hash(key, size))
#define uthash_malloc(size) tl_resize(NULL, size, 1)
#define uthash_fatal(message) tl_assert_failed(message, __FILE__, __LINE__)

#include <uthash.h>

#endif

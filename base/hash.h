/* uthash, allocating as base/mem.h does. On its own it would exit without a word. */
#ifndef TL_BASE_HASH_H
#define TL_BASE_HASH_H

#include "base/mem.h"

#define uthash_malloc(size) tl_resize(NULL, size, 1)
#define uthash_fatal(message) tl_assert_failed(message, __FILE__, __LINE__)

#include <uthash.h>

#endif

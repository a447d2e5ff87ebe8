/* Allocation. Every queue and message has a bound, so running out of memory stops the process
 * with a message and no caller checks for NULL. Release with free(). */
#ifndef TL_BASE_MEM_H
#define TL_BASE_MEM_H

#include <stdarg.h>
#include <stdlib.h>

#include "base/check.h"
#include "base/str.h"

/* Zeroed. */
void *tl_alloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *tl_resize(void *block, size_t count, size_t size) __attribute__((returns_nonnull));

/* A NUL-terminated copy. */
char *tl_copy(struct tl_str text) __attribute__((returns_nonnull));

#define TL_NEW(type) ((type *)tl_alloc(1, sizeof(type)))

/* Memory that is released all at once. A zeroed arena is empty. */
struct tl_arena {
    struct tl_arena_block *blocks;
    size_t used; /* of the newest block */
};

/* Zeroed, and aligned for any type. */
void *tl_arena_alloc(struct tl_arena *arena, size_t count, size_t size)
    __attribute__((returns_nonnull));

/* Returns `items`, or a larger copy, with room for one more than `count`. `items` must have come
 * from this function, one element at a time, starting with NULL and 0. */
void *tl_arena_grow(struct tl_arena *arena, void *items, size_t count, size_t size)
    __attribute__((returns_nonnull));

/* These put a NUL after the text. */
struct tl_str tl_arena_copy(struct tl_arena *arena, struct tl_str text);
struct tl_str tl_arena_printf(struct tl_arena *arena, const char *format, ...) TL_PRINTF(2, 3);
struct tl_str tl_arena_vprintf(struct tl_arena *arena, const char *format, va_list arguments);

/* As tl_arena_printf(), for a caller that wants only the C string. */
const char *tl_arena_format(struct tl_arena *arena, const char *format, ...) TL_PRINTF(2, 3);

/* "list, item"; or `item` itself, if `list` is NULL or empty. For short lists. */
const char *tl_arena_listed(struct tl_arena *arena, const char *list, const char *item);

/* Forgets every allocation, and keeps one small block so that light use never calls malloc. */
void tl_arena_reset(struct tl_arena *arena);
/* Frees about `size` bytes of an arena that is done with. Returns whether that was all. */
bool tl_arena_free_some(struct tl_arena *arena, size_t size);

void tl_arena_free(struct tl_arena *arena);

#endif

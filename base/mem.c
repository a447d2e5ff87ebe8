#include "base/mem.h"

#include <stdalign.h>
#include <stdio.h>

#include "base/log.h"

enum { BLOCK_SIZE = 32 * 1024, FIRST_CAPACITY = 4 };

struct tl_arena_block {
    struct tl_arena_block *older;
    size_t size;
    alignas(max_align_t) char bytes[];
};

static void *or_stop(void *block, size_t count, size_t size) {
    if (block == NULL) {
        tl_log_and_abort("out of memory (%zu times %zu bytes)", count, size);
    }
    return block;
}

void *tl_alloc(size_t count, size_t size) {
    return or_stop(calloc(count > 0 ? count : 1, size > 0 ? size : 1), count, size);
}

void *tl_resize(void *block, size_t count, size_t size) {
    return or_stop(reallocarray(block, count > 0 ? count : 1, size), count, size);
}

char *tl_copy(struct tl_str text) {
    char *copy = tl_alloc(text.size + 1, 1);
    if (text.size > 0) {
        memcpy(copy, text.data, text.size);
    }
    return copy;
}

void *tl_arena_alloc(struct tl_arena *arena, size_t count, size_t size) {
    size_t total;
    TL_ASSERT(!__builtin_mul_overflow(count, size, &total) && total < (size_t)-1 / 2);
    total = (total + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
    if (arena->blocks == NULL || arena->blocks->size - arena->used < total) {
        size_t block_size = total > BLOCK_SIZE ? total : BLOCK_SIZE;
        struct tl_arena_block *block = tl_resize(NULL, sizeof *block + block_size, 1);
        block->older = arena->blocks;
        block->size = block_size;
        arena->blocks = block;
        arena->used = 0;
    }
    char *start = arena->blocks->bytes + arena->used;
    arena->used += total;
    return memset(start, 0, total);
}

void *tl_arena_grow(struct tl_arena *arena, void *items, size_t count, size_t size) {
    if (count == 0) {
        return tl_arena_alloc(arena, FIRST_CAPACITY, size);
    }
    bool full = count >= FIRST_CAPACITY && (count & (count - 1)) == 0;
    return full ? memcpy(tl_arena_alloc(arena, 2 * count, size), items, count * size) : items;
}

struct tl_str tl_arena_copy(struct tl_arena *arena, struct tl_str text) {
    char *copy = tl_arena_alloc(arena, text.size + 1, 1);
    if (text.size > 0) {
        memcpy(copy, text.data, text.size);
    }
    return (struct tl_str){copy, text.size};
}

struct tl_str tl_arena_vprintf(struct tl_arena *arena, const char *format, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    int size = vsnprintf(NULL, 0, format, again);
    va_end(again);
    TL_ASSERT(size >= 0);
    char *text = tl_arena_alloc(arena, (size_t)size + 1, 1);
    vsnprintf(text, (size_t)size + 1, format, arguments);
    return (struct tl_str){text, (size_t)size};
}

struct tl_str tl_arena_printf(struct tl_arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    struct tl_str text = tl_arena_vprintf(arena, format, arguments);
    va_end(arguments);
    return text;
}

const char *tl_arena_format(struct tl_arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *text = tl_arena_vprintf(arena, format, arguments).data;
    va_end(arguments);
    return text;
}

const char *tl_arena_listed(struct tl_arena *arena, const char *list, const char *item) {
    return list == NULL || *list == '\0' ? item : tl_arena_format(arena, "%s, %s", list, item);
}

void tl_arena_reset(struct tl_arena *arena) {
    while (arena->blocks != NULL &&
           (arena->blocks->older != NULL || arena->blocks->size > BLOCK_SIZE)) {
        struct tl_arena_block *block = arena->blocks;
        arena->blocks = block->older;
        free(block);
    }
    arena->used = 0;
}

bool tl_arena_free_some(struct tl_arena *arena, size_t size) {
    for (size_t freed = 0; arena->blocks != NULL && freed < size;) {
        struct tl_arena_block *block = arena->blocks;
        arena->blocks = block->older;
        freed += block->size;
        free(block);
    }
    return arena->blocks == NULL;
}

void tl_arena_free(struct tl_arena *arena) {
    tl_arena_reset(arena);
    free(arena->blocks);
    arena->blocks = NULL;
}

#include "protocol/base/arena.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#ifndef __has_feature /* clang's way to ask, which gcc has only from version 14 */
#define __has_feature(name) 0
#endif

/* Under AddressSanitizer every allocation has its own block, so that overruns are seen. */
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
enum {
    SMALLEST_BLOCK = 0,
    LARGEST_BLOCK = 1
};
#else
enum {
    SMALLEST_BLOCK = 4000,
    LARGEST_BLOCK = 64000
};
#endif
enum {
    FIRST_LIST_CAPACITY = 4
};

struct arena_block {
    struct arena_block *next;
    void *adopted;
    size_t used;
    size_t capacity;
    alignas(max_align_t) uint8_t bytes[];
};

void arena_deinit(struct arena *arena)
{
    while (arena->blocks) {
        struct arena_block *block = arena->blocks;
        arena->blocks = block->next;
        free(block->adopted);
        free(block);
    }
    *arena = (struct arena){.limit = arena->limit};
}

void arena_clear(struct arena *arena)
{
    struct arena_block *kept = arena->blocks;
    if (!kept || kept->adopted || kept->capacity > LARGEST_BLOCK) {
        arena_deinit(arena);
        return;
    }
    arena->blocks = kept->next;
    arena_deinit(arena);
    *kept = (struct arena_block){.capacity = kept->capacity};
    arena->blocks = kept;
    arena->allocated = kept->capacity;
}

static struct arena_block *add_block(struct arena *arena, size_t capacity)
{
    bool allowed = !arena->limit || arena->allocated + capacity <= arena->limit;
    struct arena_block *block = allowed ? malloc(sizeof *block + capacity) : NULL;
    if (!block) {
        arena->failed = true;
        return NULL;
    }
    *block = (struct arena_block){.next = arena->blocks, .capacity = capacity};
    arena->blocks = block;
    arena->allocated += capacity;
    return block;
}

void *arena_alloc(struct arena *arena, size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 4) {
        arena->failed = true;
        return NULL;
    }
    struct arena_block *block = arena->blocks;
    size_t start = block ? (block->used + alignof(max_align_t) - 1) & -alignof(max_align_t) : 0;
    if (!block || start + bytes > block->capacity) {
        size_t usual = MIN(arena->allocated + SMALLEST_BLOCK, (size_t)LARGEST_BLOCK);
        block = add_block(arena, MAX(bytes, usual));
        start = 0;
    }
    if (!block)
        return NULL;
    block->used = start + bytes;
    return memset(block->bytes + start, 0, bytes);
}

char *arena_text(struct arena *arena, struct slice bytes)
{
    char *copy = bytes.data ? arena_alloc(arena, bytes.size + 1, 1) : NULL;
    return copy ? memcpy(copy, bytes.data, bytes.size) : NULL;
}

struct slice arena_copy(struct arena *arena, struct slice bytes)
{
    const char *copy = arena_text(arena, bytes);
    return copy ? (struct slice){(const uint8_t *)copy, bytes.size} : SLICE_NULL;
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *text = size < 0 ? NULL : arena_alloc(arena, (size_t)size + 1, 1);
    if (!text)
        return NULL;
    va_start(arguments, format);
    vsnprintf(text, (size_t)size + 1, format, arguments);
    va_end(arguments);
    return text;
}

struct slice arena_adopt(struct arena *arena, struct buffer *buffer)
{
    struct arena_block *block = buffer->failed ? NULL : add_block(arena, 0);
    if (!block) {
        arena->failed = true;
        buffer_deinit(buffer);
        return SLICE_NULL;
    }
    if (block->next) { /* keep the block with free room first */
        arena->blocks = block->next;
        block->next = arena->blocks->next;
        arena->blocks->next = block;
    }
    struct slice bytes = buffer_slice(buffer);
    block->adopted = buffer->data;
    arena->adopted += buffer->size;
    *buffer = (struct buffer){0};
    return bytes;
}

void arena_absorb(struct arena *arena, struct arena *other)
{
    struct arena_block **end = &arena->blocks;
    while (*end)
        end = &(*end)->next;
    *end = other->blocks;
    arena->allocated += other->allocated;
    arena->adopted += other->adopted;
    arena->failed |= other->failed;
    *other = (struct arena){.limit = other->limit};
}

bool arena_append(struct arena *arena, void *items_at, size_t *count, const void *item, size_t size)
{
    if (!arena_make_room(arena, items_at, *count, size))
        return false;
    uint8_t *items;
    memcpy(&items, items_at, sizeof items);
    memcpy(items + (*count)++ * size, item, size);
    return true;
}

/* A pushed list's capacity is implied by its count: the next power of two. */
bool arena_make_room(struct arena *arena, void *items_at, size_t count, size_t size)
{
    bool full = count == 0 || (count >= FIRST_LIST_CAPACITY && (count & (count - 1)) == 0);
    void *items;
    memcpy(&items, items_at, sizeof items);
    if (!full) {
        memset((uint8_t *)items + count * size, 0, size);
        return true;
    }
    void *grown = arena_alloc(arena, count ? count * 2 : FIRST_LIST_CAPACITY, size);
    if (!grown)
        return false;
    if (count)
        memcpy(grown, items, count * size);
    memcpy(items_at, &grown, sizeof grown);
    return true;
}

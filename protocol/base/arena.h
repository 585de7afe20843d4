/*
 * Many allocations with one lifetime: a request, a route table, a schema. A zeroed arena is ready.
 * Memory comes zeroed. An allocation that fails gives NULL and sticks in `failed`.
 */
#pragma once

#include "protocol/base/buffer.h"

struct arena {
    struct arena_block *blocks;
    size_t allocated; /* bytes taken from malloc */
    size_t adopted;   /* bytes taken over from buffers */
    size_t limit;     /* on `allocated`; 0 for none */
    bool failed;
};

/* Frees everything. The arena is then ready again, with the same limit. */
void arena_deinit(struct arena *arena);
/* The same, but keeps one block of a usual size, so that repeated small uses allocate nothing. */
void arena_clear(struct arena *arena);

MUST_USE void *arena_alloc(struct arena *arena, size_t count, size_t size);
#define ARENA_NEW(arena, type, count) ((type *)arena_alloc((arena), (count), sizeof(type)))

/* Copies are followed by a NUL. A null slice stays null, and a failure gives null. */
MUST_USE struct slice arena_copy(struct arena *arena, struct slice bytes);
MUST_USE char *arena_text(struct arena *arena, struct slice bytes);
MUST_USE char *arena_printf(struct arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);

/* Moves a buffer's bytes into the arena without copying. Null if the buffer had failed. */
MUST_USE struct slice arena_adopt(struct arena *arena, struct buffer *buffer);

/* Makes all that `other` holds live as long as `arena`. `other` is left empty. */
void arena_absorb(struct arena *arena, struct arena *other);

/*
 * Appends a zeroed element to a list (a struct with `items` and `count`) and returns it, or NULL.
 * The list must be empty or made by ARENA_PUSH alone. Earlier elements may move.
 */
#define ARENA_PUSH(arena, list)                                                          \
    (arena_make_room((arena), &(list).items, (size_t)(list).count, sizeof *(list).items) \
         ? &(list).items[(list).count++]                                                 \
         : NULL)
MUST_USE bool arena_make_room(struct arena *arena, void *items_at, size_t count, size_t size);

/* The same, for an element that exists already. A caller may leave the check to `failed`. */
#define ARENA_APPEND(arena, list, ...)                  \
    arena_append((arena), &(list).items, &(list).count, \
                 (__typeof__(*(list).items)[]){__VA_ARGS__}, sizeof *(list).items)
bool arena_append(struct arena *arena, void *items_at, size_t *count, const void *item,
                  size_t size);

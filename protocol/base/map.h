/* A hash table from borrowed byte strings to pointers. A zeroed map is empty and ready. */
#pragma once

#include "protocol/base/common.h"
#include "protocol/base/slice.h"

struct map_entry {
    struct slice key; /* must outlive the entry */
    void *value;      /* NULL in an unused entry */
};

struct map {
    struct map_entry *entries;
    size_t capacity;
    size_t count;
};

void map_deinit(struct map *map);
void *map_get(const struct map *map, struct slice key);
/* Adds or replaces. `value` is not NULL. False when out of memory. */
MUST_USE bool map_put(struct map *map, struct slice key, void *value);
/* Returns the value that was there, or NULL. */
void *map_remove(struct map *map, struct slice key);
/* Walks the values in no order: start `*position` at 0, and stop at NULL. */
void *map_next(const struct map *map, size_t *position);

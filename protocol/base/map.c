#include "protocol/base/map.h"

#include <stdlib.h>

enum {
    FIRST_CAPACITY = 16
};

void map_deinit(struct map *map)
{
    free(map->entries);
    *map = (struct map){0};
}

static size_t home_of(const struct map *map, struct slice key)
{
    uint64_t hash = slice_hash(key);
    return (hash ^ (hash >> 32)) & (map->capacity - 1);
}

/* The key's entry, or the unused one where it would go. */
static struct map_entry *probe(const struct map *map, struct slice key)
{
    size_t at = home_of(map, key);
    while (map->entries[at].value && !slice_equal(map->entries[at].key, key))
        at = (at + 1) & (map->capacity - 1);
    return &map->entries[at];
}

void *map_get(const struct map *map, struct slice key)
{
    return map->count ? probe(map, key)->value : NULL;
}

static bool grow(struct map *map)
{
    struct map grown = {.capacity = MAX(map->capacity * 2, FIRST_CAPACITY), .count = map->count};
    grown.entries = calloc(grown.capacity, sizeof *grown.entries);
    if (!grown.entries)
        return false;
    for (size_t i = 0; i < map->capacity; i++) {
        if (map->entries[i].value)
            *probe(&grown, map->entries[i].key) = map->entries[i];
    }
    free(map->entries);
    *map = grown;
    return true;
}

bool map_put(struct map *map, struct slice key, void *value)
{
    if (map->count * 2 >= map->capacity && !grow(map))
        return false;
    struct map_entry *entry = probe(map, key);
    map->count += !entry->value;
    *entry = (struct map_entry){key, value};
    return true;
}

void *map_remove(struct map *map, struct slice key)
{
    struct map_entry *entry = map->count ? probe(map, key) : NULL;
    if (!entry || !entry->value)
        return NULL;
    void *value = entry->value;
    entry->value = NULL;
    map->count--;
    /* Entries that probed past the hole would no longer be found: place them again. */
    size_t mask = map->capacity - 1;
    for (size_t at = ((size_t)(entry - map->entries) + 1) & mask; map->entries[at].value;
         at = (at + 1) & mask) {
        struct map_entry moved = map->entries[at];
        map->entries[at].value = NULL;
        *probe(map, moved.key) = moved;
    }
    return value;
}

void *map_next(const struct map *map, size_t *position)
{
    while (*position < map->capacity) {
        void *value = map->entries[(*position)++].value;
        if (value)
            return value;
    }
    return NULL;
}

#include "protocol/messages/partition_map.h"

#define MIXER 0x9e3779b97f4a7c15U

enum {
    FIRST_CAPACITY = 32
};

struct partition_entry {
    uint64_t hash;
    struct slice topic;
    int32_t partition;
    void *value; /* NULL in an unused entry */
};

/* The arena's address is a seed, so that a peer can't choose partitions that all collide. */
static struct partition_entry key_of(const struct partition_map *map, struct slice topic,
                                     int32_t partition)
{
    uint64_t hash = (slice_hash(topic) + (uintptr_t)map->arena + (uint32_t)partition) * MIXER;
    hash = (hash ^ hash >> 32) * MIXER;
    return (struct partition_entry){hash >> 32, topic, partition, NULL};
}

/* The key's entry, or the unused one where it would go. */
static struct partition_entry *probe(const struct partition_map *map,
                                     const struct partition_entry *key)
{
    for (size_t at = key->hash;; at++) {
        struct partition_entry *entry = &map->entries[at & (map->capacity - 1)];
        if (!entry->value || (entry->hash == key->hash && entry->partition == key->partition &&
                              slice_equal(entry->topic, key->topic)))
            return entry;
    }
}

void *partition_map_get(const struct partition_map *map, struct slice topic, int32_t partition)
{
    struct partition_entry key = key_of(map, topic, partition);
    return map->count ? probe(map, &key)->value : NULL;
}

static bool grow(struct partition_map *map)
{
    struct partition_map grown = *map;
    grown.capacity = MAX(map->capacity * 4, FIRST_CAPACITY);
    grown.entries = ARENA_NEW(map->arena, struct partition_entry, grown.capacity);
    if (!grown.entries)
        return false;
    for (size_t i = 0; i < map->capacity; i++) {
        if (map->entries[i].value)
            *probe(&grown, &map->entries[i]) = map->entries[i];
    }
    *map = grown;
    return true;
}

bool partition_map_add(struct partition_map *map, struct slice topic, int32_t partition,
                       void *value)
{
    if (map->count * 2 >= map->capacity && !grow(map))
        return false;
    struct partition_entry key = key_of(map, topic, partition);
    struct partition_entry *entry = probe(map, &key);
    if (entry->value)
        return false;
    *entry = key;
    entry->value = value;
    map->count++;
    return true;
}

/*
 * Most messages list partitions under topics, and a reply need not keep the request's order. These
 * build such lists, and find the caller's own record of each partition in a reply.
 */
#pragma once

#include "protocol/base/arena.h"
#include "protocol/base/uuid.h"

/* What a decoded message calls a topic: its name, or its id in the versions that have no name. */
#define TOPIC_KEY(topic) ((topic)->name.data ? (topic)->name : uuid_slice(&(topic)->topic_id))

/*
 * The last of `topics` if it has this name, or else a new one after it; NULL when out of memory.
 * Partitions that are added one by one thus keep their order.
 */
#define TOPIC_AT_END(arena, topics, topic_name)                            \
    (((topics).items && (topics).count &&                                  \
      slice_equal((topics).items[(topics).count - 1].name, topic_name)) || \
             ARENA_APPEND(arena, topics, {.name = (topic_name)})           \
         ? &(topics).items[(topics).count - 1]                             \
         : NULL)

/* Lives in an arena, and borrows the topics' keys. Set `arena`, and zero the rest. */
struct partition_map {
    struct arena *arena;
    struct partition_entry *entries;
    size_t capacity;
    size_t count;
};

void *partition_map_get(const struct partition_map *map, struct slice topic, int32_t partition);
/* False if the partition is there already, or when out of memory. `value` is not NULL. */
bool partition_map_add(struct partition_map *map, struct slice topic, int32_t partition,
                       void *value);

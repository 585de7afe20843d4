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
 * Appends a zeroed element to the `partitions` of the last of `topics`, after adding a topic if the
 * last has another name. `added` is set to the element, or to NULL when out of memory.
 */
#define ADD_PARTITION(arena, topics, topic_name, added)                  \
    do {                                                                 \
        __typeof__((topics).items) last =                                \
            (topics).count ? &(topics).items[(topics).count - 1] : NULL; \
        if (!last || !slice_equal(last->name, topic_name))               \
            last = ARENA_PUSH(arena, topics);                            \
        if (last)                                                        \
            last->name = (topic_name);                                   \
        (added) = last ? ARENA_PUSH(arena, last->partitions) : NULL;     \
    } while (0)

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

#include "protocol/base/memo.h"

#include <stdalign.h>
#include <stdlib.h>

/* The map knows an entry by a hash of its key. The key's two parts follow the value. */
struct entry {
    uint64_t hash;
    size_t bytes;
    struct slice first, second;
    alignas(max_align_t) uint8_t value[];
};

static uint64_t hash_of(struct slice first, struct slice second)
{
    return slice_hash(first) * 31 + slice_hash(second);
}

void *memo_get(const struct memo *memo, struct slice first, struct slice second)
{
    uint64_t hash = hash_of(first, second);
    struct entry *entry = map_get(&memo->entries, SLICE_OVER(hash));
    bool found = entry && slice_equal(entry->first, first) && slice_equal(entry->second, second);
    return found ? entry->value : NULL;
}

void memo_forget(struct memo *memo, struct slice first, struct slice second)
{
    if (!memo_get(memo, first, second))
        return;
    uint64_t hash = hash_of(first, second);
    struct entry *entry = map_remove(&memo->entries, SLICE_OVER(hash));
    memo->bytes -= entry->bytes;
    free(entry);
}

static struct slice copy_to(uint8_t *at, struct slice bytes)
{
    return (struct slice){bytes.size ? memcpy(at, bytes.data, bytes.size) : at, bytes.size};
}

void *memo_put(struct memo *memo, struct slice first, struct slice second, size_t size)
{
    memo_forget(memo, first, second);
    /* A peer can make two keys share a hash, and the caller may still hold the other's value. */
    uint64_t hash = hash_of(first, second);
    if (map_get(&memo->entries, SLICE_OVER(hash)))
        return NULL;
    size_t bytes = sizeof(struct entry) + size + first.size + second.size;
    struct entry *entry = calloc(1, bytes);
    if (!entry)
        return NULL;
    entry->hash = hash;
    entry->first = copy_to(entry->value + size, first);
    entry->second = copy_to(entry->value + size + first.size, second);
    entry->bytes = bytes;
    if (map_put(&memo->entries, SLICE_OVER(entry->hash), entry)) {
        memo->bytes += bytes;
        return entry->value;
    }
    free(entry);
    return NULL;
}

void memo_trim(struct memo *memo, size_t limit)
{
    if (memo->entries.count > limit || memo->bytes / 1024 > limit)
        memo_deinit(memo);
}

void memo_deinit(struct memo *memo)
{
    size_t position = 0;
    for (void *entry; (entry = map_next(&memo->entries, &position));)
        free(entry);
    map_deinit(&memo->entries);
    memo->bytes = 0;
}

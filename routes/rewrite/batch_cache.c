#include "routes/rewrite/batch_cache.h"

#include <pthread.h>
#include <stdlib.h>

enum {
    SLOT_COUNT = 128 * 1024, /* many for each usual batch in the ring, so that few collide */
    LARGEST_SHARE = 8,       /* of the ring, for one batch */
};

/* The batch's bytes follow it. */
struct entry {
    struct batch_key key;
    struct rewritten_batch batch;
};

/* Positions count every byte ever offered. The ring holds the last `ring_bytes` of them. */
struct slot {
    uint64_t position;
    uint32_t hash;
    bool is_stored;
};

struct batch_cache {
    pthread_mutex_t mutex;
    uint8_t *ring;
    size_t ring_bytes;
    uint64_t end;
    uint64_t store_until; /* one turn after readers were last seen to share */
    uint64_t hits;
    struct slot slots[SLOT_COUNT];
};

struct batch_cache *batch_cache_new(size_t ring_bytes)
{
    struct batch_cache *cache = calloc(1, sizeof *cache);
    uint8_t *ring = cache ? malloc(ring_bytes) : NULL;
    if (!ring) {
        free(cache);
        return NULL;
    }
    pthread_mutex_init(&cache->mutex, NULL);
    cache->ring = ring;
    cache->ring_bytes = ring_bytes;
    cache->end = ring_bytes + 1; /* so that a zeroed slot has expired */
    return cache;
}

void batch_cache_free(struct batch_cache *cache)
{
    if (!cache)
        return;
    pthread_mutex_destroy(&cache->mutex);
    free(cache->ring);
    free(cache);
}

static bool is_current(const struct batch_cache *cache, const struct slot *slot, uint64_t hash)
{
    return slot->hash == hash >> 32 && cache->end - slot->position <= cache->ring_bytes;
}

bool batch_cache_get(struct batch_cache *cache, const struct batch_key *key, size_t max_bytes,
                     struct rewritten_batch *batch, struct buffer *out)
{
    uint64_t hash = slice_hash(SLICE_OVER(*key));
    const struct slot *slot = &cache->slots[hash % SLOT_COUNT];
    pthread_mutex_lock(&cache->mutex);
    bool found = is_current(cache, slot, hash) && slot->is_stored;
    if (found) {
        const uint8_t *at = cache->ring + slot->position % cache->ring_bytes;
        struct entry entry;
        memcpy(&entry, at, sizeof entry);
        *batch = entry.batch;
        found = slice_equal(SLICE_OVER(entry.key), SLICE_OVER(*key)) && batch->size <= max_bytes &&
                buffer_reserve(out, batch->size);
        if (found) {
            buffer_append(out, at + sizeof entry, batch->size);
            cache->store_until = cache->end + cache->ring_bytes;
            cache->hits++;
        }
    }
    pthread_mutex_unlock(&cache->mutex);
    return found;
}

static void append(struct batch_cache *cache, struct slot *slot, const struct entry *entry,
                   const uint8_t *bytes)
{
    size_t size = sizeof *entry + entry->batch.size;
    size_t until_wrap = cache->ring_bytes - cache->end % cache->ring_bytes;
    cache->end += size > until_wrap ? until_wrap : 0;
    slot->position = cache->end;
    slot->is_stored = cache->end < cache->store_until;
    if (slot->is_stored) {
        uint8_t *at = cache->ring + cache->end % cache->ring_bytes;
        memcpy(at, entry, sizeof *entry);
        memcpy(at + sizeof *entry, bytes, entry->batch.size);
    }
    cache->end += size;
}

void batch_cache_offer(struct batch_cache *cache, const struct batch_key *key,
                       const struct rewritten_batch *batch, const uint8_t *bytes)
{
    if (batch->size > cache->ring_bytes / LARGEST_SHARE)
        return;
    uint64_t hash = slice_hash(SLICE_OVER(*key));
    struct slot *slot = &cache->slots[hash % SLOT_COUNT];
    pthread_mutex_lock(&cache->mutex);
    bool is_repeat = is_current(cache, slot, hash);
    if (is_repeat)
        cache->store_until = cache->end + cache->ring_bytes;
    /* Another thread may have rewritten it at the same time. */
    if (!is_repeat || !slot->is_stored) {
        slot->hash = (uint32_t)(hash >> 32);
        append(cache, slot, &(struct entry){*key, *batch}, bytes);
    }
    pthread_mutex_unlock(&cache->mutex);
}

uint64_t batch_cache_hits(struct batch_cache *cache)
{
    pthread_mutex_lock(&cache->mutex);
    uint64_t hits = cache->hits;
    pthread_mutex_unlock(&cache->mutex);
    return hits;
}

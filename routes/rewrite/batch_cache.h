/*
 * Rewritten batches, so that groups which read the same records at about the same time pay for the
 * codec once. A reader can only look up a batch that the broker has just sent to it, so the cache
 * grants nothing. Any thread may use it.
 *
 * Batches lie in a ring, and the oldest is overwritten. Until some batch is offered twice within
 * one turn of the ring, only their hashes are kept: a lone reader pays for no copy and no memory.
 */
#pragma once

#include "protocol/base/uuid.h"
#include "protocol/records/batch.h"

enum {
    BATCH_CACHE_BYTES = 64 * 1024 * 1024
};

/* All that a rewritten batch depends on. It has no padding, and is compared as bytes. */
struct batch_key {
    uint64_t table_hash;
    struct uuid topic_id, source_id;
    int32_t slot, partition;
    uint8_t header[BATCH_HEADER_BYTES]; /* the source batch's, with its offsets, size and CRC */
    uint8_t zstd_allowed;
    uint8_t zeros[2];
};

struct rewritten_batch {
    size_t size; /* 0 if every record was filtered out */
    int64_t records_sent, records_filtered;
    int64_t sent_offset; /* just after the last record sent */
    int64_t newest_timestamp_ms;
};

struct batch_cache;

MUST_USE struct batch_cache *batch_cache_new(size_t ring_bytes);
void batch_cache_free(struct batch_cache *cache);

/* Appends the batch to `out`, if it is here and has at most `max_bytes`. */
MUST_USE bool batch_cache_get(struct batch_cache *cache, const struct batch_key *key,
                              size_t max_bytes, struct rewritten_batch *batch, struct buffer *out);
void batch_cache_offer(struct batch_cache *cache, const struct batch_key *key,
                       const struct rewritten_batch *batch, const uint8_t *bytes);

/* How many lookups have succeeded. */
uint64_t batch_cache_hits(struct batch_cache *cache);

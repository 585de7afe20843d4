/*
 * Reading record batches of format 2, the only one since Kafka 0.11:
 *
 *     struct cursor batches = cursor_over(bytes);
 *     while (batch_read(&batches, &batch, error) == BATCH_WHOLE) {
 *         if (!batch_verify(&batch, error) || !record_reader_open(&reader, &batch, codecs, error))
 *             ...
 *         while (record_read(&reader, &record))
 *             ...
 *         if (reader.bytes.failed)
 *             ...
 *     }
 */
#pragma once

#include "protocol/base/cursor.h"
#include "protocol/records/codec.h"

enum {
    BATCH_HEADER_BYTES = 61,
    BATCH_MAGIC = 2,
    BATCH_LENGTH_STARTS_AT = 12, /* the length counts the bytes from here on */
    BATCH_CRC_STARTS_AT = 21,    /* and the CRC covers those from here on */
};

enum batch_attribute {
    BATCH_CODEC_BITS = 0x07,
    BATCH_LOG_APPEND_TIME = 0x08,
    BATCH_TRANSACTIONAL = 0x10,
    BATCH_CONTROL = 0x20,
};

struct batch {
    struct slice bytes; /* the whole batch, header included */
    int64_t base_offset;
    int64_t last_offset; /* compaction may have removed the records at either end */
    int32_t leader_epoch;
    uint32_t crc;
    int16_t attributes;
    int64_t base_timestamp_ms;
    int64_t max_timestamp_ms;
    int64_t producer_id;
    int32_t record_count;
};

enum batch_status {
    BATCH_WHOLE,
    BATCH_END,     /* no bytes are left, or only a batch that was cut off */
    BATCH_INVALID, /* also for the older message formats */
};

/* Reads the header only. The cursor moves only past a whole batch. */
MUST_USE enum batch_status batch_read(struct cursor *batches, struct batch *batch,
                                      struct error *error);
/* Checks the CRC. */
MUST_USE bool batch_verify(const struct batch *batch, struct error *error);

static inline enum codec batch_codec(const struct batch *batch)
{
    return (enum codec)(batch->attributes & BATCH_CODEC_BITS);
}

/* A record's headers, still encoded. */
struct headers {
    int32_t count;
    struct slice bytes;
};

struct header {
    struct slice name;
    struct slice value;
};

struct record {
    int64_t offset;
    int64_t timestamp_ms; /* the one a consumer sees: the batch's, under LogAppendTime */
    struct slice key;
    /* Written before the value, so that a new frame needs no copy of the body. Empty when read. */
    struct slice value_prefix;
    struct slice value;
    struct headers headers;
};

/* A copy of a reader is a bookmark. */
struct record_reader {
    const struct batch *batch;
    struct cursor bytes; /* `failed` after a malformed record */
    int32_t records_left;
    int64_t previous_delta;
};

/* The records last as long as the batch's bytes, and until `codecs` next decompresses. */
MUST_USE bool record_reader_open(struct record_reader *reader, const struct batch *batch,
                                 struct codecs *codecs, struct error *error);

/* A key, a value or half a header: a length, which is -1 for null, and the bytes. */
static inline struct slice record_field_read(struct cursor *cursor)
{
    int64_t size = cursor_varint(cursor);
    return size == -1 ? SLICE_NULL : cursor_take(cursor, (size_t)size);
}

/* Walks `cursor_over(headers.bytes)`. False at the end. */
static inline bool header_read(struct cursor *headers, struct header *header)
{
    if (cursor_left(headers) == 0)
        return false;
    header->name = record_field_read(headers);
    header->value = record_field_read(headers);
    return !headers->failed;
}

/* Whether the bytes are exactly `count` headers. */
bool headers_valid(struct headers headers);

/* False at the end, and at a malformed record. Offsets are sure to rise and stay in the batch. */
static inline bool record_read(struct record_reader *reader, struct record *record)
{
    if (reader->records_left == 0) {
        if (cursor_left(&reader->bytes) > 0)
            cursor_fail(&reader->bytes);
        return false;
    }
    const struct batch *batch = reader->batch;
    struct cursor fields = cursor_over(record_field_read(&reader->bytes));
    cursor_int8(&fields); /* attributes, of which none is defined */
    uint64_t timestamp_delta = (uint64_t)cursor_varint(&fields);
    int64_t delta = cursor_varint(&fields);
    record->key = record_field_read(&fields);
    record->value_prefix = SLICE_NULL;
    record->value = record_field_read(&fields);
    record->headers.count = (int32_t)cursor_varint(&fields);
    record->headers.bytes = cursor_rest(&fields);

    bool has_headers = record->headers.count != 0 || record->headers.bytes.size != 0;
    if (fields.failed || delta <= reader->previous_delta ||
        delta > batch->last_offset - batch->base_offset ||
        (has_headers && !headers_valid(record->headers))) {
        cursor_fail(&reader->bytes);
        return false;
    }
    record->offset = batch->base_offset + delta;
    record->timestamp_ms = batch->attributes & BATCH_LOG_APPEND_TIME
                               ? batch->max_timestamp_ms
                               : (int64_t)((uint64_t)batch->base_timestamp_ms + timestamp_delta);
    reader->previous_delta = delta;
    reader->records_left--;
    return true;
}

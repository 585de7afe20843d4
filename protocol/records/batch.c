#include "protocol/records/batch.h"

#include "protocol/records/checksum.h"

static enum batch_status invalid(struct error *error, const char *cause)
{
    error_set(error, "a record batch has %s", cause);
    return BATCH_INVALID;
}

enum batch_status batch_read(struct cursor *batches, struct batch *batch, struct error *error)
{
    /* All three formats agree on where the offset, the length and the format's number are. */
    struct cursor header = *batches;
    batch->base_offset = cursor_int64(&header);
    int32_t length = cursor_int32(&header);
    batch->leader_epoch = cursor_int32(&header);
    int8_t magic = cursor_int8(&header);
    if (header.failed)
        return BATCH_END;
    if (length > 0 && (size_t)length + BATCH_LENGTH_STARTS_AT > cursor_left(batches))
        return BATCH_END;
    if (magic != BATCH_MAGIC) {
        error_set(error,
                  "the records are in message format %d; only format 2 (Kafka 0.11 and "
                  "later) is supported",
                  magic);
        return BATCH_INVALID;
    }
    if (length < BATCH_HEADER_BYTES - BATCH_LENGTH_STARTS_AT)
        return invalid(error, "an impossible length");

    batch->crc = (uint32_t)cursor_int32(&header);
    batch->attributes = cursor_int16(&header);
    int32_t last_delta = cursor_int32(&header);
    batch->base_timestamp_ms = cursor_int64(&header);
    batch->max_timestamp_ms = cursor_int64(&header);
    batch->producer_id = cursor_int64(&header);
    cursor_int16(&header); /* producer epoch */
    cursor_int32(&header); /* base sequence */
    batch->record_count = cursor_int32(&header);
    if (batch->base_offset < 0 || last_delta < 0 || batch->base_offset >= INT64_MAX - last_delta)
        return invalid(error, "impossible offsets");
    if (batch->record_count < 0)
        return invalid(error, "a negative number of records");
    batch->last_offset = batch->base_offset + last_delta;
    batch->bytes = cursor_take(batches, (size_t)length + BATCH_LENGTH_STARTS_AT);
    return BATCH_WHOLE;
}

static struct slice bytes_from(const struct batch *batch, size_t start)
{
    return (struct slice){batch->bytes.data + start, batch->bytes.size - start};
}

bool batch_verify(const struct batch *batch, struct error *error)
{
    return crc32c(bytes_from(batch, BATCH_CRC_STARTS_AT)) == batch->crc ||
           error_set(error, "a record batch fails its CRC check");
}

bool record_reader_open(struct record_reader *reader, const struct batch *batch,
                        struct codecs *codecs, struct error *error)
{
    /* A batch that compaction emptied may name a codec and yet have no bytes to decompress. */
    enum codec codec = batch->record_count > 0 ? batch_codec(batch) : CODEC_NONE;
    struct slice packed =
        batch->record_count > 0 ? bytes_from(batch, BATCH_HEADER_BYTES) : SLICE_NULL;
    struct slice plain;
    if (!codec_decompress(codecs, codec, packed, &plain, error))
        return false;
    *reader = (struct record_reader){batch, cursor_over(plain), batch->record_count, -1};
    return true;
}

bool headers_valid(struct headers headers)
{
    struct cursor cursor = cursor_over(headers.bytes);
    struct header header;
    int32_t count = 0;
    while (header_read(&cursor, &header))
        count++;
    return !cursor.failed && count == headers.count;
}

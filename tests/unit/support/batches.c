#include "tests/unit/support/batches.h"

#include "protocol/records/checksum.h"
#include "tests/unit/support/unit.h"

#include <ctype.h>
#include <inttypes.h>

enum {
    LAST_DELTA_AT = 23,
    PRODUCER_ID_AT = 43,
};

struct record text_record(int64_t offset, const char *key, const char *value)
{
    return (struct record){.offset = offset,
                           .timestamp_ms = 1000 + offset,
                           .key = slice_of(key),
                           .value = slice_of(value)};
}

void reseal_batch(struct buffer *out, size_t start)
{
    uint8_t *batch = out->data + start;
    size_t size = out->size - start;
    uint32_t crc = crc32c((struct slice){batch + BATCH_CRC_STARTS_AT, size - BATCH_CRC_STARTS_AT});
    store_int32(batch + sizeof(int64_t), (int32_t)(size - BATCH_LENGTH_STARTS_AT));
    store_int32(batch + BATCH_CRC_STARTS_AT - sizeof crc, (int32_t)crc);
}

void put_batch(struct buffer *out, struct batch_recipe recipe, const struct record *records,
               size_t count)
{
    struct batch_builder builder;
    batch_builder_begin(&builder, out, recipe.attributes);
    for (size_t i = 0; i < count; i++)
        assert_true(batch_builder_add(&builder, &records[i], SIZE_MAX));
    struct codecs *codecs = recipe.codec == CODEC_NONE ? NULL : codecs_new();
    batch_builder_end(&builder, codecs, recipe.codec);
    codecs_free(codecs);

    uint8_t *batch = out->data + builder.start;
    uint64_t producer_id = htobe64((uint64_t)recipe.producer_id);
    if (recipe.producer_id != 0)
        memcpy(batch + PRODUCER_ID_AT, &producer_id, sizeof producer_id);
    if (recipe.last_offset != 0)
        store_int32(batch + LAST_DELTA_AT, (int32_t)(recipe.last_offset - builder.base_offset));
    reseal_batch(out, builder.start);
}

static void describe_bytes(struct buffer *text, const char *before, struct slice bytes)
{
    buffer_printf(text, "%s%s", before, bytes.data ? "" : "null");
    for (size_t i = 0; bytes.data && i < bytes.size; i++)
        buffer_printf(text, isprint(bytes.data[i]) ? "%c" : "\\x%02x", bytes.data[i]);
}

static void describe_records(struct buffer *text, const struct batch *batch, struct codecs *codecs)
{
    struct error error;
    struct record_reader reader;
    assert_true(record_reader_open(&reader, batch, codecs, &error));
    struct record record;
    for (const char *separator = ""; record_read(&reader, &record); separator = ", ") {
        buffer_printf(text, "%s%" PRId64, separator, record.offset);
        describe_bytes(text, " ", record.key);
        describe_bytes(text, "=", record.value);
        struct header header;
        for (struct cursor at = cursor_over(record.headers.bytes); header_read(&at, &header);) {
            describe_bytes(text, " {", header.name);
            describe_bytes(text, "=", header.value);
            buffer_printf(text, "}");
        }
    }
    assert_false(reader.bytes.failed);
}

const char *batches_text(struct slice batches)
{
    static struct buffer text;
    buffer_clear(&text);
    struct codecs *codecs = codecs_new();
    struct cursor cursor = cursor_over(batches);
    struct batch batch;
    struct error error;
    while (batch_read(&cursor, &batch, &error) == BATCH_WHOLE) {
        assert_true(batch_verify(&batch, &error));
        assert_true(batch.record_count > 0);
        buffer_printf(&text, text.size > 0 ? " [" : "[");
        if (batch.attributes & BATCH_CONTROL)
            buffer_printf(&text, "marker %" PRId64, batch.base_offset);
        else
            describe_records(&text, &batch, codecs);
        buffer_printf(&text, "]");
    }
    assert_true(cursor_finished(&cursor));
    codecs_free(codecs);
    return text.size > 0 ? (const char *)text.data : "";
}

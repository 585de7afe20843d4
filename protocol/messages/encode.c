#include "protocol/messages/codec.h"

/* Below this, a copy is cheaper than one more piece in a gathering write. */
enum {
    SPLICE_MIN_BYTES = 2048
};

struct encoder {
    struct encoding *out;
    struct dialect dialect;
};

/* `length` is -1 for null. `width` is its size in the versions that aren't flexible. */
static void write_length(const struct encoder *encoder, int64_t length, size_t width)
{
    struct buffer *bytes = &encoder->out->bytes;
    if (length > (width == sizeof(int16_t) ? INT16_MAX : INT32_MAX))
        bytes->failed = true;
    else if (encoder->dialect.flexible)
        buffer_uvarint(bytes, (uint64_t)(length + 1));
    else if (width == sizeof(int16_t))
        buffer_int16(bytes, (int16_t)length);
    else
        buffer_int32(bytes, (int32_t)length);
}

static void write_bytes(const struct encoder *encoder, struct slice bytes, size_t width,
                        bool nullable)
{
    struct encoding *out = encoder->out;
    write_length(encoder, nullable && !bytes.data ? -1 : (int64_t)bytes.size, width);
    struct splice *splice = NULL;
    if (out->arena && bytes.size >= SPLICE_MIN_BYTES)
        splice = ARENA_PUSH(out->arena, out->splices);
    if (splice) {
        *splice = (struct splice){out->bytes.size, bytes};
        out->spliced_bytes += bytes.size;
    } else {
        buffer_put(&out->bytes, bytes);
    }
}

static void write_struct(const struct encoder *encoder, const struct message_shape *shape,
                         const uint8_t *value);

static void write_optional(const struct encoder *encoder, const struct message_shape *shape,
                           const void *at)
{
    const uint8_t *value;
    memcpy(&value, at, sizeof value);
    buffer_int8(&encoder->out->bytes, value ? 1 : -1);
    if (value)
        write_struct(encoder, shape, value);
}

static void write_value(const struct encoder *encoder, const struct field *field, bool nullable,
                        const void *at)
{
    struct buffer *bytes = &encoder->out->bytes;
    switch (field->type) {
    case FIELD_BOOL:
    case FIELD_INT8:
        buffer_int8(bytes, (int8_t)field_load_integer(field, at));
        break;
    case FIELD_INT16:
        buffer_int16(bytes, *(const int16_t *)at);
        break;
    case FIELD_INT32:
        buffer_int32(bytes, *(const int32_t *)at);
        break;
    case FIELD_INT64:
        buffer_int64(bytes, *(const int64_t *)at);
        break;
    case FIELD_UUID:
        buffer_append(bytes, at, sizeof(struct uuid));
        break;
    case FIELD_STRING:
        write_bytes(encoder, *(const struct slice *)at, sizeof(int16_t), nullable);
        break;
    case FIELD_BYTES:
        write_bytes(encoder, *(const struct slice *)at, sizeof(int32_t), nullable);
        break;
    case FIELD_STRUCT:
        if (nullable)
            write_optional(encoder, field->shape(), at);
        else
            write_struct(encoder, field->shape(), at);
    }
}

static void write_list(const struct encoder *encoder, const struct field *field, const void *at)
{
    struct any_list list;
    memcpy(&list, at, sizeof list);
    bool is_null = list.is_null && !list.count && (field->flags & FIELD_IS_NULLABLE);
    write_length(encoder, is_null ? -1 : (int64_t)list.count, sizeof(int32_t));
    size_t size = field_value_size(field);
    for (size_t i = 0; i < list.count; i++)
        write_value(encoder, field, false, list.items + i * size);
}

static void write_struct(const struct encoder *encoder, const struct message_shape *shape,
                         const uint8_t *value)
{
    FOR_EACH(field, shape->fields) {
        if (!field_is_in(field, encoder->dialect.version))
            continue;
        if (field->flags & FIELD_IS_LIST)
            write_list(encoder, field, value + field->offset);
        else
            write_value(encoder, field, field->flags & FIELD_IS_NULLABLE, value + field->offset);
    }
    if (!encoder->dialect.flexible)
        return;
    struct slice tags = *(const struct slice *)(const void *)(value + shape->tags_offset);
    if (tags.size)
        buffer_put(&encoder->out->bytes, tags);
    else
        buffer_int8(&encoder->out->bytes, 0);
}

void codec_encode(struct encoding *out, struct dialect dialect, const struct message_shape *shape,
                  const void *value)
{
    write_struct(&(struct encoder){out, dialect}, shape, value);
}

#include "protocol/messages/codec.h"

struct decoder {
    struct cursor *cursor;
    struct dialect dialect;
    struct arena *arena;
};

/* -1 for null. `width` is the size of the length in the versions that aren't flexible. */
static int64_t read_length(const struct decoder *decoder, size_t width, bool nullable)
{
    struct cursor *cursor = decoder->cursor;
    int64_t length;
    if (decoder->dialect.flexible)
        length = (int64_t)(cursor_uvarint(cursor) - 1);
    else
        length = width == sizeof(int16_t) ? cursor_int16(cursor) : cursor_int32(cursor);
    if (length < (nullable ? -1 : 0) || length > (int64_t)cursor_left(cursor))
        cursor_fail(cursor);
    return cursor->failed ? 0 : length;
}

static struct slice read_bytes(const struct decoder *decoder, size_t width, bool nullable)
{
    int64_t size = read_length(decoder, width, nullable);
    return size < 0 ? SLICE_NULL : cursor_take(decoder->cursor, (size_t)size);
}

static void *allocate(const struct decoder *decoder, size_t count, size_t size)
{
    void *memory = arena_alloc(decoder->arena, count, size);
    if (!memory)
        cursor_fail(decoder->cursor);
    return memory;
}

static void read_struct(const struct decoder *decoder, const struct message_shape *shape,
                        uint8_t *value);

static void read_optional(const struct decoder *decoder, const struct message_shape *shape,
                          void *at)
{
    uint8_t *value = cursor_int8(decoder->cursor) < 0 ? NULL : allocate(decoder, 1, shape->size);
    if (value)
        read_struct(decoder, shape, value);
    memcpy(at, &value, sizeof value);
}

static void read_value(const struct decoder *decoder, const struct field *field, bool nullable,
                       void *at)
{
    struct cursor *cursor = decoder->cursor;
    switch (field->type) {
    case FIELD_BOOL:
    case FIELD_INT8:
        field_store_integer(field, at, cursor_int8(cursor));
        break;
    case FIELD_INT16:
        *(int16_t *)at = cursor_int16(cursor);
        break;
    case FIELD_INT32:
        *(int32_t *)at = cursor_int32(cursor);
        break;
    case FIELD_INT64:
        *(int64_t *)at = cursor_int64(cursor);
        break;
    case FIELD_UUID:
        cursor_copy(cursor, at, sizeof(struct uuid));
        break;
    case FIELD_STRING:
        *(struct slice *)at = read_bytes(decoder, sizeof(int16_t), nullable);
        break;
    case FIELD_BYTES:
        *(struct slice *)at = read_bytes(decoder, sizeof(int32_t), nullable);
        break;
    case FIELD_STRUCT:
        if (nullable)
            read_optional(decoder, field->shape(), at);
        else
            read_struct(decoder, field->shape(), at);
    }
}

static void read_list(const struct decoder *decoder, const struct field *field, void *at)
{
    int64_t count = read_length(decoder, sizeof(int32_t), field->flags & FIELD_IS_NULLABLE);
    size_t size = field_value_size(field);
    struct any_list list = {.is_null = count < 0};
    if (count > 0)
        list.items = allocate(decoder, (size_t)count, size);
    for (; (int64_t)list.count < count && !decoder->cursor->failed; list.count++)
        read_value(decoder, field, false, list.items + list.count * size);
    memcpy(at, &list, sizeof list);
}

static void read_struct(const struct decoder *decoder, const struct message_shape *shape,
                        uint8_t *value)
{
    FOR_EACH(field, shape->fields) {
        void *at = value + field->offset;
        if (!field_is_in(field, decoder->dialect.version)) {
            if (field->fallback)
                field_store_integer(field, at, field->fallback);
        } else if (field->flags & FIELD_IS_LIST) {
            read_list(decoder, field, at);
        } else {
            read_value(decoder, field, field->flags & FIELD_IS_NULLABLE, at);
        }
    }
    if (decoder->dialect.flexible)
        *(struct slice *)(void *)(value + shape->tags_offset) = codec_decode_tags(decoder->cursor);
}

void codec_decode(struct cursor *cursor, struct dialect dialect, const struct message_shape *shape,
                  struct arena *arena, void *value)
{
    memset(value, 0, shape->size);
    read_struct(&(struct decoder){cursor, dialect, arena}, shape, value);
}

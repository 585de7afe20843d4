/* Sections of tagged fields: a count, then each field's tag, size and value. */
#include "protocol/messages/codec.h"

static struct slice next_field(struct cursor *cursor, uint64_t *tag)
{
    *tag = cursor_uvarint(cursor);
    return cursor_take(cursor, cursor_uvarint(cursor));
}

struct slice codec_decode_tags(struct cursor *cursor)
{
    const uint8_t *start = cursor->at;
    uint64_t count = cursor_uvarint(cursor);
    uint64_t tag;
    for (uint64_t i = 0; i < count && !cursor->failed; i++)
        next_field(cursor, &tag);
    return count && !cursor->failed ? (struct slice){start, (size_t)(cursor->at - start)}
                                    : SLICE_NULL;
}

struct slice tags_find(struct slice tags, uint32_t tag)
{
    struct cursor cursor = cursor_over(tags);
    for (uint64_t left = cursor_uvarint(&cursor); left && !cursor.failed; left--) {
        uint64_t found;
        struct slice value = next_field(&cursor, &found);
        if (found == tag)
            return value;
    }
    return SLICE_NULL;
}

struct slice tags_replace(struct arena *arena, struct slice tags, uint32_t tag, struct slice value)
{
    struct cursor cursor = cursor_over(tags);
    struct buffer copy = {0};
    uint64_t left = cursor_uvarint(&cursor);
    buffer_uvarint(&copy, left);
    for (; left && !cursor.failed; left--) {
        uint64_t found;
        struct slice old = next_field(&cursor, &found);
        struct slice kept = found == tag ? value : old;
        buffer_uvarint(&copy, found);
        buffer_uvarint(&copy, kept.size);
        buffer_put(&copy, kept);
    }
    return arena_adopt(arena, &copy);
}

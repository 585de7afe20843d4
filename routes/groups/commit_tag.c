#include "routes/groups/commit_tag.h"

#include "protocol/base/cursor.h"
#include "routes/table/table.h"

#define TAG_MARK "kfanin:"
#define TAG_START TAG_MARK "1:"

static const char digits[] = "0123456789abcdefghijklmnopqrstuvwxyz";
enum {
    BASE = sizeof digits - 1
};

uint32_t commit_topic_hash(const struct virtual_topic *topic)
{
    uint64_t hash = slice_hash(topic->name);
    return (uint32_t)(hash ^ (hash >> 32));
}

bool commit_is_tagged(struct slice metadata)
{
    return slice_starts_with(metadata, slice_of(TAG_MARK));
}

static bool skip(struct cursor *cursor, char expected)
{
    bool found = cursor_left(cursor) && *cursor->at == (uint8_t)expected;
    cursor_take(cursor, found);
    return found;
}

static void expect(struct cursor *cursor, char expected)
{
    if (!skip(cursor, expected))
        cursor_fail(cursor);
}

/* Gives `if_empty` where there is no digit. */
static int64_t read_number(struct cursor *cursor, int64_t limit, int64_t if_empty)
{
    if (skip(cursor, '-'))
        return -1;
    int64_t number = 0;
    const uint8_t *start = cursor->at;
    for (const char *digit; cursor_left(cursor) && (digit = memchr(digits, *cursor->at, BASE));) {
        if (number > (limit - (digit - digits)) / BASE)
            cursor_fail(cursor);
        else
            number = number * BASE + (digit - digits);
        cursor_take(cursor, 1);
    }
    return cursor->at == start ? if_empty : number;
}

static struct commit_entry read_entry(struct cursor *cursor)
{
    struct commit_entry entry = {.topic_hash = (uint32_t)read_number(cursor, UINT32_MAX, 0)};
    expect(cursor, ',');
    entry.partition = (int32_t)read_number(cursor, INT32_MAX, -1);
    expect(cursor, ',');
    entry.source_offset = read_number(cursor, INT64_MAX, -1);
    expect(cursor, ',');
    entry.offset = read_number(cursor, INT64_MAX, entry.source_offset);
    expect(cursor, ',');
    int64_t size = read_number(cursor, INT32_MAX, -1);
    if (size >= 0) {
        expect(cursor, ':');
        entry.metadata = cursor_take(cursor, (size_t)size);
    }
    return entry;
}

bool commit_tag_read(struct commit_tag *tag, int64_t offset, struct slice metadata,
                     struct arena *arena)
{
    bool is_tagged = commit_is_tagged(metadata);
    *tag = (struct commit_tag){.raw_offset = is_tagged ? -1 : MAX(offset, -1)};
    if (!slice_starts_with(metadata, slice_of(TAG_START)))
        return is_tagged;

    struct cursor cursor = cursor_over(metadata);
    cursor_take(&cursor, strlen(TAG_START));
    tag->raw_offset = read_number(&cursor, INT64_MAX, -1);
    while (skip(&cursor, ';'))
        ARENA_APPEND(arena, tag->entries, read_entry(&cursor));
    if (!cursor_finished(&cursor))
        *tag = (struct commit_tag){.raw_offset = -1};
    return true;
}

static void write_number(struct buffer *out, int64_t number)
{
    if (number >= BASE)
        write_number(out, number / BASE);
    buffer_int8(out, number < 0 ? '-' : digits[number % BASE]);
}

struct slice commit_tag_write(const struct commit_tag *tag, struct arena *arena)
{
    struct buffer out = {0};
    buffer_text(&out, TAG_START);
    write_number(&out, tag->raw_offset);
    FOR_EACH(entry, tag->entries) {
        buffer_int8(&out, ';');
        const int64_t numbers[] = {entry->topic_hash, entry->partition, entry->source_offset};
        for (size_t i = 0; i < COUNT_OF(numbers); i++) {
            write_number(&out, numbers[i]);
            buffer_int8(&out, ',');
        }
        if (entry->offset != entry->source_offset)
            write_number(&out, entry->offset);
        buffer_int8(&out, ',');
        if (entry->metadata.data) {
            write_number(&out, (int64_t)entry->metadata.size);
            buffer_int8(&out, ':');
            buffer_put(&out, entry->metadata);
        }
    }
    return arena_adopt(arena, &out);
}

static struct commit_entry *find(const struct commit_tag *tag, uint32_t topic_hash,
                                 int32_t partition)
{
    FOR_EACH(entry, tag->entries) {
        if (entry->topic_hash == topic_hash && entry->partition == partition)
            return entry;
    }
    return NULL;
}

struct commit_entry *commit_tag_find(const struct commit_tag *tag,
                                     const struct virtual_topic *topic, int32_t partition)
{
    return find(tag, commit_topic_hash(topic), partition);
}

int64_t commit_tag_position(const struct commit_tag *tag, const struct virtual_topic *topic)
{
    uint32_t hash = commit_topic_hash(topic);
    int64_t lowest = -1;
    FOR_EACH(entry, tag->entries) {
        if (entry->topic_hash == hash && entry->source_offset >= 0 &&
            (lowest < 0 || entry->source_offset < lowest))
            lowest = entry->source_offset;
    }
    return lowest;
}

static const struct commit_entry *any_entry_of(const struct commit_tag *tag,
                                               const struct virtual_topic *topic)
{
    uint32_t hash = commit_topic_hash(topic);
    FOR_EACH(entry, tag->entries) {
        if (entry->topic_hash == hash)
            return entry;
    }
    return NULL;
}

void commit_tag_put(struct commit_tag *tag, const struct real_topic *source,
                    struct commit_entry entry, struct arena *arena)
{
    struct commit_entry *old = find(tag, entry.topic_hash, entry.partition);
    if (old)
        *old = entry;
    else
        ARENA_APPEND(arena, tag->entries, entry);

    /* The raw offset is kept for as long as some route has yet to adopt it. */
    bool all_adopted = true;
    FOR_EACH(feed, source->feeds)
        all_adopted = all_adopted && any_entry_of(tag, (*feed)->topic);
    if (all_adopted)
        tag->raw_offset = -1;
}

int64_t commit_tag_real_offset(const struct commit_tag *tag, const struct real_topic *source)
{
    /* A reader of the whole source has moved on from the raw offset. One of a filter hasn't. */
    bool whole_is_read = false;
    FOR_EACH(feed, source->feeds) {
        const struct commit_entry *entry = any_entry_of(tag, (*feed)->topic);
        whole_is_read |= entry && entry->offset >= 0 && !route_filters((*feed)->topic->route);
    }
    int64_t lowest = whole_is_read ? -1 : tag->raw_offset;
    FOR_EACH(entry, tag->entries) {
        if (entry->source_offset >= 0 && (lowest < 0 || entry->source_offset < lowest))
            lowest = entry->source_offset;
    }
    return lowest;
}

bool commit_tag_is_shared(const struct real_topic *source)
{
    return source->feeds.count > 1 ||
           (source->feeds.count && source->feeds.items[0]->topic->route->layout == LAYOUT_HASH);
}

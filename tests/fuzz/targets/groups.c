/* Input: bytes that a group stores, read as each of their kinds. All must survive a round trip. */
#include "routes/commits/classic.h"
#include "routes/commits/commit_tag.h"
#include "routes/commits/order_mark.h"
#include "routes/commits/regex.h"
#include "routes/commits/stamp.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/support/tables.h"

static void check_tag(struct slice bytes, const struct catalog *catalog, struct arena *arena)
{
    const struct real_topic *source = catalog->real_topics.items;
    const struct virtual_topic *topic = catalog->topics.items;
    struct commit_tag tag;
    commit_tag_read(&tag, 7, bytes, arena);
    /* The input is also a client's own metadata, which may look like a tag. */
    commit_tag_put(&tag, source, (struct commit_entry){commit_topic_hash(topic), 0, 5, 9, bytes},
                   arena);
    assert(commit_tag_real_offset(&tag, source) <= 5);

    struct commit_tag again;
    struct slice written = fuzz_isolate(arena, commit_tag_write(&tag, arena));
    bool is_tagged = commit_tag_read(&again, 5, written, arena);
    assert(is_tagged && again.raw_offset == tag.raw_offset);
    assert(again.entries.count == tag.entries.count);
    assert(slice_equal(commit_tag_write(&again, arena), written));
    const struct commit_entry *entry = commit_tag_find(&again, topic, 0);
    assert(entry && entry->offset == 9 && slice_equal(entry->metadata, bytes));
}

/* Whatever a tag held, one partition's commit never takes a `hash` past that commit. */
static void check_prepared_tag(struct slice bytes, const struct catalog *catalog,
                               struct arena *arena)
{
    const struct source *source = catalog_virtual(catalog, slice_of("h"))->sources;
    struct commit_tag tag;
    commit_tag_read(&tag, 7, bytes, arena);
    commit_tag_drop_outdated(&tag, source->real);
    commit_tag_delete(&tag, source, 1, arena);
    commit_tag_prepare(&tag, source, 100, 2, arena);
    commit_tag_put(&tag, source->real,
                   (struct commit_entry){commit_topic_hash(source->topic), 0, 5, 109, SLICE_NULL},
                   arena);
    commit_tag_read(&tag, 5, fuzz_isolate(arena, commit_tag_write(&tag, arena)), arena);
    int64_t whole = commit_tag_whole_offset(&tag, source->topic);
    assert(whole >= 0 && whole <= 5);
}

static void check_trailer(struct slice bytes, struct slice changed, struct arena *arena)
{
    assert(changed.data == bytes.data ||
           slice_equal(classic_restore(fuzz_isolate(arena, changed), arena), bytes));
}

static void check_note(struct slice bytes, struct arena *arena)
{
    struct member_note note;
    if (!member_note_read(&note, bytes, arena))
        note.regex = bytes;
    struct member_note again;
    bool is_note = member_note_read(&again, member_note_write(&note, arena), arena);
    assert(is_note && slice_equal(again.regex, note.regex));
    assert(again.virtual_names.count == note.virtual_names.count);
}

static void check_takeover(struct slice bytes, struct arena *arena)
{
    struct takeover takeover;
    if (takeover_read(&takeover, bytes, arena) != TAKEOVER_READ)
        return;
    struct slice text = fuzz_isolate(arena, takeover_write(&takeover, arena));
    enum takeover_text again = takeover_read(&takeover, text, arena);
    assert(again == TAKEOVER_READ && slice_equal(takeover_write(&takeover, arena), text));
}

static void check_marks(struct slice bytes, struct arena *arena)
{
    const struct order_mark own = {7, 2, 1000, 50};
    const size_t max_bytes = 100;
    struct order_mark mark;
    for (struct slice marks = order_marks_of(bytes); order_mark_next(&marks, &mark);)
        assert(!order_marks_collide(&mark, &own) || !order_marks_share_order(&mark, &own));

    struct buffer text = {0};
    order_mark_put(&text, bytes, &own, max_bytes);
    assert(text.size <= max_bytes);
    struct slice marks = order_marks_of(fuzz_isolate(arena, arena_adopt(arena, &text)));
    bool is_read = order_mark_next(&marks, &mark);
    assert(is_read && memcmp(&mark, &own, sizeof own) == 0);
    while (order_mark_next(&marks, &mark))
        assert(!order_marks_share_order(&mark, &own));
}

void fuzz_groups(struct slice input, struct arena *arena)
{
    static struct catalog *catalog;
    if (!catalog)
        catalog = catalog_of(TABLE_HEAD
                             "routes:\n"
                             "- {topic: a, source: 's_{empresa}'}\n"
                             "- {topic: h, source: 's_{empresa}', layout: hash, partitions: 3}\n"
                             "- {topic: m, source: 't_{empresa}', layout: merge, partitions: 2}\n",
                             "s_spr:2 s_ron:1 t_ac:3 x:1", NULL);
    check_tag(input, catalog, arena);
    check_prepared_tag(input, catalog, arena);
    check_note(input, arena);
    check_takeover(input, arena);
    check_marks(input, arena);
    stamps_judge((struct string_list){&input, 1, false}, catalog);
    check_trailer(input, classic_extend_subscription(input, catalog, false, arena), arena);
    classic_held_partitions(input, catalog, arena);
    check_trailer(input, classic_translate_assignment(input, catalog, arena), arena);

    struct string_list names = {0};
    classic_subscribed_topics(classic_restore(input, arena), &names, arena);
    classic_assigned_topics(input, &names, arena);
    ARENA_APPEND(arena, names, slice_of("all.orders"));
    assert(regex_select(input, names, arena).count <= names.count);
}

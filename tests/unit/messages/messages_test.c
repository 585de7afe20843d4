#include "protocol/messages/codes.h"
#include "protocol/messages/frame.h"
#include "protocol/messages/partition_map.h"
#include "tests/unit/support/unit.h"

enum {
    ROUNDS = 6,
    NOISE_BYTES = 3000
};

struct maker {
    struct dice dice;
    struct arena arena;
    uint8_t noise[NOISE_BYTES];
};

static void fill_struct(struct maker *maker, const struct message_shape *shape, uint8_t *value);

static void fill_value(struct maker *maker, const struct field *field, bool nullable, void *at)
{
    bool is_null = nullable && dice_below(&maker->dice, 3) == 0;
    if (field->type == FIELD_STRING || field->type == FIELD_BYTES) {
        size_t size = dice_below(&maker->dice, 40) ? dice_below(&maker->dice, 9) : NOISE_BYTES;
        *(struct slice *)at = is_null ? SLICE_NULL : (struct slice){maker->noise, size};
    } else if (field->type == FIELD_UUID) {
        memcpy(at, maker->noise + dice_below(&maker->dice, 100), sizeof(struct uuid));
    } else if (field->type != FIELD_STRUCT) {
        field_store_integer(field, at, (int64_t)dice_next(&maker->dice));
    } else if (!nullable) {
        fill_struct(maker, field->shape(), at);
    } else if (!is_null) {
        uint8_t *value = arena_alloc(&maker->arena, 1, field->shape()->size);
        fill_struct(maker, field->shape(), value);
        memcpy(at, &value, sizeof value);
    }
}

static void fill_struct(struct maker *maker, const struct message_shape *shape, uint8_t *value)
{
    FOR_EACH(field, shape->fields) {
        if (!(field->flags & FIELD_IS_LIST)) {
            fill_value(maker, field, field->flags & FIELD_IS_NULLABLE, value + field->offset);
            continue;
        }
        size_t size = field_value_size(field);
        struct any_list list = {.count = dice_below(&maker->dice, 3),
                                .is_null = dice_below(&maker->dice, 2)};
        list.items = arena_alloc(&maker->arena, list.count, size);
        for (size_t i = 0; i < list.count; i++)
            fill_value(maker, field, false, list.items + i * size);
        memcpy(value + field->offset, &list, sizeof list);
    }
    static const uint8_t unknown_tags[] = {2, 7, 1, 'x', 9, 0};
    if (dice_below(&maker->dice, 4) == 0)
        memcpy(value + shape->tags_offset, &(struct slice){unknown_tags, sizeof unknown_tags},
               sizeof(struct slice));
}

/* With `spliced`, large fields are borrowed as on the data path, and joined here. */
static struct slice encode(struct arena *arena, const struct message_shape *shape,
                           struct dialect dialect, const void *value, bool spliced)
{
    struct encoding out = {.arena = spliced ? arena : NULL};
    codec_encode(&out, dialect, shape, value);
    assert_false(out.bytes.failed);
    struct slice head = arena_adopt(arena, &out.bytes);
    struct buffer joined = {0};
    size_t at = 0;
    FOR_EACH(splice, out.splices) {
        buffer_append(&joined, head.data + at, splice->at - at);
        buffer_put(&joined, splice->bytes);
        at = splice->at;
    }
    buffer_append(&joined, head.data + at, head.size - at);
    return arena_adopt(arena, &joined);
}

static void check_message(struct maker *maker, const struct message_shape *shape,
                          struct dialect dialect)
{
    struct arena *arena = &maker->arena;
    uint8_t *value = arena_alloc(arena, 1, shape->size);
    fill_struct(maker, shape, value);
    struct slice bytes = encode(arena, shape, dialect, value, false);

    struct cursor cursor = cursor_over(bytes);
    codec_decode(&cursor, dialect, shape, arena, value);
    assert_true(cursor_finished(&cursor));
    assert_true(slice_equal(encode(arena, shape, dialect, value, true), bytes));

    for (int cut = 0; cut < 4 && bytes.size; cut++) {
        cursor = cursor_over(
            arena_copy(arena, (struct slice){bytes.data, dice_below(&maker->dice, bytes.size)}));
        codec_decode(&cursor, dialect, shape, arena, value);
        assert_true(cursor.failed);
    }
    arena_deinit(arena);
}

static void every_message_survives_a_round_trip_and_no_part_of_one_decodes(void **state)
{
    (void)state;
    struct maker maker = {.dice = dice_new(1)};
    for (size_t i = 0; i < NOISE_BYTES; i++)
        maker.noise[i] = (uint8_t)dice_next(&maker.dice);
    for (int key = 0; key < API_KEY_LIMIT; key++) {
        const struct api *api = api_find((int16_t)key);
        for (int turn = 0; api && turn < ROUNDS * (api->max_version + 1); turn++) {
            int16_t version = (int16_t)(turn / ROUNDS);
            struct dialect dialect = {version, version >= api->first_flexible_version};
            if (api->request)
                check_message(&maker, api->request(), dialect);
            if (api->response)
                check_message(&maker, api->response(), dialect);
        }
    }
}

static void a_request_is_read_with_the_fallbacks_of_absent_fields(void **state)
{
    (void)state;
    struct slice frame = SLICE_LITERAL("\0\0\0\x15"
                                       "\0\3\0\1\0\0\0\x2a\0\2me"
                                       "\0\0\0\1\0\3abc");
    struct request_header header;
    struct slice body;
    struct error error;
    struct arena arena = {0};
    assert_true(request_header_decode(frame, &header, &body, &error));
    assert_int_equal(header.api->key, API_METADATA);
    assert_int_equal(header.correlation_id, 42);
    const struct metadata_request *request = request_decode(&header, body, &arena, &error);
    assert_true(slice_is(request->topics.items[0].name, "abc"));
    assert_true(request->allow_auto_topic_creation);

    struct encoding out = {0};
    request_encode(&out, &header, request);
    assert_true(slice_equal(arena_adopt(&arena, &out.bytes), frame));
    arena_deinit(&arena);
}

static void a_count_that_the_bytes_cannot_hold_is_refused_before_allocating(void **state)
{
    (void)state;
    struct request_header header = {.api = api_find(API_METADATA), .version = 1};
    struct arena arena = {0};
    struct error error;
    assert_null(request_decode(&header, SLICE_LITERAL("\x7f\xff\xff\xff\0\0"), &arena, &error));
    assert_string_equal(error.text, "malformed Metadata v1 request at byte 4 of its body");
    assert_true(arena.allocated < 10000);
    arena_deinit(&arena);
}

static void unknown_apis_and_versions_give_no_body(void **state)
{
    (void)state;
    struct request_header header;
    struct slice body;
    struct error error;
    assert_false(request_header_decode(SLICE_LITERAL("\0\0\0\x0a\x27\x10\0\0\0\0\0\1\0\0"), &header,
                                       &body, &error));
    assert_contains(error.text, "unknown API key 10000");
    assert_true(request_header_decode(SLICE_LITERAL("\0\0\0\x0a\0\x12\0\x63\0\0\0\1\0\0"), &header,
                                      &body, &error));
    assert_null(body.data);
}

static void one_tagged_field_is_replaced_and_the_others_kept(void **state)
{
    (void)state;
    struct arena arena = {0};
    struct slice tags = tags_replace(&arena, SLICE_LITERAL("\2\0\1a\5\2bc"), 0, slice_of("xyz"));
    assert_true(slice_equal(tags, SLICE_LITERAL("\2\0\3xyz\5\2bc")));
    assert_true(slice_is(tags_find(tags, 5), "bc"));
    assert_null(tags_find(tags, 1).data);
    arena_deinit(&arena);
}

static void a_partition_map_keeps_the_first_value_of_each_partition(void **state)
{
    (void)state;
    struct arena arena = {0};
    struct partition_map map = {.arena = &arena};
    int values[500];
    for (int i = 0; i < 500; i++)
        assert_true(partition_map_add(&map, slice_of(i % 2 ? "a" : "b"), i / 2, &values[i]));
    assert_false(partition_map_add(&map, slice_of("a"), 3, &values[0]));
    for (int i = 0; i < 500; i++)
        assert_ptr_equal(partition_map_get(&map, slice_of(i % 2 ? "a" : "b"), i / 2), &values[i]);
    assert_null(partition_map_get(&map, slice_of("c"), 0));
    arena_deinit(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_message_survives_a_round_trip_and_no_part_of_one_decodes),
        cmocka_unit_test(a_request_is_read_with_the_fallbacks_of_absent_fields),
        cmocka_unit_test(a_count_that_the_bytes_cannot_hold_is_refused_before_allocating),
        cmocka_unit_test(unknown_apis_and_versions_give_no_body),
        cmocka_unit_test(one_tagged_field_is_replaced_and_the_others_kept),
        cmocka_unit_test(a_partition_map_keeps_the_first_value_of_each_partition),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

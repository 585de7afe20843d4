/* The rules for batches, on routes that need no registry. */
#include "proxy/records/transformer.h"
#include "tests/unit/support/batches.h"
#include "tests/unit/support/tables.h"
#include "tests/unit/support/unit.h"

#include <stdlib.h>

#define PLAIN ((struct batch_recipe){0})
#define DATA_OF(producer) \
    ((struct batch_recipe){.attributes = BATCH_TRANSACTIONAL, .producer_id = (producer)})
#define END_OF(producer)                                                      \
    ((struct batch_recipe){.attributes = BATCH_TRANSACTIONAL | BATCH_CONTROL, \
                           .producer_id = (producer)})

static const char routes[] = TABLE_HEAD
    "routes:\n"
    "- {topic: text, source: 'in.{empresa}', key: {format: string}, value: {format: bytes}}\n"
    "- {topic: rows, source: 'in.{empresa}', key: {format: string}, value: {format: json}}\n"
    "- {topic: raw, source: 'in.{empresa}', key: {format: bytes}, value: {format: bytes}, "
    "compression: none}\n"
    "- {topic: stop, source: 'in.{empresa}', key: {format: json}, value: {format: bytes}}\n"
    "- {topic: skip, source: 'in.{empresa}', key: {format: json}, value: {format: bytes}, "
    "on_error: skip}\n"
    "- {topic: pass, source: 'in.{empresa}', key: {format: json}, value: {format: bytes}, "
    "on_error: pass}\n"
    "- {topic: avro, source: 'in.{empresa}'}\n"
    "- {topic: child, source: rows, key: {format: string}, value: {format: json}, where: 'n > 1'}\n"
    "- {topic: grandchild, source: child, key: {format: string}, value: {format: json, select: 'n "
    "+ 1 AS m'}}\n"
    "- {topic: after_pass, source: pass, key: {format: json}, value: {format: bytes}, on_error: "
    "skip}\n";

struct rig {
    struct log *log;
    struct plan_store *store;
    struct transformer *transformer;
    struct buffer in, out;
    struct transform_job job;
    struct transform_result result;
};

static void read_topic(struct rig *rig, const char *name)
{
    rig->job.from = source_partition_at(catalog_virtual(rig->job.catalog, slice_of(name)), 0);
}

static int set_up(void **state)
{
    struct rig *rig = *state = calloc(1, sizeof *rig);
    struct error error;
    rig->log = log_new(LOG_LEVEL_ERROR, false);
    rig->store = plan_store_new(NULL, rig->log, &error);
    rig->transformer = transformer_new(rig->store);
    rig->job = (struct transform_job){
        .catalog = catalog_of(routes, "in.spr:1", NULL),
        .end_offset = INT64_MAX,
        .byte_limit = SIZE_MAX,
        .marker_allowed = true,
        .zstd_allowed = true,
    };
    read_topic(rig, "text");
    return 0;
}

static int tear_down(void **state)
{
    struct rig *rig = *state;
    transformer_free(rig->transformer);
    plan_store_free(rig->store);
    log_free(rig->log);
    catalog_release(rig->job.catalog);
    buffer_deinit(&rig->in);
    buffer_deinit(&rig->out);
    free(rig);
    return 0;
}

static void run(struct rig *rig)
{
    buffer_clear(&rig->out);
    rig->job.batches = buffer_slice(&rig->in);
    rig->result = transformer_run(rig->transformer, &rig->job, &rig->out);
}

#define assert_run(rig, ending, next, text)                                   \
    do {                                                                      \
        run(rig);                                                             \
        assert_string_equal(batches_text(buffer_slice(&(rig)->out)), (text)); \
        assert_int_equal((rig)->result.end, (ending));                        \
        assert_int_equal((rig)->result.next_offset, (next));                  \
    } while (0)

static struct batch first_batch(const struct rig *rig)
{
    struct cursor cursor = cursor_over(buffer_slice(&rig->out));
    struct batch batch;
    struct error error;
    assert_int_equal(batch_read(&cursor, &batch, &error), BATCH_WHOLE);
    return batch;
}

/* The report of the one lane that has been read. */
static struct lane_report only_lane(struct rig *rig, struct arena *arena)
{
    struct activity_report report;
    assert_true(activity_report(plan_store_activity(rig->store), arena, &report));
    assert_int_equal(report.count, 1);
    return report.items[0];
}

static void assert_held_by(struct rig *rig, int64_t offset, const char *cause)
{
    struct arena arena = {0};
    struct lane_report lane = only_lane(rig, &arena);
    assert_int_equal(lane.holds.count, 1);
    assert_string_equal(lane.holds.items[0].source_topic, "in.spr");
    assert_int_equal(lane.holds.items[0].source_offset, offset);
    assert_contains(lane.holds.items[0].cause, cause);
    arena_deinit(&arena);
}

static void keys_gain_the_label_or_records_a_header(void **state)
{
    struct rig *rig = *state;
    struct record headed = text_record(3, NULL, "");
    headed.headers = (struct headers){1, slice_of("\x02h\x01")};
    PUT_BATCH(&rig->in, PLAIN, text_record(0, "a", "1"), text_record(1, "a", NULL),
              text_record(2, "", "2"), headed);
    assert_run(rig, TRANSFORM_DONE, 4,
               "[0 spr:a=1, 1 spr:a=null, 2 spr:=2, 3 null= {h=null} {empresa=spr}]");
    assert_int_equal(first_batch(rig).leader_epoch, -1);
    read_topic(rig, "raw");
    rig->job.end_offset = 2;
    assert_run(rig, TRANSFORM_DONE, 2, "[0 a=1 {empresa=spr}, 1 a=null {empresa=spr}]");
}

static void batches_are_clipped_at_both_ends_and_shifted(void **state)
{
    struct rig *rig = *state;
    PUT_BATCH(&rig->in, PLAIN, text_record(10, "a", "1"), text_record(11, "b", "2"));
    PUT_BATCH(&rig->in, PLAIN, text_record(12, "c", "3"), text_record(13, "d", "4"));
    rig->job.start_offset = 11;
    rig->job.end_offset = 13;
    rig->job.offset_shift = 100;
    assert_run(rig, TRANSFORM_DONE, 13, "[111 spr:b=2] [112 spr:c=3]");
    assert_int_equal(first_batch(rig).base_timestamp_ms, 1011);
    rig->in.size--;
    assert_run(rig, TRANSFORM_DONE, 12, "[111 spr:b=2]");
}

static void compaction_gaps_are_kept_and_a_gap_at_the_end_is_marked(void **state)
{
    struct rig *rig = *state;
    PUT_BATCH(&rig->in, (struct batch_recipe){.last_offset = 9}, text_record(2, "a", "1"),
              text_record(5, "b", "2"));
    size_t emptied = rig->in.size;
    PUT_BATCH(&rig->in, (struct batch_recipe){.last_offset = 29}, text_record(20, "c", "3"));
    rig->in.size = emptied + BATCH_HEADER_BYTES;
    store_int32(rig->in.data + rig->in.size - sizeof(int32_t), 0);
    reseal_batch(&rig->in, emptied);

    assert_run(rig, TRANSFORM_DONE, 30, "[2 spr:a=1, 5 spr:b=2] [marker 29]");
    rig->job.start_offset = 6;
    rig->job.end_offset = 15;
    assert_run(rig, TRANSFORM_DONE, 15, "[marker 14]");
    assert_int_equal(rig->out.size, COMMIT_MARKER_BYTES);
    rig->job.marker_allowed = false;
    assert_run(rig, TRANSFORM_DONE, 15, "");
}

static void aborted_transactions_are_dropped_unread(void **state)
{
    struct rig *rig = *state;
    read_topic(rig, "stop");
    PUT_BATCH(&rig->in, DATA_OF(7), text_record(0, "0", "committed"));
    PUT_BATCH(&rig->in, END_OF(7), text_record(1, "", ""));
    PUT_BATCH(&rig->in, DATA_OF(7), text_record(2, "not JSON", "aborted"));
    PUT_BATCH(&rig->in, DATA_OF(8), text_record(3, "3", "other"));
    PUT_BATCH(&rig->in, END_OF(7), text_record(4, "", ""));
    PUT_BATCH(&rig->in, DATA_OF(7), text_record(5, "5", "committed"));
    PUT_BATCH(&rig->in, END_OF(7), text_record(6, "", ""));
    PUT_BATCH(&rig->in, DATA_OF(7), text_record(7, "not JSON", "aborted"));
    const struct aborted_range aborted[] = {{7, 7}, {9, 0}, {7, 2}};
    rig->job.aborted = aborted;
    rig->job.aborted_count = COUNT_OF(aborted);
    run(rig);
    assert_int_equal(rig->result.end, TRANSFORM_DONE);
    assert_int_equal(rig->result.records_sent, 3);
    assert_int_equal(first_batch(rig).attributes, 0);
    assert_int_equal(first_batch(rig).producer_id, -1);
    /* The abort marker lies below the start, and still ends its transaction. */
    rig->job.start_offset = 5;
    assert_run(rig, TRANSFORM_DONE, 8, "[5 {\"key\":5,\"empresa\":\"spr\"}=committed] [marker 7]");
}

static void log_append_time_stays_the_brokers(void **state)
{
    struct rig *rig = *state;
    PUT_BATCH(&rig->in, (struct batch_recipe){.attributes = BATCH_LOG_APPEND_TIME},
              text_record(0, "a", "1"), text_record(9, "b", "2"));
    rig->job.end_offset = 1;
    run(rig);
    assert_int_equal(first_batch(rig).attributes, BATCH_LOG_APPEND_TIME);
    assert_int_equal(first_batch(rig).max_timestamp_ms, 1009);
}

static void the_byte_limit_splits_a_batch(void **state)
{
    struct rig *rig = *state;
    PUT_BATCH(&rig->in, PLAIN, text_record(0, "a", "1"), text_record(1, "b", "2"));
    run(rig);
    rig->job.byte_limit = rig->out.size;
    assert_run(rig, TRANSFORM_DONE, 2, "[0 spr:a=1, 1 spr:b=2]");
    rig->job.byte_limit--;
    assert_run(rig, TRANSFORM_FULL, 1, "[0 spr:a=1]");
    rig->job.byte_limit = 1;
    assert_run(rig, TRANSFORM_FULL, 0, "");
    rig->job.at_least_one = true;
    assert_run(rig, TRANSFORM_FULL, 1, "[0 spr:a=1]");
}

static void the_codec_is_the_sources_unless_there_is_a_reason(void **state)
{
    struct rig *rig = *state;
    char value[500] = {0};
    memset(value, 'x', sizeof value - 1);
    PUT_BATCH(&rig->in, (struct batch_recipe){.codec = CODEC_ZSTD}, text_record(0, "a", value),
              text_record(1, "b", "1"));
    run(rig);
    assert_int_equal(first_batch(rig).attributes, CODEC_ZSTD);
    rig->job.start_offset = 1; /* what is left doesn't shrink */
    run(rig);
    assert_int_equal(first_batch(rig).attributes, CODEC_NONE);
    rig->job.start_offset = 0;
    rig->job.zstd_allowed = false;
    run(rig);
    assert_int_equal(first_batch(rig).attributes, CODEC_NONE);
    rig->job.zstd_allowed = true;
    read_topic(rig, "raw");
    run(rig);
    assert_int_equal(first_batch(rig).attributes, CODEC_NONE);

    buffer_clear(&rig->in);
    PUT_BATCH(&rig->in, (struct batch_recipe){.codec = CODEC_ZSTD}, text_record(0, "a", value));
    read_topic(rig, "text");
    run(rig);
    assert_int_equal(first_batch(rig).attributes, CODEC_NONE);
}

static void put_bad_key(struct rig *rig)
{
    PUT_BATCH(&rig->in, PLAIN, text_record(0, "{}", "1"), text_record(1, "{", "2"),
              text_record(2, "{}", "3"));
}

#define FIRST "0 {\"empresa\":\"spr\"}=1"
#define LAST "2 {\"empresa\":\"spr\"}=3"

static void stop_holds_at_a_bad_record_and_a_seek_gets_past(void **state)
{
    struct rig *rig = *state;
    put_bad_key(rig);
    read_topic(rig, "stop");
    assert_run(rig, TRANSFORM_HELD, 1, "[" FIRST "]");
    assert_held_by(rig, 1, "the key: not valid JSON at byte 1");
    rig->job.start_offset = 2;
    assert_run(rig, TRANSFORM_DONE, 3, "[" LAST "]");
}

static void skip_counts_and_pass_adds_a_header(void **state)
{
    struct rig *rig = *state;
    put_bad_key(rig);
    read_topic(rig, "skip");
    assert_run(rig, TRANSFORM_DONE, 3, "[" FIRST ", " LAST "]");
    struct arena arena = {0};
    struct lane_report lane = only_lane(rig, &arena);
    assert_string_equal(lane.topic, "skip");
    assert_string_equal(lane.origin, "spr");
    assert_int_equal(lane.records, 2);
    assert_int_equal(lane.skipped, 1);
    assert_int_equal(lane.bytes, rig->out.size);
    assert_int_equal(lane.newest_timestamp_ms, 1002);
    arena_deinit(&arena);

    read_topic(rig, "pass");
    assert_run(rig, TRANSFORM_DONE, 3,
               "[" FIRST ", 1 {=2 {kfanin.error=the key: not valid JSON at byte 1}, " LAST "]");
    read_topic(rig, "after_pass");
    assert_run(rig, TRANSFORM_DONE, 3, "[" FIRST ", " LAST "]");
}

static void unframed_avro_is_a_bad_record(void **state)
{
    struct rig *rig = *state;
    read_topic(rig, "avro");
    PUT_BATCH(&rig->in, PLAIN, text_record(0, NULL, NULL), text_record(1, NULL, "plain text"));
    assert_run(rig, TRANSFORM_HELD, 1, "[0 null=null {empresa=spr}]");
    assert_held_by(rig, 1, "the value is not Avro in Confluent's framing");
}

static void a_damaged_batch_holds_even_under_skip(void **state)
{
    struct rig *rig = *state;
    read_topic(rig, "skip");
    PUT_BATCH(&rig->in, PLAIN, text_record(0, "{}", "1"));
    rig->in.data[rig->in.size - 1] ^= 2; /* claims a header */
    assert_run(rig, TRANSFORM_HELD, 0, "");
    assert_held_by(rig, 0, "CRC");
    reseal_batch(&rig->in, 0);
    assert_run(rig, TRANSFORM_HELD, 0, "");
    assert_held_by(rig, 0, "malformed record");
    rig->in.data[16] = 1;
    assert_run(rig, TRANSFORM_HELD, 0, "");
    assert_held_by(rig, 0, "message format 1");

    buffer_clear(&rig->in);
    PUT_BATCH(&rig->in, PLAIN, text_record(0, "{}", "1"));
    assert_run(rig, TRANSFORM_DONE, 1, "[" FIRST "]");
    struct arena arena = {0};
    assert_int_equal(only_lane(rig, &arena).holds.count, 0);
    arena_deinit(&arena);
}

static void chained_routes_run_in_turn_and_label_once(void **state)
{
    struct rig *rig = *state;
    read_topic(rig, "grandchild");
    PUT_BATCH(&rig->in, PLAIN, text_record(0, "a", "{\"n\":2}"), text_record(1, NULL, "{\"n\":3}"),
              text_record(2, "c", "{\"n\":1}"));
    assert_run(rig, TRANSFORM_DONE, 3,
               "[0 spr:a={\"m\":3}, 1 null={\"m\":4} {empresa=spr}] [marker 2]");
    assert_int_equal(rig->result.records_filtered, 1);
}

static void plans_outlive_a_catalog_unless_their_route_changes(void **state)
{
    struct rig *rig = *state;
    const char *tables[] = {
        routes,
        TABLE_HEAD "routes: [{topic: text, source: 'in.{empresa}', key: {format: string}, value: "
                   "{format: bytes}, on_error: skip}]",
        TABLE_HEAD "routes: [{topic: text, source: 'in.{empresa}', key: {format: json}, value: "
                   "{format: bytes}}]",
    };
    struct plan_set *sets[COUNT_OF(tables)];
    PUT_BATCH(&rig->in, PLAIN, text_record(0, "{}", "1"));
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        catalog_release(rig->job.catalog);
        rig->job.catalog = catalog_of(tables[i], "in.spr:1", NULL);
        read_topic(rig, "text");
        assert_run(rig, TRANSFORM_DONE, 1, i < 2 ? "[0 spr:{}=1]" : "[" FIRST "]");
        sets[i] = plan_store_open(rig->store, rig->job.catalog->table, rig->job.from.source);
    }
    assert_ptr_equal(sets[0], sets[1]);
    assert_ptr_not_equal(sets[1], sets[2]);
    for (size_t i = 0; i < COUNT_OF(sets); i++)
        plan_set_release(sets[i]);
}

enum {
    LOG_RECORDS = 200
};

struct random_log {
    struct record records[LOG_RECORDS];
    uint8_t bytes[4096];
    size_t read; /* how many records have come out */
};

static struct slice random_field(struct dice *dice, const struct random_log *log)
{
    size_t size = dice_below(dice, (uint64_t)1 << dice_below(dice, 12));
    return dice_below(dice, 8) ? (struct slice){log->bytes + dice_below(dice, 2048), size}
                               : SLICE_NULL;
}

static void put_random_log(struct dice *dice, struct random_log *log, struct buffer *out)
{
    uint64_t alphabet = (uint64_t)1 << dice_below(dice, 9);
    for (size_t i = 0; i < sizeof log->bytes; i++)
        log->bytes[i] = (uint8_t)dice_below(dice, alphabet);
    int64_t offset = 0;
    for (size_t i = 0; i < LOG_RECORDS; i++) {
        offset += 1 + (int64_t)(dice_below(dice, 4) ? 0 : dice_below(dice, 300));
        log->records[i] =
            (struct record){.offset = offset, .timestamp_ms = (int64_t)dice_next(dice)};
        log->records[i].key = random_field(dice, log);
        log->records[i].value = random_field(dice, log);
    }
    buffer_clear(out);
    for (size_t done = 0; done < LOG_RECORDS;) {
        size_t count = 1 + dice_below(dice, MIN(LOG_RECORDS - done, (size_t)60));
        put_batch(out, (struct batch_recipe){.codec = (enum codec)dice_below(dice, 5)},
                  log->records + done, count);
        done += count;
    }
    log->read = 0;
}

static void assert_rewritten(const struct record *got, const struct record *source)
{
    assert_int_equal(got->offset, source->offset);
    assert_int_equal(got->timestamp_ms, source->timestamp_ms);
    assert_int_equal(!got->value.data, !source->value.data);
    assert_true(slice_equal(got->value, source->value));
    assert_int_equal(got->headers.count, !source->key.data);
    struct cursor key = cursor_over(got->key);
    assert_true(source->key.data ? slice_is(cursor_take(&key, 4), "spr:") : !got->key.data);
    assert_true(slice_equal(cursor_rest(&key), source->key));
}

static void check_next_records(struct rig *rig, struct random_log *log)
{
    struct cursor batches = cursor_over(buffer_slice(&rig->out));
    struct batch batch;
    struct error error;
    while (batch_read(&batches, &batch, &error) == BATCH_WHOLE &&
           !(batch.attributes & BATCH_CONTROL)) {
        struct record_reader reader;
        assert_true(batch_verify(&batch, &error));
        assert_true(
            record_reader_open(&reader, &batch, transformer_codecs(rig->transformer), &error));
        for (struct record record; record_read(&reader, &record);)
            assert_rewritten(&record, &log->records[log->read++]);
        assert_false(reader.bytes.failed);
    }
    assert_true(cursor_finished(&batches));
}

static void any_byte_limits_give_every_record_once(void **state)
{
    struct rig *rig = *state;
    struct dice dice = dice_new(1);
    static struct random_log log;
    for (int round = 0; round < 60; round++) {
        put_random_log(&dice, &log, &rig->in);
        for (rig->job.start_offset = 0; log.read < LOG_RECORDS;
             rig->job.start_offset = rig->result.next_offset) {
            rig->job.byte_limit = dice_below(&dice, (uint64_t)16 << dice_below(&dice, 12));
            rig->job.at_least_one = dice_below(&dice, 2);
            size_t before = log.read;
            run(rig);
            check_next_records(rig, &log);
            assert_int_equal(rig->result.records_sent, log.read - before);
            assert_true(log.read > before || !rig->job.at_least_one);
            assert_true(rig->out.size <= rig->job.byte_limit ||
                        (rig->job.at_least_one && log.read == before + 1));
            assert_int_equal(rig->result.end,
                             log.read < LOG_RECORDS ? TRANSFORM_FULL : TRANSFORM_DONE);
        }
    }
}

static void mangled_batches_never_give_malformed_ones(void **state)
{
    struct rig *rig = *state;
    struct dice dice = dice_new(2);
    struct record headed = text_record(2, NULL, "some value, some value, some value, some value");
    headed.headers = (struct headers){1, slice_of("\x02h\x02v")};
    int held = 0;
    for (int round = 0; round < 3000; round++) {
        buffer_clear(&rig->in);
        PUT_BATCH(&rig->in, (struct batch_recipe){.codec = round % 2 ? CODEC_SNAPPY : CODEC_NONE},
                  text_record(0, "a", "1"), headed);
        rig->in.data[dice_below(&dice, rig->in.size)] = (uint8_t)dice_next(&dice);
        reseal_batch(&rig->in, 0);
        run(rig);
        batches_text(buffer_slice(&rig->out));
        held += rig->result.end == TRANSFORM_HELD;
    }
    assert_in_range(held, 300, 2700);
}

/* Forty compressed batches of eight rows. `child` drops those whose n is 0 or 1. */
static void put_compressed_rows(struct rig *rig, struct dice *dice)
{
    static const char *const rows[] = {
        "{\"n\": 0, \"pad\": \"xxxxxxxxxxxxxxxx\"}", "{\"n\": 1, \"pad\": \"xxxxxxxxxxxxxxxx\"}",
        "{\"n\": 2, \"pad\": \"xxxxxxxxxxxxxxxx\"}", "{\"n\": 3, \"pad\": \"xxxxxxxxxxxxxxxx\"}"};
    buffer_clear(&rig->in);
    for (int64_t offset = 0; offset < 320;) {
        struct record records[8];
        size_t kinds = offset % 24 ? COUNT_OF(rows) : 2;
        for (size_t i = 0; i < COUNT_OF(records); i++)
            records[i] = text_record(offset++, "key", rows[dice_below(dice, kinds)]);
        put_batch(&rig->in, (struct batch_recipe){.codec = CODEC_ZSTD}, records, COUNT_OF(records));
    }
}

static void the_third_reader_of_a_batch_shares_the_seconds(void **state)
{
    struct rig *rig = *state;
    struct dice dice = dice_new(3);
    put_compressed_rows(rig, &dice);
    struct batch_cache *cache = rig->job.shared = batch_cache_new(BATCH_CACHE_BYTES);
    run(rig);
    run(rig);
    assert_int_equal(batch_cache_hits(cache), 0);
    assert_true(rig->result.decompress_ns > 0 && rig->result.compress_ns > 0);
    run(rig);
    assert_int_equal(batch_cache_hits(cache), 40);
    assert_int_equal(rig->result.decompress_ns + rig->result.compress_ns, 0);

    read_topic(rig, "skip"); /* whose keys are bad, and must be reported each time */
    for (int reader = 0; reader < 3; reader++) {
        run(rig);
        assert_int_equal(rig->result.records_skipped, 320);
    }
    batch_cache_free(cache);
}

static void sharing_never_changes_what_a_reader_gets(void **state)
{
    struct rig *rig = *state;
    struct dice dice = dice_new(4);
    static const char *const topics[] = {"text", "raw", "child", "grandchild"};
    struct batch_cache *cache = batch_cache_new(30000); /* it wraps many times */
    for (int round = 0; round < 400; round++) {
        if (round % 100 == 0)
            put_compressed_rows(rig, &dice); /* other records at the same offsets */
        read_topic(rig, topics[dice_below(&dice, COUNT_OF(topics))]);
        rig->job.zstd_allowed = dice_below(&dice, 4) > 0;
        rig->job.start_offset = (int64_t)dice_below(&dice, 160);
        rig->job.end_offset = 160 + (int64_t)dice_below(&dice, 200);
        rig->job.shared = NULL;
        run(rig);
        struct transform_result alone = rig->result;
        struct buffer expected = rig->out;
        rig->out = (struct buffer){0};

        rig->job.shared = cache;
        run(rig);
        assert_true(slice_equal(buffer_slice(&rig->out), buffer_slice(&expected)));
        assert_int_equal(rig->result.next_offset, alone.next_offset);
        assert_int_equal(rig->result.records_sent, alone.records_sent);
        assert_int_equal(rig->result.records_filtered, alone.records_filtered);
        assert_int_equal(rig->result.newest_timestamp_ms, alone.newest_timestamp_ms);

        rig->job.byte_limit = dice_below(&dice, expected.size);
        run(rig);
        assert_true(rig->out.size <= rig->job.byte_limit);
        rig->job.byte_limit = SIZE_MAX;
        buffer_deinit(&expected);
    }
    assert_true(batch_cache_hits(cache) > 1000);
    batch_cache_free(cache);
}

#define RIGGED(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIGGED(keys_gain_the_label_or_records_a_header),
        RIGGED(batches_are_clipped_at_both_ends_and_shifted),
        RIGGED(compaction_gaps_are_kept_and_a_gap_at_the_end_is_marked),
        RIGGED(aborted_transactions_are_dropped_unread),
        RIGGED(log_append_time_stays_the_brokers),
        RIGGED(the_byte_limit_splits_a_batch),
        RIGGED(the_codec_is_the_sources_unless_there_is_a_reason),
        RIGGED(stop_holds_at_a_bad_record_and_a_seek_gets_past),
        RIGGED(skip_counts_and_pass_adds_a_header),
        RIGGED(unframed_avro_is_a_bad_record),
        RIGGED(a_damaged_batch_holds_even_under_skip),
        RIGGED(chained_routes_run_in_turn_and_label_once),
        RIGGED(plans_outlive_a_catalog_unless_their_route_changes),
        RIGGED(any_byte_limits_give_every_record_once),
        RIGGED(the_third_reader_of_a_batch_shares_the_seconds),
        RIGGED(sharing_never_changes_what_a_reader_gets),
        RIGGED(mangled_batches_never_give_malformed_ones),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

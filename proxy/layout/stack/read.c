/* What a broker's answer for a source partition means for a partition of the `stack` layout. */
#include "protocol/records/builder.h"
#include "proxy/layout/stack/part.h"
#include "proxy/layout/stack/quiet.h"
#include "proxy/layout/stack/stack.h"
#include "proxy/plans/transformer.h"
#include "proxy/upstream/fetch.h"
#include "routes/table/table.h"

enum {
    /* A replay is rewritten in pieces, so that it can't hold up the thread's live tails. */
    PIECE_BYTES = 64 * 1024,
    TURN_NS = 250 * 1000,
};

static void open_part(struct fetch_part *part)
{
    struct fetched_partition *answer = part->answer;
    part->from = source_partition_at(part->topic, answer->partition_index);
    part->kind = source_partition_exists(part->from) ? PART_RELAYED : PART_ANSWERED;
    if (part->kind == PART_RELAYED)
        return;
    if (part->from.source->state == SOURCE_AMBIGUOUS) {
        answer->high_watermark = answer->last_stable_offset = answer->log_start_offset = -1;
    } else {
        /* Never out of range: the source may be one that only another replica has seen yet. */
        answer->high_watermark = answer->last_stable_offset = MAX(part->offset, 0);
        answer->log_start_offset = 0;
    }
}

static int64_t prepare_part(const struct fetch *fetch, struct fetch_part *part, int64_t now_ms)
{
    const struct stack_memory *memory = stack_memory_of(part);
    if (part->offset >= memory->skipped.from && part->offset < memory->skipped.to &&
        uuid_equal(memory->skipped.source_id, part->from.source->real->id) &&
        memory->skipped.table_hash == fetch->exchange->catalog->table->hash &&
        memory->skipped.isolation_level == fetch->request->isolation_level)
        part->offset = memory->skipped.to;
    bool is_held = memory->held.offset == part->offset && now_ms < memory->held.retry_ms;
    return is_held ? memory->held.retry_ms : 0;
}

/* Where the piece ends that starts at byte `start`. What can't be read is left to the rewriter. */
static size_t end_of_piece(struct slice batches, size_t start)
{
    struct cursor rest = cursor_over(batches);
    cursor_take(&rest, start);
    struct batch batch;
    struct error error;
    while (batches.size - start > PIECE_BYTES && batch_read(&rest, &batch, &error) == BATCH_WHOLE) {
        if (batches.size - cursor_left(&rest) - start >= PIECE_BYTES)
            return batches.size - cursor_left(&rest);
    }
    return batches.size;
}

static void share_the_thread(struct fetch *fetch)
{
    if (clock_ns() < fetch->turn_ends_ns)
        return;
    if (fetch->turn_ends_ns)
        (void)task_yield(fetch->exchange->session->task); /* the next wait sees a cancellation */
    fetch->turn_ends_ns = clock_ns() + TURN_NS;
}

/* `job` is for all of the batches. Gives the offsets, the source bytes and the end. */
static struct transform_result rewrite_in_pieces(struct fetch *fetch, struct transform_job job)
{
    const struct slice batches = job.batches;
    struct transform_result all = {.next_offset = job.start_offset,
                                   .sent_offset = job.start_offset};
    for (size_t start = 0, end; start < batches.size && all.end == TRANSFORM_DONE; start = end) {
        share_the_thread(fetch);
        end = end_of_piece(batches, start);
        /* Only the earlier batches tell which aborted transactions have ended. */
        size_t from = job.aborted_count ? 0 : start;
        job.batches = (struct slice){batches.data + from, end - from};
        size_t at = fetch->records.size;
        struct transform_result piece =
            transformer_run(fetch->exchange->session->worker->transformer, &job, &fetch->records);
        size_t size = fetch->records.size - at;
        job.byte_limit -= MIN(size, job.byte_limit);
        job.at_least_one = job.at_least_one && !piece.records_sent;
        job.start_offset = all.next_offset = piece.next_offset;
        all.sent_offset = piece.records_sent ? piece.sent_offset : all.sent_offset;
        all.source_bytes += piece.source_bytes;
        all.end = piece.end;
    }
    return all;
}

/* Follows the offsets after the reader's last record. Another reader may part aborted records. */
static void note_quiet(const struct fetch *fetch, const struct fetch_part *part,
                       const struct fetched_partition *given, const struct transform_result *result)
{
    struct stack_memory *memory = stack_memory_of(part);
    const struct catalog *catalog = fetch->exchange->catalog;
    if (given->aborted_transactions.count || !route_filters(part->topic->route))
        return;
    bool goes_on = !part->answer->records.size && memory->quiet.to == part->offset &&
                   memory->quiet.table_hash == catalog->table->hash &&
                   uuid_equal(memory->quiet.source_id, part->from.source->real->id);
    if (!goes_on)
        memory->quiet.from = result->sent_offset;
    memory->quiet.to = result->next_offset;
    memory->quiet.table_hash = catalog->table->hash;
    memory->quiet.source_id = part->from.source->real->id;
    if (memory->quiet.to > memory->quiet.from && memory->quiet.to >= fetch_end_offset(fetch, part))
        quiet_tails_note(fetch->exchange->session->worker->services->tails, catalog, part->from,
                         memory->quiet.from, memory->quiet.to);
}

/* Gives what take_answer does. */
static bool rewrite(struct fetch *fetch, struct fetch_part *part,
                    const struct fetched_partition *given, const struct aborted_range *aborted)
{
    struct transform_job job = {
        .catalog = fetch->exchange->catalog,
        .from = part->from,
        .batches = given->records,
        .start_offset = part->offset,
        .end_offset = INT64_MAX,
        .source_end_offset = given->high_watermark,
        .aborted = aborted,
        .aborted_count = given->aborted_transactions.count,
        .byte_limit = fetch_room(fetch, part),
        .at_least_one = !fetch->bytes_used,
        .marker_allowed = fetch->client_takes_markers,
        .zstd_allowed = fetch->zstd_allowed,
        .shared = fetch->exchange->session->worker->services->batches,
    };
    size_t at = fetch->records.size;
    struct transform_result result = rewrite_in_pieces(fetch, job);
    fetch_keep_records(fetch, part, at);
    note_quiet(fetch, part, given, &result);
    if (result.source_bytes >= PIECE_BYTES)
        part->memory->growth = (double)part->answer->records.size / (double)result.source_bytes;
    if (part->answer->records.size) {
        stack_memory_of(part)->held.since_ms = 0;
        part->told_offset = job.marker_allowed ? result.next_offset : result.sent_offset;
        if (result.next_offset > result.sent_offset) /* or a Fetch from there would scan it again */
            stack_remember_skipped(fetch, part, result.sent_offset, result.next_offset);
        return false;
    }
    bool has_skipped = result.next_offset > part->offset;
    if (has_skipped)
        stack_skip_to(fetch, part, result.next_offset);
    if (result.end == TRANSFORM_HELD)
        stack_hold(part);
    return has_skipped || result.end == TRANSFORM_HELD;
}

/* The reader goes on where it was, but in a topic that has replaced the one that it read. */
static bool has_outlived_source(const struct fetch_part *part)
{
    const struct stack_memory *memory = stack_memory_of(part);
    int64_t position = part->asked->fetch_offset;
    return position > 0 && position >= memory->last.asked_offset &&
           position <= memory->last.told_offset &&
           !uuid_equal(memory->last.source_id, part->from.source->real->id);
}

static bool take_answer(struct fetch *fetch, struct fetch_part *part,
                        const struct fetched_partition *given, struct arena *arena)
{
    if (given->error_code != KAFKA_OK) {
        stack_take_error(fetch, part, given->error_code);
        return part->answer->error_code == KAFKA_OK;
    }
    if (has_outlived_source(part)) {
        log_warning(fetch->exchange->session->log,
                    "%.*s partition %d: its source was re-created under a consumer, whose offset "
                    "is therefore out of range",
                    SLICE_ARGS(part->topic->name), part->asked->partition_index);
        stack_fail(fetch, part, KAFKA_OFFSET_OUT_OF_RANGE);
        return false;
    }
    if (!given->records.size)
        return false;
    const struct aborted_range *aborted = aborted_ranges_of(given, arena);
    if (aborted)
        return rewrite(fetch, part, given, aborted);
    stack_hold(part);
    return true;
}

/* Tells the client of offsets that it has skipped, if the reply has nothing else for it. */
static void mark_skipped(struct fetch *fetch, struct fetch_part *part)
{
    if (part->answer->error_code || part->answer->records.size ||
        part->offset <= part->asked->fetch_offset || !fetch->client_takes_markers ||
        fetch_room(fetch, part) < MARKER_BYTES)
        return;
    size_t at = fetch->records.size;
    marker_write(&fetch->records, part->topic->route->markers, part->offset - 1, clock_wall_ms());
    fetch_keep_records(fetch, part, at);
    part->told_offset = part->offset;
}

static void finish_part(struct fetch *fetch, struct fetch_part *part)
{
    mark_skipped(fetch, part);
    if (has_outlived_source(part) && part->answer->error_code != KAFKA_OFFSET_OUT_OF_RANGE)
        return;
    stack_memory_of(part)->last.source_id = part->from.source->real->id;
    stack_memory_of(part)->last.asked_offset = part->asked->fetch_offset;
    stack_memory_of(part)->last.told_offset = part->told_offset;
}

const struct layout_reader stack_reader = {
    .memory_bytes = sizeof(struct stack_memory),
    .open = open_part,
    .prepare = prepare_part,
    .take = take_answer,
    .finish = finish_part,
};

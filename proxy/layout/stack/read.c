/* What a broker's answer for a source partition means for a partition of the `stack` layout. */
#include "protocol/records/builder.h"
#include "proxy/layout/stack/quiet.h"
#include "proxy/layout/stack/stack.h"
#include "proxy/metrics/losses.h"
#include "proxy/plans/transformer.h"
#include "proxy/upstream/fetch.h"
#include "proxy/upstream/offsets.h"
#include "proxy/upstream/witnesses.h"
#include "routes/order/order.h"
#include "routes/table/table.h"

enum {
    /* A held partition is asked for again after half the time that it has been held. */
    HELD_RETRY_MIN_MS = 5,
    HELD_RETRY_MAX_MS = 1000,
    LIST_OFFSETS_TIMEOUT_MS = 1000,
    REJOIN_PATIENCE_MS = 15000, /* several heartbeats */
    /* A replay is rewritten in pieces, so that it can't hold up the thread's live tails. */
    PIECE_BYTES = 64 * 1024,
    TURN_NS = 250 * 1000,
};

/* What a connection remembers of a partition. */
struct stack_memory {
    /* The last reply. */
    struct {
        struct uuid source_id;
        int64_t asked_offset, told_offset;
    } last;

    /* Offsets that hold nothing for this client, which can't be told so with a marker. */
    struct {
        int64_t from, to;
        struct uuid source_id;
        uint64_t table_hash;
        int8_t isolation_level;
    } skipped;

    /* The same, but all since its last record, and for any client. See quiet.h. */
    struct {
        int64_t from, to;
        struct uuid source_id;
        uint64_t table_hash;
    } quiet;

    struct {
        int64_t offset, since_ms, retry_ms;
    } held;
};

static struct stack_memory *memory_of(const struct fetch_part *part)
{
    return (struct stack_memory *)part->memory->of_layout;
}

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

static void hold(struct fetch_part *part)
{
    struct stack_memory *memory = memory_of(part);
    int64_t now_ms = clock_ms();
    if (memory->held.offset != part->offset || !memory->held.since_ms)
        memory->held.since_ms = now_ms;
    memory->held.offset = part->offset;
    int64_t pause_ms = (now_ms - memory->held.since_ms) / 2;
    memory->held.retry_ms = now_ms + MAX(HELD_RETRY_MIN_MS, MIN(pause_ms, HELD_RETRY_MAX_MS));
}

static void remember_skipped(const struct fetch *fetch, const struct fetch_part *part, int64_t from,
                             int64_t to)
{
    struct stack_memory *memory = memory_of(part);
    memory->skipped.from = from;
    memory->skipped.to = to;
    memory->skipped.source_id = part->from.source->real->id;
    memory->skipped.table_hash = fetch->exchange->catalog->table->hash;
    memory->skipped.isolation_level = fetch->request->isolation_level;
}

static void skip_to(const struct fetch *fetch, struct fetch_part *part, int64_t offset)
{
    remember_skipped(fetch, part, part->asked->fetch_offset, offset);
    part->offset = offset;
    fetch_note_served(fetch, part);
}

static int64_t prepare_part(const struct fetch *fetch, struct fetch_part *part, int64_t now_ms)
{
    const struct stack_memory *memory = memory_of(part);
    if (part->offset >= memory->skipped.from && part->offset < memory->skipped.to &&
        uuid_equal(memory->skipped.source_id, part->from.source->real->id) &&
        memory->skipped.table_hash == fetch->exchange->catalog->table->hash &&
        memory->skipped.isolation_level == fetch->request->isolation_level)
        part->offset = memory->skipped.to;
    bool is_held = memory->held.offset == part->offset && now_ms < memory->held.retry_ms;
    return is_held ? memory->held.retry_ms : 0;
}

static void fail(struct fetch *fetch, struct fetch_part *part, int16_t error_code)
{
    part->answer->error_code = error_code;
    fetch->has_news = true;
}

/*
 * The reader has kept an offset from when the route was merged. A group's member is about to lose
 * it, and anyone else must be told.
 */
static void take_merged_offset(struct fetch *fetch, struct fetch_part *part)
{
    hold(part);
    if (clock_ms() - memory_of(part)->held.since_ms < REJOIN_PATIENCE_MS)
        return;
    log_error(fetch->exchange->session->log,
              "%.*s partition %d: a consumer is refused, because its offset is from a merged "
              "layout. Start it from the earliest offset",
              SLICE_ARGS(part->topic->name), part->asked->partition_index);
    fail(fetch, part, KAFKA_POLICY_VIOLATION);
}

static bool ask_leader(struct session *session, struct offset_query *query)
{
    struct error error;
    return client_list_offsets(session->task, &session->worker->client, READ_UNCOMMITTED, query, 1,
                               clock_ms() + LIST_OFFSETS_TIMEOUT_MS, &error);
}

/* The broker that the proxy took for the leader may be deposed, and not know it. */
static void take_beyond_end(struct fetch *fetch, struct fetch_part *part,
                            const struct snapshot *snapshot)
{
    struct session *session = fetch->exchange->session;
    struct error error;
    switch (witnesses_judge_leader(session->task, &session->worker->client, snapshot,
                                   part->from.source->real->name, part->from.partition,
                                   clock_ms() + LIST_OFFSETS_TIMEOUT_MS, &error)) {
    case LEADERSHIP_CONFIRMED:
        fail(fetch, part, KAFKA_OFFSET_OUT_OF_RANGE);
        break;
    case LEADERSHIP_MOVED:
        cluster_refresh_soon(session->worker->services->cluster);
        fail(fetch, part, KAFKA_NOT_LEADER_OR_FOLLOWER);
        break;
    case LEADERSHIP_UNKNOWN:
        log_warning(session->log,
                    "%.*s partition %d: a consumer whose offset seems to be beyond the end waits, "
                    "because not every broker can confirm the leader: %s",
                    SLICE_ARGS(part->topic->name), part->asked->partition_index, error.text);
        hold(part);
    }
}

/*
 * "Out of range" sends a client to auto.offset.reset, often the end. That would lose records at
 * offset 0, which is where we put a reader of a partition that had no source yet, and on a route
 * that passes expired offsets. And with no epoch to fence it, a follower that is behind says the
 * same of offsets that the leader has. Only a leader answers ListOffsets, so that is asked.
 */
static void take_out_of_range(struct fetch *fetch, struct fetch_part *part)
{
    struct session *session = fetch->exchange->session;
    int64_t position = part->asked->fetch_offset;
    const struct route *route = part->topic->route;
    const struct stack_memory *memory = memory_of(part);
    bool was_at_zero = memory->last.asked_offset == 0 && part->memory->log_start_offset == 0 &&
                       uuid_equal(memory->last.source_id, part->from.source->real->id);
    bool may_move_up = position == 0 ? !(was_at_zero && route->strict_offsets)
                                     : position > 0 && route_passes_expired(route);
    struct offset_query start = {.topic = part->from.source->real->name,
                                 .partition = part->from.partition,
                                 .timestamp_ms = TIMESTAMP_EARLIEST};
    struct offset_query end = start;
    end.timestamp_ms = TIMESTAMP_LATEST;
    struct snapshot *snapshot = cluster_snapshot(session->worker->services->cluster);
    bool is_known =
        ask_leader(session, &start) && (start.offset > part->offset || ask_leader(session, &end));
    bool has_expired = is_known && start.offset > part->offset;
    if (has_expired && (position > 0 || was_at_zero))
        losses_report(session->worker->services->activity, session->worker->services->log,
                      part->from, part->offset, start.offset, SLICE_NULL);
    if (!is_known)
        hold(part);
    else if (may_move_up && has_expired)
        skip_to(fetch, part, start.offset);
    else if (part->offset != position && !has_expired)
        skip_to(fetch, part, position); /* the log has changed under what we skipped */
    else if (has_expired)
        fail(fetch, part, KAFKA_OFFSET_OUT_OF_RANGE);
    else if (position <= end.offset)
        fail(fetch, part, KAFKA_NOT_LEADER_OR_FOLLOWER);
    else
        take_beyond_end(fetch, part, snapshot);
    snapshot_release(snapshot);
}

static void take_error(struct fetch *fetch, struct fetch_part *part, int16_t error_code)
{
    switch (error_code) {
    case KAFKA_OFFSET_OUT_OF_RANGE:
        if (offset_may_be_merged(part->offset, clock_wall_ms()))
            take_merged_offset(fetch, part);
        else
            take_out_of_range(fetch, part);
        break;
    case KAFKA_UNKNOWN_TOPIC_OR_PARTITION:
    case KAFKA_UNKNOWN_TOPIC_ID:
    case KAFKA_INCONSISTENT_TOPIC_ID:
        /* The source has gone, but the virtual partition hasn't. */
        cluster_refresh_soon(fetch->exchange->session->worker->services->cluster);
        hold(part);
        break;
    default:
        fail(fetch, part, error_code);
    }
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
    struct stack_memory *memory = memory_of(part);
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
        memory_of(part)->held.since_ms = 0;
        part->told_offset = job.marker_allowed ? result.next_offset : result.sent_offset;
        if (result.next_offset > result.sent_offset) /* or a Fetch from there would scan it again */
            remember_skipped(fetch, part, result.sent_offset, result.next_offset);
        return false;
    }
    bool has_skipped = result.next_offset > part->offset;
    if (has_skipped)
        skip_to(fetch, part, result.next_offset);
    if (result.end == TRANSFORM_HELD)
        hold(part);
    return has_skipped || result.end == TRANSFORM_HELD;
}

/* The reader goes on where it was, but in a topic that has replaced the one that it read. */
static bool has_outlived_source(const struct fetch_part *part)
{
    const struct stack_memory *memory = memory_of(part);
    int64_t position = part->asked->fetch_offset;
    return position > 0 && position >= memory->last.asked_offset &&
           position <= memory->last.told_offset &&
           !uuid_equal(memory->last.source_id, part->from.source->real->id);
}

static bool take_answer(struct fetch *fetch, struct fetch_part *part,
                        const struct fetched_partition *given, struct arena *arena)
{
    if (given->error_code != KAFKA_OK) {
        take_error(fetch, part, given->error_code);
        return part->answer->error_code == KAFKA_OK;
    }
    if (has_outlived_source(part)) {
        log_warning(fetch->exchange->session->log,
                    "%.*s partition %d: its source was re-created under a consumer, whose offset "
                    "is therefore out of range",
                    SLICE_ARGS(part->topic->name), part->asked->partition_index);
        fail(fetch, part, KAFKA_OFFSET_OUT_OF_RANGE);
        return false;
    }
    if (!given->records.size)
        return false;
    const struct aborted_range *aborted = aborted_ranges_of(given, arena);
    if (aborted)
        return rewrite(fetch, part, given, aborted);
    hold(part);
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
    memory_of(part)->last.source_id = part->from.source->real->id;
    memory_of(part)->last.asked_offset = part->asked->fetch_offset;
    memory_of(part)->last.told_offset = part->told_offset;
}

const struct layout_reader stack_reader = {
    .memory_bytes = sizeof(struct stack_memory),
    .open = open_part,
    .prepare = prepare_part,
    .take = take_answer,
    .finish = finish_part,
};

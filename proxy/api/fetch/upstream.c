/* The real and stack partitions of a Fetch, which the client's own broker connection serves. */
#include "proxy/api/fetch/fetch.h"
#include "proxy/client/fetch.h"
#include "proxy/client/offsets.h"
#include "proxy/records/transformer.h"

#include <inttypes.h>

enum {
    FIRST_VERSION_WITH_IDS = 13,
    /* A held partition is asked for again after half the time that it has been held. */
    HELD_RETRY_MIN_MS = 5,
    HELD_RETRY_MAX_MS = 1000,
    /* When one source partition is wanted at two offsets, neither request may wait for long. */
    CONTENDED_POLL_MS = 50,
    LOG_START_TIMEOUT_MS = 1000,
    /* After rewriting this much, the thread's other connections get a turn. */
    TURN_BYTES = 64 * 1024,
};

/* What would not fit once it has grown is not asked for, or it would be fetched twice. */
static const double growth_ignored = 1.1, growth_max = 16;

/* One request to the broker. */
struct round {
    struct fetch *fetch;
    struct arena arena;
    struct fetch_request request;
    struct partition_map wants; /* by what the broker calls them */
    bool left_some;             /* for another round */
    bool lends_memory;          /* the reply points into the arena */
    double growth;              /* the least among the wants that have had records */
    bool moved;                 /* a want has advanced or been held, so the next round differs */
};

static struct plan_store *plans_of(const struct fetch *fetch)
{
    return fetch->exchange->session->worker->services->plans;
}

void fetch_note_time(const struct fetch *fetch, enum fetch_stage stage, int64_t started_ns)
{
    timings_note(activity_timings(plan_store_activity(plans_of(fetch))), stage,
                 clock_ns() - started_ns);
}

static bool is_held(const struct want *want, int64_t now_ms)
{
    return want->memory->held.offset == want->offset && now_ms < want->memory->held.retry_ms;
}

static int32_t before_growth(int32_t bytes, double growth)
{
    return growth > growth_ignored && bytes > 0 ? (int32_t)(bytes / MIN(growth, growth_max)) + 1
                                                : bytes;
}

static void hold(struct round *round, struct want *want)
{
    struct partition_memory *memory = want->memory;
    int64_t now_ms = clock_ms();
    if (memory->held.offset != want->offset || !memory->held.since_ms)
        memory->held.since_ms = now_ms;
    memory->held.offset = want->offset;
    int64_t pause_ms = (now_ms - memory->held.since_ms) / 2;
    memory->held.retry_ms = now_ms + MAX(HELD_RETRY_MIN_MS, MIN(pause_ms, HELD_RETRY_MAX_MS));
    round->moved = true;
}

static void remember_skipped(const struct fetch *fetch, const struct want *want, int64_t from,
                             int64_t to)
{
    struct partition_memory *memory = want->memory;
    memory->skipped.from = from;
    memory->skipped.to = to;
    memory->skipped.source_id = want->from.source->real->id;
    memory->skipped.table_hash = fetch->exchange->catalog->table->hash;
    memory->skipped.isolation_level = fetch->request->isolation_level;
}

static void skip_to(struct round *round, struct want *want, int64_t offset)
{
    remember_skipped(round->fetch, want, want->asked->fetch_offset, offset);
    want->offset = offset;
    want->memory->served_turn = ++round->fetch->exchange->session->fetch_turn;
    round->moved = true;
}

static void recall_skipped(const struct fetch *fetch, struct want *want)
{
    const struct partition_memory *memory = want->memory;
    if (want->offset >= memory->skipped.from && want->offset < memory->skipped.to &&
        uuid_equal(memory->skipped.source_id, want->from.source->real->id) &&
        memory->skipped.table_hash == fetch->exchange->catalog->table->hash &&
        memory->skipped.isolation_level == fetch->request->isolation_level)
        want->offset = memory->skipped.to;
}

static void fail(struct fetch *fetch, struct want *want, int16_t error_code)
{
    want->answer->error_code = error_code;
    fetch->has_news = true;
}

/*
 * "Out of range" sends a client to auto.offset.reset, often the end. That would lose records in two
 * cases: at offset 0, which is where we put a reader of a partition that had no source yet, and on
 * a filtered route, where many clients commit only after a record and so fall behind retention.
 */
static void take_out_of_range(struct round *round, struct want *want)
{
    struct session *session = round->fetch->exchange->session;
    const struct route *route = want->topic->route;
    int64_t position = want->asked->fetch_offset;
    bool may_move_up =
        position == 0 || (position > 0 && route_filters(route) && !route->strict_offsets);
    struct offset_query start = {.topic = want->from.source->real->name,
                                 .partition = want->from.partition,
                                 .timestamp_ms = TIMESTAMP_EARLIEST};
    struct error error;
    if (may_move_up &&
        !client_list_offsets(session->task, &session->worker->client, READ_UNCOMMITTED, &start, 1,
                             clock_ms() + LOG_START_TIMEOUT_MS, &error)) {
        hold(round, want);
    } else if (may_move_up && start.offset > want->offset) {
        if (position > 0)
            log_warning(session->log,
                        "%.*s partition %d: offset %" PRId64 " has expired, so its reader goes on "
                        "at the log start, %" PRId64,
                        SLICE_ARGS(want->topic->name), want->asked->partition_index, position,
                        start.offset);
        skip_to(round, want, start.offset);
    } else if (want->offset != position) {
        skip_to(round, want, position); /* the log has changed under what we skipped */
    } else {
        fail(round->fetch, want, KAFKA_OFFSET_OUT_OF_RANGE);
    }
}

static void take_stack_error(struct round *round, struct want *want, int16_t error_code)
{
    switch (error_code) {
    case KAFKA_OFFSET_OUT_OF_RANGE:
        take_out_of_range(round, want);
        break;
    case KAFKA_UNKNOWN_TOPIC_OR_PARTITION:
    case KAFKA_UNKNOWN_TOPIC_ID:
    case KAFKA_INCONSISTENT_TOPIC_ID:
        /* The source has gone, but the virtual partition hasn't. */
        cluster_refresh_soon(round->fetch->exchange->session->worker->services->cluster);
        hold(round, want);
        break;
    default:
        fail(round->fetch, want, error_code);
    }
}

static void rewrite(struct round *round, struct want *want, const struct fetched_partition *given)
{
    struct fetch *fetch = round->fetch;
    const struct aborted_range *aborted = aborted_ranges_of(given, &round->arena);
    if (!aborted) {
        hold(round, want);
        return;
    }
    struct transform_job job = {
        .catalog = fetch->exchange->catalog,
        .from = want->from,
        .batches = given->records,
        .start_offset = want->offset,
        .end_offset = INT64_MAX,
        .aborted = aborted,
        .aborted_count = given->aborted_transactions.count,
        .byte_limit = fetch_room(fetch, want),
        .at_least_one = !fetch->bytes_used,
        .marker_allowed = fetch_marker_allowed(fetch),
        .zstd_allowed = fetch->zstd_allowed,
        .shared = plan_store_batches(plans_of(fetch)),
    };
    size_t at = fetch->records.size;
    struct transform_result result =
        transformer_run(fetch->exchange->session->worker->transformer, &job, &fetch->records);
    fetch_keep_records(fetch, want, at);
    if (result.source_bytes >= TURN_BYTES) {
        want->memory->growth = (double)want->answer->records.size / (double)result.source_bytes;
        (void)task_yield(fetch->exchange->session->task); /* the next wait sees a cancellation */
    }
    if (want->answer->records.size) {
        want->memory->held.since_ms = 0;
        want->sent_offset = result.sent_offset;
        if (result.next_offset > result.sent_offset) /* or a Fetch from there would scan it again */
            remember_skipped(fetch, want, result.sent_offset, result.next_offset);
        return;
    }
    if (result.next_offset > want->offset)
        skip_to(round, want, result.next_offset);
    if (result.end == TRANSFORM_HELD)
        hold(round, want);
}

static void take_real(struct round *round, struct want *want, const struct fetched_partition *given)
{
    struct fetch *fetch = round->fetch;
    /* The rewritten partitions before it may have grown into its share. */
    if (fetch->bytes_used && fetch->bytes_used + given->records.size > fetch->bytes_allowed)
        return;
    if (!given->records.size && !given->error_code && !given->tags.size)
        return;
    *want->answer = *given;
    want->memory->served_turn = ++fetch->exchange->session->fetch_turn;
    fetch->bytes_used += given->records.size;
    fetch->has_news = round->lends_memory = true;
}

static void take_answer(struct round *round, struct want *want,
                        const struct fetched_partition *given)
{
    struct fetched_partition *answer = want->answer;
    if (given->error_code == KAFKA_OK) {
        struct partition_memory *memory = want->memory;
        answer->high_watermark = memory->high_watermark = given->high_watermark;
        answer->last_stable_offset = memory->last_stable_offset = given->last_stable_offset;
        answer->log_start_offset = memory->log_start_offset = given->log_start_offset;
        answer->preferred_read_replica = given->preferred_read_replica;
        round->fetch->has_news |= given->preferred_read_replica >= 0;
    }
    if (want->kind == WANT_REAL)
        take_real(round, want, given);
    else if (given->error_code != KAFKA_OK)
        take_stack_error(round, want, given->error_code);
    else if (given->records.size)
        rewrite(round, want, given);
}

static void add_to_round(struct round *round, struct want *want)
{
    const struct real_topic *source = want->kind == WANT_STACK ? want->from.source->real : NULL;
    struct fetch_partition partition = *want->asked;
    if (source) /* the epochs are ours to set: librdkafka sends 0 though it was told -1 */
        partition = (struct fetch_partition){want->from.partition,
                                             -1,
                                             want->offset,
                                             -1,
                                             -1,
                                             want->asked->partition_max_bytes,
                                             SLICE_NULL};
    double growth = want->memory->growth;
    partition.partition_max_bytes = before_growth(partition.partition_max_bytes, growth);
    if (growth > 0 && (round->growth == 0 || growth < round->growth))
        round->growth = growth;
    const struct uuid *id = source ? &source->id : &want->asked_topic->topic_id;
    struct slice name = source ? source->name : want->asked_topic->name;
    struct slice key =
        round->fetch->exchange->header.version >= FIRST_VERSION_WITH_IDS ? uuid_slice(id) : name;

    /* A broker answers a partition once, at the last offset named. */
    struct want *first = partition_map_get(&round->wants, key, partition.partition_index);
    if (first && (first->offset != want->offset || first->kind != want->kind)) {
        round->left_some = true;
        return;
    }
    want->to_ask = false;
    want->twin = first ? first->twin : NULL;
    if (first) {
        first->twin = want;
        return;
    }
    partition_map_add(&round->wants, key, partition.partition_index, want);
    struct fetch_topic *topic = TOPIC_AT_END(&round->arena, round->request.topics, key);
    if (topic) { /* with ids, its name only groups the partitions and is not sent */
        topic->topic_id = *id;
        ARENA_APPEND(&round->arena, topic->partitions, partition);
    }
}

static size_t count_record_bytes(const struct fetch_response *response)
{
    size_t size = 0;
    FOR_EACH(topic, response->topics) {
        FOR_EACH(given, topic->partitions)
            size += given->records.size;
    }
    return size;
}

static void take_response(struct round *round, const struct fetch_response *response,
                          int64_t asked_ns)
{
    struct fetch *fetch = round->fetch;
    fetch->reply.throttle_time_ms = response->throttle_time_ms;
    fetch->reply.error_code = response->error_code;
    /* An empty reply is how a broker throttles or fails a whole Fetch, and clients know it. */
    if (!response->topics.count && !fetch->has_news)
        fetch->reply.topics.count = 0;
    fetch->has_news |= !response->topics.count || response->throttle_time_ms > 0;

    size_t size = count_record_bytes(response);
    if (size) {
        fetch_note_time(fetch, STAGE_BROKER_WAIT, asked_ns);
        /* Room for the usual growth, so that the buffer seldom moves. */
        buffer_reserve(&fetch->records, size + size / 4);
    }
    FOR_EACH(topic, response->topics) {
        FOR_EACH(given, topic->partitions) {
            struct want *want =
                partition_map_get(&round->wants, TOPIC_KEY(topic), given->partition_index);
            for (; want; want = want->twin)
                take_answer(round, want, given);
        }
    }
    if (round->lends_memory)
        fetch->reply.tags = response->tags;
}

static bool run_round(struct round *round, bool may_wait, int64_t until_ms)
{
    struct fetch *fetch = round->fetch;
    const struct fetch_request *asked = fetch->request;
    /* Epoch -1 asks for no session, and closes one that the client had for real topics. */
    round->request = (struct fetch_request){
        .replica_id = -1,
        .min_bytes = asked->min_bytes,
        .max_bytes = (int32_t)(fetch->bytes_allowed - MIN(fetch->bytes_used, fetch->bytes_allowed)),
        .isolation_level = asked->isolation_level,
        .session_id = asked->session_id,
        .session_epoch = -1,
        .rack_id = asked->rack_id,
    };
    round->request.max_bytes = MAX(round->request.max_bytes, 1);
    round->wants.arena = &round->arena;
    FOR_EACH(want, fetch->wants) {
        if ((*want)->to_ask)
            add_to_round(round, *want);
    }
    if (!round->wants.count && !round->arena.failed)
        return true;
    round->request.min_bytes = before_growth(round->request.min_bytes, round->growth);
    round->request.max_bytes = before_growth(round->request.max_bytes, round->growth);
    int64_t wait_ms = until_ms - clock_ms();
    if (may_wait && !round->left_some && !fetch->has_news)
        round->request.max_wait_ms = (int32_t)MAX(0, MIN(wait_ms, INT32_MAX));

    int64_t asked_ns = clock_ns();
    const struct fetch_response *response =
        exchange_ask(fetch->exchange, API_FETCH, fetch->exchange->header.version, &round->request,
                     &round->arena);
    if (response)
        take_response(round, response, asked_ns);
    return response != NULL;
}

bool fetch_sweep_upstream(struct fetch *fetch, int64_t *until_ms)
{
    int64_t now_ms = clock_ms();
    FOR_EACH(each, fetch->wants) {
        struct want *want = *each;
        if (want->kind == WANT_STACK)
            recall_skipped(fetch, want);
        want->to_ask =
            want->kind == WANT_REAL || (want->kind == WANT_STACK && !is_held(want, now_ms));
        if (want->kind == WANT_STACK && !want->to_ask)
            *until_ms = MIN(*until_ms, want->memory->held.retry_ms);
    }
    for (bool is_first = true;; is_first = false) {
        struct round round = {.fetch = fetch};
        bool answered = run_round(&round, is_first, *until_ms);
        if (round.lends_memory)
            arena_absorb(&fetch->exchange->arena, &round.arena);
        arena_deinit(&round.arena);
        if (round.moved || round.left_some)
            *until_ms = MIN(*until_ms, round.moved ? now_ms : now_ms + CONTENDED_POLL_MS);
        bool is_full = fetch->bytes_used && fetch->bytes_used >= fetch->bytes_allowed;
        if (!answered || !round.left_some || is_full || !fetch->reply.topics.count)
            return answered;
    }
}

/* Which of a broker's errors for a source partition a reader of the `stack` layout may see. */
#include "proxy/layout/stack/part.h"
#include "proxy/metrics/losses.h"
#include "proxy/upstream/offsets.h"
#include "proxy/upstream/witnesses.h"
#include "routes/order/order.h"
#include "routes/table/table.h"

enum {
    ASK_TIMEOUT_MS = 1000,
    REJOIN_PATIENCE_MS = 15000, /* several heartbeats */
};

/*
 * The reader has kept an offset from when the route was merged. A group's member is about to lose
 * it, and anyone else must be told.
 */
static void take_merged_offset(struct fetch *fetch, struct fetch_part *part)
{
    stack_hold(part);
    if (clock_ms() - stack_memory_of(part)->held.since_ms < REJOIN_PATIENCE_MS)
        return;
    log_error(fetch->exchange->session->log,
              "%.*s partition %d: a consumer is refused, because its offset is from a merged "
              "layout. Start it from the earliest offset",
              SLICE_ARGS(part->topic->name), part->asked->partition_index);
    stack_fail(fetch, part, KAFKA_POLICY_VIOLATION);
}

static bool ask_leader(struct session *session, struct offset_query *query)
{
    struct error error;
    return client_list_offsets(session->task, &session->worker->client, READ_UNCOMMITTED, query, 1,
                               clock_ms() + ASK_TIMEOUT_MS, &error);
}

/* The broker that the proxy took for the leader may be deposed, and not know it. */
static void take_beyond_end(struct fetch *fetch, struct fetch_part *part,
                            const struct snapshot *snapshot)
{
    struct session *session = fetch->exchange->session;
    struct error error;
    switch (witnesses_judge_leader(session->task, &session->worker->client, snapshot,
                                   part->from.source->real->name, part->from.partition,
                                   clock_ms() + ASK_TIMEOUT_MS, &error)) {
    case LEADERSHIP_CONFIRMED:
        stack_fail(fetch, part, KAFKA_OFFSET_OUT_OF_RANGE);
        break;
    case LEADERSHIP_MOVED:
        cluster_refresh_soon(session->worker->services->cluster);
        stack_fail(fetch, part, KAFKA_NOT_LEADER_OR_FOLLOWER);
        break;
    case LEADERSHIP_UNKNOWN:
        log_warning(session->log,
                    "%.*s partition %d: a consumer whose offset seems to be beyond the end waits, "
                    "because not every broker can confirm the leader: %s",
                    SLICE_ARGS(part->topic->name), part->asked->partition_index, error.text);
        stack_hold(part);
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
    const struct stack_memory *memory = stack_memory_of(part);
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
        stack_hold(part);
    else if (may_move_up && has_expired)
        stack_skip_to(fetch, part, start.offset);
    else if (part->offset != position && !has_expired)
        stack_skip_to(fetch, part, position); /* the log has changed under what we skipped */
    else if (has_expired)
        stack_fail(fetch, part, KAFKA_OFFSET_OUT_OF_RANGE);
    else if (position <= end.offset)
        stack_fail(fetch, part, KAFKA_NOT_LEADER_OR_FOLLOWER);
    else
        take_beyond_end(fetch, part, snapshot);
    snapshot_release(snapshot);
}

void stack_take_error(struct fetch *fetch, struct fetch_part *part, int16_t error_code)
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
        stack_hold(part);
        break;
    default:
        stack_fail(fetch, part, error_code);
    }
}

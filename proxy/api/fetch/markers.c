/*
 * The marker in a reply that has no records, and all markers for librdkafka.
 *
 * When librdkafka closes, it discards the records still in its queue, yet stores the offset of a
 * marker behind them and commits that. The group then skips those records. So it gets a marker only
 * once its commits show that the queue is empty, or it seems not to commit at all.
 */
#include "protocol/records/builder.h"
#include "proxy/api/fetch/fetch.h"
#include "proxy/session/followers.h"

enum {
    /* For a reader outside any group to take what was sent. */
    TAKING_MS = 2000,
    /* By default librdkafka commits every 5 s. */
    FIRST_COMMIT_MS = 7000,
    /* Longer than those, so that a consumer that keeps up sees only the true end. */
    EARLY_END_MS = 8000,
    /* By default a member that can't reach its coordinator gives up its partitions after this. */
    RECONNECT_MS = 45000,
};

static void track_queue(const struct want *want, int64_t now_ms)
{
    struct client_queue *queue = &want->memory->queue;
    int64_t offset = want->asked->fetch_offset;
    /* It is new here, has sought, or has fetched elsewhere: anything before may be queued. */
    if (!queue->sent_ms || offset != queue->told_offset)
        *queue = (struct client_queue){.first_offset = offset,
                                       .sent_offset = offset,
                                       .told_offset = offset,
                                       .sent_ms = now_ms};
    if (want->answer->records.size) {
        queue->sent_offset = queue->told_offset = want->sent_offset;
        queue->sent_ms = now_ms;
        queue->is_taken = false;
    }
}

static bool seems_taken(const struct fetch *fetch, const struct want *want, int64_t now_ms)
{
    struct client_queue *queue = &want->memory->queue;
    int64_t log_start = want->answer->log_start_offset;
    int64_t waited_ms = now_ms - queue->sent_ms;
    if (queue->sent_offset <= log_start)
        return true;
    /* What is known of a group ends with its connection, as when a broker restarts. */
    bool may_reconnect = queue->behind_ms && now_ms - queue->behind_ms < RECONNECT_MS;
    switch (followers_progress(fetch->exchange, want->topic, want->asked->partition_index,
                               queue->sent_offset)) {
    case PROGRESS_NO_GROUP:
        /* One that starts midway may be a member that has reconnected, and will commit soon. */
        return !may_reconnect &&
               waited_ms >= (queue->first_offset > log_start ? FIRST_COMMIT_MS : TAKING_MS);
    case PROGRESS_REACHED:
        return true;
    case PROGRESS_UNTOLD:
        return !may_reconnect && waited_ms >= FIRST_COMMIT_MS;
    case PROGRESS_NOT_BEGUN:
        /* With no record to take, it would never commit here. */
        if (queue->sent_offset == queue->first_offset)
            return !may_reconnect && waited_ms >= FIRST_COMMIT_MS;
        break;
    case PROGRESS_BEHIND:
        break;
    }
    queue->behind_ms = now_ms;
    return false;
}

static bool add_marker(struct fetch *fetch, struct want *want, int64_t next_offset)
{
    if (!fetch->client_takes_markers || fetch_room(fetch, want) < COMMIT_MARKER_BYTES)
        return false;
    size_t at = fetch->records.size;
    commit_marker_write(&fetch->records, next_offset - 1, clock_wall_ms());
    fetch_keep_records(fetch, want, at);
    want->told_offset = next_offset;
    return true;
}

/*
 * librdkafka reports the end of a partition when the watermark is at its fetch offset. That stores
 * nothing and leaves its position alone, so the marker can still follow.
 */
static void end_early(const struct fetch *fetch, const struct want *want)
{
    want->answer->last_stable_offset =
        MIN(want->answer->last_stable_offset, want->asked->fetch_offset);
    if (fetch->request->isolation_level == READ_UNCOMMITTED)
        want->answer->high_watermark = want->asked->fetch_offset;
}

static void mark_for_librdkafka(struct fetch *fetch, struct want *want)
{
    struct client_queue *queue = &want->memory->queue;
    const struct fetched_partition *answer = want->answer;
    int64_t now_ms = clock_ms();
    track_queue(want, now_ms);
    int64_t end = fetch_end_offset(fetch, want);
    if (queue->told_offset == end)
        queue->short_since_ms = 0;
    int64_t next_offset = MAX(want->offset, want->merged_next_offset);
    if (answer->records.size || next_offset <= want->asked->fetch_offset)
        return;

    bool is_wanted = want->topic->route->librdkafka_markers;
    queue->is_taken = is_wanted && (queue->is_taken || seems_taken(fetch, want, now_ms));
    if (queue->is_taken && add_marker(fetch, want, next_offset)) {
        queue->told_offset = next_offset;
        queue->short_since_ms = 0;
    } else if (end > want->asked->fetch_offset && next_offset >= end) {
        if (!queue->short_since_ms)
            queue->short_since_ms = now_ms;
        if (!is_wanted || now_ms - queue->short_since_ms >= EARLY_END_MS)
            end_early(fetch, want);
    }
}

bool fetch_marker_allowed(const struct fetch *fetch)
{
    return fetch->client_takes_markers && !fetch->exchange->session->is_librdkafka;
}

void fetch_mark_gap(struct fetch *fetch, struct want *want)
{
    if (!want->topic || want->answer->error_code)
        return;
    if (fetch->exchange->session->is_librdkafka)
        mark_for_librdkafka(fetch, want);
    /* A client that was moved up to an empty log's start would otherwise lag for ever. */
    else if (!want->answer->records.size && want->offset > want->asked->fetch_offset)
        add_marker(fetch, want, want->offset);
}

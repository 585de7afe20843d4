/*
 * When librdkafka closes, it discards the records still in its queue, yet stores the offset of a
 * marker behind them and commits that. The group then skips those records. Transactional topics
 * have this hazard anyway; where the markers are of our making, they keep their distance from
 * records.
 */
#include "protocol/records/batch.h"
#include "proxy/api/fetch/fetch.h"

/* Time for the application to take what was sent. It also delays the end-of-partition event. */
enum {
    MARKER_DISTANCE_MS = 2000
};

static bool keeps_distance(const struct fetch *fetch, const struct want *want)
{
    const struct route *route = want->topic->route;
    return fetch->exchange->session->is_librdkafka &&
           (route->layout != LAYOUT_STACK || route_filters(route));
}

bool fetch_marker_allowed(const struct fetch *fetch, const struct want *want)
{
    return fetch->client_takes_markers &&
           (!keeps_distance(fetch, want) || clock_ms() >= want->memory->no_marker_until_ms);
}

void fetch_space_out_markers(struct fetch *fetch, struct want *want, size_t at)
{
    if (at == fetch->records.size || !keeps_distance(fetch, want))
        return;
    struct cursor batches =
        cursor_over((struct slice){fetch->records.data + at, fetch->records.size - at});
    struct batch batch;
    struct error error;
    size_t record_bytes = 0;
    while (batch_read(&batches, &batch, &error) == BATCH_WHOLE) {
        if (batch.attributes & BATCH_CONTROL)
            continue;
        record_bytes = fetch->records.size - at - cursor_left(&batches);
        want->unmarked_from = batch.last_offset + 1;
    }
    if (!record_bytes)
        return;
    fetch->records.size = at + record_bytes;
    want->memory->no_marker_until_ms = clock_ms() + MARKER_DISTANCE_MS;
}

/*
 * In order of preference, a virtual partition resumes at:
 *
 *   1. its entry in the tags. If they differ, after a commit that failed in part, the lowest.
 *      A cutover's entries on a merged layout have only source offsets, which the ledger places;
 *   2. the offsets that the group had on the raw topics;
 *   3. the log start, if the group reads this topic but has nothing for this partition. It was
 *      added later, or a race between replicas dropped its entry, and `latest` would lose its
 *      records;
 *   4. no offset, which leaves it to auto.offset.reset.
 */
#include "proxy/api/commits/resume.h"

#include "proxy/api/commits/group_state.h"
#include "proxy/api/rights.h"
#include "proxy/client/offsets.h"

enum {
    NO_OFFSET = -1,
    FROM_THE_START = 0
};

struct findings {
    const struct commit_entry *entry;
    bool has_raw;
    bool is_cut_over;
    bool is_new; /* to a group that this process has seen before */
    struct slice raw_metadata;
    struct {
        struct merge_position *items;
        size_t count;
    } raw;
};

static struct findings examine(const struct stored_set *set, const struct resumption *resumption)
{
    struct findings found = {0};
    int32_t partition = resumption->answer->partition_index;
    struct source_partition at;
    for (int32_t position = 0;
         virtual_topic_next_source(resumption->topic, partition, &position, &at);) {
        const struct stored *stored = stored_find(set, at.source->real, at.partition);
        if (!stored)
            continue;
        const struct commit_entry *entry =
            commit_tag_find(&stored->tag, resumption->topic, partition);
        if (entry && (!found.entry || entry->offset < found.entry->offset))
            found.entry = entry;
        bool has_place = entry && entry->source_offset >= 0;
        found.is_cut_over |= has_place && entry->offset < 0;
        ARENA_APPEND(&set->exchange->arena, found.raw,
                     {at, has_place ? entry->source_offset : stored->tag.raw_offset});
        found.has_raw |= stored->tag.raw_offset >= 0;
        found.raw_metadata = stored->raw_metadata;
        found.is_new |=
            group_state_is_new(set->exchange->session->worker->services->groups, set->group_id, at);
    }
    return found;
}

static bool group_reads(const struct stored_set *set, const struct virtual_topic *topic)
{
    FOR_EACH(each, set->all) {
        const struct stored *stored = *each;
        if (!stored->is_tagged && stored->tag.raw_offset < 0)
            continue;
        FOR_EACH(feed, stored->source->feeds) {
            if ((*feed)->topic == topic)
                return true;
        }
    }
    return false;
}

/* True if the offset must not be left below the log start. */
static bool resume_stack(const struct stored_set *set, const struct resumption *resumption,
                         const struct findings *found)
{
    struct committed_partition *answer = resumption->answer;
    const struct route *route = resumption->topic->route;
    if (!found->raw.count) {
        /* An empty partition. With "no offset", Java under auto.offset.reset=none reads nothing. */
        answer->committed_offset = FROM_THE_START;
        return false;
    }
    if (found->entry) {
        answer->committed_offset = found->entry->source_offset;
        answer->metadata = found->entry->metadata;
    } else if (found->has_raw) {
        answer->committed_offset = found->raw.items[0].offset;
        answer->metadata = found->raw_metadata;
    } else if (found->is_new || group_reads(set, resumption->topic)) {
        answer->committed_offset = FROM_THE_START;
    }
    return answer->committed_offset == FROM_THE_START ||
           (answer->committed_offset > 0 && route_filters(route) && !route->strict_offsets);
}

/* False if the merger could not tell in time. */
static bool resume_merged(const struct stored_set *set, const struct resumption *resumption,
                          const struct findings *found)
{
    struct committed_partition *answer = resumption->answer;
    const struct virtual_topic *topic = resumption->topic;
    struct merger *merger = set->exchange->session->worker->services->merger;
    struct merge_caller caller = merge_caller_for(set->exchange, clock_ms() + COMMIT_PATIENCE_MS);
    bool known = true;
    if (found->entry && !found->is_cut_over) {
        answer->committed_offset = found->entry->offset;
        answer->metadata = found->entry->metadata;
    } else if (found->is_cut_over || (found->has_raw && topic->route->layout == LAYOUT_MERGE)) {
        known = merger_from_sources(merger, &caller, topic, answer->partition_index,
                                    found->raw.items, found->raw.count, &answer->committed_offset);
    } else if (group_reads(set, topic)) {
        answer->committed_offset = FROM_THE_START;
    }
    if (known && answer->committed_offset != NO_OFFSET)
        known = merger_resume_at(merger, &caller, topic, answer->partition_index,
                                 &answer->committed_offset);
    return known;
}

/* Fetch would do this too, but sarama checks the offset itself, and lag would be overstated. */
static void raise_to_log_starts(struct exchange *exchange, struct resumptions low)
{
    struct offset_query *queries = ARENA_NEW(&exchange->arena, struct offset_query, low.count);
    if (!queries || !low.count)
        return;
    for (size_t i = 0; i < low.count; i++) {
        struct source_partition at =
            source_partition_at(low.items[i].topic, low.items[i].answer->partition_index);
        queries[i] = (struct offset_query){.topic = at.source->real->name,
                                           .partition = at.partition,
                                           .timestamp_ms = TIMESTAMP_EARLIEST};
    }
    struct session *session = exchange->session;
    struct error error;
    if (!client_list_offsets(session->task, &session->worker->client, READ_UNCOMMITTED, queries,
                             low.count, clock_ms() + COMMIT_PATIENCE_MS, &error))
        log_warning(session->log, "cannot compare a committed offset with the log start: %s",
                    error.text);
    for (size_t i = 0; i < low.count; i++) {
        int64_t *offset = &low.items[i].answer->committed_offset;
        *offset = queries[i].answered ? MAX(*offset, queries[i].offset) : *offset;
    }
}

static int16_t error_of(const struct stored_set *set, const struct resumption *resumption)
{
    if (!virtual_topic_may_have(resumption->topic, resumption->answer->partition_index))
        return KAFKA_UNKNOWN_TOPIC_OR_PARTITION;
    return stored_worst_error(set, resumption->topic, resumption->answer->partition_index);
}

bool resume_all(const struct stored_set *stored, struct resumptions resumptions)
{
    struct exchange *exchange = stored->exchange;
    struct resumptions low = {0};
    /* One such failure is the whole group's, so there is no use in waiting for another. */
    bool is_stalled = false;
    FOR_EACH(resumption, resumptions) {
        struct committed_partition *answer = resumption->answer;
        *answer =
            (struct committed_partition){answer->partition_index,      NO_OFFSET, -1, slice_of(""),
                                         error_of(stored, resumption), SLICE_NULL};
        if (answer->error_code != KAFKA_OK)
            continue;
        struct findings found = examine(stored, resumption);
        if (exchange->arena.failed)
            return exchange_out_of_memory(exchange);
        if (resumption->topic->route->layout == LAYOUT_STACK) {
            if (resume_stack(stored, resumption, &found))
                ARENA_APPEND(&exchange->arena, low, *resumption);
        } else if (is_stalled || !resume_merged(stored, resumption, &found)) {
            is_stalled = true;
            answer->committed_offset = NO_OFFSET;
            answer->error_code = KAFKA_COORDINATOR_LOAD_IN_PROGRESS;
        }
    }
    raise_to_log_starts(exchange, low);
    return true;
}

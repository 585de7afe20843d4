#include "proxy/admin/survey.h"

#include "proxy/merge/merge.h"
#include "proxy/records/plan_store.h"
#include "proxy/session/drain.h"

bool observed_is_ready(const struct observed *observed, struct error *why)
{
    const struct services *services = observed->services;
    if (services->drain->began_ms)
        return error_set(why, "shutting down");
    struct snapshot *snapshot = cluster_snapshot(services->cluster);
    snapshot_release(snapshot);
    if (!snapshot) {
        cluster_reachable(services->cluster, why);
        return false;
    }
    return listeners_complete(observed->listeners, why) && merger_ready(services->merger, why);
}

static struct surveyed_inflow survey_inflow(const struct source *source,
                                            const struct activity_report *activity)
{
    struct inflow_report unread = {.topic = (const char *)source->topic->name.data,
                                   .origin = origin_name(source->origin)};
    const struct inflow_report *found = activity_report_find(activity, unread.topic, unread.origin);
    struct surveyed_inflow inflow = {source, found ? *found : unread};
    if (!source->real) /* its holds went with the source */
        inflow.report.holds.count = 0;
    return inflow;
}

static void survey_merger(struct survey *survey, struct surveyed_topic *surveyed)
{
    const struct virtual_topic *topic = surveyed->topic;
    surveyed->merge_troubles =
        ARENA_NEW(&survey->arena, const char *, (size_t)topic->partition_count);
    if (!surveyed->merge_troubles || topic->route->layout == LAYOUT_STACK)
        return;
    for (int32_t partition = 0; partition < topic->partition_count; partition++) {
        struct error why;
        if (merger_held(survey->observed->services->merger, topic, partition, &why)) {
            surveyed->merge_troubles[partition] = arena_text(&survey->arena, slice_of(why.text));
            surveyed->merge_trouble_count++;
        }
    }
}

bool survey_init(struct survey *survey, const struct observed *observed)
{
    struct cluster *cluster = observed->services->cluster;
    *survey = (struct survey){
        .observed = observed, .wall_ms = clock_wall_ms(), .snapshot = cluster_snapshot(cluster)};
    survey->is_ready = observed_is_ready(observed, &survey->why_unready);
    survey->is_reachable = cluster_reachable(cluster, &survey->why_unreachable);
    survey->table =
        survey->snapshot ? table_retain(survey->snapshot->catalog->table) : cluster_table(cluster);
    if (!survey->snapshot)
        return true;

    struct activity_report activity;
    if (!activity_report(plan_store_activity(observed->services->plans), &survey->arena, &activity))
        return false;
    FOR_EACH(topic, survey->snapshot->catalog->topics) {
        struct surveyed_topic surveyed = {.topic = topic};
        for (size_t slot = 0; slot < MAX(topic->route->origins.count, 1); slot++)
            ARENA_APPEND(&survey->arena, surveyed.inflows,
                         survey_inflow(&topic->sources[slot], &activity));
        survey_merger(survey, &surveyed);
        ARENA_APPEND(&survey->arena, survey->topics, surveyed);
    }
    return !survey->arena.failed;
}

void survey_deinit(struct survey *survey)
{
    arena_deinit(&survey->arena);
    snapshot_release(survey->snapshot);
    table_release(survey->table);
}

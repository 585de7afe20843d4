#include "proxy/admin/status.h"

#include "proxy/admin/json_list.h"
#include "proxy/session/drain.h"

#include <inttypes.h>

static const char *const source_states[] = {
    [SOURCE_ABSENT] = "absent", [SOURCE_PRESENT] = "present", [SOURCE_AMBIGUOUS] = "ambiguous"};

static json_t *text_or_null(const char *text)
{
    return text && *text ? text_to_json(text) : json_null();
}

static json_t *source_name(const struct source *source)
{
    return source->real ? json_sprintf("%.*s", SLICE_ARGS(source->real->name)) : json_null();
}

static json_t *describe_inflow(const struct surveyed_inflow *inflow)
{
    const struct inflow_report *report = &inflow->report;
    const struct source *source = inflow->source;
    return json_pack(
        "{s:s, s:s, s:o, s:i, s:I, s:I, s:I, s:I, s:I, s:o}", "origin", report->origin, "state",
        report->holds.count ? "held" : source_states[source->state], "source", source_name(source),
        "source_partitions", source->real ? source->real->partition_count : 0, "records",
        (json_int_t)report->records, "bytes", (json_int_t)report->bytes, "filtered",
        (json_int_t)report->filtered, "skipped", (json_int_t)report->skipped, "passed",
        (json_int_t)report->passed, "last_record_ms",
        report->newest_timestamp_ms ? json_integer(report->newest_timestamp_ms) : json_null());
}

static json_t *describe_hold(const struct surveyed_inflow *inflow, const struct hold_report *hold)
{
    return json_pack("{s:s, s:s, s:i, s:I, s:I, s:o}", "origin", inflow->report.origin, "source",
                     hold->source_topic, "source_partition", hold->source_partition, "offset",
                     (json_int_t)hold->source_offset, "since_ms", (json_int_t)hold->since_ms,
                     "cause", text_to_json(hold->cause));
}

/* For a wait that is at no particular record. */
static json_t *describe_wait(const char *origin, const char *cause)
{
    return json_pack("{s:s?, s:n, s:n, s:n, s:n, s:o}", "origin", origin, "source",
                     "source_partition", "offset", "since_ms", "cause", text_to_json(cause));
}

static json_t *describe_partition(const struct surveyed_topic *surveyed, int32_t partition)
{
    json_t *sources = json_array();
    json_t *holds = json_array();
    struct source_partition at;
    for (int32_t position = 0;
         virtual_topic_next_source(surveyed->topic, partition, &position, &at);) {
        const struct surveyed_inflow *inflow = &surveyed->inflows.items[at.source->slot];
        json_list_add(&sources,
                      json_pack("{s:s, s:o, s:i}", "origin", inflow->report.origin, "source",
                                source_name(at.source), "source_partition", at.partition));
        FOR_EACH(hold, inflow->report.holds) {
            if (hold->source_partition == at.partition)
                json_list_add(&holds, describe_hold(inflow, hold));
        }
    }
    FOR_EACH(inflow, surveyed->inflows) {
        if (source_holds_up(inflow->source, partition))
            json_list_add(&holds, describe_wait(inflow->report.origin,
                                                "several topics match the route's source"));
    }
    if (surveyed->merge_troubles[partition])
        json_list_add(&holds, describe_wait(NULL, surveyed->merge_troubles[partition]));

    const char *state = json_array_size(sources) ? "serving" : "empty";
    return json_pack("{s:i, s:s, s:o, s:o}", "partition", partition, "state",
                     json_array_size(holds) ? "held" : state, "sources", sources, "holds", holds);
}

static json_t *describe_topic(const struct surveyed_topic *surveyed)
{
    const struct virtual_topic *topic = surveyed->topic;
    json_t *origins = json_array();
    FOR_EACH(inflow, surveyed->inflows)
        json_list_add(&origins, describe_inflow(inflow));
    json_t *partitions = json_array();
    for (int32_t partition = 0; partition < topic->partition_count; partition++)
        json_list_add(&partitions, describe_partition(surveyed, partition));
    return json_pack("{s:s, s:s, s:o, s:o}", "name", (const char *)topic->name.data, "layout",
                     layout_names[topic->route->layout], "origins", origins, "partitions",
                     partitions);
}

static void add_notice(json_t **list, const char *context, const char *text)
{
    struct error line;
    error_set(&line, "%s%s", context, text);
    json_list_add(list, text_to_json(line.text));
}

static void add_catalog_notices(json_t **list, const struct survey *survey, bool errors)
{
    if (!survey->snapshot)
        return;
    FOR_EACH(notice, survey->snapshot->catalog->notices) {
        if (notice->is_error == errors)
            add_notice(list, "", notice->text);
    }
}

/* What is wrong with the process as a whole. Holds are listed with their partitions. */
static json_t *describe_problems(const struct survey *survey)
{
    json_t *problems = json_array();
    const char *refusal = survey->observed->reloader->refusal.text;
    if (!survey->is_reachable)
        add_notice(&problems, "the cluster is unreachable: ", survey->why_unreachable.text);
    if (!survey->is_ready && (survey->snapshot || survey->is_reachable))
        add_notice(&problems, "not ready: ", survey->why_unready.text);
    if (*refusal)
        add_notice(&problems, "reload refused, so the old table stays: ", refusal);
    add_catalog_notices(&problems, survey, true);
    return problems;
}

static bool has_holds(const struct survey *survey)
{
    bool any = false;
    FOR_EACH(topic, survey->topics) {
        any = any || topic->merge_trouble_count;
        FOR_EACH(inflow, topic->inflows)
            any = any || inflow->report.holds.count;
    }
    return any;
}

json_t *status_describe(const struct survey *survey)
{
    const struct observed *observed = survey->observed;
    const struct reloader *reloader = observed->reloader;
    json_t *problems = describe_problems(survey);
    json_t *warnings = json_array();
    add_catalog_notices(&warnings, survey, false);
    json_t *topics = json_array();
    FOR_EACH(topic, survey->topics)
        json_list_add(&topics, describe_topic(topic));
    json_t *table =
        json_pack("{s:o, s:o, s:I, s:o}", "file", text_to_json(survey->table->name), "hash",
                  json_sprintf("%016" PRIx64, survey->table->hash), "reloads",
                  (json_int_t)reloader->applied, "refusal", text_or_null(reloader->refusal.text));
    return json_pack("{s:i, s:s, s:b, s:b, s:I, s:I, s:I, s:o, s:o, s:o, s:o}", "format",
                     STATUS_FORMAT_VERSION, "version", KFANIN_VERSION, "ok",
                     !json_array_size(problems) && !has_holds(survey), "ready", survey->is_ready,
                     "time_ms", (json_int_t)survey->wall_ms, "started_ms",
                     (json_int_t)observed->started_wall_ms, "connections",
                     (json_int_t)observed->services->drain->open, "table", table, "problems",
                     problems, "warnings", warnings, "topics", topics);
}

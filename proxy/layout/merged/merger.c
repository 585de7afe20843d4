#include "proxy/layout/merged/follow/follow.h"
#include "proxy/layout/merged/inquiry.h"
#include "routes/table/table.h"

#include <stdlib.h>

enum {
    REOPEN_MS = 1000,
    FINISH_MS = 2000,
};

struct merger {
    struct merge_commons commons;
    struct follower follower;
    struct vouchers *vouchers;

    pthread_mutex_t mutex; /* guards these two */
    struct map topics;     /* by name */
    struct error open_trouble;
};

struct merged_topic *merger_topic(struct merger *merger, struct slice name)
{
    pthread_mutex_lock(&merger->mutex);
    struct merged_topic *topic = map_get(&merger->topics, name);
    if (!topic && (topic = topic_new(&merger->commons, name)) &&
        !map_put(&merger->topics, slice_of(topic->name), topic)) {
        topic_free(topic);
        topic = NULL;
    }
    pthread_mutex_unlock(&merger->mutex);
    return topic;
}

struct vouchers *merger_vouchers(const struct merger *merger)
{
    return merger->vouchers;
}

static bool open_ledger(struct merger *merger, const struct table *table, struct error *error)
{
    if (merger->commons.ledger || !table_needs_ledger(table))
        return true;
    struct follower *follower = &merger->follower;
    struct log *log = merger->commons.services->log;
    const struct ledger_settings *settings = &table->ledger;
    struct store *store = settings->topic
                              ? topic_store_new(settings->topic, &follower->client, log, error)
                              : file_store_new(settings->path, log, error);
    struct ledger_watcher watcher = {follower_see_ledger, follower};
    merger->commons.ledger = store ? ledger_new(follower->loop, log, store, watcher, error) : NULL;
    return merger->commons.ledger != NULL;
}

/* A reload may bring the first merged route. */
static void follow_catalog(struct merger *merger, const struct catalog *catalog)
{
    struct error trouble = {""};
    if (!open_ledger(merger, catalog->table, &trouble))
        log_error(merger->commons.services->log, "%s", trouble.text);
    pthread_mutex_lock(&merger->mutex);
    merger->open_trouble = trouble;
    pthread_mutex_unlock(&merger->mutex);
    FOR_EACH(virtual, catalog->topics) {
        struct merged_topic *topic = virtual->route->layout->uses_ledger &&
                                             virtual->home_state == HOME_SERVED
                                         ? merger_topic(merger, virtual->name)
                                         : NULL;
        if (topic)
            follower_add(&merger->follower, topic);
        if (topic && virtual->home)
            keeper_start(&merger->follower);
    }
}

static void merger_main(struct task *task, void *argument)
{
    struct merger *merger = argument;
    struct cluster *cluster = merger->commons.services->cluster;
    struct notifier_listener listener;
    if (!task_start_beside(task, backup_guard_main, &merger->follower))
        return;
    notifier_listen(cluster_notifier(cluster), &listener, task);
    while (!task_cancelled(task)) {
        struct snapshot *snapshot = cluster_snapshot(cluster);
        if (snapshot)
            follow_catalog(merger, snapshot->catalog);
        snapshot_release(snapshot);
        task_wait(task, merger->open_trouble.text[0] ? clock_ms() + REOPEN_MS : NO_DEADLINE);
    }
    notifier_leave(cluster_notifier(cluster), &listener);
}

struct merger *merger_new(struct loop *loop, const struct services *services, struct table *table,
                          struct error *error)
{
    struct merger *merger = calloc(1, sizeof *merger);
    error_set(error, "out of memory");
    if (!merger)
        return NULL;
    pthread_mutex_init(&merger->mutex, NULL);
    merger->commons.services = services;
    merger->commons.cache = cache_new(services->budget);
    merger->vouchers = vouchers_new();
    if (follower_init(&merger->follower, &merger->commons, loop, table) && merger->commons.cache &&
        merger->vouchers && open_ledger(merger, table, error) &&
        task_start(loop, merger_main, merger))
        return merger;
    merger_free(merger);
    return NULL;
}

void merger_free(struct merger *merger)
{
    if (!merger)
        return;
    ledger_free(merger->commons.ledger);
    follower_deinit(&merger->follower);
    size_t at = 0;
    for (struct merged_topic *topic; (topic = map_next(&merger->topics, &at));)
        topic_free(topic);
    map_deinit(&merger->topics);
    vouchers_free(merger->vouchers);
    cache_free(merger->commons.cache);
    pthread_mutex_destroy(&merger->mutex);
    free(merger);
}

void merger_finish(struct merger *merger, struct task *task)
{
    if (!backup_guard_close(&merger->follower.guard, task, clock_ms() + FINISH_MS))
        log_warning(merger->commons.services->log,
                    "stopping with no note of the ledger's end, as the brokers took too long");
}

bool merger_ready(struct merger *merger, struct error *why)
{
    struct ledger *ledger = merger->commons.ledger;
    if (ledger) {
        struct ledger_state state = ledger_state(ledger);
        return state.is_open || error_set(why, "%s", state.trouble.text);
    }
    pthread_mutex_lock(&merger->mutex);
    bool is_ready =
        !merger->open_trouble.text[0] || error_set(why, "%s", merger->open_trouble.text);
    pthread_mutex_unlock(&merger->mutex);
    return is_ready;
}

struct notifier *merger_notifier(struct merger *merger, const struct virtual_topic *topic)
{
    struct merged_topic *merged = merger_topic(merger, topic->name);
    return merged ? &merged->changed : NULL;
}

struct merge_totals merger_totals(struct merger *merger)
{
    struct merge_commons *commons = &merger->commons;
    struct ledger *ledger = commons->ledger;
    struct ledger_state state = ledger ? ledger_state(ledger) : (struct ledger_state){0};
    return (struct merge_totals){.ledger_bytes = state.bytes,
                                 .cuts = state.cuts,
                                 .cache_bytes = (int64_t)cache_bytes(commons->cache),
                                 .source_batches = commons->source_batches,
                                 .offsets_moved = commons->offsets_moved,
                                 .foreign_offsets = commons->foreign_offsets};
}

struct backlog merger_backlog(struct merger *merger, const struct virtual_topic *topic)
{
    struct merged_topic *merged = merger_topic(merger, topic->name);
    struct topic_view *view = merged ? topic_view(merged) : NULL;
    struct backlog backlog = {view && view->base && view->is_current, view ? merged->unplaced : 0};
    view_release(view);
    return backlog;
}

bool merger_held(struct merger *merger, const struct virtual_topic *topic, int32_t partition,
                 struct error *why)
{
    struct ledger *ledger = merger->commons.ledger;
    struct merged_topic *merged = ledger ? merger_topic(merger, topic->name) : NULL;
    struct topic_view *view = merged ? topic_view(merged) : NULL;
    if (!view)
        return false;
    struct ledger_state state = ledger_state(ledger);
    const char *trouble = state.trouble.text[0] ? state.trouble.text : view->trouble;
    FOR_EACH(source, view->sources)
        if (!trouble && source->log.lane == lane_of_partition(topic, partition))
            trouble = source->trouble;
    if (trouble)
        error_set(why, "%s", trouble);
    view_release(view);
    return trouble != NULL;
}

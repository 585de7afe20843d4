/*
 * Looks at the cluster's topics. It keeps to one broker, since another's view may be a moment
 * older, and leaves that one only if it fails or a broker has left the cluster.
 */
#include "proxy/upstream/cluster_state.h"
#include "proxy/upstream/witnesses.h"
#include "routes/table/table.h"

enum {
    LOOK_TIMEOUT_MS = 5000,
    LOOK_SPACING_MS = 20,
    LOOK_SPACING_MAX_MS = 1000,
    LOOK_SPACING_FACTOR = 4, /* on a large cluster, looks take at most a fifth of the time */
    RETRY_AFTER_MS = 250,
    WITNESS_INTERVAL_MS = 2000,
};

static bool has_notice(const struct catalog *catalog, const char *text)
{
    FOR_EACH(notice, catalog->notices) {
        if (strcmp(notice->text, text) == 0)
            return true;
    }
    return false;
}

static void log_news(struct log *log, const struct catalog *catalog, const struct catalog *previous)
{
    if (catalog == previous)
        return;
    FOR_EACH(notice, catalog->notices) {
        if (!previous || !has_notice(previous, notice->text))
            log_write(log, notice->is_error ? LOG_LEVEL_ERROR : LOG_LEVEL_WARNING, "%s",
                      notice->text);
    }
    FOR_EACH(topic, catalog->topics) {
        const struct virtual_topic *old = previous ? catalog_topic(previous, topic->name) : NULL;
        int sources = 0;
        bool changed = !old || old->partition_count != topic->partition_count;
        for (int32_t slot = 0; slot < topic->slots; slot++) {
            sources += topic->sources[slot].state == SOURCE_PRESENT;
            changed = changed || slot >= old->slots ||
                      old->sources[slot].state != topic->sources[slot].state;
        }
        if (changed)
            log_info(log, "%.*s has %d sources and %d partitions", SLICE_ARGS(topic->name), sources,
                     topic->partition_count);
    }
}

static const struct metadata_response *list_topics(struct task *task, struct cluster *cluster,
                                                   struct client *client, struct arena *arena,
                                                   struct error *error)
{
    struct metadata_request request = {.topics.is_null = true};
    for (;;) {
        struct call call = {.broker_id = cluster->lister,
                            .api = API_METADATA,
                            .request = &request,
                            .arena = arena,
                            .deadline_ms = clock_ms() + LOOK_TIMEOUT_MS};
        const struct metadata_response *metadata = client_call(task, client, &call, error);
        if ((metadata && metadata->brokers.count) || call.broker_id == ANY_BROKER)
            return metadata;
        cluster->lister = ANY_BROKER;
    }
}

/* Only discovery writes `cluster->snapshot`, so it may read that without the mutex. */
static struct snapshot *look(struct task *task, struct cluster *cluster, struct client *client,
                             struct error *error)
{
    struct arena arena = {0};
    const struct metadata_response *metadata = list_topics(task, cluster, client, &arena, error);
    struct table *table = cluster_table(cluster);
    struct snapshot *snapshot =
        metadata ? snapshot_new(table, cluster->homes, metadata, cluster->snapshot, error) : NULL;
    table_release(table);
    arena_deinit(&arena);
    if (snapshot) {
        log_news(cluster->log, snapshot->catalog,
                 cluster->snapshot ? cluster->snapshot->catalog : NULL);
        if (cluster->watcher)
            cluster->watcher(cluster->watcher_argument, snapshot);
    }
    return snapshot;
}

static bool has_lost_broker(const struct snapshot *old, const struct snapshot *snapshot)
{
    FOR_EACH(broker, old->brokers)
        if (!snapshot_broker(snapshot, broker->id))
            return true;
    return false;
}

static bool look_and_publish(struct task *task, struct cluster *cluster, struct client *client)
{
    pthread_mutex_lock(&cluster->mutex);
    cluster->looks_begun++;
    pthread_mutex_unlock(&cluster->mutex);

    struct error error = {""};
    struct snapshot *snapshot = look(task, cluster, client, &error);
    if (!snapshot && !task_cancelled(task))
        log_warning(cluster->log, "cannot list the cluster's topics, and will try again: %s",
                    error.text);

    pthread_mutex_lock(&cluster->mutex);
    struct snapshot *old = snapshot ? cluster->snapshot : NULL;
    if (snapshot)
        cluster->snapshot = snapshot;
    if (old && has_lost_broker(old, snapshot))
        cluster->departures++;
    cluster->reachable = snapshot != NULL;
    cluster->trouble = error;
    cluster->looks_ended++;
    pthread_mutex_unlock(&cluster->mutex);
    snapshot_release(old);
    notifier_notify(&cluster->look_ended);
    return snapshot != NULL;
}

/* The broker that the others no longer list may be the very one that discovery asks. */
static void consult_witnesses(struct task *task, void *argument)
{
    struct cluster *cluster = argument;
    struct client client;
    client_init(&client, cluster);
    for (size_t turn = 0; task_sleep_until(task, clock_ms() + WITNESS_INTERVAL_MS); turn++) {
        struct snapshot *snapshot = cluster_snapshot(cluster);
        size_t count = snapshot ? snapshot->brokers.count : 0;
        int32_t witness = count > 1 ? snapshot->brokers.items[turn % count].id : ANY_BROKER;
        if (witness != ANY_BROKER &&
            witness_misses_broker(task, &client, snapshot, witness, clock_ms() + LOOK_TIMEOUT_MS)) {
            cluster->lister = witness;
            cluster_refresh_soon(cluster);
        }
        snapshot_release(snapshot);
    }
    client_deinit(&client);
}

void discovery_main(struct task *task, void *argument)
{
    struct cluster *cluster = argument;
    if (!task_start_beside(task, consult_witnesses, cluster))
        return;
    struct client client;
    client_init(&client, cluster);
    struct notifier_listener listener;
    notifier_listen(&cluster->look_wanted, &listener, task);
    while (!task_cancelled(task)) {
        int64_t began_ms = clock_ms();
        bool found = look_and_publish(task, cluster, &client);
        int64_t ended_ms = clock_ms();
        int64_t spacing_ms = MAX(LOOK_SPACING_MS, (ended_ms - began_ms) * LOOK_SPACING_FACTOR);
        task_sleep_until(task, ended_ms +
                                   (found ? MIN(spacing_ms, LOOK_SPACING_MAX_MS) : RETRY_AFTER_MS));

        struct table *table = cluster_table(cluster);
        int64_t due_ms = ended_ms + (found ? table->upstream.refresh_ms : 0);
        table_release(table);
        while (cluster_read_count(cluster, &cluster->looks_wanted) <= cluster->looks_begun &&
               task_wait(task, due_ms)) {
        }
    }
    notifier_leave(&cluster->look_wanted, &listener);
    client_deinit(&client);
}

#include "proxy/upstream/cluster.h"

#include "proxy/net/oauth.h"
#include "proxy/net/socket.h"
#include "proxy/net/stream.h"
#include "proxy/net/tls.h"
#include "proxy/upstream/witnesses.h"
#include "routes/table/table.h"

#include <stdatomic.h>
#include <stdlib.h>

enum {
    LOOK_TIMEOUT_MS = 5000,
    LOOK_SPACING_MS = 20,
    LOOK_SPACING_MAX_MS = 1000,
    LOOK_SPACING_FACTOR = 4, /* on a large cluster, looks take at most a fifth of the time */
    RETRY_AFTER_MS = 250,
    WITNESS_INTERVAL_MS = 2000,
    CONNECT_TIMEOUT_MS = 2000, /* for one of several candidates */
};

struct cluster {
    struct log *log;
    cluster_watcher *watcher;
    void *watcher_argument;
    struct notifier look_wanted, look_ended;
    atomic_size_t next_candidate;
    _Atomic uint64_t departures;
    struct tls_context *tls;
    struct token_cache *tokens;

    /* These two are discovery's loop's alone. */
    const struct known_homes *homes;
    /* Whom to ask for the topics. It is seldom changed, so that the answers don't go back in time.
     */
    int32_t lister;

    pthread_mutex_t mutex; /* guards the rest */
    struct table *table;
    struct snapshot *snapshot;
    uint64_t looks_begun, looks_ended, looks_wanted;
    bool reachable;
    struct error trouble;
};

struct snapshot *cluster_snapshot(struct cluster *cluster)
{
    pthread_mutex_lock(&cluster->mutex);
    struct snapshot *snapshot = cluster->snapshot ? snapshot_retain(cluster->snapshot) : NULL;
    pthread_mutex_unlock(&cluster->mutex);
    return snapshot;
}

struct table *cluster_table(struct cluster *cluster)
{
    pthread_mutex_lock(&cluster->mutex);
    struct table *table = table_retain(cluster->table);
    pthread_mutex_unlock(&cluster->mutex);
    return table;
}

bool cluster_reachable(struct cluster *cluster, struct error *why)
{
    pthread_mutex_lock(&cluster->mutex);
    bool reachable = cluster->reachable;
    *why = cluster->trouble;
    pthread_mutex_unlock(&cluster->mutex);
    return reachable;
}

struct token_cache *cluster_tokens(struct cluster *cluster)
{
    return cluster->tokens;
}

uint64_t cluster_departures(const struct cluster *cluster)
{
    return cluster->departures;
}

struct notifier *cluster_notifier(struct cluster *cluster)
{
    return &cluster->look_ended;
}

static uint64_t read_count(struct cluster *cluster, const uint64_t *count)
{
    pthread_mutex_lock(&cluster->mutex);
    uint64_t value = *count;
    pthread_mutex_unlock(&cluster->mutex);
    return value;
}

/* Gives the number of the look that will serve the caller. */
static uint64_t want_look(struct cluster *cluster)
{
    pthread_mutex_lock(&cluster->mutex);
    uint64_t look = cluster->looks_wanted = cluster->looks_begun + 1;
    pthread_mutex_unlock(&cluster->mutex);
    notifier_notify(&cluster->look_wanted);
    return look;
}

void cluster_refresh_soon(struct cluster *cluster)
{
    want_look(cluster);
}

struct snapshot *cluster_refresh(struct task *task, struct cluster *cluster, int64_t deadline_ms)
{
    struct notifier_listener listener;
    notifier_listen(&cluster->look_ended, &listener, task);
    uint64_t look = want_look(cluster);
    while (read_count(cluster, &cluster->looks_ended) < look && task_wait(task, deadline_ms)) {
    }
    notifier_leave(&cluster->look_ended, &listener);
    return cluster_snapshot(cluster);
}

void cluster_set_table(struct cluster *cluster, struct table *table)
{
    pthread_mutex_lock(&cluster->mutex);
    struct table *old = cluster->table;
    cluster->table = table_retain(table);
    pthread_mutex_unlock(&cluster->mutex);
    table_release(old);
    want_look(cluster);
}

void cluster_set_homes(struct cluster *cluster, const struct known_homes *homes)
{
    cluster->homes = homes;
}

struct dialling {
    struct task *task;
    struct cluster *cluster;
    struct table *table;
    enum identity identity;
    struct error *error;
    bool has_tls;
};

/* The handshake has a later deadline than the connection, because it takes a busy broker's CPU. */
static struct stream *dial(const struct dialling *dialling, struct host_port address,
                           int64_t connected_ms, int64_t deadline_ms)
{
    struct error *error = dialling->error;
    int fd = socket_connect(dialling->task, address, MIN(connected_ms, deadline_ms), error);
    struct stream *stream = fd < 0 ? NULL : stream_new(dialling->task, fd, error);
    const struct tls_settings *settings = &dialling->table->upstream.tls;
    if (!stream || !dialling->has_tls)
        return stream;
    struct tls_context *context = dialling->cluster->tls;
    tls_context_follow(context, settings, dialling->cluster->log);
    struct tls_link *link =
        tls_link_to(context, address.host, dialling->identity == IDENTITY_OWN, error);
    if (link && stream_secure(stream, link, deadline_ms, error))
        return stream;
    stream_free(stream);
    error_wrap(error, "%s:%d", address.host, address.port);
    return NULL;
}

/*
 * Each call starts one candidate further on, so that a server that accepts and never answers is
 * passed by the next attempt.
 */
static struct stream *dial_any(const struct dialling *dialling, const struct snapshot *snapshot,
                               int64_t deadline_ms, int32_t *reached_id)
{
    struct host_port_list listed = dialling->table->upstream.bootstrap;
    size_t live = snapshot ? snapshot->brokers.count : 0;
    size_t first = dialling->cluster->next_candidate++;
    struct stream *stream = NULL;
    for (size_t i = 0; i < live + listed.count && !stream && (i == 0 || clock_ms() < deadline_ms);
         i++) {
        struct broker broker =
            i < live ? snapshot->brokers.items[(first + i) % live]
                     : (struct broker){ANY_BROKER, listed.items[(first + i) % listed.count]};
        stream = dial(dialling, broker.address, clock_ms() + CONNECT_TIMEOUT_MS, deadline_ms);
        *reached_id = stream ? broker.id : ANY_BROKER;
    }
    return stream;
}

struct stream *cluster_connect(struct task *task, struct cluster *cluster, int32_t *broker_id,
                               enum identity identity, int64_t deadline_ms, struct error *error)
{
    struct table *table = cluster_table(cluster);
    struct dialling dialling = {task, cluster, table, identity, error, table->upstream.tls.enabled};
    struct snapshot *snapshot = cluster_snapshot(cluster);
    const struct broker *broker = snapshot ? snapshot_broker(snapshot, *broker_id) : NULL;
    struct stream *stream = NULL;
    if (*broker_id == ANY_BROKER)
        stream = dial_any(&dialling, snapshot, deadline_ms, broker_id);
    else if (broker)
        stream = dial(&dialling, broker->address, deadline_ms, deadline_ms);
    else
        error_set(error, "broker %d is not in the cluster now", *broker_id);
    if (!stream && *broker_id != ANY_BROKER)
        want_look(cluster);
    snapshot_release(snapshot);
    table_release(dialling.table);
    return stream;
}

struct stream *cluster_connect_proxy(struct task *task, struct cluster *cluster,
                                     struct proxy_address proxy, int64_t deadline_ms,
                                     struct error *error)
{
    struct dialling dialling = {task,         cluster, cluster_table(cluster),
                                IDENTITY_OWN, error,   proxy.has_tls};
    struct stream *stream = dial(&dialling, proxy.address, deadline_ms, deadline_ms);
    table_release(dialling.table);
    return stream;
}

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
            want_look(cluster);
        }
        snapshot_release(snapshot);
    }
    client_deinit(&client);
}

static void discover(struct task *task, void *argument)
{
    struct cluster *cluster = argument;
    while (!task_start(task_loop(task), consult_witnesses, cluster))
        if (!task_sleep_until(task, clock_ms() + RETRY_AFTER_MS))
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
        while (read_count(cluster, &cluster->looks_wanted) <= cluster->looks_begun &&
               task_wait(task, due_ms)) {
        }
    }
    notifier_leave(&cluster->look_wanted, &listener);
    client_deinit(&client);
}

struct cluster *cluster_new(struct loop *loop, struct log *log, struct table *table,
                            cluster_watcher *watcher, void *argument, struct error *error)
{
    struct cluster *cluster = calloc(1, sizeof *cluster);
    if (cluster) {
        cluster->log = log;
        cluster->lister = ANY_BROKER;
        cluster->watcher = watcher;
        cluster->watcher_argument = argument;
        cluster->table = table_retain(table);
        error_set(&cluster->trouble, "no broker has answered yet");
        pthread_mutex_init(&cluster->mutex, NULL);
        notifier_init(&cluster->look_wanted);
        notifier_init(&cluster->look_ended);
        cluster->tls = tls_context_new(TLS_TO_BROKERS);
        cluster->tokens = token_cache_new();
    }
    if (cluster && cluster->tls && cluster->tokens && task_start(loop, discover, cluster))
        return cluster;
    cluster_free(cluster);
    error_set(error, "out of memory for discovery");
    return NULL;
}

void cluster_free(struct cluster *cluster)
{
    if (!cluster)
        return;
    snapshot_release(cluster->snapshot);
    table_release(cluster->table);
    tls_context_free(cluster->tls);
    token_cache_free(cluster->tokens);
    notifier_deinit(&cluster->look_wanted);
    notifier_deinit(&cluster->look_ended);
    pthread_mutex_destroy(&cluster->mutex);
    free(cluster);
}

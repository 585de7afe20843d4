#include "proxy/upstream/cluster_state.h"

#include "proxy/net/oauth.h"
#include "proxy/net/socket.h"
#include "proxy/net/stream.h"
#include "proxy/net/tls.h"
#include "routes/table/table.h"

#include <stdlib.h>

enum {
    CONNECT_TIMEOUT_MS = 2000 /* for one of several candidates */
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
    while (cluster_read_count(cluster, &cluster->looks_ended) < look &&
           task_wait(task, deadline_ms)) {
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
    if (cluster && cluster->tls && cluster->tokens && task_start(loop, discovery_main, cluster))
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

/* What cluster.c shares with discovery.c, and with nothing else. */
#pragma once

#include "proxy/upstream/cluster.h"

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
    int32_t lister; /* the broker that is asked for the topics, or ANY_BROKER */

    pthread_mutex_t mutex; /* guards the rest */
    struct table *table;
    struct snapshot *snapshot;
    uint64_t looks_begun, looks_ended, looks_wanted;
    bool reachable;
    struct error trouble;
};

static inline uint64_t cluster_read_count(struct cluster *cluster, const uint64_t *count)
{
    pthread_mutex_lock(&cluster->mutex);
    uint64_t value = *count;
    pthread_mutex_unlock(&cluster->mutex);
    return value;
}

/* The task that looks at the cluster and publishes snapshots. Its argument is the cluster. */
void discovery_main(struct task *task, void *argument);

/*
 * What the process knows of the upstream cluster. A discovery task asks for all topics every
 * `upstream.refresh_ms`, and sooner on request, and publishes each answer as a snapshot. Any
 * thread may call these.
 */
#pragma once

#include "proxy/runtime/log.h"
#include "proxy/runtime/notifier.h"
#include "proxy/upstream/snapshot.h"

struct cluster;
struct stream;

/* Called on discovery's loop just before a snapshot is published. */
typedef void cluster_watcher(void *argument, const struct snapshot *snapshot);

/* Discovery runs on `loop`; free the cluster after that has stopped. `watcher` may be NULL. */
MUST_USE struct cluster *cluster_new(struct loop *loop, struct log *log, struct table *table,
                                     cluster_watcher *watcher, void *argument, struct error *error);
void cluster_free(struct cluster *cluster);

/* The results are retained. There is no snapshot until a broker has first answered. */
struct snapshot *cluster_snapshot(struct cluster *cluster);
struct table *cluster_table(struct cluster *cluster);

/*
 * Waits for a look at the cluster that begins after this call, then gives the newest snapshot,
 * which is an older one if that look failed or the deadline came first.
 */
struct snapshot *cluster_refresh(struct task *task, struct cluster *cluster, int64_t deadline_ms);
/* Asks for a look, and doesn't wait. Looks are spaced, so this is cheap to call often. */
void cluster_refresh_soon(struct cluster *cluster);
/* Notified after every look. */
struct notifier *cluster_notifier(struct cluster *cluster);
/* Whether the last look succeeded. If not, `why` has the cause. */
bool cluster_reachable(struct cluster *cluster, struct error *why);

/* Rises when a broker has left the cluster. It may still answer, with what it last knew. */
uint64_t cluster_departures(const struct cluster *cluster);

/* Those that the proxy logs in with. */
struct token_cache *cluster_tokens(struct cluster *cluster);

/* The next snapshot is built from this table. */
void cluster_set_table(struct cluster *cluster, struct table *table);
/* Only for tasks of discovery's loop. Each look uses them as they are then. */
void cluster_set_homes(struct cluster *cluster, const struct known_homes *homes);

enum {
    ANY_BROKER = -1
};

enum identity {
    IDENTITY_NONE, /* for a client's connection: the client logs in by itself */
    IDENTITY_OWN   /* shows the proxy's certificate, if it has one; see also login.h */
};

/*
 * Opens a connection. ANY_BROKER tries the live brokers, and becomes the id of one that is reached;
 * then it tries the bootstrap servers.
 */
MUST_USE struct stream *cluster_connect(struct task *task, struct cluster *cluster,
                                        int32_t *broker_id, enum identity identity,
                                        int64_t deadline_ms, struct error *error);

struct proxy_address {
    struct host_port address;
    bool has_tls;
};

/* Opens a connection to a proxy of this cluster, with the settings that its brokers take. */
MUST_USE struct stream *cluster_connect_proxy(struct task *task, struct cluster *cluster,
                                              struct proxy_address proxy, int64_t deadline_ms,
                                              struct error *error);

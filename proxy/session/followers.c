#include "proxy/session/followers.h"

#include <stdlib.h>

enum {
    CHAINS = 1024,
    OFFSETS_MAX = 200000,
    TOPICS_MAX = 5000, /* of one connection */
};

/* A connection to a group's coordinator. */
struct follower {
    struct follower *next;
    uint64_t client;
    bool has_committed;
    struct memo topics; /* a set of ids */
    struct slice group_id;
    uint8_t group_id_bytes[];
};

struct followers {
    pthread_mutex_t mutex;
    struct follower *chains[CHAINS]; /* by client */
    struct memo offsets; /* by group and place, since partitions move between a group's members */
};

struct place {
    struct uuid topic_id;
    int32_t partition;
};

struct followers *followers_new(void)
{
    struct followers *followers = calloc(1, sizeof *followers);
    if (followers)
        pthread_mutex_init(&followers->mutex, NULL);
    return followers;
}

void followers_free(struct followers *followers)
{
    if (!followers)
        return;
    memo_deinit(&followers->offsets);
    pthread_mutex_destroy(&followers->mutex);
    free(followers);
}

static uint64_t client_of(const struct exchange *exchange)
{
    const char *peer = exchange->session->peer.text;
    struct slice host = {(const uint8_t *)peer, (size_t)(strrchr(peer, ':') - peer)};
    return slice_hash(host) * 31 + slice_hash(exchange->header.client_id);
}

static struct follower *join(struct followers *followers, uint64_t client, struct slice group_id)
{
    struct follower *follower = calloc(1, sizeof *follower + group_id.size);
    if (!follower)
        return NULL;
    if (group_id.size)
        memcpy(follower->group_id_bytes, group_id.data, group_id.size);
    follower->group_id = (struct slice){follower->group_id_bytes, group_id.size};
    follower->client = client;
    follower->next = followers->chains[client % CHAINS];
    followers->chains[client % CHAINS] = follower;
    return follower;
}

void followers_leave(struct session *session)
{
    struct follower *follower = session->follower;
    if (!follower)
        return;
    struct followers *followers = session->worker->services->followers;
    pthread_mutex_lock(&followers->mutex);
    struct follower **link = &followers->chains[follower->client % CHAINS];
    while (*link != follower)
        link = &(*link)->next;
    *link = follower->next;
    pthread_mutex_unlock(&followers->mutex);
    memo_deinit(&follower->topics);
    free(follower);
    session->follower = NULL;
}

static bool follow(struct follower *follower, const struct virtual_topic *topic)
{
    memo_trim(&follower->topics, TOPICS_MAX);
    return memo_get(&follower->topics, uuid_slice(&topic->id), SLICE_NULL) ||
           memo_put(&follower->topics, uuid_slice(&topic->id), SLICE_NULL, 0);
}

void followers_note_offset(struct exchange *exchange, struct slice group_id,
                           const struct virtual_topic *topic, int32_t partition, int64_t offset)
{
    struct session *session = exchange->session;
    if (!session->is_librdkafka)
        return;
    if (session->follower && !slice_equal(session->follower->group_id, group_id))
        followers_leave(session);
    struct followers *followers = session->worker->services->followers;
    const struct place place = {topic->id, partition};
    pthread_mutex_lock(&followers->mutex);
    if (!session->follower)
        session->follower = join(followers, client_of(exchange), group_id);
    memo_trim(&followers->offsets, OFFSETS_MAX);
    int64_t *noted = session->follower && follow(session->follower, topic)
                         ? memo_put(&followers->offsets, group_id, SLICE_OVER(place), sizeof *noted)
                         : NULL;
    if (noted)
        *noted = offset;
    pthread_mutex_unlock(&followers->mutex);
}

void followers_note_commit(struct session *session)
{
    if (!session->follower)
        return;
    struct followers *followers = session->worker->services->followers;
    pthread_mutex_lock(&followers->mutex);
    session->follower->has_committed = true;
    pthread_mutex_unlock(&followers->mutex);
}

static enum progress progress_of(const struct followers *followers, const struct follower *follower,
                                 struct place place, int64_t offset)
{
    const int64_t *committed = memo_get(&followers->offsets, follower->group_id, SLICE_OVER(place));
    if (committed && *committed >= offset)
        return PROGRESS_REACHED;
    if (!follower->has_committed)
        return PROGRESS_UNTOLD;
    return committed && *committed >= 0 ? PROGRESS_BEHIND : PROGRESS_NOT_BEGUN;
}

enum progress followers_progress(const struct exchange *exchange, const struct virtual_topic *topic,
                                 int32_t partition, int64_t offset)
{
    struct followers *followers = exchange->session->worker->services->followers;
    uint64_t client = client_of(exchange);
    enum progress worst = PROGRESS_NO_GROUP;
    pthread_mutex_lock(&followers->mutex);
    for (const struct follower *each = followers->chains[client % CHAINS]; each;
         each = each->next) {
        if (each->client != client || !memo_get(&each->topics, uuid_slice(&topic->id), SLICE_NULL))
            continue;
        enum progress progress =
            progress_of(followers, each, (struct place){topic->id, partition}, offset);
        worst = MAX(worst, progress);
    }
    pthread_mutex_unlock(&followers->mutex);
    return worst;
}

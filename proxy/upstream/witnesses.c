#include "proxy/upstream/witnesses.h"

static bool lists_broker(const struct metadata_response *response, int32_t id)
{
    FOR_EACH(broker, response->brokers)
        if (broker->node_id == id)
            return true;
    return false;
}

bool witness_misses_broker(struct task *task, struct client *client,
                           const struct snapshot *snapshot, int32_t broker_id, int64_t deadline_ms)
{
    struct arena arena = {0};
    struct metadata_request no_topics = {0};
    struct call call = {broker_id, API_METADATA, &no_topics, 0, &arena, deadline_ms, 0};
    struct error unused;
    const struct metadata_response *response = client_call(task, client, &call, &unused);
    bool misses = false;
    /* One that lacks itself is starting or stopping. */
    if (response && lists_broker(response, broker_id)) {
        FOR_EACH(broker, snapshot->brokers)
            misses |= !lists_broker(response, broker->id);
    }
    arena_deinit(&arena);
    return misses;
}

/* -1 unless the response has that partition. */
static int32_t epoch_in(const struct metadata_response *response, int32_t index)
{
    FOR_EACH(topic, response->topics) {
        FOR_EACH(partition, topic->partitions)
            if (partition->partition_index == index)
                return partition->leader_epoch;
    }
    return -1;
}

enum leadership witnesses_judge_leader(struct task *task, struct client *client,
                                       const struct snapshot *snapshot, struct slice topic,
                                       int32_t partition, int64_t deadline_ms, struct error *error)
{
    int32_t epoch = snapshot_leader(snapshot, topic, partition).epoch;
    struct metadata_request request = {
        .topics = {&(struct metadata_request_topic){.name = topic}, 1}};
    enum leadership found = LEADERSHIP_CONFIRMED;
    for (size_t i = 0; i < snapshot->brokers.count && found != LEADERSHIP_MOVED; i++) {
        struct arena arena = {0};
        struct call call = {
            snapshot->brokers.items[i].id, API_METADATA, &request, 0, &arena, deadline_ms, 0};
        const struct metadata_response *response = client_call(task, client, &call, error);
        if (!response)
            found = LEADERSHIP_UNKNOWN;
        else if (epoch_in(response, partition) > epoch)
            found = LEADERSHIP_MOVED;
        arena_deinit(&arena);
    }
    return found;
}

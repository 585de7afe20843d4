/*
 * A broker that is cut off from the controller goes on answering with what it last knew, and acts
 * as the leader of what it led. Nothing in its replies shows that; only the other brokers' do.
 */
#pragma once

#include "proxy/upstream/client.h"

/* Whether that broker answers, and lacks one of the snapshot's. */
bool witness_misses_broker(struct task *task, struct client *client,
                           const struct snapshot *snapshot, int32_t broker_id, int64_t deadline_ms);

enum leadership {
    LEADERSHIP_CONFIRMED,
    LEADERSHIP_MOVED,   /* a broker knows a later leader epoch than the snapshot */
    LEADERSHIP_UNKNOWN, /* a broker didn't answer, and `error` says why */
};

/* Asks every broker of the snapshot about a partition's leader. */
enum leadership witnesses_judge_leader(struct task *task, struct client *client,
                                       const struct snapshot *snapshot, struct slice topic,
                                       int32_t partition, int64_t deadline_ms, struct error *error);

/*
 * What librdkafka consumers have committed, as evidence of what their applications have taken. A
 * consumer commits on one connection and fetches on others, and nothing in the protocol ties them
 * together, so connections with the same peer host and client id count as one client. Where that
 * joins several consumers, the slowest group decides. All threads share this.
 */
#pragma once

#include "proxy/session/exchange.h"

MUST_USE struct followers *followers_new(void);
void followers_free(struct followers *followers);

/*
 * The broker has taken or reported a group's offset, which is -1 for none. Until this connection
 * ends or names another group, its client follows the topic. Other clients than librdkafka are
 * ignored.
 */
void followers_note_offset(struct exchange *exchange, struct slice group_id,
                           const struct virtual_topic *topic, int32_t partition, int64_t offset);
/* This connection has committed, on whatever topic. */
void followers_note_commit(struct session *session);
void followers_leave(struct session *session);

/* From the best to the worst. */
enum progress {
    PROGRESS_NO_GROUP,
    PROGRESS_REACHED,
    PROGRESS_UNTOLD,    /* a group is short of it, but may be one that never commits */
    PROGRESS_NOT_BEGUN, /* a group that does commit has no offset for this partition */
    PROGRESS_BEHIND,
};

/* How the groups with which this client follows a topic stand to `offset`. */
enum progress followers_progress(const struct exchange *exchange, const struct virtual_topic *topic,
                                 int32_t partition, int64_t offset);

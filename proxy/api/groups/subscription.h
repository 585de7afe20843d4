/* What a member of a KIP-848 group subscribes to, in its own terms and in the broker's. */
#pragma once

#include "proxy/session/exchange.h"

struct subscription {
    struct string_list names; /* for the broker: real topics and sources */
    struct slice regex;       /* for the broker: the member's own, or a member note */
    struct string_list virtual_names;
    bool is_translated; /* false if it is just what the member sent */
    size_t raw_count;   /* if so, how many of the first `names` the member reads as they are */
};

/*
 * A regex that matches a virtual topic or a hidden source is resolved here, among the topics that
 * this client may see. Any other is left to the broker.
 */
MUST_USE bool subscription_resolve(struct exchange *exchange, struct string_list names,
                                   struct slice regex, struct subscription *resolved);

/* Sets `*refusal` to a message if the member may not join its group with this subscription. */
MUST_USE bool subscription_vet(struct exchange *exchange,
                               const struct consumer_group_heartbeat_request *member,
                               const struct subscription *subscription, const char **refusal);

/*
 * Appends the partitions that a reader of `virtual_names` sees in place of some that the broker
 * assigned. False if `real` feeds none of those topics.
 */
bool subscription_map_partitions(struct exchange *exchange, struct string_list virtual_names,
                                 const struct real_topic *real, struct int32_list partitions,
                                 struct named_partitions_list *mapped);

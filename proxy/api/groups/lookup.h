/* Asks the coordinator, over the client's connection, who is in a group. */
#pragma once

#include "proxy/session/exchange.h"

/* A connection seldom carries more than one member. */
enum {
    MEMBERS_REMEMBERED_MAX = 256
};

/* Each gives the group, with no members if it is of the other kind, or NULL on failure. */
MUST_USE const struct classic_group *lookup_classic_group(struct exchange *exchange,
                                                          struct slice group_id);
MUST_USE const struct consumer_group *lookup_consumer_group(struct exchange *exchange,
                                                            struct slice group_id);

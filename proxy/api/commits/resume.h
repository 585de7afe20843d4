/* Where a group resumes on virtual partitions, worked out from its commits on their sources. */
#pragma once

#include "proxy/api/commits/stored.h"

struct resumption {
    const struct virtual_topic *topic;
    struct committed_partition *answer; /* comes with `partition_index` set */
};

struct resumptions {
    struct resumption *items;
    size_t count;
};

/* `stored` holds what the group has on all sources of these topics, not only these partitions. */
MUST_USE bool resume_all(const struct stored_set *stored, struct resumptions resumptions);

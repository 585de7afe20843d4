/* Kafka's topic ids. All zeros means "none". */
#pragma once

#include "protocol/base/slice.h"

struct uuid {
    uint8_t bytes[16];
};

static inline struct slice uuid_slice(const struct uuid *id)
{
    return (struct slice){id->bytes, sizeof id->bytes};
}

static inline bool uuid_equal(struct uuid a, struct uuid b)
{
    return memcmp(a.bytes, b.bytes, sizeof a.bytes) == 0;
}

static inline bool uuid_is_zero(struct uuid id)
{
    return uuid_equal(id, (struct uuid){{0}});
}

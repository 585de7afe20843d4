/* The two hashes that Kafka's formats fix. */
#pragma once

#include "protocol/base/slice.h"

/* For up to 2 GiB. */
uint32_t crc32c(struct slice bytes);

uint32_t murmur2(struct slice bytes);

/* Where the Java producer, and so ksqlDB, puts a record with this key. */
static inline int32_t partition_of_key(struct slice key, int32_t partition_count)
{
    return (int32_t)(murmur2(key) & INT32_MAX) % partition_count;
}

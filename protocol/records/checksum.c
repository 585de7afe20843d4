#include "protocol/records/checksum.h"

#include <endian.h>
#include <isa-l/crc.h>

uint32_t crc32c(struct slice bytes)
{
    return ~crc32_iscsi((unsigned char *)bytes.data, (int)bytes.size, UINT32_MAX);
}

uint32_t murmur2(struct slice bytes)
{
    const uint32_t kafka_seed = 0x9747b28c;
    const uint32_t mix = 0x5bd1e995;
    uint32_t hash = kafka_seed ^ (uint32_t)bytes.size;
    size_t done = 0;
    for (; bytes.size - done >= sizeof(uint32_t); done += sizeof(uint32_t)) {
        uint32_t word;
        memcpy(&word, bytes.data + done, sizeof word);
        word = le32toh(word) * mix;
        hash = (hash * mix) ^ ((word ^ (word >> 24)) * mix);
    }
    if (done < bytes.size) {
        uint32_t rest = 0;
        memcpy(&rest, bytes.data + done, bytes.size - done);
        hash = (hash ^ le32toh(rest)) * mix;
    }
    hash = (hash ^ (hash >> 13)) * mix;
    return hash ^ (hash >> 15);
}

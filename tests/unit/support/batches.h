/* Record batches for unit tests, and the same read back as text. */
#pragma once

#include "protocol/records/builder.h"

/* How a source batch's header differs from what the builder writes. */
struct batch_recipe {
    enum codec codec;
    int16_t attributes;
    int64_t producer_id; /* 0 for none */
    int64_t last_offset; /* 0 for the last record's */
};

/* NULL gives a null key or value. The timestamp is 1000 + offset. */
struct record text_record(int64_t offset, const char *key, const char *value);

void put_batch(struct buffer *out, struct batch_recipe recipe, const struct record *records,
               size_t count);
#define PUT_BATCH(out, recipe, ...)                                  \
    put_batch((out), (recipe), (const struct record[]){__VA_ARGS__}, \
              COUNT_OF(((const struct record[]){__VA_ARGS__})))

/* Sets the length and the CRC of the batch that runs from `start` to the end of `out`. */
void reseal_batch(struct buffer *out, size_t start);

/*
 * Checks the batches and describes them: "[3 key=value {header=text}, 4 key=null] [marker 9]".
 * Bytes that are not printable appear as \xNN. The text lasts until the next call.
 */
const char *batches_text(struct slice batches);

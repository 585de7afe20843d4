/* Kafka's compression codecs. A `struct codecs` keeps their contexts, and belongs to one thread. */
#pragma once

#include "protocol/base/buffer.h"
#include "protocol/base/error.h"

/* The numbers are those of a batch's attributes. */
enum codec {
    CODEC_NONE,
    CODEC_GZIP,
    CODEC_SNAPPY,
    CODEC_LZ4,
    CODEC_ZSTD,
};

enum {
    CODEC_MAX_PLAIN_BYTES = 64 * 1024 * 1024
};

struct codecs;

MUST_USE struct codecs *codecs_new(void);
void codecs_free(struct codecs *codecs);
/* Gives back the memory that an unusually large batch took. Ends the life of earlier results. */
void codecs_trim(struct codecs *codecs);

/* As producers spell it. */
const char *codec_name(enum codec codec);

/*
 * `*plain` lasts until the next decompression; for CODEC_NONE it is `packed` itself. Refuses more
 * than CODEC_MAX_PLAIN_BYTES. Snappy may be raw or in Java's framing.
 */
MUST_USE bool codec_decompress(struct codecs *codecs, enum codec codec, struct slice packed,
                               struct slice *plain, struct error *error);
/* The result lasts until the next compression. Null if memory ran out. Not for CODEC_NONE. */
MUST_USE struct slice codec_compress(struct codecs *codecs, enum codec codec, struct slice plain);

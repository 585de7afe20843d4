#include "protocol/records/codec.h"

#include "protocol/base/cursor.h"

#include <isa-l/igzip_lib.h>
#include <lz4frame.h>
#include <snappy-c.h>
#include <stdlib.h>
#include <zstd.h>
#include <zstd_errors.h>

enum {
    FIRST_PLAIN_BYTES = 128 * 1024,
    KEPT_SCRATCH_BYTES = 4 * 1024 * 1024,
    SNAPPY_BLOCK_BYTES = 32 * 1024,
    SNAPPY_MAGIC_BYTES = 8,
    /* The bytes go to one consumer and are never stored, so speed matters more than size. */
    FASTEST_LEVEL = 1,
};

/* The header of Java's framing: a magic word, the version, and the oldest that can read it. */
static const uint8_t snappy_header[] = {0x82, 'S', 'N', 'A', 'P', 'P', 'Y', 0,
                                        0,    0,   0,   1,   0,   0,   0,   1};

struct gzip_writer {
    struct isal_zstream stream;
    uint8_t tables[ISAL_DEF_LVL1_DEFAULT];
};

/* Each context is made at its first use. */
struct codecs {
    struct buffer plain, packed;
    struct inflate_state *gzip_reader;
    struct gzip_writer *gzip_writer;
    LZ4F_dctx *lz4_reader;
    LZ4F_cctx *lz4_writer;
    ZSTD_DCtx *zstd_reader;
    ZSTD_CCtx *zstd_writer;
};

enum outcome {
    UNPACKED,
    NEEDS_ROOM,
    DAMAGED,
    NO_MEMORY,
};

/* Readers fill this in one go, which saves the copy through a window that streaming needs. */
struct room {
    uint8_t *at;
    size_t left;
};

static void room_use(struct room *room, size_t size)
{
    room->at += size;
    room->left -= size;
}

static enum outcome gzip_read(struct codecs *codecs, struct slice packed, struct room *room)
{
    if (!codecs->gzip_reader)
        codecs->gzip_reader = malloc(sizeof *codecs->gzip_reader);
    struct inflate_state *state = codecs->gzip_reader;
    if (!state)
        return NO_MEMORY;
    struct cursor members = cursor_over(packed);
    do {
        isal_inflate_init(state);
        state->crc_flag = ISAL_GZIP;
        state->next_in = (uint8_t *)members.at;
        state->avail_in = (uint32_t)cursor_left(&members);
        state->next_out = room->at;
        state->avail_out = (uint32_t)room->left;
        if (isal_inflate(state) != ISAL_DECOMP_OK)
            return DAMAGED;
        if (state->block_state != ISAL_BLOCK_FINISH)
            return state->avail_out == 0 ? NEEDS_ROOM : DAMAGED;
        room_use(room, room->left - state->avail_out);
        cursor_take(&members, cursor_left(&members) - state->avail_in);
    } while (cursor_left(&members) > 0);
    return UNPACKED;
}

static bool gzip_write(struct codecs *codecs, struct slice plain, struct buffer *out)
{
    if (!codecs->gzip_writer)
        codecs->gzip_writer = calloc(1, sizeof *codecs->gzip_writer);
    size_t bound = plain.size + plain.size / 1024 + 1024; /* stored blocks, at worst */
    uint8_t *room = buffer_reserve(out, bound);
    if (!codecs->gzip_writer || !room)
        return false;
    struct isal_zstream *stream = &codecs->gzip_writer->stream;
    isal_deflate_stateless_init(stream);
    stream->gzip_flag = IGZIP_GZIP;
    stream->end_of_stream = 1;
    stream->level = FASTEST_LEVEL;
    stream->level_buf = codecs->gzip_writer->tables;
    stream->level_buf_size = sizeof codecs->gzip_writer->tables;
    stream->next_in = (uint8_t *)plain.data;
    stream->avail_in = (uint32_t)plain.size;
    stream->next_out = room;
    stream->avail_out = (uint32_t)bound;
    if (isal_deflate_stateless(stream) != COMP_OK)
        return false;
    out->size += stream->total_out;
    return true;
}

static enum outcome snappy_read_block(struct slice block, struct room *room)
{
    size_t size = 0;
    if (snappy_uncompressed_length((const char *)block.data, block.size, &size) != SNAPPY_OK)
        return DAMAGED;
    if (size > room->left)
        return NEEDS_ROOM;
    if (snappy_uncompress((const char *)block.data, block.size, (char *)room->at, &size) !=
        SNAPPY_OK)
        return DAMAGED;
    room_use(room, size);
    return UNPACKED;
}

static enum outcome snappy_read(struct codecs *codecs, struct slice packed, struct room *room)
{
    (void)codecs;
    if (!slice_starts_with(packed, (struct slice){snappy_header, SNAPPY_MAGIC_BYTES}))
        return snappy_read_block(packed, room);
    struct cursor blocks = cursor_over(packed);
    cursor_take(&blocks, sizeof snappy_header);
    enum outcome outcome = blocks.failed ? DAMAGED : UNPACKED;
    while (outcome == UNPACKED && cursor_left(&blocks) > 0) {
        struct slice block = cursor_take(&blocks, (uint32_t)cursor_int32(&blocks));
        outcome = blocks.failed ? DAMAGED : snappy_read_block(block, room);
    }
    return outcome;
}

/* Always framed: every client reads what Java writes. */
static bool snappy_write(struct codecs *codecs, struct slice plain, struct buffer *out)
{
    (void)codecs;
    buffer_append(out, snappy_header, sizeof snappy_header);
    for (size_t done = 0; done < plain.size; done += SNAPPY_BLOCK_BYTES) {
        size_t block_size = MIN(plain.size - done, (size_t)SNAPPY_BLOCK_BYTES);
        size_t size = snappy_max_compressed_length(block_size);
        uint8_t *room = buffer_reserve(out, sizeof(int32_t) + size);
        if (!room || snappy_compress((const char *)plain.data + done, block_size,
                                     (char *)room + sizeof(int32_t), &size) != SNAPPY_OK)
            return false;
        store_int32(room, (int32_t)size);
        out->size += sizeof(int32_t) + size;
    }
    return !out->failed;
}

static enum outcome lz4_read(struct codecs *codecs, struct slice packed, struct room *room)
{
    if (!codecs->lz4_reader &&
        LZ4F_isError(LZ4F_createDecompressionContext(&codecs->lz4_reader, LZ4F_VERSION)))
        return NO_MEMORY;
    LZ4F_resetDecompressionContext(codecs->lz4_reader);
    const LZ4F_decompressOptions_t options = {.stableDst = 1};
    struct cursor frames = cursor_over(packed);
    do {
        size_t taken = cursor_left(&frames);
        size_t made = room->left;
        size_t wanted =
            LZ4F_decompress(codecs->lz4_reader, room->at, &made, frames.at, &taken, &options);
        if (wanted != 0) {
            /* A reset does not clear all that an unfinished frame leaves in the context. */
            LZ4F_freeDecompressionContext(codecs->lz4_reader);
            codecs->lz4_reader = NULL;
            return !LZ4F_isError(wanted) && made == room->left ? NEEDS_ROOM : DAMAGED;
        }
        room_use(room, made);
        cursor_take(&frames, taken);
    } while (cursor_left(&frames) > 0);
    return UNPACKED;
}

static bool lz4_write(struct codecs *codecs, struct slice plain, struct buffer *out)
{
    if (!codecs->lz4_writer &&
        LZ4F_isError(LZ4F_createCompressionContext(&codecs->lz4_writer, LZ4F_VERSION)))
        return false;
    /* Java reads only independent blocks. */
    const LZ4F_preferences_t preferences = {
        .frameInfo = {.blockSizeID = LZ4F_max64KB, .blockMode = LZ4F_blockIndependent},
        .autoFlush = 1,
    };
    size_t bound = LZ4F_HEADER_SIZE_MAX + LZ4F_compressBound(plain.size, &preferences);
    uint8_t *room = buffer_reserve(out, bound);
    if (!room)
        return false;
    size_t head = LZ4F_compressBegin(codecs->lz4_writer, room, bound, &preferences);
    if (LZ4F_isError(head))
        return false;
    size_t body = LZ4F_compressUpdate(codecs->lz4_writer, room + head, bound - head, plain.data,
                                      plain.size, NULL);
    if (LZ4F_isError(body))
        return false;
    size_t tail =
        LZ4F_compressEnd(codecs->lz4_writer, room + head + body, bound - head - body, NULL);
    if (LZ4F_isError(tail))
        return false;
    out->size += head + body + tail;
    return true;
}

static enum outcome zstd_read(struct codecs *codecs, struct slice packed, struct room *room)
{
    if (!codecs->zstd_reader)
        codecs->zstd_reader = ZSTD_createDCtx();
    if (!codecs->zstd_reader)
        return NO_MEMORY;
    size_t made =
        ZSTD_decompressDCtx(codecs->zstd_reader, room->at, room->left, packed.data, packed.size);
    if (ZSTD_isError(made))
        return ZSTD_getErrorCode(made) == ZSTD_error_dstSize_tooSmall ? NEEDS_ROOM : DAMAGED;
    room_use(room, made);
    return UNPACKED;
}

static bool zstd_write(struct codecs *codecs, struct slice plain, struct buffer *out)
{
    if (!codecs->zstd_writer)
        codecs->zstd_writer = ZSTD_createCCtx();
    size_t bound = ZSTD_compressBound(plain.size);
    uint8_t *room = buffer_reserve(out, bound);
    if (!codecs->zstd_writer || !room)
        return false;
    size_t size =
        ZSTD_compressCCtx(codecs->zstd_writer, room, bound, plain.data, plain.size, FASTEST_LEVEL);
    if (ZSTD_isError(size))
        return false;
    out->size += size;
    return true;
}

static const struct {
    const char *name;
    enum outcome (*read)(struct codecs *codecs, struct slice packed, struct room *room);
    bool (*write)(struct codecs *codecs, struct slice plain, struct buffer *out);
} methods[] = {
    [CODEC_NONE] = {"none", NULL, NULL},
    [CODEC_GZIP] = {"gzip", gzip_read, gzip_write},
    [CODEC_SNAPPY] = {"snappy", snappy_read, snappy_write},
    [CODEC_LZ4] = {"lz4", lz4_read, lz4_write},
    [CODEC_ZSTD] = {"zstd", zstd_read, zstd_write},
};

struct codecs *codecs_new(void)
{
    return calloc(1, sizeof(struct codecs));
}

void codecs_free(struct codecs *codecs)
{
    if (!codecs)
        return;
    buffer_deinit(&codecs->plain);
    buffer_deinit(&codecs->packed);
    free(codecs->gzip_reader);
    free(codecs->gzip_writer);
    LZ4F_freeDecompressionContext(codecs->lz4_reader);
    LZ4F_freeCompressionContext(codecs->lz4_writer);
    ZSTD_freeDCtx(codecs->zstd_reader);
    ZSTD_freeCCtx(codecs->zstd_writer);
    free(codecs);
}

void codecs_trim(struct codecs *codecs)
{
    if (codecs->plain.capacity > KEPT_SCRATCH_BYTES)
        buffer_deinit(&codecs->plain);
    if (codecs->packed.capacity > KEPT_SCRATCH_BYTES)
        buffer_deinit(&codecs->packed);
}

const char *codec_name(enum codec codec)
{
    return (size_t)codec < COUNT_OF(methods) ? methods[codec].name : "unknown";
}

bool codec_decompress(struct codecs *codecs, enum codec codec, struct slice packed,
                      struct slice *plain, struct error *error)
{
    *plain = packed;
    if (codec == CODEC_NONE)
        return true;
    if ((size_t)codec >= COUNT_OF(methods))
        return error_set(error, "compression type %d is unknown", (int)codec);

    struct buffer *scratch = &codecs->plain;
    buffer_clear(scratch);
    /* Most producers don't state the size, so try again with more room until it fits. */
    for (size_t size = MAX(packed.size * 4, (size_t)FIRST_PLAIN_BYTES);; size *= 4) {
        if (!buffer_reserve(scratch, MIN(size, (size_t)CODEC_MAX_PLAIN_BYTES)))
            break;
        size = MIN(scratch->capacity, (size_t)CODEC_MAX_PLAIN_BYTES);
        struct room room = {scratch->data, size};
        enum outcome outcome = methods[codec].read(codecs, packed, &room);
        if (outcome == UNPACKED) {
            *plain = (struct slice){scratch->data, size - room.left};
            return true;
        }
        if (outcome == NO_MEMORY)
            break;
        if (outcome == DAMAGED)
            return error_set(error, "the %s data is damaged", codec_name(codec));
        if (size == CODEC_MAX_PLAIN_BYTES)
            return error_set(error, "the %s data expands to more than the limit of %d MiB",
                             codec_name(codec), CODEC_MAX_PLAIN_BYTES >> 20);
    }
    return error_set(error, "out of memory");
}

struct slice codec_compress(struct codecs *codecs, enum codec codec, struct slice plain)
{
    buffer_clear(&codecs->packed);
    if (!methods[codec].write(codecs, plain, &codecs->packed))
        return SLICE_NULL;
    return buffer_slice(&codecs->packed);
}

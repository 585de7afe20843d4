/*
 * Growing bytes. A zeroed buffer is empty and ready. A failed allocation sticks in `failed`, so a
 * writer appends a whole structure and checks once.
 */
#pragma once

#include "protocol/base/common.h"
#include "protocol/base/slice.h"

#include <endian.h>

enum {
    VARINT_MAX_BYTES = 10
};

struct buffer {
    uint8_t *data;
    size_t size;
    size_t capacity;
    bool failed;
};

void buffer_deinit(struct buffer *buffer);
/* The slow half of buffer_reserve. */
MUST_USE bool buffer_grow(struct buffer *buffer, size_t more);
/* Leaves a NUL after the text, not counted in `size`. */
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);

/* Room for `more` bytes at the end, or NULL. The caller adds what it wrote to `size`. */
static inline uint8_t *buffer_reserve(struct buffer *buffer, size_t more)
{
    if (__builtin_expect(more >= buffer->capacity - buffer->size, 0) && !buffer_grow(buffer, more))
        return NULL;
    return buffer->data + buffer->size;
}

/* Empties the buffer and keeps its memory. */
static inline void buffer_clear(struct buffer *buffer)
{
    buffer->size = 0;
    buffer->failed = false;
}

/* Never null. Valid until the buffer next grows. */
static inline struct slice buffer_slice(const struct buffer *buffer)
{
    return (struct slice){buffer->data ? buffer->data : (const uint8_t *)"", buffer->size};
}

/* Returns the position after the bytes. Keys and frames are so short that a call would dominate. */
static inline uint8_t *store_bytes(uint8_t *at, struct slice bytes)
{
    if (!bytes.data)
        return at;
    size_t size = bytes.size;
    if (size > 16) {
        memcpy(at, bytes.data, size);
    } else if (size >= 8) {
        memcpy(at, bytes.data, 8);
        memcpy(at + size - 8, bytes.data + size - 8, 8);
    } else if (size >= 4) {
        memcpy(at, bytes.data, 4);
        memcpy(at + size - 4, bytes.data + size - 4, 4);
    } else if (size > 0) {
        at[0] = bytes.data[0];
        at[size / 2] = bytes.data[size / 2];
        at[size - 1] = bytes.data[size - 1];
    }
    return at + size;
}

static inline void buffer_append(struct buffer *buffer, const void *bytes, size_t size)
{
    uint8_t *room = size ? buffer_reserve(buffer, size) : NULL;
    if (room) {
        store_bytes(room, (struct slice){bytes, size});
        buffer->size += size;
    }
}

static inline void buffer_put(struct buffer *buffer, struct slice bytes)
{
    buffer_append(buffer, bytes.data, bytes.size);
}

/* Without its NUL. */
static inline void buffer_text(struct buffer *buffer, const char *text)
{
    buffer_put(buffer, slice_of(text));
}

static inline void buffer_int8(struct buffer *buffer, int8_t value)
{
    buffer_append(buffer, &value, sizeof value);
}

static inline void buffer_int16(struct buffer *buffer, int16_t value)
{
    uint16_t wire = htobe16((uint16_t)value);
    buffer_append(buffer, &wire, sizeof wire);
}

static inline void store_int32(uint8_t *at, int32_t value)
{
    uint32_t wire = htobe32((uint32_t)value);
    memcpy(at, &wire, sizeof wire);
}

static inline void buffer_int32(struct buffer *buffer, int32_t value)
{
    uint32_t wire = htobe32((uint32_t)value);
    buffer_append(buffer, &wire, sizeof wire);
}

static inline void buffer_int64(struct buffer *buffer, int64_t value)
{
    uint64_t wire = htobe64((uint64_t)value);
    buffer_append(buffer, &wire, sizeof wire);
}

/* Needs VARINT_MAX_BYTES of room. Returns the position after the number. */
static inline uint8_t *store_uvarint(uint8_t *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    return at;
}

static inline uint64_t zigzag_of(int64_t value)
{
    return ((uint64_t)value << 1) ^ (value < 0 ? UINT64_MAX : 0);
}

static inline void buffer_uvarint(struct buffer *buffer, uint64_t value)
{
    uint8_t *room = buffer_reserve(buffer, VARINT_MAX_BYTES);
    if (room)
        buffer->size += (size_t)(store_uvarint(room, value) - room);
}

static inline void buffer_varint(struct buffer *buffer, int64_t value)
{
    buffer_uvarint(buffer, zigzag_of(value));
}

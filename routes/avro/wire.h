/* Stepping over values: the inner loop of every plan. Private to this folder. */
#pragma once

#include "routes/avro/read.h"

/* The form of a value, after the branch byte if it is optional. */
enum wire_form {
    WIRE_NESTED, /* must be walked by its type; also a record that is still being built */
    WIRE_FIXED,  /* `size` bytes, perhaps none */
    WIRE_VARINT,
    WIRE_SIZED, /* a length, and then as many bytes */
};

/* Computed from a type's parts, once they are all in place. */
struct schema_wire wire_of(const struct schema *type);

/* Such a value takes no bytes, so the bytes cannot bound how many of them are claimed. */
static inline bool wire_is_empty(const struct schema *type)
{
    return type->wire.form == WIRE_FIXED && type->wire.size == 0 && type->kind != SCHEMA_UNION;
}

/* Handles any type and any bytes. */
void wire_skip_slowly(struct cursor *cursor, const struct schema *type, int depth);

/* Handles the usual column. Otherwise gives false and leaves the cursor alone. */
static inline bool wire_skip_quickly(struct cursor *cursor, struct schema_wire wire)
{
    uint64_t word;
    if (cursor_left(cursor) < sizeof word)
        return false;
    memcpy(&word, cursor->at, sizeof word);
    word = le64toh(word);

    size_t size = 0;
    if (wire.null_byte != wire.value_byte) {
        if ((uint8_t)word == wire.null_byte) {
            cursor->at++;
            return true;
        }
        if ((uint8_t)word != wire.value_byte)
            return false;
        word = word >> 8 | 0x80ULL << 56;
        size = 1;
    }
    if (wire.form == WIRE_SIZED) {
        if (word & 0x81) /* longer than 63 bytes, or negative */
            return false;
        size += 1 + ((uint8_t)word >> 1);
    } else if (wire.form == WIRE_VARINT) {
        uint64_t last_bytes = ~word & 0x8080808080808080U;
        if (!last_bytes)
            return false;
        size += 1 + (size_t)__builtin_ctzll(last_bytes) / 8;
    } else if (wire.form == WIRE_FIXED) {
        size += wire.size;
    } else {
        return false;
    }
    if (size > cursor_left(cursor))
        return false;
    cursor->at += size;
    return true;
}

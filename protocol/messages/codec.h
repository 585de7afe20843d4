/* Structs to and from wire bytes, by their shapes. */
#pragma once

#include "protocol/base/arena.h"
#include "protocol/base/cursor.h"
#include "protocol/messages/shape.h"

struct dialect {
    int16_t version;
    bool flexible; /* compact lengths and tagged fields */
};

/*
 * Strings and bytes point into the cursor's bytes, and lists into `arena`. Malformed input fails
 * the cursor. A list's count must fit the bytes that remain, which bounds what is allocated.
 */
void codec_decode(struct cursor *cursor, struct dialect dialect, const struct message_shape *shape,
                  struct arena *arena, void *value);
/* The whole section of tagged fields, its count included; null if there are none. */
struct slice codec_decode_tags(struct cursor *cursor);

/* Large byte fields are not copied: each is a splice, which belongs before `bytes.data[at]`. */
struct splice {
    size_t at;
    struct slice bytes;
};

struct encoding {
    struct buffer bytes;
    struct arena *arena; /* holds `splices`; with NULL, everything is copied into `bytes` */
    struct {
        struct splice *items;
        size_t count;
    } splices;
    size_t spliced_bytes;
};

/* A failure sticks in `out->bytes.failed`. */
void codec_encode(struct encoding *out, struct dialect dialect, const struct message_shape *shape,
                  const void *value);

/* The value of one tagged field in a section, or null. */
struct slice tags_find(struct slice tags, uint32_t tag);
/* A copy of the section with that field's value replaced. */
MUST_USE struct slice tags_replace(struct arena *arena, struct slice tags, uint32_t tag,
                                   struct slice value);

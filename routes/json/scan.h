/*
 * A validating scanner of JSON (RFC 8259) for records. It allocates nothing and converts nothing:
 * it says where values lie, so that they can be copied as they are or read on demand.
 */
#pragma once

#include "protocol/base/buffer.h"
#include "protocol/base/cursor.h"
#include "protocol/base/error.h"

enum {
    JSON_SCAN_MAX_DEPTH = 128
};

enum json_kind {
    JSON_KIND_INVALID,
    JSON_KIND_NULL,
    JSON_KIND_FALSE,
    JSON_KIND_TRUE,
    JSON_KIND_NUMBER,
    JSON_KIND_STRING,
    JSON_KIND_ARRAY,
    JSON_KIND_OBJECT,
};

/* One valid value as written, with its quotes or brackets and no space around it. */
struct json_span {
    enum json_kind kind;
    struct slice text;
};

/*
 * Checks that `bytes` are exactly one value, with optional space and a UTF-8 byte order mark. The
 * error gives the position, never the text. Bytes above 127 in strings are taken as they come.
 */
MUST_USE bool json_scan(struct slice bytes, struct json_span *value, struct error *error);

/* Walks an object or an array that came from this module. Any other value has no parts. */
struct json_walk {
    struct cursor cursor;
};

struct json_walk json_walk_over(struct json_span container);
/* False at the end. */
bool json_walk_member(struct json_walk *walk, struct json_span *name, struct json_span *value);
bool json_walk_element(struct json_walk *walk, struct json_span *value);

/* The last member of that name, as most parsers choose; JSON_KIND_INVALID if there is none. */
struct json_span json_span_member(struct json_span object, struct slice name);
/* Whether a value is a string that says `text`, however it is escaped. */
bool json_span_is(struct json_span string, struct slice text);
/* Appends a string's contents as UTF-8. Half a surrogate pair gives U+FFFD. */
void json_span_unescape(struct json_span string, struct buffer *out);
/* Appends `text` as a JSON string, with its quotes. */
void json_write_string(struct buffer *out, struct slice text);

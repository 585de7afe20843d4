/*
 * A shape describes how a C struct is laid out on the wire in each version of a Kafka message.
 * Both the structs and their shapes come from tables/: see messages.h.
 */
#pragma once

#include "protocol/base/slice.h"
#include "protocol/base/uuid.h"

enum field_type {
    FIELD_BOOL,
    FIELD_INT8,
    FIELD_INT16,
    FIELD_INT32,
    FIELD_INT64,
    FIELD_UUID,
    FIELD_STRING,
    FIELD_BYTES,
    FIELD_STRUCT,
};

enum field_flag {
    FIELD_IS_LIST = 1,
    FIELD_IS_NULLABLE = 2, /* of a list, the list itself; a nullable struct is held by pointer */
};

struct field {
    const char *name;
    enum field_type type;
    unsigned flags;
    int16_t first_version, last_version;
    int64_t fallback; /* an integer's value in the versions that lack it */
    size_t offset;
    const struct message_shape *(*shape)(void); /* of a struct */
};

struct message_shape {
    struct {
        const struct field *items;
        size_t count;
    } fields;
    size_t size;
    size_t tags_offset;
};

/* Every list has this layout. A null list has no items. */
#define LIST_OF(type) \
    {                 \
        type *items;  \
        size_t count; \
        bool is_null; \
    }

struct any_list LIST_OF(uint8_t);
struct int16_list LIST_OF(int16_t);
struct int32_list LIST_OF(int32_t);
struct int64_list LIST_OF(int64_t);
struct string_list LIST_OF(struct slice);

static inline bool field_is_in(const struct field *field, int16_t version)
{
    return version >= field->first_version && version <= field->last_version;
}

/* For code that treats several messages alike. NULL if there is no field of that name. */
const struct field *shape_field(const struct message_shape *shape, const char *name);
/* The size of one value of the field, or of one element of a list. */
size_t field_value_size(const struct field *field);
/* Gives each integer of a zeroed struct its fallback. */
void shape_set_fallbacks(const struct message_shape *shape, void *value);

/* `at` is the address of one value. */
int64_t field_load_integer(const struct field *field, const void *at);
void field_store_integer(const struct field *field, void *at, int64_t number);

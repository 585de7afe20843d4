/*
 * The Kafka messages that the proxy reads or writes, as C structs.
 *
 * Each is written once, in tables/. This header reads the tables as struct definitions, and
 * messages.c reads them again as shapes for the codec:
 *
 *     STRUCT(name) ... END            struct name, struct name_list, and name_shape()
 *     VARIANT(name, base) ... END     name_shape(): another wire layout for struct base
 *     FIELD(type, name, versions)     BOOL, INT8 to INT64, UUID, STRING or BYTES
 *     FIELD_OR(..., fallback)         an integer that isn't 0 in the versions that lack it
 *     NULLABLE(type, name, versions)  a STRING or BYTES whose `data` may be NULL
 *     VALUES(type, name, versions)    a list of INT16, INT32, INT64 or STRING
 *     LIST(struct, name, versions)    a list of structs; LIST_AS names a variant for them
 *     NESTED, OPTIONAL                one struct, in place or by a pointer that may be NULL
 *
 * Versions are ALL, NEVER, SINCE(n), UNTIL(n) or BETWEEN(a, b). Tagged fields stay unparsed in each
 * struct's `tags`, so those that we don't know pass through. A test compares the tables with
 * Kafka's own definitions.
 */
#pragma once

#include "protocol/messages/shape.h"

#define C_TYPE_BOOL bool
#define C_TYPE_INT8 int8_t
#define C_TYPE_INT16 int16_t
#define C_TYPE_INT32 int32_t
#define C_TYPE_INT64 int64_t
#define C_TYPE_UUID struct uuid
#define C_TYPE_STRING struct slice
#define C_TYPE_BYTES struct slice
#define C_LIST_INT16 struct int16_list
#define C_LIST_INT32 struct int32_list
#define C_LIST_INT64 struct int64_list
#define C_LIST_STRING struct string_list

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names and types
// clang-format off
#define STRUCT(name) \
    const struct message_shape *name##_shape(void); \
    struct name##_list LIST_OF(struct name); \
    struct name {
#define VARIANT(name, base) STRUCT(name)
#define END struct slice tags; };
// clang-format on
#define FIELD(type, name, versions) C_TYPE_##type name;
#define FIELD_OR(type, name, versions, fallback) C_TYPE_##type name;
#define NULLABLE(type, name, versions) C_TYPE_##type name;
#define VALUES(type, name, versions) C_LIST_##type name;
#define NULLABLE_VALUES(type, name, versions) C_LIST_##type name;
#define LIST(element, name, versions) struct element##_list name;
#define LIST_AS(element, variant, name, versions) struct element##_list name;
#define NULLABLE_LIST(element, name, versions) struct element##_list name;
#define NESTED(type, name, versions) struct type name;
#define OPTIONAL(type, name, versions) struct type *name;
// NOLINTEND(bugprone-macro-parentheses)

#include "protocol/messages/tables/all.def"

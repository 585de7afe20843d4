/* The tables of messages.h, read again as shapes. */
#include "protocol/messages/messages.h"

#include "protocol/base/common.h"

#define ALL 0, INT16_MAX
#define SINCE(first) first, INT16_MAX
#define UNTIL(last) 0, last
#define BETWEEN(first, last) first, last
#define NEVER 1, 0

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names, types and pairs
// clang-format off
#define VARIANT(name, base) \
    const struct message_shape *name##_shape(void) \
    { \
        typedef struct base self; \
        static const struct field fields[] = {
#define STRUCT(name) VARIANT(name, name)
#define END \
        }; \
        static const struct message_shape shape = { \
            {fields, COUNT_OF(fields)}, sizeof(self), offsetof(self, tags)}; \
        return &shape; \
    }
// clang-format on
#define ROW(name, type, flags, fallback, shape, ...) \
    {#name, FIELD_##type, flags, __VA_ARGS__, fallback, offsetof(self, name), shape},
#define NULLABLE_LIST_FLAGS (FIELD_IS_LIST | FIELD_IS_NULLABLE)

#define FIELD(type, name, versions) ROW(name, type, 0, 0, NULL, versions)
#define FIELD_OR(type, name, versions, fallback) ROW(name, type, 0, fallback, NULL, versions)
#define NULLABLE(type, name, versions) ROW(name, type, FIELD_IS_NULLABLE, 0, NULL, versions)
#define VALUES(type, name, versions) ROW(name, type, FIELD_IS_LIST, 0, NULL, versions)
#define NULLABLE_VALUES(type, name, versions) \
    ROW(name, type, NULLABLE_LIST_FLAGS, 0, NULL, versions)
#define LIST(element, name, versions) ROW(name, STRUCT, FIELD_IS_LIST, 0, element##_shape, versions)
#define LIST_AS(element, variant, name, versions) \
    ROW(name, STRUCT, FIELD_IS_LIST, 0, variant##_shape, versions)
#define NULLABLE_LIST(element, name, versions) \
    ROW(name, STRUCT, NULLABLE_LIST_FLAGS, 0, element##_shape, versions)
#define NESTED(type, name, versions) ROW(name, STRUCT, 0, 0, type##_shape, versions)
#define OPTIONAL(type, name, versions) \
    ROW(name, STRUCT, FIELD_IS_NULLABLE, 0, type##_shape, versions)
// NOLINTEND(bugprone-macro-parentheses)

#include "protocol/messages/tables/all.def"

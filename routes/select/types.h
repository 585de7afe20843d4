/* Avro's types as SQL's and back, by way of Kafka Connect's, as ksqlDB maps them. */
#pragma once

#include "protocol/base/cursor.h"
#include "routes/avro/schema.h"
#include "routes/sql/expression.h"

/* `type` is not optional. Debezium's VariableScaleDecimal is a DECIMAL with no precision. */
struct sql_type types_to_sql(const struct schema *type);
struct sql_moment types_moment(const struct schema *type);
/* Reads a value of `type`, whose SQL type is `as`. False if no decimal can hold it. */
MUST_USE bool types_read(struct cursor *cursor, const struct schema *type, struct sql_type as,
                         struct sql_run *run, struct sql_value *result);

/* These give NULL when the arena fails or a part is NULL. `type` is a scalar's. */
const struct schema *types_to_avro(struct arena *arena, struct sql_type type);
const struct schema *types_record(struct arena *arena, const char *name,
                                  struct schema_members fields);
/* A field of ["null", type] whose default is null. */
struct schema_member types_optional_field(struct arena *arena, const char *name,
                                          const struct schema *type);

/* Appends a value that is not null, in the type that types_to_avro gives for `type`. */
void types_write(struct buffer *out, struct sql_type type, const struct sql_value *value);
void types_write_bytes(struct buffer *out, struct slice bytes);

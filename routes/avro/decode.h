/* Avro as plain JSON, for people and for comparing records. Not for the data path. */
#pragma once

#include "routes/avro/schema.h"

#include <jansson.h>

enum {
    AVRO_DECODE_MAX_VALUES = 1000000
};

/*
 * A union is its branch's value. Decimals (Debezium's VariableScaleDecimal too), NaN and infinities
 * are strings: "12.30". Other bytes, and strings that are not UTF-8, are base64. Fields keep the
 * schema's order; json_dumps with JSON_SORT_KEYS | JSON_ENCODE_ANY gives text that ignores it.
 * The caller owns the result.
 */
MUST_USE json_t *avro_decode(const struct schema *schema, struct slice body, struct error *error);

/* Random Avro schemas and data for property tests. */
#pragma once

#include "routes/avro/schema.h"
#include "tests/unit/support/unit.h"

/* One `shape` seed gives the same columns and types whatever the rest says. */
struct random_schema {
    uint64_t shape;
    uint64_t order; /* if not 0, seeds a shuffle of all fields, branches and symbols */
    bool widened;   /* some records have a further optional field, `added` */
};

/* The JSON of a record with every kind of type within it, at times recursive. */
const char *random_schema_text(struct arena *arena, struct random_schema recipe);

/* Appends a value of any schema. Some blocks of arrays and maps state their size. */
void random_avro(struct dice *dice, const struct schema *type, struct buffer *out);

/* Parses, or fails the test. */
const struct schema *must_parse_schema(struct arena *arena, const char *text);

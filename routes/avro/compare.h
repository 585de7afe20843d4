/*
 * How two derived schemas differ, field by field.
 *
 * Fields and enum symbols are matched by name, union branches by type. Properties must agree,
 * because they carry units (connect.name, logicalType, scale). These do not count: the names of
 * types, docs, aliases, sort order, connect.version, and defaults, which a reader never applies to
 * a field that was written. The exception is connect.default on an optional field: Kafka Connect
 * puts it in place of NULL, so one origin's must not reach another's records.
 */
#pragma once

#include "routes/avro/schema.h"

/* From harmless to grave. */
enum schema_change {
    SCHEMA_SAME,
    SCHEMA_REORDERED,      /* fields, branches or symbols in another order */
    SCHEMA_LACKS_OPTIONAL, /* only `theirs` has the field, and NULL stands for its absence */
    SCHEMA_LACKS_FIELD,    /* only `theirs` has the field, which is required or has a default */
    SCHEMA_ADDS_FIELD,     /* only `ours` has the field */
    SCHEMA_OTHER_DEFAULT,
    SCHEMA_OTHER_UNITS, /* the same Avro type with another meaning, which no registry notices */
    SCHEMA_OTHER_TYPE,
};

struct schema_difference {
    enum schema_change change;
    const char *path;   /* `before.VALOR`; empty for the root. A named type is reported once */
    const char *ours;   /* as by schema_describe; NULL where the field is absent */
    const char *theirs; /* likewise */
};

enum {
    SCHEMA_MAX_DIFFERENCES = 2000 /* after these, only a graver one than any before is listed */
};

struct schema_comparison {
    enum schema_change worst;
    struct schema_difference *items; /* in the order of `ours` */
    size_t count;
};

/* Fails only on a limit or for lack of memory. */
MUST_USE bool schema_compare(struct arena *arena, const struct schema *ours,
                             const struct schema *theirs, struct schema_comparison *comparison,
                             struct error *error);

/* Whether the two may share a schema id. */
static inline bool schema_same_shape(const struct schema_comparison *comparison)
{
    return comparison->worst <= SCHEMA_REORDERED;
}

/* "same", "order only", "added column" or "conflict". */
const char *schema_change_name(enum schema_change change);

/*
 * The gravest few differences on one line, the second schema being called `their_name`:
 * `field before.VALOR is string here but long in version 1`.
 */
void schema_comparison_describe(const struct schema_comparison *comparison, const char *their_name,
                                struct buffer *out);

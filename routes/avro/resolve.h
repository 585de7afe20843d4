/* Avro's rules for reading data with another schema, on which a registry's compatibility rests. */
#pragma once

#include "routes/avro/schema.h"

/* Sets whether `reader` can read all that `writer` can write. Fails only on a limit or on memory.
 */
MUST_USE bool schema_can_read(struct arena *arena, const struct schema *reader,
                              const struct schema *writer, bool *can_read, struct error *error);

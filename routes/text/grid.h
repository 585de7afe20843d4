/* Tables for people, printed from the JSON that a command gives to programs. */
#pragma once

#include "protocol/base/buffer.h"

#include <jansson.h>

enum {
    GRID_MAX_COLUMNS = 12
};

struct grid_column {
    const char *heading; /* NULL ends a list of columns */
    const char *key;     /* in each row */
};

/*
 * `rows` is an array of objects. A column that no row fills is left out, and with no rows so is the
 * whole table. An empty cell shows as "-", unless it ends its line.
 */
void grid_print(struct buffer *out, const struct grid_column *columns, const json_t *rows);

/*
 * One value as it shows in a cell. Null gives nothing, an array its elements between commas, and a
 * boolean yes or no. Control characters are escaped, so a name can't forge a line.
 */
void grid_put_value(struct buffer *out, const json_t *value);

/* Each element of an array on a line of its own, after `prefix`. */
void grid_put_lines(struct buffer *out, const char *prefix, const json_t *values);

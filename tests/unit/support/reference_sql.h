/*
 * A reference evaluator that shares no code with the real one. It never parses: it makes up a
 * random expression, and works out its result for one row as it goes.
 */
#pragma once

#include "protocol/base/arena.h"
#include "tests/unit/support/unit.h"

enum reference_type {
    REFERENCE_BOOLEAN,
    REFERENCE_INT,
    REFERENCE_BIGINT,
    REFERENCE_DECIMAL, /* DECIMAL(9, 2) */
    REFERENCE_DOUBLE,
    REFERENCE_STRING,
    REFERENCE_TYPES
};

enum reference_outcome {
    REFERENCE_VALUE,
    REFERENCE_NULL,
    REFERENCE_FAILURE,
};

struct reference {
    const char *sql; /* with every parenthesis */
    enum reference_outcome outcome;
    bool is_call;
    int64_t integer; /* also a truth value, and a decimal's hundredths */
    double real;
    const char *string; /* in Latin-1, so that a byte is a character */
};

/* The row has two columns of each type, named c0 to c11 in the order above. */
enum {
    REFERENCE_COLUMNS = 2 * REFERENCE_TYPES
};

struct reference_row {
    struct arena *arena;
    struct dice *dice;
    bool casts_columns; /* for JSON, which has no types of its own */
    struct reference columns[REFERENCE_COLUMNS];
};

void reference_fill_row(struct reference_row *row);
struct reference reference_expression(struct reference_row *row, enum reference_type type,
                                      int depth);
/* A value as SQL's CAST to STRING gives it, in UTF-8. A double is in C's spelling. */
const char *reference_text(struct arena *arena, enum reference_type type, struct reference value);

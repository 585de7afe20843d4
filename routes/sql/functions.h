/* The functions that an expression may call. To add one, add its row in functions.c. */
#pragma once

#include "routes/sql/lexer.h"
#include "routes/sql/value.h"

struct sql_call {
    struct sql_run *run;
    const struct sql_value *arguments;
    size_t count;
};

struct sql_function {
    const char *name;
    size_t fewest; /* arguments */
    size_t most;
    /*
     * A letter for each argument, of which the last repeats: string, integer, date, timestamp.
     * `*` is any type that all the arguments share, and is then the result's type too. `?` is the
     * same, and allows columns that the schema lacks.
     */
    const char *takes;
    enum sql_type_kind gives;
    bool sees_nulls; /* otherwise a null argument gives null, without a call */
    bool (*call)(const struct sql_call *call, struct sql_value *result);
};

/* In any letter case. NULL when there is none. */
const struct sql_function *sql_function_named(struct sql_token name);

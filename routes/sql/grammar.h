/* The spellings and precedences that the parser reads and the printer writes. */
#pragma once

#include "routes/sql/lexer.h"
#include "routes/sql/tree.h"

/* From the loosest to the tightest. */
enum sql_level {
    SQL_LEVEL_OR,
    SQL_LEVEL_AND,
    SQL_LEVEL_NOT,
    SQL_LEVEL_PREDICATE,
    SQL_LEVEL_CONCAT,
    SQL_LEVEL_SUM,
    SQL_LEVEL_PRODUCT,
    SQL_LEVEL_SIGN,
    SQL_LEVEL_PRIMARY,
};

struct sql_operator {
    const char *spelling;
    enum sql_kind kind;
    enum sql_level level;
};

/* NULL when the token can't follow an operand as an operator. */
const struct sql_operator *sql_infix_operator(struct sql_token token);
/* NULL for a kind that is no operator. */
const struct sql_operator *sql_operator_of(enum sql_kind kind);

/* SQL_TYPE_NULL when the token names no type that CAST takes. */
enum sql_type_kind sql_type_named(struct sql_token token);
const char *sql_type_name(enum sql_type_kind kind);

#include "routes/sql/grammar.h"

/* Of two rows with one kind or one spelling, the first is found. */
static const struct sql_operator OPERATORS[] = {
    {"OR", SQL_OR, SQL_LEVEL_OR},
    {"AND", SQL_AND, SQL_LEVEL_AND},
    {"IS", SQL_IS_NULL, SQL_LEVEL_PREDICATE},
    {"IS", SQL_DISTINCT, SQL_LEVEL_PREDICATE},
    {"IN", SQL_IN, SQL_LEVEL_PREDICATE},
    {"LIKE", SQL_LIKE, SQL_LEVEL_PREDICATE},
    {"BETWEEN", SQL_BETWEEN, SQL_LEVEL_PREDICATE},
    {"=", SQL_EQUAL, SQL_LEVEL_PREDICATE},
    {"<>", SQL_NOT_EQUAL, SQL_LEVEL_PREDICATE},
    {"!=", SQL_NOT_EQUAL, SQL_LEVEL_PREDICATE},
    {"<", SQL_LESS, SQL_LEVEL_PREDICATE},
    {"<=", SQL_LESS_OR_EQUAL, SQL_LEVEL_PREDICATE},
    {">", SQL_GREATER, SQL_LEVEL_PREDICATE},
    {">=", SQL_GREATER_OR_EQUAL, SQL_LEVEL_PREDICATE},
    {"||", SQL_CONCAT, SQL_LEVEL_CONCAT},
    {"+", SQL_ADD, SQL_LEVEL_SUM},
    {"-", SQL_SUBTRACT, SQL_LEVEL_SUM},
    {"*", SQL_MULTIPLY, SQL_LEVEL_PRODUCT},
    {"/", SQL_DIVIDE, SQL_LEVEL_PRODUCT},
    {"%", SQL_MODULO, SQL_LEVEL_PRODUCT},
    {"-", SQL_NEGATE, SQL_LEVEL_SIGN},
    {"NOT", SQL_NOT, SQL_LEVEL_NOT},
};

static const char *const TYPE_NAMES[] = {
    [SQL_TYPE_NULL] = "NULL",
    [SQL_TYPE_BOOLEAN] = "BOOLEAN",
    [SQL_TYPE_INTEGER] = "INTEGER",
    [SQL_TYPE_BIGINT] = "BIGINT",
    [SQL_TYPE_DECIMAL] = "DECIMAL",
    [SQL_TYPE_DOUBLE] = "DOUBLE",
    [SQL_TYPE_STRING] = "STRING",
    [SQL_TYPE_BYTES] = "BYTES",
    [SQL_TYPE_DATE] = "DATE",
    [SQL_TYPE_TIME] = "TIME",
    [SQL_TYPE_TIMESTAMP] = "TIMESTAMP",
    [SQL_TYPE_COMPOUND] = "a struct, array or map",
    [SQL_TYPE_DYNAMIC] = "a JSON value",
};

const struct sql_operator *sql_infix_operator(struct sql_token token)
{
    for (size_t i = 0; i < COUNT_OF(OPERATORS); i++)
        if (OPERATORS[i].kind != SQL_NOT && sql_token_is(token, OPERATORS[i].spelling))
            return &OPERATORS[i];
    return NULL;
}

const struct sql_operator *sql_operator_of(enum sql_kind kind)
{
    for (size_t i = 0; i < COUNT_OF(OPERATORS); i++)
        if (OPERATORS[i].kind == kind)
            return &OPERATORS[i];
    return NULL;
}

enum sql_type_kind sql_type_named(struct sql_token token)
{
    if (sql_token_is(token, "INT"))
        return SQL_TYPE_INTEGER;
    if (sql_token_is(token, "VARCHAR"))
        return SQL_TYPE_STRING;
    for (enum sql_type_kind kind = SQL_TYPE_BOOLEAN; kind <= SQL_TYPE_TIMESTAMP; kind++)
        if (sql_token_is(token, TYPE_NAMES[kind]))
            return kind;
    return SQL_TYPE_NULL;
}

const char *sql_type_name(enum sql_type_kind kind)
{
    return TYPE_NAMES[kind];
}

#include "routes/sql/functions.h"

#include "routes/sql/bind.h"
#include "routes/sql/calendar.h"
#include "routes/sql/strings.h"

static bool call_coalesce(const struct sql_call *call, struct sql_value *result)
{
    size_t at = 0;
    while (at + 1 < call->count && call->arguments[at].kind == SQL_TYPE_NULL)
        at++;
    *result = call->arguments[at];
    return true;
}

static bool call_nullif(const struct sql_call *call, struct sql_value *result)
{
    *result = call->arguments[0];
    return !sql_are_equal(result, &call->arguments[1]) || sql_give_null(result);
}

/* With no argument these two read the record's timestamp: the clock would unsettle offsets. */
static bool call_unix_timestamp(const struct sql_call *call, struct sql_value *result)
{
    return sql_give_integer(result, SQL_TYPE_BIGINT,
                            call->count ? call->arguments[0].integer : call->run->timestamp_ms);
}

static bool call_unix_date(const struct sql_call *call, struct sql_value *result)
{
    return sql_give_integer(result, SQL_TYPE_INTEGER,
                            call->count
                                ? call->arguments[0].integer
                                : calendar_divide(call->run->timestamp_ms, CALENDAR_DAY_MS));
}

static bool call_from_unixtime(const struct sql_call *call, struct sql_value *result)
{
    return sql_give_integer(result, SQL_TYPE_TIMESTAMP, call->arguments[0].integer);
}

static bool call_from_days(const struct sql_call *call, struct sql_value *result)
{
    int64_t days = call->arguments[0].integer;
    return days == (int32_t)days && sql_give_integer(result, SQL_TYPE_DATE, days);
}

static const struct sql_function FUNCTIONS[] = {
    {"AS_VALUE", 1, 1, "*", SQL_TYPE_NULL, true, call_coalesce},
    {"COALESCE", 1, SIZE_MAX, "*", SQL_TYPE_NULL, true, call_coalesce},
    {"CONCAT", 1, SIZE_MAX, "s", SQL_TYPE_STRING, true, sql_call_concat},
    {"CONCAT_WS", 2, SIZE_MAX, "s", SQL_TYPE_STRING, true, sql_call_concat_ws},
    {"FROM_DAYS", 1, 1, "i", SQL_TYPE_DATE, false, call_from_days},
    {"FROM_UNIXTIME", 1, 1, "i", SQL_TYPE_TIMESTAMP, false, call_from_unixtime},
    {"IF_EXISTS", 1, 1, "?", SQL_TYPE_NULL, true, call_coalesce},
    {"IFNULL", 1, 2, "*", SQL_TYPE_NULL, true, call_coalesce},
    {"INSTR", 2, 4, "ssi", SQL_TYPE_INTEGER, true, sql_call_instr},
    {"LCASE", 1, 1, "s", SQL_TYPE_STRING, false, sql_call_lcase},
    {"LEN", 1, 1, "s", SQL_TYPE_INTEGER, false, sql_call_len},
    {"LPAD", 3, 3, "sis", SQL_TYPE_STRING, false, sql_call_lpad},
    {"NULLIF", 2, 2, "*", SQL_TYPE_NULL, true, call_nullif},
    {"REPLACE", 3, 3, "s", SQL_TYPE_STRING, false, sql_call_replace},
    {"RPAD", 3, 3, "sis", SQL_TYPE_STRING, false, sql_call_rpad},
    {"SUBSTRING", 2, 3, "si", SQL_TYPE_STRING, false, sql_call_substring},
    {"TRIM", 1, 1, "s", SQL_TYPE_STRING, false, sql_call_trim},
    {"UCASE", 1, 1, "s", SQL_TYPE_STRING, false, sql_call_ucase},
    {"UNIX_DATE", 0, 1, "d", SQL_TYPE_INTEGER, false, call_unix_date},
    {"UNIX_TIMESTAMP", 0, 1, "t", SQL_TYPE_BIGINT, false, call_unix_timestamp},
};

const struct sql_function *sql_function_named(struct sql_token name)
{
    for (size_t i = 0; i < COUNT_OF(FUNCTIONS); i++)
        if (sql_token_is(name, FUNCTIONS[i].name))
            return &FUNCTIONS[i];
    return NULL;
}

static bool evaluate_call(const struct sql_expr *expr, struct sql_run *run,
                          struct sql_value *result)
{
    const struct sql_function *function = expr->node->function;
    struct sql_value *arguments = ARENA_NEW(&run->arena, struct sql_value, expr->operands.count);
    bool has_null = false;
    for (size_t i = 0; arguments && i < expr->operands.count; i++) {
        const struct sql_expr *operand = expr->operands.items[i];
        if (!sql_evaluate(operand, run, &arguments[i])) {
            if (!operand->node->function)
                return false;
            sql_give_null(&arguments[i]);
        }
        has_null |= arguments[i].kind == SQL_TYPE_NULL;
    }
    if (has_null && !function->sees_nulls)
        return sql_give_null(result);
    return arguments &&
           function->call(&(struct sql_call){run, arguments, expr->operands.count}, result);
}

static const struct sql_expr *bind_argument(struct sql_binder *binder,
                                            const struct sql_expr *argument, char letter)
{
    enum sql_type_kind kind = letter == 's'   ? SQL_TYPE_STRING
                              : letter == 'i' ? SQL_TYPE_BIGINT
                              : letter == 'd' ? SQL_TYPE_DATE
                                              : SQL_TYPE_TIMESTAMP;
    /* A ksqlDB stream may declare a plain long as TIMESTAMP, and then reads it as milliseconds. */
    if (kind == SQL_TYPE_TIMESTAMP && argument->type.kind == SQL_TYPE_BIGINT &&
        !argument->moment.kind)
        return argument;
    return sql_require(binder, argument, kind);
}

const struct sql_expr *sql_bind_call(struct sql_binder *binder, const struct sql_node *node)
{
    const char *takes = node->function->takes;
    bool outside = binder->may_be_missing;
    binder->may_be_missing |= *takes == '?';
    struct sql_expr *expr = sql_bind_operands(binder, node);
    binder->may_be_missing = outside;
    if (!expr)
        return NULL;
    expr->evaluate = evaluate_call;
    expr->type.kind = node->function->gives;
    if (expr->type.kind == SQL_TYPE_NULL) {
        /* With one argument these are that argument, so a column stays a plain copy. */
        if (expr->operands.count == 1)
            return expr->operands.items[0];
        return sql_unify(binder, expr, NULL) ? expr : NULL;
    }
    FOR_EACH(argument, expr->operands) {
        *argument = bind_argument(binder, *argument, *takes);
        takes += takes[1] != '\0';
    }
    return binder->failed ? NULL : expr;
}

#include "tests/unit/support/reference_sql.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#define PICK(row, choices) ((choices)[dice_below((row)->dice, COUNT_OF(choices))])
#define TEXT(...) arena_printf(row->arena, __VA_ARGS__)

static const char *const TYPE_NAMES[] = {"BOOLEAN",       "INT",    "BIGINT",
                                         "DECIMAL(9, 2)", "DOUBLE", "STRING"};
static const int64_t DECIMAL_LIMIT = 1000000000;

static uint64_t roll(struct reference_row *row, uint64_t bound)
{
    return dice_below(row->dice, bound);
}

const char *reference_text(struct arena *arena, enum reference_type type, struct reference value)
{
    if (type == REFERENCE_BOOLEAN)
        return value.integer ? "true" : "false";
    if (type == REFERENCE_DECIMAL)
        return arena_printf(arena, "%s%lld.%02lld", value.integer < 0 ? "-" : "",
                            llabs(value.integer / 100), llabs(value.integer % 100));
    if (type == REFERENCE_DOUBLE)
        return arena_printf(arena, "%.17e", value.real);
    if (type != REFERENCE_STRING)
        return arena_printf(arena, "%" PRId64, value.integer);
    char *utf8 = ARENA_NEW(arena, char, 2 * strlen(value.string) + 1);
    char *to = utf8;
    for (const unsigned char *at = (const unsigned char *)value.string; *at; at++) {
        if (*at >= 0x80)
            *to++ = (char)(0xc0 | *at >> 6);
        *to++ = (char)(*at < 0x80 ? *at : 0x80 | (*at & 0x3f));
    }
    return utf8;
}

static struct reference literal(struct reference_row *row, enum reference_type type)
{
    static const int64_t INTEGERS[] = {0, 1,   2,         3,         -1,        -2,
                                       7, 250, INT32_MAX, INT32_MIN, INT64_MAX, INT64_MIN};
    static const char LETTERS[] = "aab\xe7\xc7 %_";
    struct reference value = {.integer = PICK(row, INTEGERS),
                              .real = ((double)roll(row, 9) - 4) / 2};
    if (type == REFERENCE_BOOLEAN)
        value.integer &= 1;
    if (type == REFERENCE_INT)
        value.integer = (int32_t)value.integer;
    if (type == REFERENCE_DECIMAL)
        value.integer = value.integer % 10000000 * (roll(row, 2) ? 50 : 1);
    char *string = ARENA_NEW(row->arena, char, 5);
    for (uint64_t i = roll(row, 5); i > 0; i--)
        string[i - 1] = LETTERS[roll(row, strlen(LETTERS))];
    value.string = string;
    const char *text = reference_text(row->arena, type, value);
    if (type == REFERENCE_BIGINT || type == REFERENCE_DECIMAL)
        value.sql = TEXT("CAST(%s AS %s)", text, TYPE_NAMES[type]);
    else
        value.sql = TEXT(type == REFERENCE_STRING ? "'%s'" : "%s", text);
    return value;
}

void reference_fill_row(struct reference_row *row)
{
    for (int i = 0; i < REFERENCE_COLUMNS; i++) {
        row->columns[i] = literal(row, i / 2);
        row->columns[i].outcome = roll(row, 5) ? REFERENCE_VALUE : REFERENCE_NULL;
        row->columns[i].sql =
            row->casts_columns ? TEXT("CAST(c%d AS %s)", i, TYPE_NAMES[i / 2]) : TEXT("c%d", i);
    }
}

static struct reference named(struct reference value, const char *sql)
{
    value.sql = sql;
    value.is_call = false;
    return value;
}

static struct reference truth(bool fails, bool holds, const char *sql)
{
    return (struct reference){sql, fails ? REFERENCE_FAILURE : REFERENCE_VALUE, .integer = holds};
}

static bool fails(struct reference value)
{
    return value.outcome == REFERENCE_FAILURE;
}

/* A call that fails inside another call is null. */
static struct reference argument(struct reference_row *row, enum reference_type type, int depth)
{
    struct reference value = reference_expression(row, type, depth);
    if (fails(value) && value.is_call)
        value.outcome = REFERENCE_NULL;
    return value;
}

static struct reference choice(struct reference_row *row, enum reference_type type, int depth)
{
    if (roll(row, 2)) {
        struct reference a = argument(row, type, depth);
        struct reference b = argument(row, type, depth);
        struct reference result = named(fails(b) || a.outcome == REFERENCE_NULL ? b : a,
                                        TEXT("COALESCE(%s, %s)", a.sql, b.sql));
        result.is_call = true;
        return result;
    }
    struct reference when = reference_expression(row, REFERENCE_BOOLEAN, depth);
    struct reference then = reference_expression(row, type, depth);
    struct reference otherwise = reference_expression(row, type, depth);
    struct reference result =
        named(when.integer ? then : otherwise,
              TEXT("CASE WHEN %s THEN %s ELSE %s END", when.sql, then.sql, otherwise.sql));
    result.outcome = when.outcome ? REFERENCE_FAILURE : result.outcome;
    return result;
}

/* -1, 0 or 1; or 2 for NaN. */
static int compare(enum reference_type type, struct reference a, struct reference b)
{
    if (type == REFERENCE_DOUBLE)
        return isunordered(a.real, b.real) ? 2 : (a.real > b.real) - (a.real < b.real);
    if (type == REFERENCE_STRING)
        return (strcmp(a.string, b.string) > 0) - (strcmp(a.string, b.string) < 0);
    return (a.integer > b.integer) - (a.integer < b.integer);
}

static struct reference comparison(struct reference_row *row, enum reference_type type,
                                   struct reference a, const char *sign, struct reference b)
{
    const char *sql = TEXT("(%s %s %s)", a.sql, sign, b.sql);
    if (a.outcome || b.outcome)
        return truth(a.outcome ? fails(a) : fails(b), false, sql);
    int order = compare(type, a, b);
    return truth(false, order != 2 && strchr(sign, "<=>"[order + 1]), sql);
}

static bool like(const char *text, const char *pattern)
{
    if (*pattern == '%')
        return like(text, pattern + 1) || (*text && like(text + 1, pattern));
    if (!*pattern || !*text)
        return *pattern == *text;
    return (*pattern == '_' || *pattern == *text) && like(text + 1, pattern + 1);
}

static struct reference logic(struct reference_row *row, int depth)
{
    struct reference a = reference_expression(row, REFERENCE_BOOLEAN, depth);
    struct reference b = reference_expression(row, REFERENCE_BOOLEAN, depth);
    if (!roll(row, 3))
        return truth(a.outcome, !a.integer, TEXT("(NOT %s)", a.sql));
    bool is_or = roll(row, 2);
    struct reference last = a.outcome || a.integer == is_or ? a : b;
    return truth(last.outcome, last.integer,
                 TEXT("(%s %s %s)", a.sql, is_or ? "OR" : "AND", b.sql));
}

static struct reference predicate(struct reference_row *row, int depth)
{
    static const char *const SIGNS[] = {"=", "<>", "<", "<=", ">", ">="};
    uint64_t form = roll(row, 6);
    enum reference_type type = form ? 1 + roll(row, REFERENCE_TYPES - 1) : REFERENCE_STRING;
    struct reference a = reference_expression(row, type, depth);
    struct reference b = reference_expression(row, type, depth);
    struct reference c = reference_expression(row, type, depth);
    bool negated = roll(row, 2);
    const char *no = negated ? "NOT " : "";
    if (form == 0)
        return truth(a.outcome || b.outcome,
                     !a.outcome && !b.outcome && like(a.string, b.string) != negated,
                     TEXT("(%s %sLIKE %s)", a.sql, no, b.sql));
    if (form == 1)
        return truth(fails(a), (a.outcome == REFERENCE_NULL) != negated,
                     TEXT("(%s IS %sNULL)", a.sql, no));
    if (form == 2)
        return truth(fails(a) || fails(b) || fails(c),
                     (comparison(row, type, a, "=", b).integer ||
                      comparison(row, type, a, "=", c).integer) != negated,
                     TEXT("(%s %sIN (%s, %s))", a.sql, no, b.sql, c.sql));
    if (form > 3)
        return comparison(row, type, a, PICK(row, SIGNS), b);
    struct reference low = comparison(row, type, a, ">=", b);
    struct reference last = low.integer ? comparison(row, type, a, "<=", c) : low;
    return truth(fails(last), last.integer != negated,
                 TEXT("(%s %sBETWEEN %s AND %s)", a.sql, no, b.sql, c.sql));
}

static __int128 calculate(__int128 a, char sign, __int128 b)
{
    return sign == '+'   ? a + b
           : sign == '-' ? a - b
           : sign == '*' ? a * b
           : sign == '/' ? a / b
                         : a % b;
}

/* The exact result is cast back to two places, which turns a failure into null. */
static struct reference decimal_arithmetic(struct reference_row *row, struct reference a, char sign,
                                           struct reference b)
{
    struct reference result = {TEXT("CAST(%s %c %s AS DECIMAL(9, 2))", a.sql, sign, b.sql),
                               .outcome = REFERENCE_NULL};
    if (a.outcome || b.outcome || (strchr("/%", sign) && !b.integer))
        return result;
    /* A quotient has 2 + 9 + 1 places, and must be exact. */
    __int128 excess = sign == '*' ? 100 : sign == '/' ? 10000000000 : 1;
    __int128 left = sign == '/' ? a.integer * excess * 100 : a.integer;
    __int128 exact = calculate(left, sign, b.integer);
    __int128 rounded = (exact + (exact < 0 ? -excess : excess) / 2) / excess;
    if ((sign != '/' || left % b.integer == 0) && rounded > -DECIMAL_LIMIT &&
        rounded < DECIMAL_LIMIT)
        result = (struct reference){result.sql, .integer = (int64_t)rounded};
    return result;
}

static struct reference arithmetic(struct reference_row *row, enum reference_type type, int depth)
{
    char sign = "+-*/%"[roll(row, 5)];
    bool widens = type != REFERENCE_DECIMAL && !roll(row, 3);
    struct reference a = reference_expression(row, type, depth);
    struct reference b = reference_expression(row, widens ? REFERENCE_INT : type, depth);
    if (type == REFERENCE_DECIMAL)
        return decimal_arithmetic(row, a, sign, b);
    struct reference result = {TEXT("(%s %c %s)", a.sql, sign, b.sql),
                               .outcome = REFERENCE_FAILURE};
    if (a.outcome || b.outcome || (type != REFERENCE_DOUBLE && strchr("/%", sign) && !b.integer))
        return result;
    result.outcome = REFERENCE_VALUE;
    double x = a.real;
    double y = widens ? (double)b.integer : b.real;
    if (type == REFERENCE_DOUBLE)
        result.real = sign == '+'   ? x + y
                      : sign == '-' ? x - y
                      : sign == '*' ? x * y
                      : sign == '/' ? x / y
                                    : fmod(x, y);
    else
        result.integer = (int64_t)calculate(a.integer, sign, b.integer);
    if (type == REFERENCE_INT)
        result.integer = (int32_t)result.integer;
    return result;
}

static struct reference call(const char *sql, struct reference a, struct reference b)
{
    return (struct reference){sql, MAX(a.outcome, b.outcome), .is_call = true, .string = ""};
}

static const char *replace(struct reference_row *row, const char *text, const char *old)
{
    const char *found = strstr(text, old);
    if (!*old)
        return *text ? TEXT("-%c%s", *text, replace(row, text + 1, old)) : "-";
    return found
               ? TEXT("%.*s-%s", (int)(found - text), text, replace(row, found + strlen(old), old))
               : text;
}

static struct reference string_function(struct reference_row *row, int depth)
{
    struct reference a = argument(row, REFERENCE_STRING, depth);
    struct reference b = argument(row, REFERENCE_STRING, depth);
    const char *text = a.outcome ? "" : a.string;
    const char *other = b.outcome ? "" : b.string;
    int size = (int)strlen(text);
    int number = (int)roll(row, 13) - 6;
    struct reference result;
    switch (roll(row, 5)) {
    case 0:
        result = call(TEXT("(%s || %s)", a.sql, b.sql), a, b);
        result.outcome = fails(result) ? REFERENCE_FAILURE : REFERENCE_VALUE;
        result.string = TEXT("%s%s", text, other);
        break;
    case 1:
        result = call(TEXT("SUBSTRING(%s, %d, 3)", a.sql, number), a, a);
        result.string =
            TEXT("%.3s", text + MAX(0, MIN(size, number < 0 ? size + number : number - 1)));
        break;
    case 2:
        result = call(TEXT("REPLACE(%s, %s, '-')", a.sql, b.sql), a, b);
        result.string = replace(row, text, other);
        break;
    case 3:
        result = call(TEXT("LPAD(%s, %d, %s)", a.sql, abs(number), b.sql), a, b);
        if (!*other && !result.outcome)
            result.outcome = REFERENCE_NULL;
        for (int i = 0; *other && i < abs(number) - size; i++)
            result.string = TEXT("%s%c", result.string, other[(size_t)i % strlen(other)]);
        result.string = TEXT("%s%.*s", result.string, abs(number), text);
        break;
    default:
        result = call(TEXT("UCASE(%s)", a.sql), a, a);
        for (const char *at = text; *at; at++)
            result.string = TEXT("%s%c", result.string,
                                 (*at >= 'a' && *at <= 'z') || *at == '\xe7' ? *at - 32 : *at);
    }
    return result;
}

static struct reference conversion(struct reference_row *row, enum reference_type to, int depth)
{
    enum reference_type from = REFERENCE_INT + roll(row, 3);
    struct reference value = reference_expression(row, from, depth);
    value = named(value, TEXT("CAST(%s AS %s)", value.sql, TYPE_NAMES[to]));
    value.outcome = MIN(value.outcome, REFERENCE_NULL);
    value.string = reference_text(row->arena, from, value);
    value.real = (double)value.integer / (from == REFERENCE_DECIMAL ? 100 : 1);
    if (from == REFERENCE_DECIMAL)
        value.integer /= 100;
    if (to == REFERENCE_INT)
        value.integer = (int32_t)value.integer;
    return value;
}

struct reference reference_expression(struct reference_row *row, enum reference_type type,
                                      int depth)
{
    uint64_t form = roll(row, depth ? 10 : 2);
    if (form < 2)
        return form ? row->columns[2 * (size_t)type + roll(row, 2)] : literal(row, type);
    if (form == 2)
        return choice(row, type, depth - 1);
    if (type == REFERENCE_BOOLEAN)
        return form < 6 ? logic(row, depth - 1) : predicate(row, depth - 1);
    if (form < 5 && type != REFERENCE_DECIMAL)
        return conversion(row, type, depth - 1);
    return type == REFERENCE_STRING ? string_function(row, depth - 1)
                                    : arithmetic(row, type, depth - 1);
}

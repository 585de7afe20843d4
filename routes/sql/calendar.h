/* Dates and times as ksqlDB reads and writes them: ISO 8601, in UTC, to the millisecond. */
#pragma once

#include "routes/sql/tree.h"

enum {
    CALENDAR_DAY_MS = 86400000,
    CALENDAR_MAX_TEXT = 96,
};

/* `kind` is DATE, TIME or TIMESTAMP. Parts left off the end count as their lowest value. */
MUST_USE bool calendar_parse(enum sql_type_kind kind, struct slice text, int64_t *value);
/* The result lies inside `room`. */
struct slice calendar_print(enum sql_type_kind kind, int64_t value, char room[CALENDAR_MAX_TEXT]);

/* Rounds down, also before 1970. */
static inline int64_t calendar_divide(int64_t ticks, int64_t per_unit)
{
    return ticks / per_unit - (ticks % per_unit < 0);
}

static inline int64_t calendar_time_of_day(int64_t timestamp_ms)
{
    return (timestamp_ms % CALENDAR_DAY_MS + CALENDAR_DAY_MS) % CALENDAR_DAY_MS;
}

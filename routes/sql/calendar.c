#include "routes/sql/calendar.h"

#include "protocol/base/cursor.h"

#include <stdio.h>
#include <time.h>

enum {
    MINUTE_MS = 60000,
    HOUR_MS = 3600000,
    LARGEST_ZONE_HOURS = 18,
};

static bool next_is(const struct cursor *text, const char *bytes)
{
    return cursor_left(text) && *text->at && strchr(bytes, *text->at);
}

static bool next_is_digit(const struct cursor *text)
{
    return next_is(text, "0123456789");
}

static bool take(struct cursor *text, const char *bytes)
{
    return next_is(text, bytes) && cursor_int8(text);
}

static int take_number(struct cursor *text, int digits, int lowest, int highest)
{
    int number = 0;
    for (; digits && next_is_digit(text); digits--)
        number = number * 10 + cursor_int8(text) - '0';
    if (digits || number < lowest || number > highest)
        cursor_fail(text);
    return number;
}

static int64_t take_date(struct cursor *text)
{
    struct tm date = {.tm_year = take_number(text, 4, 0, 9999) - 1900};
    date.tm_mon = take(text, "-") ? take_number(text, 2, 1, 12) - 1 : 0;
    int day = date.tm_mday = take(text, "-") ? take_number(text, 2, 1, 31) : 1;
    int64_t seconds = timegm(&date);
    if (date.tm_mday != day) /* such as 30 February */
        cursor_fail(text);
    return seconds / (CALENDAR_DAY_MS / 1000);
}

static int64_t take_time(struct cursor *text)
{
    int time_ms = take_number(text, 2, 0, 23) * HOUR_MS;
    if (take(text, ":"))
        time_ms += take_number(text, 2, 0, 59) * MINUTE_MS;
    if (!take(text, ":"))
        return time_ms;
    time_ms += take_number(text, 2, 0, 59) * 1000;
    if (take(text, "."))
        for (int worth = 100; next_is_digit(text); worth /= 10)
            time_ms += take_number(text, 1, 0, 9) * worth;
    return time_ms;
}

static int64_t take_zone(struct cursor *text)
{
    if (take(text, "Z") || !next_is(text, "+-"))
        return 0;
    int sign = cursor_int8(text) == '-' ? -1 : 1;
    int64_t offset_ms = (int64_t)take_number(text, 2, 0, LARGEST_ZONE_HOURS) * HOUR_MS;
    if (take(text, ":") || next_is_digit(text))
        offset_ms += (int64_t)take_number(text, 2, 0, 59) * MINUTE_MS;
    return sign * offset_ms;
}

bool calendar_parse(enum sql_type_kind kind, struct slice text, int64_t *value)
{
    struct cursor cursor = cursor_over(text);
    *value = kind == SQL_TYPE_TIME ? take_time(&cursor) : take_date(&cursor);
    if (kind == SQL_TYPE_TIMESTAMP) {
        *value *= CALENDAR_DAY_MS;
        if (take(&cursor, "T ")) {
            *value += take_time(&cursor);
            *value -= take_zone(&cursor);
        }
    }
    return cursor_finished(&cursor);
}

struct slice calendar_print(enum sql_type_kind kind, int64_t value, char room[CALENDAR_MAX_TEXT])
{
    time_t seconds = kind == SQL_TYPE_DATE ? (int64_t)(int32_t)value * (CALENDAR_DAY_MS / 1000)
                                           : calendar_divide(value, 1000);
    struct tm at = {0};
    gmtime_r(&seconds, &at);
    int size;
    if (kind == SQL_TYPE_TIME) {
        size =
            snprintf(room, CALENDAR_MAX_TEXT, "%02d:%02d:%02d", at.tm_hour, at.tm_min, at.tm_sec);
        size -= at.tm_sec ? 0 : (int)strlen(":00");
    } else {
        size = snprintf(room, CALENDAR_MAX_TEXT, "%04d-%02d-%02dT%02d:%02d:%02d.%03d",
                        at.tm_year + 1900, at.tm_mon + 1, at.tm_mday, at.tm_hour, at.tm_min,
                        at.tm_sec, (int)(calendar_time_of_day(value) % 1000));
        size -= kind == SQL_TYPE_DATE ? (int)strlen("T00:00:00.000") : 0;
    }
    return (struct slice){(const uint8_t *)room, (size_t)size};
}

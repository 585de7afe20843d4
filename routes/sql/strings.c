#include "routes/sql/strings.h"

#include "routes/sql/cast.h"
#include "routes/text/characters.h"

#include <wchar.h>
#include <wctype.h>

enum {
    SHARP_S = 0xdf /* the one common letter whose upper case is two */
};

/* The first `count` characters, or all. */
static struct slice head(struct slice text, int64_t count)
{
    size_t size = 0;
    for (; count > 0 && size < text.size; count--)
        for (size++; size < text.size && utf8_continues(text.data[size]);)
            size++;
    return (struct slice){text.data, size};
}

static struct slice after_bytes(struct slice text, size_t size)
{
    return (struct slice){text.data + size, text.size - size};
}

/* All but the first `count` characters. */
static struct slice tail(struct slice text, int64_t count)
{
    return after_bytes(text, head(text, count).size);
}

static int64_t length(struct slice text)
{
    int64_t count = 0;
    for (size_t i = 0; i < text.size; i++)
        count += !i || !utf8_continues(text.data[i]);
    return count;
}

static bool is_escape(struct slice pattern, const char *escape)
{
    return escape && pattern.size && pattern.data[0] == (uint8_t)*escape;
}

/* Takes one literal or `_` from the pattern and what it matches from the text. */
static bool take_match(struct slice *text, struct slice *pattern, const char *escape)
{
    bool escaped = is_escape(*pattern, escape);
    struct slice wanted = head(after_bytes(*pattern, escaped), 1);
    struct slice found = head(*text, 1);
    *pattern = after_bytes(*pattern, escaped + wanted.size);
    *text = after_bytes(*text, found.size);
    return wanted.size && found.size &&
           ((!escaped && slice_is(wanted, "_")) || slice_equal(wanted, found));
}

bool sql_like(struct slice text, struct slice pattern, const char *escape, bool *matches)
{
    for (size_t at = 0; escape && at < pattern.size; at++)
        if (pattern.data[at] == (uint8_t)*escape && ++at == pattern.size)
            return false;
    /* Only the latest `%` ever needs to take more, so the time is at most text times pattern. */
    struct slice retry_text = SLICE_NULL;
    struct slice retry_pattern = SLICE_NULL;
    *matches = true;
    while (*matches && (text.size || pattern.size)) {
        if (pattern.size && pattern.data[0] == '%' && !is_escape(pattern, escape)) {
            retry_pattern = pattern = after_bytes(pattern, 1);
            retry_text = text;
        } else if (!take_match(&text, &pattern, escape)) {
            *matches = retry_text.size > 0;
            text = retry_text = *matches ? tail(retry_text, 1) : text;
            pattern = retry_pattern;
        }
    }
    return true;
}

static bool join(const struct sql_call *call, size_t first, struct slice separator,
                 struct sql_value *result)
{
    struct slice between = SLICE_NULL;
    for (size_t i = first; i < call->count; i++) {
        if (call->arguments[i].kind != SQL_TYPE_NULL) {
            sql_build(call->run, between);
            sql_build(call->run, call->arguments[i].bytes);
            between = separator;
        }
    }
    return sql_finish_string(call->run, result);
}

bool sql_call_concat(const struct sql_call *call, struct sql_value *result)
{
    return join(call, 0, SLICE_NULL, result);
}

bool sql_call_concat_ws(const struct sql_call *call, struct sql_value *result)
{
    if (call->arguments[0].kind == SQL_TYPE_NULL)
        return sql_give_null(result);
    return join(call, 1, call->arguments[0].bytes, result);
}

bool sql_call_len(const struct sql_call *call, struct sql_value *result)
{
    return sql_give_integer(result, SQL_TYPE_INTEGER, length(call->arguments[0].bytes));
}

bool sql_call_trim(const struct sql_call *call, struct sql_value *result)
{
    return sql_give_string(result, sql_trimmed(call->arguments[0].bytes));
}

bool sql_call_substring(const struct sql_call *call, struct sql_value *result)
{
    struct slice text = call->arguments[0].bytes;
    int64_t position = call->arguments[1].integer;
    text = tail(text, position < 0 ? length(text) + position : position - 1);
    return sql_give_string(result, call->count > 2 ? head(text, call->arguments[2].integer) : text);
}

bool sql_call_replace(const struct sql_call *call, struct sql_value *result)
{
    struct slice rest = call->arguments[0].bytes;
    struct slice old = call->arguments[1].bytes;
    /* An empty string is found before each character, and at the end. */
    for (bool more = true; more;) {
        const uint8_t *found = memmem(rest.data, rest.size, old.data, old.size);
        if (!found)
            break;
        struct slice before = {rest.data, (size_t)(found - rest.data)};
        rest = after_bytes(rest, before.size + old.size);
        struct slice passed = head(rest, !old.size);
        more = sql_build(call->run, before) && sql_build(call->run, call->arguments[2].bytes) &&
               sql_build(call->run, passed) && rest.size;
        rest = after_bytes(rest, passed.size);
    }
    sql_build(call->run, rest);
    return sql_finish_string(call->run, result);
}

static bool pad(const struct sql_call *call, bool on_left, struct sql_value *result)
{
    int64_t wanted = call->arguments[1].integer;
    struct slice text = head(call->arguments[0].bytes, wanted);
    struct slice padding = call->arguments[2].bytes;
    if (wanted < 0 || !padding.size)
        return sql_give_null(result);
    sql_build(call->run, on_left ? SLICE_NULL : text);
    int64_t step = length(padding);
    for (int64_t lacking = wanted - length(text); lacking > 0; lacking -= step)
        if (!sql_build(call->run, head(padding, lacking)))
            break;
    sql_build(call->run, on_left ? text : SLICE_NULL);
    return sql_finish_string(call->run, result);
}

bool sql_call_lpad(const struct sql_call *call, struct sql_value *result)
{
    return pad(call, true, result);
}

bool sql_call_rpad(const struct sql_call *call, struct sql_value *result)
{
    return pad(call, false, result);
}

/* The position of the `nth` match that lies within characters `first` to `last`, or 0. */
static int64_t find(struct slice text, struct slice sought, int64_t first, int64_t last,
                    int64_t nth, int64_t *matches)
{
    struct slice rest = tail(head(text, last), first - 1);
    *matches = 0;
    for (int64_t position = first;; position++, rest = tail(rest, 1)) {
        if (slice_starts_with(rest, sought) && ++*matches == nth)
            return position;
        if (!rest.size)
            return 0;
    }
}

/* A negative position counts from the end, and the search then runs backwards. */
bool sql_call_instr(const struct sql_call *call, struct sql_value *result)
{
    const struct sql_value *arguments = call->arguments;
    for (size_t i = 2; i < call->count; i++)
        if (arguments[i].kind == SQL_TYPE_NULL)
            return false;
    int64_t position = call->count > 2 ? arguments[2].integer : 1;
    int64_t nth = call->count > 3 ? arguments[3].integer : 1;
    if (arguments[0].kind == SQL_TYPE_NULL || arguments[1].kind == SQL_TYPE_NULL || nth < 1)
        return sql_give_integer(result, SQL_TYPE_INTEGER, 0);
    struct slice text = arguments[0].bytes;
    int64_t last = length(text);
    int64_t matches = 0;
    if (!position || position > last || position < -last)
        return sql_give_integer(result, SQL_TYPE_INTEGER, 0);
    if (position < 0) {
        last += position + 1;
        position = 1;
        find(text, arguments[1].bytes, position, last, 0, &matches);
        nth = matches - nth + 1;
    }
    return sql_give_integer(result, SQL_TYPE_INTEGER,
                            find(text, arguments[1].bytes, position, last, nth, &matches));
}

static void build_letter(struct sql_run *run, struct slice character, bool upper)
{
    wchar_t letter;
    char bytes[UTF8_MAX_BYTES * 2];
    mbstate_t state = {0};
    if (mbrtowc(&letter, (const char *)character.data, character.size, &state) != character.size) {
        sql_build(run, character);
    } else if (upper && letter == SHARP_S) {
        sql_build(run, slice_of("SS"));
    } else {
        letter = (wchar_t)(upper ? towupper((wint_t)letter) : towlower((wint_t)letter));
        sql_build(run, (struct slice){(const uint8_t *)bytes, wcrtomb(bytes, letter, &state)});
    }
}

static bool change_case(const struct sql_call *call, bool upper, struct sql_value *result)
{
    struct sql_run *run = call->run;
    if (!run->letters && !(run->letters = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL))) {
        run->fault = "UCASE and LCASE need the locale C.UTF-8, which this machine lacks";
        return false;
    }
    locale_t previous = uselocale(run->letters);
    for (struct slice rest = call->arguments[0].bytes; rest.size; rest = tail(rest, 1)) {
        uint8_t ascii = (uint8_t)(upper ? towupper(rest.data[0]) : towlower(rest.data[0]));
        struct slice character = head(rest, 1);
        if (character.size == 1 && rest.data[0] < 0x80)
            sql_build(run, (struct slice){&ascii, 1});
        else
            build_letter(run, character, upper);
    }
    uselocale(previous);
    return sql_finish_string(run, result);
}

bool sql_call_lcase(const struct sql_call *call, struct sql_value *result)
{
    return change_case(call, false, result);
}

bool sql_call_ucase(const struct sql_call *call, struct sql_value *result)
{
    return change_case(call, true, result);
}

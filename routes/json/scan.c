#include "routes/json/scan.h"

#include "routes/text/characters.h"

#include <ctype.h>

enum {
    AT_END = -1
};

/* The letters that may follow a backslash, other than `u`, and what each stands for. */
static const char escape_letters[] = "\"\\/bfnrt";
static const char escaped_bytes[] = "\"\\/\b\f\n\r\t";

static inline int peek(const struct cursor *cursor)
{
    return cursor_left(cursor) > 0 ? *cursor->at : AT_END;
}

static inline bool take(struct cursor *cursor, int byte)
{
    return peek(cursor) == byte && cursor_take(cursor, 1).data;
}

static inline void expect(struct cursor *cursor, int byte)
{
    if (!take(cursor, byte))
        cursor_fail(cursor);
}

static inline void skip_space(struct cursor *cursor)
{
    for (int byte = peek(cursor); byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t';
         byte = peek(cursor))
        cursor_take(cursor, 1);
}

static bool take_word(struct cursor *cursor, const char *word)
{
    return slice_starts_with(cursor_rest(cursor), slice_of(word)) &&
           cursor_take(cursor, strlen(word)).data;
}

static uint32_t read_hex4(struct cursor *cursor)
{
    uint32_t value = 0;
    for (int i = 0; i < 4; i++) {
        int digit = (uint8_t)cursor_int8(cursor);
        if (!isxdigit(digit))
            cursor_fail(cursor);
        value = value << 4 | (uint32_t)((digit & 0xf) + (digit > '9' ? 9 : 0));
    }
    return value;
}

/* After a backslash. Gives one UTF-16 unit. */
static uint32_t read_escape(struct cursor *cursor)
{
    if (take(cursor, 'u'))
        return read_hex4(cursor);
    const char *letter = memchr(escape_letters, cursor_int8(cursor), sizeof escape_letters - 1);
    if (!letter) {
        cursor_fail(cursor);
        return 0;
    }
    return (uint32_t)escaped_bytes[letter - escape_letters];
}

static inline bool needs_escape(uint8_t byte)
{
    return byte < ' ' || byte == '"' || byte == '\\';
}

/* Takes the bytes that stand for themselves in a string. */
static inline struct slice take_plain(struct cursor *cursor)
{
    struct slice rest = cursor_rest(cursor);
    size_t size = 0;
    while (size < rest.size && !needs_escape(rest.data[size]))
        size++;
    return cursor_take(cursor, size);
}

static void skip_string(struct cursor *cursor)
{
    expect(cursor, '"');
    for (take_plain(cursor); take(cursor, '\\'); take_plain(cursor))
        read_escape(cursor);
    expect(cursor, '"');
}

static void skip_digits(struct cursor *cursor)
{
    const uint8_t *start = cursor->at;
    while (peek(cursor) >= '0' && peek(cursor) <= '9')
        cursor_take(cursor, 1);
    if (cursor->at == start)
        cursor_fail(cursor);
}

static void skip_number(struct cursor *cursor)
{
    take(cursor, '-');
    if (!take(cursor, '0'))
        skip_digits(cursor);
    if (take(cursor, '.'))
        skip_digits(cursor);
    if (take(cursor, 'e') || take(cursor, 'E')) {
        if (!take(cursor, '+'))
            take(cursor, '-');
        skip_digits(cursor);
    }
}

static enum json_kind skip_value(struct cursor *cursor, int depth);

static void skip_container(struct cursor *cursor, int closer, int depth)
{
    if (depth == JSON_SCAN_MAX_DEPTH) {
        cursor_fail(cursor);
        return;
    }
    cursor_take(cursor, 1);
    skip_space(cursor);
    if (take(cursor, closer))
        return;
    do {
        skip_space(cursor);
        if (closer == '}') {
            skip_string(cursor);
            skip_space(cursor);
            expect(cursor, ':');
            skip_space(cursor);
        }
        skip_value(cursor, depth + 1);
        skip_space(cursor);
    } while (take(cursor, ','));
    expect(cursor, closer);
}

static enum json_kind skip_literal(struct cursor *cursor, const char *word, enum json_kind kind)
{
    if (!take_word(cursor, word))
        cursor_fail(cursor);
    return kind;
}

static enum json_kind skip_value(struct cursor *cursor, int depth)
{
    switch (peek(cursor)) {
    case '"':
        skip_string(cursor);
        return JSON_KIND_STRING;
    case '{':
        skip_container(cursor, '}', depth);
        return JSON_KIND_OBJECT;
    case '[':
        skip_container(cursor, ']', depth);
        return JSON_KIND_ARRAY;
    case 'n':
        return skip_literal(cursor, "null", JSON_KIND_NULL);
    case 't':
        return skip_literal(cursor, "true", JSON_KIND_TRUE);
    case 'f':
        return skip_literal(cursor, "false", JSON_KIND_FALSE);
    default:
        skip_number(cursor);
        return JSON_KIND_NUMBER;
    }
}

static struct json_span read_value(struct cursor *cursor)
{
    skip_space(cursor);
    const uint8_t *start = cursor->at;
    enum json_kind kind = skip_value(cursor, 0);
    struct json_span value = {kind, {start, (size_t)(cursor->at - start)}};
    skip_space(cursor);
    return value;
}

bool json_scan(struct slice bytes, struct json_span *value, struct error *error)
{
    struct cursor cursor = cursor_over(bytes);
    const uint8_t *start = cursor.at;
    take_word(&cursor, "\xef\xbb\xbf");
    *value = read_value(&cursor);
    if (cursor_finished(&cursor))
        return true;
    *value = (struct json_span){JSON_KIND_INVALID, SLICE_NULL};
    size_t position = (size_t)(cursor.at - start);
    if (position < bytes.size && (bytes.data[position] == '{' || bytes.data[position] == '['))
        return error_set(error, "not valid JSON, or nested more than %d deep, at byte %zu",
                         JSON_SCAN_MAX_DEPTH, position);
    return error_set(error, "not valid JSON at byte %zu", position);
}

/* The text between the quotes or brackets. */
static struct cursor inside(struct json_span value)
{
    return cursor_over((struct slice){value.text.data + 1, value.text.size - 2});
}

struct json_walk json_walk_over(struct json_span container)
{
    if (container.kind != JSON_KIND_OBJECT && container.kind != JSON_KIND_ARRAY)
        return (struct json_walk){cursor_over(SLICE_NULL)};
    return (struct json_walk){inside(container)};
}

bool json_walk_element(struct json_walk *walk, struct json_span *value)
{
    *value = read_value(&walk->cursor);
    take(&walk->cursor, ',');
    return !walk->cursor.failed;
}

bool json_walk_member(struct json_walk *walk, struct json_span *name, struct json_span *value)
{
    *name = read_value(&walk->cursor);
    expect(&walk->cursor, ':');
    return json_walk_element(walk, value);
}

struct json_span json_span_member(struct json_span object, struct slice name)
{
    struct json_span found = {JSON_KIND_INVALID, SLICE_NULL};
    struct json_span member;
    struct json_span value;
    for (struct json_walk walk = json_walk_over(object); json_walk_member(&walk, &member, &value);)
        if (json_span_is(member, name))
            found = value;
    return found;
}

static uint32_t read_code_point(struct cursor *cursor)
{
    uint32_t high = read_escape(cursor);
    if (high < 0xd800 || high > 0xdfff)
        return high;
    struct cursor ahead = *cursor;
    uint32_t low = take(&ahead, '\\') ? read_escape(&ahead) : 0;
    if (high > 0xdbff || low < 0xdc00 || low > 0xdfff)
        return 0xfffd;
    *cursor = ahead;
    return 0x10000 + ((high - 0xd800) << 10) + (low - 0xdc00);
}

/* The next plain run of a valid string, or its next escape, decoded into `room`. */
static struct slice read_piece(struct cursor *cursor, uint8_t room[UTF8_MAX_BYTES])
{
    static const uint8_t lead_bits[] = {0, 0, 0xc0, 0xe0, 0xf0};
    if (!take(cursor, '\\'))
        return take_plain(cursor);
    uint32_t point = read_code_point(cursor);
    size_t size = 1U + (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    for (size_t i = size - 1; i > 0; i--, point >>= 6)
        room[i] = (uint8_t)(0x80 | (point & 0x3f));
    room[0] = (uint8_t)(lead_bits[size] | point);
    return (struct slice){room, size};
}

bool json_span_is(struct json_span string, struct slice text)
{
    if (string.kind != JSON_KIND_STRING)
        return false;
    struct cursor wanted = cursor_over(text);
    uint8_t room[UTF8_MAX_BYTES];
    for (struct cursor cursor = inside(string); cursor_left(&cursor) > 0;) {
        struct slice piece = read_piece(&cursor, room);
        if (!slice_equal(piece, cursor_take(&wanted, piece.size)))
            return false;
    }
    return cursor_finished(&wanted);
}

void json_span_unescape(struct json_span string, struct buffer *out)
{
    uint8_t room[UTF8_MAX_BYTES];
    for (struct cursor cursor = inside(string); cursor_left(&cursor) > 0;)
        buffer_put(out, read_piece(&cursor, room));
}

void json_write_string(struct buffer *out, struct slice text)
{
    struct cursor cursor = cursor_over(text);
    buffer_int8(out, '"');
    buffer_put(out, take_plain(&cursor));
    while (cursor_left(&cursor) > 0) {
        int byte = (uint8_t)cursor_int8(&cursor);
        const char *known = memchr(escaped_bytes, byte, sizeof escaped_bytes - 1);
        if (known) {
            buffer_int8(out, '\\');
            buffer_int8(out, (int8_t)escape_letters[known - escaped_bytes]);
        } else {
            buffer_printf(out, "\\u%04x", (unsigned)byte);
        }
        buffer_put(out, take_plain(&cursor));
    }
    buffer_int8(out, '"');
}

#include "routes/text/text.h"

#include "routes/text/characters.h"

#include <ctype.h>
#include <iconv.h>
#include <stdio.h>

enum {
    READ_BYTES = 65536,
    LONGEST_WORD = 64
};

bool text_read_file(const char *path, size_t limit, struct buffer *bytes, struct error *error)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return error_set(error, "%s: %m", path);
    size_t start = bytes->size;
    while (!feof(file) && !ferror(file) && !bytes->failed && bytes->size - start <= limit) {
        uint8_t *room = buffer_reserve(bytes, READ_BYTES);
        bytes->size += room ? fread(room, 1, READ_BYTES, file) : 0;
    }
    bool ok = !ferror(file) && !bytes->failed;
    if (!ok)
        error_set(error, "%s: %m", path);
    fclose(file);
    if (ok && bytes->size - start > limit)
        return error_set(error, "%s:1:1: the file is too large: the limit is %zu KiB", path,
                         limit / 1024);
    return ok;
}

/* Drops byte order marks at the start, and makes every line end a "\n". */
static size_t normalize(char *text, size_t size)
{
    size_t from = 0;
    size_t kept = 0;
    while (size - from >= 3 && memcmp(text + from, "\xef\xbb\xbf", 3) == 0)
        from += 3;
    for (; from < size; from++) {
        if (text[from] != '\r')
            text[kept++] = text[from];
        else if (from + 1 == size || text[from + 1] != '\n')
            text[kept++] = '\n';
    }
    text[kept] = '\0';
    return kept;
}

struct slice text_decode(const char *name, struct slice bytes, struct arena *arena,
                         struct error *error)
{
    bool is_utf16 = slice_starts_with(bytes, slice_of("\xff\xfe")) ||
                    slice_starts_with(bytes, slice_of("\xfe\xff"));
    const char *encoding = is_utf16 ? "UTF-16" : "UTF-8";
    size_t room = bytes.size + (is_utf16 ? bytes.size / 2 : 0);
    char *start = arena_alloc(arena, room + 1, 1);
    iconv_t converter = start ? iconv_open("UTF-8", encoding) : NULL;
    if (!start || (intptr_t)converter == -1) {
        error_set(error, "%s: can't read %s: %m", name, encoding);
        return SLICE_NULL;
    }
    char *in = (char *)bytes.data;
    char *out = start;
    size_t left = bytes.size;
    iconv(converter, &in, &left, &out, &room);
    iconv_close(converter);

    struct slice text = {(const uint8_t *)start, normalize(start, (size_t)(out - start))};
    size_t good = strlen(start);
    if (left == 0 && good == text.size)
        return text;
    if (good < text.size)
        error_set(error,
                  "a NUL byte, as in UTF-16 with no byte order mark: save the file as UTF-8");
    else
        error_set(error, "byte 0x%02X is not valid %s: save the file with the UTF-8 encoding",
                  (uint8_t)*in, encoding);
    text_locate_error(error, name, text_position_of(text, good));
    return SLICE_NULL;
}

static void step_over(struct file_position *position, uint8_t byte)
{
    if (byte == '\n')
        *position = (struct file_position){position->line + 1, 1};
    else if (!utf8_continues(byte))
        position->column++;
}

struct file_position text_position_of(struct slice text, size_t offset)
{
    struct file_position position = {1, 1};
    for (size_t i = 0; i < offset && i < text.size; i++)
        step_over(&position, text.data[i]);
    return position;
}

size_t text_offset_of(struct slice text, struct file_position position)
{
    struct file_position at = {1, 1};
    size_t offset = 0;
    while (offset < text.size &&
           (at.line < position.line || (at.line == position.line && at.column < position.column) ||
            utf8_continues(text.data[offset])))
        step_over(&at, text.data[offset++]);
    return offset;
}

bool text_locate_error(struct error *error, const char *name, struct file_position position)
{
    return error_wrap(error, "%s:%d:%d", name, position.line, position.column);
}

const char *text_invisible_hint(struct slice text, int32_t line)
{
    size_t start = text_offset_of(text, (struct file_position){line, 1});
    struct slice rest = {text.data + start, text.size - start};
    struct slice own = text_split(&rest, '\n');
    if (memmem(own.data, own.size, "\xc2\xa0", 2))
        return "; this line has a non-breaking space";
    return memmem(own.data, own.size, "\xe2\x80\x8b", 3) ? "; this line has a zero-width space"
                                                         : "";
}

bool text_is_one_word(const char *text)
{
    for (const char *at = text; *at; at++)
        if (!isgraph((uint8_t)*at))
            return false;
    return text[0];
}

struct slice text_trim(struct slice text)
{
    while (text.size && isspace(text.data[0]))
        text = (struct slice){text.data + 1, text.size - 1};
    while (text.size && isspace(text.data[text.size - 1]))
        text.size--;
    return text;
}

struct slice text_split(struct slice *rest, char separator)
{
    struct slice part = *rest;
    const uint8_t *found = part.size ? memchr(part.data, separator, part.size) : NULL;
    if (found)
        part.size = (size_t)(found - part.data);
    *rest = found ? (struct slice){found + 1, rest->size - part.size - 1} : SLICE_NULL;
    return part;
}

bool text_to_integer(struct slice text, int64_t *value)
{
    size_t first = text.size && text.data[0] == '-';
    if (first == text.size || (text.data[first] == '0' && text.size > 1))
        return false;
    *value = 0;
    for (size_t i = first; i < text.size; i++) {
        int digit = text.data[i] - '0';
        if (!isdigit(text.data[i]) || __builtin_mul_overflow(*value, 10, value) ||
            __builtin_add_overflow(*value, first ? -digit : digit, value))
            return false;
    }
    return true;
}

bool text_take_integers(struct slice *rest, int64_t *const *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!rest->data || !text_to_integer(text_split(rest, ','), values[i]))
            return false;
    return true;
}

json_t *text_to_json(const char *text)
{
    json_t *value = json_string(text);
    if (value || !text)
        return value;
    struct buffer ascii = {0};
    for (; *text; text++)
        buffer_int8(&ascii, (int8_t)((uint8_t)*text < 0x80 ? *text : '?'));
    value = json_stringn((const char *)ascii.data, ascii.size);
    buffer_deinit(&ascii);
    return value;
}

/* Edits that turn one word into the other; swapping two neighbours is one edit. */
static size_t edit_distance(const char *a, size_t a_size, const char *b, size_t b_size)
{
    uint8_t edits[LONGEST_WORD + 1][LONGEST_WORD + 1] = {{0}};
    for (size_t i = 0; i <= a_size; i++) {
        for (size_t j = 0; j <= b_size; j++) {
            size_t best = i + j;
            if (i && j) {
                best = edits[i - 1][j - 1] + (size_t)(strncasecmp(a + i - 1, b + j - 1, 1) != 0);
                best = MIN(best, MIN(edits[i - 1][j], edits[i][j - 1]) + 1U);
            }
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = MIN(best, edits[i - 2][j - 2] + 1U);
            edits[i][j] = (uint8_t)best;
        }
    }
    return edits[a_size][b_size];
}

void nearest_word_offer(struct nearest_word *nearest, const char *word)
{
    size_t typed_size = strlen(nearest->typed);
    size_t size = strlen(word);
    if (typed_size > LONGEST_WORD || size > LONGEST_WORD)
        return;
    size_t distance = edit_distance(nearest->typed, typed_size, word, size);
    bool is_part =
        typed_size > 2 && (strcasestr(nearest->typed, word) || strcasestr(word, nearest->typed));
    if ((distance <= 1 + size / 4 || is_part) && (!nearest->word || distance < nearest->distance))
        *nearest = (struct nearest_word){nearest->typed, word, distance};
}

/* Files as people save them, turned into UTF-8 with "\n" line ends, and places in such text. */
#pragma once

#include "protocol/base/arena.h"
#include "protocol/base/error.h"

#include <jansson.h>

struct text_list {
    const char **items;
    size_t count;
};

/* Both count from 1, and a column counts characters. */
struct file_position {
    int32_t line;
    int32_t column;
};

/* Appends a file's bytes, if there are at most `limit`. An error starts with the path. */
MUST_USE bool text_read_file(const char *path, size_t limit, struct buffer *bytes,
                             struct error *error);

/*
 * Takes UTF-8, or UTF-16 with a byte order mark. The result is followed by a NUL and holds no
 * other. It is null on an error, which reads "name:line:column: cause".
 */
MUST_USE struct slice text_decode(const char *name, struct slice bytes, struct arena *arena,
                                  struct error *error);

struct file_position text_position_of(struct slice text, size_t offset);
size_t text_offset_of(struct slice text, struct file_position position);

/* Puts "name:line:column: " before the error's text. Returns false. */
bool text_locate_error(struct error *error, const char *name, struct file_position position);

/* "; this line has a non-breaking space" or the like, to end a message about a line; or "". */
const char *text_invisible_hint(struct slice text, int32_t line);

/* Either may be NULL, which equals only NULL. */
static inline bool text_equal(const char *a, const char *b)
{
    return a == b || (a && b && strcmp(a, b) == 0);
}

static inline bool text_list_has(struct text_list list, const char *text)
{
    FOR_EACH(each, list)
        if (strcmp(*each, text) == 0)
            return true;
    return false;
}

/* Whether it is visible ASCII with no space, and not empty. */
bool text_is_one_word(const char *text);

/* Without the white space at either end. */
struct slice text_trim(struct slice text);

/* Takes what comes before the next `separator` off `*rest`, which is null after the last part. */
struct slice text_split(struct slice *rest, char separator);

/* Reads digits with an optional minus and no leading zero. */
MUST_USE bool text_to_integer(struct slice text, int64_t *value);
/* Takes `count` of those off `*rest`, which has commas between them. */
MUST_USE bool text_take_integers(struct slice *rest, int64_t *const *values, size_t count);

/* A file's name, or a message that was cut short, may not be UTF-8: it gets "?"s. Takes NULL. */
MUST_USE json_t *text_to_json(const char *text);

/* Finds the word that a mistyped one was meant to be. Start with only `typed` set. */
struct nearest_word {
    const char *typed;
    const char *word; /* NULL while nothing offered is close */
    size_t distance;
};

void nearest_word_offer(struct nearest_word *nearest, const char *word);

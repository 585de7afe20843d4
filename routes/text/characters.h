/* The characters of UTF-8 text. Only ASCII letters have a case here, as in names and keywords. */
#pragma once

#include "protocol/base/arena.h"

#include <ctype.h>
#include <strings.h>

enum {
    UTF8_MAX_BYTES = 4
};

/* Whether a byte is one of a character's later bytes. */
static inline bool utf8_continues(uint8_t byte)
{
    return (byte & 0xc0) == 0x80;
}

/* One of the two must hold no NUL. */
static inline bool equal_in_any_case(struct slice a, struct slice b)
{
    return a.size == b.size &&
           (a.size == 0 || strncasecmp((const char *)a.data, (const char *)b.data, a.size) == 0);
}

/* As arena_text, in upper case. */
MUST_USE static inline char *upper_case_copy(struct arena *arena, struct slice text)
{
    char *copy = arena_text(arena, text);
    for (size_t i = 0; copy && i < text.size; i++)
        copy[i] = (char)toupper(text.data[i]);
    return copy;
}

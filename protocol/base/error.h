/*
 * The one error convention: a function that can fail returns false or NULL, and says why in the
 * caller's `struct error`. The text is for people; it never holds a secret or a record's contents.
 */
#pragma once

#include "protocol/base/common.h"

#include <stdbool.h>

struct error {
    char text[768];
};

/* Both return false, so that a caller can write `return error_set(...)`. */
bool error_set(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);
/* Puts "context: " before the text that is already there. */
bool error_wrap(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);

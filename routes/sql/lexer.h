/*
 * Splits ksqlDB's SQL into tokens, passing over white space and comments. It takes the tokens of
 * whole statements too, so that a script can be split at its semicolons.
 */
#pragma once

#include "protocol/base/arena.h"

enum sql_token_kind {
    SQL_TOKEN_END,
    SQL_TOKEN_WORD,        /* a keyword or a bare name */
    SQL_TOKEN_QUOTED_NAME, /* `name` or "name" */
    SQL_TOKEN_STRING,      /* 'text' */
    SQL_TOKEN_NUMBER,
    SQL_TOKEN_LABEL,    /* $name */
    SQL_TOKEN_SYMBOL,   /* an operator, or any other character */
    SQL_TOKEN_UNCLOSED, /* a quote or comment that runs to the end of the text */
};

struct sql_token {
    enum sql_token_kind kind;
    struct slice text; /* as written, with its quotes */
    size_t position;   /* of its first byte, from 0 */
};

/* The first token at or after byte `position`. */
struct sql_token sql_token_at(struct slice text, size_t position);

static inline size_t sql_token_end(struct sql_token token)
{
    return token.position + token.text.size;
}

/* Whether the token is this symbol, or this bare word in any letter case. */
bool sql_token_is(struct sql_token token, const char *spelling);

/* The text without its quotes or `$`, and with doubled quotes undone. NULL when out of memory. */
MUST_USE char *sql_token_value(struct sql_token token, struct arena *arena);

/* Whether a name can be written without quotes: it is one word, and not a reserved one. */
bool sql_is_bare_name(struct slice name);

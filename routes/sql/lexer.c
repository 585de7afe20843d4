#include "routes/sql/lexer.h"

#include "routes/text/characters.h"

#include <strings.h>

static const char *const PAIRS[] = {"->", ":=", "<>", "!=", "<=", ">=", "||", "=>"};
static const char *const RESERVED[] = {
    "AND", "AS",   "BETWEEN", "CASE", "CAST", "DISTINCT", "ELSE", "END",  "FALSE", "FROM", "IN",
    "IS",  "LIKE", "NOT",     "NULL", "OR",   "SELECT",   "THEN", "TRUE", "WHEN",  "WHERE"};

/* 0 past the end. */
static uint8_t byte_at(struct slice text, size_t at)
{
    return at < text.size ? text.data[at] : 0;
}

static bool has_at(struct slice text, size_t at, const char *spelling)
{
    return at < text.size &&
           slice_starts_with((struct slice){text.data + at, text.size - at}, slice_of(spelling));
}

static bool is_digit(uint8_t byte)
{
    return byte >= '0' && byte <= '9';
}

static bool starts_word(uint8_t byte)
{
    return byte == '_' || ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z');
}

static size_t word_end(struct slice text, size_t at)
{
    while (starts_word(byte_at(text, at)) || is_digit(byte_at(text, at)) || has_at(text, at, "@"))
        at++;
    return at;
}

/* Takes letters too, so that `12abc` is one bad number and not 12 with an alias. */
static size_t number_end(struct slice text, size_t at)
{
    at = word_end(text, at);
    if (byte_at(text, at) == '.')
        at = word_end(text, at + 1);
    bool has_sign = byte_at(text, at) == '+' || byte_at(text, at) == '-';
    return has_sign && (text.data[at - 1] | 0x20) == 'e' ? word_end(text, at + 1) : at;
}

/* 0 when the quote is never closed. */
static size_t quoted_end(struct slice text, size_t at)
{
    uint8_t quote = text.data[at];
    for (at++; at < text.size; at++)
        if (text.data[at] == quote && byte_at(text, ++at) != quote)
            return at;
    return 0;
}

static size_t symbol_end(struct slice text, size_t at)
{
    for (size_t i = 0; i < COUNT_OF(PAIRS); i++)
        if (has_at(text, at, PAIRS[i]))
            return at + 2;
    /* A whole character, so that a message can show it. */
    for (at++; utf8_continues(byte_at(text, at));)
        at++;
    return at;
}

/* Stops at a comment that is never closed. */
static size_t blank_end(struct slice text, size_t at)
{
    while (at < text.size) {
        if (text.data[at] && strchr(" \t\r\n\f", text.data[at])) {
            at++;
        } else if (has_at(text, at, "\xef\xbb\xbf")) {
            at += 3;
        } else if (has_at(text, at, "--")) {
            while (at < text.size && text.data[at] != '\n' && text.data[at] != '\r')
                at++;
        } else if (has_at(text, at, "/*")) {
            const uint8_t *close = memmem(text.data + at + 2, text.size - at - 2, "*/", 2);
            if (!close)
                break;
            at = (size_t)(close - text.data) + 2;
        } else {
            break;
        }
    }
    return at;
}

static struct sql_token token_between(struct slice text, enum sql_token_kind kind, size_t start,
                                      size_t end)
{
    if (!end)
        return (struct sql_token){
            SQL_TOKEN_UNCLOSED, {text.data + start, text.size - start}, start};
    return (struct sql_token){kind, {text.data + start, end - start}, start};
}

struct sql_token sql_token_at(struct slice text, size_t position)
{
    size_t at = blank_end(text, position);
    if (at >= text.size)
        return (struct sql_token){SQL_TOKEN_END, slice_of(""), text.size};
    uint8_t first = text.data[at];
    uint8_t second = byte_at(text, at + 1);
    if (starts_word(first))
        return token_between(text, SQL_TOKEN_WORD, at, word_end(text, at));
    if (is_digit(first) || (first == '.' && is_digit(second)))
        return token_between(text, SQL_TOKEN_NUMBER, at, number_end(text, at));
    if (first == '$' && starts_word(second))
        return token_between(text, SQL_TOKEN_LABEL, at, word_end(text, at + 1));
    if (first == '\'')
        return token_between(text, SQL_TOKEN_STRING, at, quoted_end(text, at));
    if (first == '`' || first == '"')
        return token_between(text, SQL_TOKEN_QUOTED_NAME, at, quoted_end(text, at));
    if (has_at(text, at, "/*"))
        return token_between(text, SQL_TOKEN_UNCLOSED, at, text.size);
    return token_between(text, SQL_TOKEN_SYMBOL, at, symbol_end(text, at));
}

bool sql_token_is(struct sql_token token, const char *spelling)
{
    return (token.kind == SQL_TOKEN_WORD || token.kind == SQL_TOKEN_SYMBOL) &&
           equal_in_any_case(token.text, slice_of(spelling));
}

char *sql_token_value(struct sql_token token, struct arena *arena)
{
    struct slice text = token.text;
    if (token.kind == SQL_TOKEN_LABEL)
        return arena_text(arena, (struct slice){text.data + 1, text.size - 1});
    if (token.kind != SQL_TOKEN_STRING && token.kind != SQL_TOKEN_QUOTED_NAME)
        return arena_text(arena, text);
    char *value = ARENA_NEW(arena, char, text.size);
    size_t size = 0;
    for (size_t at = 1; value && at < text.size - 1; at += text.data[at] == text.data[0] ? 2 : 1)
        value[size++] = (char)text.data[at];
    return value;
}

bool sql_is_bare_name(struct slice name)
{
    struct sql_token token = sql_token_at(name, 0);
    for (size_t i = 0; i < COUNT_OF(RESERVED); i++)
        if (sql_token_is(token, RESERVED[i]))
            return false;
    return token.kind == SQL_TOKEN_WORD && token.text.size == name.size;
}

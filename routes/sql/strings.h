/*
 * The string functions. Lengths and positions count Unicode code points. Bytes that are not UTF-8
 * pass through unchanged.
 */
#pragma once

#include "routes/sql/functions.h"

/* `escape` is one byte, or NULL. False for a pattern that ends with it. */
MUST_USE bool sql_like(struct slice text, struct slice pattern, const char *escape, bool *matches);

bool sql_call_concat(const struct sql_call *call, struct sql_value *result);
bool sql_call_concat_ws(const struct sql_call *call, struct sql_value *result);
bool sql_call_instr(const struct sql_call *call, struct sql_value *result);
bool sql_call_lcase(const struct sql_call *call, struct sql_value *result);
bool sql_call_len(const struct sql_call *call, struct sql_value *result);
bool sql_call_lpad(const struct sql_call *call, struct sql_value *result);
bool sql_call_replace(const struct sql_call *call, struct sql_value *result);
bool sql_call_rpad(const struct sql_call *call, struct sql_value *result);
bool sql_call_substring(const struct sql_call *call, struct sql_value *result);
bool sql_call_trim(const struct sql_call *call, struct sql_value *result);
bool sql_call_ucase(const struct sql_call *call, struct sql_value *result);

#include "protocol/messages/codes.h"

#include <stdio.h>
#include <string.h>

#define NAME_CASE(name, code) \
    case name:                \
        return #name;

static const char *constant_name(int16_t code)
{
    switch (code) {
        KAFKA_ERRORS(NAME_CASE)
    default:
        return NULL;
    }
}

struct kafka_error_text kafka_error_describe(int16_t code)
{
    struct kafka_error_text described;
    const char *name = constant_name(code);
    if (name)
        snprintf(described.text, sizeof described.text, "error %d (%s)", code,
                 name + strlen("KAFKA_"));
    else
        snprintf(described.text, sizeof described.text, "error %d", code);
    return described;
}

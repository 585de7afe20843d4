/* Writes JSON values as YAML for people to read. */
#pragma once

#include "protocol/base/buffer.h"

#include <jansson.h>

/* Text is quoted wherever any YAML reader might take it for something else. */
void yaml_print(struct buffer *out, json_t *value);

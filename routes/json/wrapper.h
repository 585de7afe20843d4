/* Kafka Connect's JSON with a schema in every record: {"schema": ..., "payload": ...}. */
#pragma once

#include "routes/json/scan.h"

struct connect_wrapper {
    struct json_span schema; /* may be JSON's null */
    struct json_span payload;
};

/* False for any other JSON. Connect's JsonConverter takes exactly these two members. */
bool connect_wrapper_read(struct json_span json, struct connect_wrapper *wrapper);

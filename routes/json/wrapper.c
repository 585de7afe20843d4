#include "routes/json/wrapper.h"

bool connect_wrapper_read(struct json_span json, struct connect_wrapper *wrapper)
{
    *wrapper = (struct connect_wrapper){0};
    struct json_span name;
    struct json_span value;
    for (struct json_walk walk = json_walk_over(json); json_walk_member(&walk, &name, &value);) {
        if (json_span_is(name, slice_of("schema")))
            wrapper->schema = value;
        else if (json_span_is(name, slice_of("payload")))
            wrapper->payload = value;
        else
            return false;
    }
    return wrapper->payload.kind != JSON_KIND_INVALID &&
           (wrapper->schema.kind == JSON_KIND_NULL ||
            json_span_member(wrapper->schema, slice_of("type")).kind == JSON_KIND_STRING);
}

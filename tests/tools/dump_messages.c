/* Prints the API table and the message shapes as JSON, to be compared with Kafka's definitions. */
#include "protocol/base/common.h"
#include "protocol/messages/api.h"

#include <jansson.h>

static const char *const type_names[] = {
    [FIELD_BOOL] = "bool",     [FIELD_INT8] = "int8",   [FIELD_INT16] = "int16",
    [FIELD_INT32] = "int32",   [FIELD_INT64] = "int64", [FIELD_UUID] = "uuid",
    [FIELD_STRING] = "string", [FIELD_BYTES] = "bytes", [FIELD_STRUCT] = "struct",
};

static json_t *describe(const struct message_shape *(*shape)(void))
{
    if (!shape)
        return json_null();
    json_t *fields = json_array();
    FOR_EACH(field, shape()->fields)
        json_array_append_new(
            fields, json_pack("{s:s, s:s, s:b, s:b, s:i, s:i, s:I, s:o}", "name", field->name,
                              "type", type_names[field->type], "list", field->flags & FIELD_IS_LIST,
                              "nullable", field->flags & FIELD_IS_NULLABLE, "first",
                              field->first_version, "last", field->last_version, "fallback",
                              (json_int_t)field->fallback, "fields", describe(field->shape)));
    return fields;
}

int main(void)
{
    json_t *apis = json_array();
    for (int key = 0; key < API_KEY_LIMIT; key++) {
        const struct api *api = api_find((int16_t)key);
        if (api)
            json_array_append_new(apis, json_pack("{s:i, s:s, s:i, s:i, s:o, s:o}", "key", key,
                                                  "name", api->name, "max", api->max_version,
                                                  "flexible", api->first_flexible_version,
                                                  "Request", describe(api->request), "Response",
                                                  describe(api->response)));
    }
    int status = json_dumpf(apis, stdout, 0);
    json_decref(apis);
    return status != 0;
}

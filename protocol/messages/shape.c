#include "protocol/messages/shape.h"

#include "protocol/base/common.h"

const struct field *shape_field(const struct message_shape *shape, const char *name)
{
    FOR_EACH(field, shape->fields) {
        if (strcmp(field->name, name) == 0)
            return field;
    }
    return NULL;
}

size_t field_value_size(const struct field *field)
{
    static const size_t sizes[] = {
        [FIELD_BOOL] = sizeof(bool),           [FIELD_INT8] = sizeof(int8_t),
        [FIELD_INT16] = sizeof(int16_t),       [FIELD_INT32] = sizeof(int32_t),
        [FIELD_INT64] = sizeof(int64_t),       [FIELD_UUID] = sizeof(struct uuid),
        [FIELD_STRING] = sizeof(struct slice), [FIELD_BYTES] = sizeof(struct slice),
    };
    return field->type == FIELD_STRUCT ? field->shape()->size : sizes[field->type];
}

void shape_set_fallbacks(const struct message_shape *shape, void *value)
{
    FOR_EACH(field, shape->fields) {
        if (field->fallback)
            field_store_integer(field, (uint8_t *)value + field->offset, field->fallback);
    }
}

int64_t field_load_integer(const struct field *field, const void *at)
{
    switch (field->type) {
    case FIELD_BOOL:
        return *(const bool *)at;
    case FIELD_INT8:
        return *(const int8_t *)at;
    case FIELD_INT16:
        return *(const int16_t *)at;
    case FIELD_INT32:
        return *(const int32_t *)at;
    default:
        return *(const int64_t *)at;
    }
}

void field_store_integer(const struct field *field, void *at, int64_t number)
{
    switch (field->type) {
    case FIELD_BOOL:
        *(bool *)at = number != 0;
        break;
    case FIELD_INT8:
        *(int8_t *)at = (int8_t)number;
        break;
    case FIELD_INT16:
        *(int16_t *)at = (int16_t)number;
        break;
    case FIELD_INT32:
        *(int32_t *)at = (int32_t)number;
        break;
    default:
        *(int64_t *)at = number;
    }
}

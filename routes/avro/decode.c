#include "routes/avro/decode.h"

#include "routes/avro/read.h"

#include <math.h>
#include <openssl/bn.h>
#include <openssl/evp.h>
#include <stdlib.h>

/* Larger decimals are shown as the bytes they are. */
enum {
    LARGEST_DECIMAL_BYTES = 512,
    LARGEST_DECIMAL_SCALE = 2000,
};

struct decoder {
    struct cursor cursor;
    size_t values;
};

static json_t *decode_value(struct decoder *decoder, const struct schema *type, int depth);

static json_t *base64_of(struct slice bytes)
{
    unsigned char *text = bytes.size < INT32_MAX / 2 ? malloc(bytes.size / 3 * 4 + 5) : NULL;
    if (!text)
        return NULL;
    EVP_EncodeBlock(text, bytes.data, (int)bytes.size);
    json_t *json = json_string((const char *)text);
    free(text);
    return json;
}

static json_t *text_of(struct slice bytes)
{
    json_t *json = json_stringn(bytes.data ? (const char *)bytes.data : "", bytes.size);
    return json ? json : base64_of(bytes);
}

/* The digits of a big-endian two's complement number's magnitude. Free with OPENSSL_free. */
static char *magnitude_digits(struct slice bytes, bool negative)
{
    uint8_t magnitude[LARGEST_DECIMAL_BYTES];
    for (size_t i = 0; i < bytes.size; i++)
        magnitude[i] = negative ? (uint8_t)~bytes.data[i] : bytes.data[i];
    BIGNUM *number = BN_bin2bn(magnitude, (int)bytes.size, NULL);
    char *digits = number && BN_add_word(number, negative) ? BN_bn2dec(number) : NULL;
    BN_free(number);
    return digits;
}

static json_t *decimal_of(struct slice bytes, int64_t scale)
{
    if (bytes.size == 0 || bytes.size > LARGEST_DECIMAL_BYTES || scale > LARGEST_DECIMAL_SCALE ||
        scale < -LARGEST_DECIMAL_SCALE)
        return base64_of(bytes);
    bool negative = bytes.data[0] & 0x80;
    char *digits = magnitude_digits(bytes, negative);
    if (!digits)
        return NULL;
    struct buffer text = {0};
    buffer_printf(&text, "%s", negative ? "-" : "");
    /* Place 0 is the units; the last digit stands at place -scale. */
    int64_t first_place = (int64_t)strlen(digits) - 1 - scale;
    for (int64_t place = MAX(first_place, 0); place >= MIN(-scale, 0); place--) {
        bool given = place <= first_place && place >= -scale;
        buffer_printf(&text, "%s%c", place == -1 ? "." : "",
                      given ? digits[first_place - place] : '0');
    }
    json_t *json = text.failed ? NULL : text_of(buffer_slice(&text));
    buffer_deinit(&text);
    OPENSSL_free(digits);
    return json;
}

static json_t *bytes_of(const struct schema *type, struct slice bytes)
{
    int precision;
    int scale;
    return schema_is_decimal(type, &precision, &scale) ? decimal_of(bytes, scale)
                                                       : base64_of(bytes);
}

static json_t *real_of(double value)
{
    if (isfinite(value))
        return json_real(value);
    return json_string(isnan(value) ? "NaN" : value < 0 ? "-Infinity" : "Infinity");
}

static json_t *decode_record(struct decoder *decoder, const struct schema *record, int depth)
{
    if (schema_is_variable_decimal(record)) {
        int64_t scale = cursor_varint(&decoder->cursor);
        return decimal_of(avro_read_bytes(&decoder->cursor), scale);
    }
    json_t *object = json_object();
    FOR_EACH(field, record->members) {
        if (json_object_set_new(object, field->name, decode_value(decoder, field->type, depth))) {
            json_decref(object);
            return NULL;
        }
    }
    return object;
}

static bool decode_item(struct decoder *decoder, const struct schema *type, int depth, json_t *into)
{
    if (type->kind == SCHEMA_ARRAY)
        return json_array_append_new(into, decode_value(decoder, type->element, depth)) == 0;
    json_t *key = text_of(avro_read_bytes(&decoder->cursor));
    bool ok = key && json_object_setn_new(into, json_string_value(key), json_string_length(key),
                                          decode_value(decoder, type->element, depth)) == 0;
    json_decref(key);
    return ok;
}

static json_t *decode_blocks(struct decoder *decoder, const struct schema *type, int depth)
{
    json_t *items = type->kind == SCHEMA_ARRAY ? json_array() : json_object();
    for (uint64_t count; (count = avro_read_block(&decoder->cursor));) {
        for (; count; count--) {
            if (!decode_item(decoder, type, depth, items)) {
                json_decref(items);
                return NULL;
            }
        }
    }
    return items;
}

static json_t *decode_value(struct decoder *decoder, const struct schema *type, int depth)
{
    struct cursor *cursor = &decoder->cursor;
    type = avro_read_branch(cursor, type);
    if (depth > AVRO_MAX_DATA_DEPTH)
        cursor_fail(cursor);
    if (cursor->failed || ++decoder->values > AVRO_DECODE_MAX_VALUES)
        return NULL;
    switch (type->kind) {
    case SCHEMA_BOOLEAN:
        return json_boolean(cursor_int8(cursor));
    case SCHEMA_INT:
    case SCHEMA_LONG:
        return json_integer(cursor_varint(cursor));
    case SCHEMA_FLOAT:
    case SCHEMA_DOUBLE:
        return real_of(avro_read_real(cursor, type->kind));
    case SCHEMA_BYTES:
        return bytes_of(type, avro_read_bytes(cursor));
    case SCHEMA_FIXED:
        return bytes_of(type, cursor_take(cursor, type->size));
    case SCHEMA_STRING:
        return text_of(avro_read_bytes(cursor));
    case SCHEMA_ENUM: {
        size_t index = avro_read_index(cursor, type);
        return cursor->failed ? NULL : json_string(type->members.items[index].name);
    }
    case SCHEMA_RECORD:
        return decode_record(decoder, type, depth + 1);
    case SCHEMA_ARRAY:
    case SCHEMA_MAP:
        return decode_blocks(decoder, type, depth + 1);
    default:
        return json_null();
    }
}

json_t *avro_decode(const struct schema *schema, struct slice body, struct error *error)
{
    struct decoder decoder = {.cursor = cursor_over(body)};
    json_t *json = decode_value(&decoder, schema, 0);
    if (decoder.values > AVRO_DECODE_MAX_VALUES)
        error_set(error, "the record holds more than %d values", AVRO_DECODE_MAX_VALUES);
    else if (!json && !decoder.cursor.failed)
        error_set(error, "out of memory for a record");
    else if (avro_read_finish(&decoder.cursor, body, error))
        return json;
    json_decref(json);
    return NULL;
}

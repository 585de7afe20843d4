#include "protocol/messages/frame.h"

#include "protocol/messages/codes.h"

static struct dialect dialect_of(const struct request_header *header)
{
    return (struct dialect){header->version,
                            header->version >= header->api->first_flexible_version};
}

/* ApiVersions keeps the oldest response header, so that any client can read it. */
static bool response_header_has_tags(const struct request_header *header)
{
    return dialect_of(header).flexible && header->api->key != API_API_VERSIONS;
}

bool request_header_decode(struct slice frame, struct request_header *header, struct slice *body,
                           struct error *error)
{
    struct cursor cursor = cursor_over(frame);
    cursor_take(&cursor, FRAME_SIZE_BYTES);
    int16_t key = cursor_int16(&cursor);
    header->api = api_find(key);
    header->version = cursor_int16(&cursor);
    header->correlation_id = cursor_int32(&cursor);
    int16_t id_size = cursor_int16(&cursor);
    header->client_id = id_size < 0 ? SLICE_NULL : cursor_take(&cursor, (size_t)id_size);
    if (!header->api)
        return error_set(error, "request with the unknown API key %d", key);

    bool understood = header->version >= 0 && header->version <= header->api->max_version;
    if (understood && dialect_of(header).flexible)
        codec_decode_tags(&cursor);
    if (cursor.failed)
        return error_set(error, "malformed header of a %s request", header->api->name);
    *body = understood ? cursor_rest(&cursor) : SLICE_NULL;
    return true;
}

/* Bytes after the message are ignored, as brokers and clients do. */
static void *decode_message(const struct request_header *header, const struct message_shape *shape,
                            const char *kind, struct slice body, struct arena *arena,
                            struct error *error)
{
    struct cursor cursor = cursor_over(body);
    const uint8_t *start = cursor.at;
    void *message = arena_alloc(arena, 1, shape->size);
    if (message)
        codec_decode(&cursor, dialect_of(header), shape, arena, message);
    if (message && !cursor.failed)
        return message;
    error_set(error, "%s %s v%d %s at byte %td of its body",
              arena->failed ? "out of memory for a" : "malformed", header->api->name,
              header->version, kind, cursor.at - start);
    return NULL;
}

void *request_decode(const struct request_header *header, struct slice body, struct arena *arena,
                     struct error *error)
{
    return decode_message(header, header->api->request(), "request", body, arena, error);
}

bool response_answers(const struct request_header *header, struct slice frame, struct error *error)
{
    struct cursor cursor = cursor_over(frame);
    cursor_take(&cursor, FRAME_SIZE_BYTES);
    if (cursor_int32(&cursor) == header->correlation_id && !cursor.failed)
        return true;
    return error_set(error, "the reply to %s has another request's correlation id",
                     header->api->name);
}

void *response_decode(const struct request_header *header, struct slice frame, struct arena *arena,
                      struct error *error)
{
    if (!response_answers(header, frame, error))
        return NULL;
    struct cursor cursor = cursor_over(frame);
    cursor_take(&cursor, FRAME_SIZE_BYTES + sizeof header->correlation_id);
    if (response_header_has_tags(header))
        codec_decode_tags(&cursor);

    /* A broker that doesn't know this version of ApiVersions says so in version 0. */
    struct request_header as_sent = *header;
    struct cursor peek = cursor;
    if (header->api->key == API_API_VERSIONS && cursor_int16(&peek) == KAFKA_UNSUPPORTED_VERSION)
        as_sent.version = 0;
    return decode_message(&as_sent, header->api->response(), "response", cursor_rest(&cursor),
                          arena, error);
}

static void fill_in_size(struct encoding *out)
{
    size_t size = out->bytes.size + out->spliced_bytes - FRAME_SIZE_BYTES;
    out->bytes.failed |= size > INT32_MAX;
    if (!out->bytes.failed)
        store_int32(out->bytes.data, (int32_t)size);
}

void request_encode(struct encoding *out, const struct request_header *header, const void *request)
{
    buffer_int32(&out->bytes, 0);
    buffer_int16(&out->bytes, header->api->key);
    buffer_int16(&out->bytes, header->version);
    buffer_int32(&out->bytes, header->correlation_id);
    buffer_int16(&out->bytes, (int16_t)(header->client_id.data ? (int)header->client_id.size : -1));
    if (header->client_id.data)
        buffer_put(&out->bytes, header->client_id);
    if (dialect_of(header).flexible)
        buffer_int8(&out->bytes, 0);
    codec_encode(out, dialect_of(header), header->api->request(), request);
    fill_in_size(out);
}

void response_encode(struct encoding *out, const struct request_header *header,
                     const void *response)
{
    buffer_int32(&out->bytes, 0);
    buffer_int32(&out->bytes, header->correlation_id);
    if (response_header_has_tags(header))
        buffer_int8(&out->bytes, 0);
    codec_encode(out, dialect_of(header), header->api->response(), response);
    fill_in_size(out);
}

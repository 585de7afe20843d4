/* Whole requests and responses: a 32-bit size, a header, and a message. */
#pragma once

#include "protocol/base/error.h"
#include "protocol/messages/api.h"
#include "protocol/messages/codec.h"

enum {
    FRAME_SIZE_BYTES = 4
};

struct request_header {
    const struct api *api;
    int16_t version;
    int32_t correlation_id;
    struct slice client_id;
};

/*
 * Frames include their size. This fails on an API that we don't know. It takes any version, since
 * ApiVersions must answer a newer one, but gives `body` only for those that we understand.
 */
MUST_USE bool request_header_decode(struct slice frame, struct request_header *header,
                                    struct slice *body, struct error *error);

/* These give the API's request or response struct, in `arena`, or NULL. */
MUST_USE void *request_decode(const struct request_header *header, struct slice body,
                              struct arena *arena, struct error *error);
MUST_USE void *response_decode(const struct request_header *header, struct slice frame,
                               struct arena *arena, struct error *error);

/* Whether the frame is the response to this request. */
MUST_USE bool response_answers(const struct request_header *header, struct slice frame,
                               struct error *error);

/* `out` starts empty. A failure sticks in `out->bytes.failed`. */
void request_encode(struct encoding *out, const struct request_header *header, const void *request);
void response_encode(struct encoding *out, const struct request_header *header,
                     const void *response);

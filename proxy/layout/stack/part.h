/* A `stack` partition in a Fetch: what its connection remembers, and what can become of it. */
#pragma once

#include "proxy/layout/stack/stack.h"

struct stack_memory {
    /* The last reply. */
    struct {
        struct uuid source_id;
        int64_t asked_offset, told_offset;
    } last;

    /* Offsets that hold nothing for this client, which can't be told so with a marker. */
    struct {
        int64_t from, to;
        struct uuid source_id;
        uint64_t table_hash;
        int8_t isolation_level;
    } skipped;

    /* The same, but all since its last record, and for any client. See quiet.h. */
    struct {
        int64_t from, to;
        struct uuid source_id;
        uint64_t table_hash;
    } quiet;

    struct {
        int64_t offset, since_ms, retry_ms;
    } held;
};

static inline struct stack_memory *stack_memory_of(const struct fetch_part *part)
{
    return (struct stack_memory *)part->memory->of_layout;
}

/* part.c */

/* It gets no records and no error, and its broker is asked again after a pause. */
void stack_hold(struct fetch_part *part);
void stack_remember_skipped(const struct fetch *fetch, const struct fetch_part *part, int64_t from,
                            int64_t to);
void stack_skip_to(const struct fetch *fetch, struct fetch_part *part, int64_t offset);
void stack_fail(struct fetch *fetch, struct fetch_part *part, int16_t error_code);

/* errors.c */

/* Passes on the broker's error for the source partition, or holds or moves the part instead. */
void stack_take_error(struct fetch *fetch, struct fetch_part *part, int16_t error_code);

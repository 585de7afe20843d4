#include "proxy/layout/stack/part.h"

#include "routes/table/table.h"

enum {
    /* A held partition is asked for again after half the time that it has been held. */
    HELD_RETRY_MIN_MS = 5,
    HELD_RETRY_MAX_MS = 1000,
};

void stack_hold(struct fetch_part *part)
{
    struct stack_memory *memory = stack_memory_of(part);
    int64_t now_ms = clock_ms();
    if (memory->held.offset != part->offset || !memory->held.since_ms)
        memory->held.since_ms = now_ms;
    memory->held.offset = part->offset;
    int64_t pause_ms = (now_ms - memory->held.since_ms) / 2;
    memory->held.retry_ms = now_ms + MAX(HELD_RETRY_MIN_MS, MIN(pause_ms, HELD_RETRY_MAX_MS));
}

void stack_remember_skipped(const struct fetch *fetch, const struct fetch_part *part, int64_t from,
                            int64_t to)
{
    struct stack_memory *memory = stack_memory_of(part);
    memory->skipped.from = from;
    memory->skipped.to = to;
    memory->skipped.source_id = part->from.source->real->id;
    memory->skipped.table_hash = fetch->exchange->catalog->table->hash;
    memory->skipped.isolation_level = fetch->request->isolation_level;
}

void stack_skip_to(const struct fetch *fetch, struct fetch_part *part, int64_t offset)
{
    stack_remember_skipped(fetch, part, part->asked->fetch_offset, offset);
    part->offset = offset;
    fetch_note_served(fetch, part);
}

void stack_fail(struct fetch *fetch, struct fetch_part *part, int16_t error_code)
{
    part->answer->error_code = error_code;
    fetch->has_news = true;
}

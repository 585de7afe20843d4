/*
 * Offsets that this ledger can't explain. An earlier order's lie below the base, and are simply
 * replayed. These lie above it: the ledger was restored from a backup, or another replica behind
 * the same address has a ledger of its own.
 */
#include "proxy/layout/merged/inquiry.h"
#include "routes/commits/order_mark.h"

void foreign_disown(const struct inquiry *inquiry, const char *evidence)
{
    topic_disown(inquiry->topic, inquiry->view->base, evidence);
}

bool foreign_is_offset(const struct inquiry *inquiry, int64_t end, int64_t offset)
{
    if (offset - end <= GUESS_MAX_OFFSETS || !offset_may_be_merged(offset, clock_wall_ms()))
        return false;
    inquiry->topic->commons->foreign_offsets++;
    log_error(inquiry->topic->log,
              "%s: a consumer is refused, because it holds an offset that this ledger never gave "
              "out. " FOREIGN_CAUSES,
              inquiry->topic->name);
    return true;
}

void foreign_note_told(const struct inquiry *inquiry)
{
    if (!inquiry->topic->is_told[inquiry->partition])
        inquiry->topic->is_told[inquiry->partition] = true;
}

void foreign_note_listed(const struct inquiry *inquiry)
{
    inquiry->topic->is_listed = true;
}

void foreign_vet(const struct inquiry *inquiry, int64_t offset)
{
    if (!inquiry_has_order(inquiry) || inquiry->topic->is_listed ||
        inquiry->topic->is_told[inquiry->partition] ||
        offset <= inquiry->view->opened_ends[inquiry->partition] ||
        !offset_may_be_merged(offset, clock_wall_ms()))
        return;
    /* In a shared ledger, another replica may have given out what this one has placed since. */
    struct span span;
    if (!ledger_state(inquiry->topic->commons->ledger).is_shared ||
        (inquiry_find_span_for(inquiry, offset, &span) && offset > span.end))
        foreign_disown(inquiry, "a consumer holds an offset beyond the ledger's end");
}

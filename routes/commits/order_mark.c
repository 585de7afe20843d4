#include "routes/commits/order_mark.h"

#include "routes/order/block.h"
#include "routes/text/text.h"

#include <inttypes.h>

#define PREFIX "kfanin-ledger:1:"

struct slice order_marks_of(struct slice note)
{
    return slice_after_prefix(note, SLICE_LITERAL(PREFIX " "));
}

static bool read_mark(struct slice text, struct order_mark *mark)
{
    int64_t *const fields[] = {&mark->key, &mark->address, &mark->base, &mark->total};
    if (!text_take_integers(&text, fields, COUNT_OF(fields)) || text.data)
        return false;
    return mark->key >= 0 && mark->address >= 0 && mark->base >= 0 && mark->total >= 0 &&
           mark->base <= NUMBER_MAX && mark->total <= NUMBER_MAX;
}

bool order_mark_next(struct slice *marks, struct order_mark *mark)
{
    while (marks->data)
        if (read_mark(text_split(marks, ' '), mark))
            return true;
    return false;
}

static void write_mark(struct buffer *out, const struct order_mark *mark)
{
    buffer_printf(out, " %" PRId64 ",%" PRId64 ",%" PRId64 ",%" PRId64, mark->key, mark->address,
                  mark->base, mark->total);
}

void order_mark_put(struct buffer *out, struct slice note, const struct order_mark *mark,
                    size_t max_bytes)
{
    buffer_printf(out, PREFIX);
    write_mark(out, mark);
    struct slice marks = order_marks_of(note);
    for (struct order_mark old; order_mark_next(&marks, &old);) {
        size_t size = out->size;
        if (!order_marks_share_order(&old, mark))
            write_mark(out, &old);
        if (out->size > max_bytes) {
            out->size = size;
            return;
        }
    }
}

bool order_marks_share_order(const struct order_mark *a, const struct order_mark *b)
{
    return a->key == b->key && a->base == b->base;
}

/* No partition has more offsets than its order's total. */
bool order_marks_collide(const struct order_mark *own, const struct order_mark *other)
{
    if (own->key != other->key || own->address != other->address || own->base == other->base)
        return false;
    if (own->base < other->base)
        return own->base + own->total + GUESS_MAX_OFFSETS >= other->base;
    /* No margin, as it may be the order that this one has just replaced. */
    return other->base + other->total > own->base;
}

/*
 * A mark says how far an order has got. Routes and whole deployments may share a source, so the
 * note on a source partition lists several, the latest written first:
 *
 *     kfanin-ledger:1: KEY,ADDRESS,BASE,TOTAL KEY,ADDRESS,BASE,TOTAL ...
 *
 * Numbers are decimal. KEY and BASE name the order. ADDRESS is a hash of where its readers connect.
 */
#pragma once

#include "protocol/base/buffer.h"

enum {
    /* An offset that is no further than this beyond an order's end may be a reader's guess. */
    GUESS_MAX_OFFSETS = 10000
};

struct order_mark {
    int64_t key, address, base, total;
};

/* The marks of a note, for order_mark_next. Null if it has none. */
struct slice order_marks_of(struct slice note);
/* Takes the next off `*marks`, passing over text that is none. False at the end. */
bool order_mark_next(struct slice *marks, struct order_mark *mark);
/* Writes `note` with `mark` in place of its order's. Old marks beyond `max_bytes` are left out. */
void order_mark_put(struct buffer *out, struct slice note, const struct order_mark *mark,
                    size_t max_bytes);

bool order_marks_share_order(const struct order_mark *a, const struct order_mark *b);
/* Whether a reader could bring an offset of one order to the other, and not be told. */
bool order_marks_collide(const struct order_mark *own, const struct order_mark *other);

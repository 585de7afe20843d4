/* Tells which batches of a fetch belong to aborted transactions, from their headers alone. */
#pragma once

#include "protocol/records/batch.h"

/* An entry of the broker's list. The transaction runs to the producer's next control batch. */
struct aborted_range {
    int64_t producer_id;
    int64_t first_offset;
};

/* Zeroed, it is ready for aborted_begin. It keeps its memory from one fetch to the next. */
struct aborted_filter {
    struct buffer transactions;
};

/* False when out of memory. */
MUST_USE bool aborted_begin(struct aborted_filter *filter, const struct aborted_range *ranges,
                            size_t count);
void aborted_deinit(struct aborted_filter *filter);

/* Must see every batch in order, control batches and those below the fetch offset too. */
bool aborted_covers(struct aborted_filter *filter, const struct batch *batch);

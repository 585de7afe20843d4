#include "routes/rewrite/aborted.h"

#include <stdlib.h>

struct transaction {
    struct aborted_range range;
    bool ended;
};

static int compare_ranges(struct aborted_range a, struct aborted_range b)
{
    if (a.producer_id != b.producer_id)
        return a.producer_id < b.producer_id ? -1 : 1;
    return (a.first_offset > b.first_offset) - (a.first_offset < b.first_offset);
}

static int compare_transactions(const void *a, const void *b)
{
    return compare_ranges(((const struct transaction *)a)->range,
                          ((const struct transaction *)b)->range);
}

bool aborted_begin(struct aborted_filter *filter, const struct aborted_range *ranges, size_t count)
{
    struct buffer *transactions = &filter->transactions;
    buffer_clear(transactions);
    for (size_t i = 0; i < count; i++)
        buffer_append(transactions, &(struct transaction){ranges[i], false},
                      sizeof(struct transaction));
    if (count > 1 && !transactions->failed)
        qsort(transactions->data, count, sizeof(struct transaction), compare_transactions);
    return !transactions->failed;
}

void aborted_deinit(struct aborted_filter *filter)
{
    buffer_deinit(&filter->transactions);
}

/* The producer's last aborted transaction to begin at or before the batch, or NULL. */
static struct transaction *latest_before(struct aborted_filter *filter, const struct batch *batch)
{
    struct transaction *transactions = (void *)filter->transactions.data;
    struct aborted_range sought = {batch->producer_id, batch->last_offset};
    size_t low = 0;
    size_t high = filter->transactions.size / sizeof *transactions;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (compare_ranges(transactions[middle].range, sought) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    bool found = low > 0 && transactions[low - 1].range.producer_id == batch->producer_id;
    return found ? &transactions[low - 1] : NULL;
}

bool aborted_covers(struct aborted_filter *filter, const struct batch *batch)
{
    struct transaction *transaction =
        batch->attributes & BATCH_TRANSACTIONAL ? latest_before(filter, batch) : NULL;
    if (!transaction || transaction->ended)
        return false;
    transaction->ended = (batch->attributes & BATCH_CONTROL) != 0;
    return true;
}

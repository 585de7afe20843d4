#include "routes/cuts/snapshot.h"

#include <stdlib.h>

enum {
    SLACK_BYTES = 2 * 1024 * 1024
};

bool snapshot_is_due(const struct book *book)
{
    return book->sealed_bytes + book->unsealed_bytes > 2 * book_live_bytes(book) + SLACK_BYTES;
}

bool snapshot_init(struct snapshot *snapshot, const struct book *book)
{
    *snapshot = (struct snapshot){.as_of = book->position, .reset_end = book->reset_end};
    snapshot->keys.items = calloc(book->orders.count + 1, sizeof *snapshot->keys.items);
    if (!snapshot->keys.items)
        return false;
    size_t at = 0;
    for (const struct order *order; (order = map_next(&book->orders, &at));) {
        snapshot->keys.items[snapshot->keys.count++] = order->terms.key;
        size_t start = snapshot->heads.size;
        number_write(&snapshot->heads, snapshot->as_of);
        order_head_write(&snapshot->heads, order);
        entry_wrap(&snapshot->heads, start, ENTRY_HEAD);
    }
    return !snapshot->heads.failed;
}

void snapshot_deinit(struct snapshot *snapshot)
{
    buffer_deinit(&snapshot->heads);
    free(snapshot->keys.items);
}

static void give_heads(struct snapshot *snapshot, struct buffer *entries)
{
    struct cursor heads = cursor_over(buffer_slice(&snapshot->heads));
    cursor_take(&heads, snapshot->heads_given);
    const uint8_t *start = heads.at;
    for (struct entry head; heads.at - start < BLOCK_FULL_BYTES && entry_read(&heads, &head);) {
    }
    buffer_append(entries, start, (size_t)(heads.at - start));
    snapshot->heads_given += (size_t)(heads.at - start);
}

/*
 * Copies the closed pages that have no copy since `as_of`. Those that were pruned since need none,
 * because whoever opens this snapshot reads the pruning before the seal.
 */
static enum lookup give_pages(struct snapshot *snapshot, struct book *book,
                              const struct order *order, struct buffer *entries)
{
    snapshot->page_at = MAX(snapshot->page_at, order->first_page);
    int64_t open_page = order->first_page + (int64_t)order->pages.count - 1;
    for (; snapshot->page_at < open_page && entries->size < BLOCK_FULL_BYTES; snapshot->page_at++) {
        const struct page *page = &order->pages.items[snapshot->page_at - order->first_page];
        if (page->position >= snapshot->as_of)
            continue;
        struct slice runs;
        enum lookup found = book_page_runs(book, order, page, &runs);
        if (found != LOOKUP_DONE)
            return found;
        size_t start = entries->size;
        buffer_int64(entries, (int64_t)order->terms.key);
        number_write(entries, order->terms.base);
        number_write(entries, snapshot->page_at);
        order_page_write(entries, page, runs);
        entry_wrap(entries, start, ENTRY_PAGE);
    }
    return LOOKUP_DONE;
}

enum lookup snapshot_next(struct snapshot *snapshot, struct book *book, struct buffer *entries)
{
    if (snapshot->heads_given < snapshot->heads.size) {
        give_heads(snapshot, entries);
        return LOOKUP_DONE;
    }
    for (; snapshot->key_at < snapshot->keys.count; snapshot->key_at++, snapshot->page_at = 0) {
        const struct order *order = book_order(book, snapshot->keys.items[snapshot->key_at]);
        enum lookup found = order ? give_pages(snapshot, book, order, entries) : LOOKUP_DONE;
        if (found != LOOKUP_DONE || entries->size > 0)
            return found;
    }
    number_write(entries, snapshot->as_of);
    number_write(entries, (int64_t)snapshot->keys.count);
    number_write(entries, snapshot->reset_end);
    entry_wrap(entries, 0, ENTRY_SEAL);
    snapshot->is_sealed = true;
    return LOOKUP_DONE;
}

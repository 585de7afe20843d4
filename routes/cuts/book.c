#include "routes/cuts/book.h"

#include <stdlib.h>

static struct slice key_slice(const uint64_t *key)
{
    return (struct slice){(const uint8_t *)key, sizeof *key};
}

struct book *book_new(int64_t start)
{
    struct book *book = calloc(1, sizeof *book);
    if (book) {
        book->position = book->start = start;
        book->is_seeking = start > 0;
        book->wanted = -1;
    }
    return book;
}

static void forget_orders(struct book *book)
{
    size_t at = 0;
    for (struct order *order; (order = map_next(&book->orders, &at));)
        order_free(order);
    map_deinit(&book->orders);
}

void book_free(struct book *book)
{
    if (!book)
        return;
    forget_orders(book);
    buffer_deinit(&book->heads);
    for (size_t i = 0; i < BOOK_CACHED_BLOCKS; i++)
        buffer_deinit(&book->cache[i].bytes);
    free(book);
}

struct order *book_order(const struct book *book, uint64_t key)
{
    return map_get(&book->orders, key_slice(&key));
}

int64_t book_live_bytes(const struct book *book)
{
    int64_t bytes = 0;
    size_t at = 0;
    for (const struct order *order; (order = map_next(&book->orders, &at));)
        bytes += order->closed_bytes + (int64_t)order->open_runs.size +
                 order->members.count * (int64_t)sizeof(struct member);
    return bytes;
}

/* Takes `order`, which may be NULL. */
static bool install(struct book *book, struct order *order)
{
    if (!order)
        return false;
    order_free(map_remove(&book->orders, key_slice(&order->terms.key)));
    if (map_put(&book->orders, key_slice(&order->terms.key), order))
        return true;
    order_free(order);
    return false;
}

static int64_t sequence_of(const struct book *book, uint64_t key)
{
    const struct order *order = book_order(book, key);
    return order ? order->sequence : 0;
}

bool book_write_begin(const struct book *book, const struct order_terms *terms,
                      struct buffer *entries)
{
    const struct order *old = book_order(book, terms->key);
    if (terms->base <= (old ? MAX(old->terms.base + old->total, old->sequence) : 0))
        return false;
    size_t start = entries->size;
    order_terms_write(entries, terms);
    number_write(entries, sequence_of(book, terms->key));
    number_write(entries, book->reset_end);
    entry_wrap(entries, start, ENTRY_BEGIN);
    return true;
}

/* One from before a reset may have a base whose offsets were given out since. */
static bool apply_begin(struct book *book, struct cursor *body)
{
    struct order_terms terms = order_terms_read(body);
    int64_t follows = number_read(body, NUMBER_MAX);
    int64_t reset_end = number_read(body, NUMBER_MAX);
    if (body->failed || follows != sequence_of(book, terms.key) || reset_end != book->reset_end)
        return !body->failed;
    return install(book, order_new(&terms));
}

static bool apply_cut(struct book *book, struct cursor *body)
{
    struct order *order = book_order(book, (uint64_t)cursor_int64(body));
    int64_t follows = number_read(body, NUMBER_MAX);
    if (!order || follows != order->sequence)
        return !body->failed;
    book->cuts++;
    return order_change(order, body);
}

/* The closed page that an entry is a copy of. NULL if it has been pruned or its order replaced. */
static struct page *page_named(const struct book *book, struct cursor *body, struct order **order)
{
    *order = book_order(book, (uint64_t)cursor_int64(body));
    int64_t base = number_read(body, NUMBER_MAX);
    int64_t number = number_read(body, NUMBER_MAX);
    if (body->failed || !*order || (*order)->terms.base != base)
        return NULL;
    int64_t index = number - (*order)->first_page;
    bool is_closed = index >= 0 && index < (int64_t)(*order)->pages.count - 1;
    return is_closed ? &(*order)->pages.items[index] : NULL;
}

static bool apply_page(struct book *book, struct cursor *body, int64_t position)
{
    struct order *order;
    struct page *page = page_named(book, body, &order);
    return page ? order_page_read(order, page, body, position) : !body->failed;
}

void book_write_reset(struct buffer *entries)
{
    entry_wrap(entries, entries->size, ENTRY_RESET);
}

static void stop_seeking(struct book *book)
{
    book->is_seeking = false;
    buffer_deinit(&book->heads);
}

static bool keep_head(struct book *book, const struct cursor *body)
{
    size_t start = book->heads.size;
    buffer_put(&book->heads, cursor_rest(body));
    entry_wrap(&book->heads, start, ENTRY_HEAD);
    return !book->heads.failed;
}

static bool open_checkpoint(struct book *book, struct cursor *seal)
{
    int64_t as_of = number_read(seal, book->position);
    int64_t order_count = number_read(seal, NUMBER_MAX);
    int64_t reset_end = number_read(seal, NUMBER_MAX);
    if (seal->failed || as_of < book->start)
        return !seal->failed;

    struct cursor heads = cursor_over(buffer_slice(&book->heads));
    for (struct entry head; entry_read(&heads, &head);) {
        if (number_read(&head.body, NUMBER_MAX) != as_of ||
            install(book, order_head_read(&head.body)))
            continue;
        if (head.body.failed)
            cursor_fail(seal);
        return false;
    }
    if ((int64_t)book->orders.count != order_count)
        cursor_fail(seal);
    stop_seeking(book);
    book->reset_end = reset_end;
    book->seal_end = book->position;
    book->position = as_of;
    return !seal->failed;
}

static bool apply_entry(struct book *book, struct entry *entry, int64_t position)
{
    switch (entry->kind) {
    case ENTRY_BEGIN:
        return book->is_seeking || apply_begin(book, &entry->body);
    case ENTRY_CUT:
        return apply_cut(book, &entry->body);
    case ENTRY_PAGE:
        return apply_page(book, &entry->body, position);
    case ENTRY_HEAD:
        return !book->is_seeking || keep_head(book, &entry->body);
    case ENTRY_SEAL:
        book->sealed_bytes = book_live_bytes(book);
        book->unsealed_bytes = 0;
        return !book->is_seeking || open_checkpoint(book, &entry->body);
    case ENTRY_RESET:
        forget_orders(book);
        stop_seeking(book);
        book->reset_end = book->position;
        return true;
    }
    cursor_fail(&entry->body);
    return false;
}

static bool has_every_page(const struct book *book)
{
    size_t at = 0;
    for (const struct order *order; (order = map_next(&book->orders, &at));)
        FOR_EACH(page, order->pages)
            if (!page->taken)
                return false;
    return true;
}

bool book_apply(struct book *book, const struct stored_block *block, struct error *error)
{
    struct cursor entries;
    if (!block_open(block->bytes, &entries, error))
        return false;
    bool was_whole = book_is_whole(book);
    book->position = block->next_position;
    book->unsealed_bytes += (int64_t)block->stored_bytes;
    /* After going back, the rest of this block waits for its turn. */
    for (struct entry entry;
         book->position == block->next_position && entry_read(&entries, &entry);)
        if (!apply_entry(book, &entry, block->position))
            return entry.body.failed ? error_set(error, "an entry of kind %d is wrong", entry.kind)
                                     : error_set(error, "out of memory");
    if (entries.failed)
        return error_set(error, "a block does not divide into entries");
    if (!was_whole && book_is_whole(book) && !has_every_page(book))
        return error_set(error, "a checkpoint lacks a page");
    return true;
}

static enum lookup find_runs(const struct book *book, const struct buffer *cached,
                             const struct page *page, struct slice *runs)
{
    struct cursor entries = cursor_over(buffer_slice(cached));
    for (struct entry entry; entry_read(&entries, &entry);) {
        struct order *order;
        if (entry.kind == ENTRY_PAGE && page_named(book, &entry.body, &order) == page) {
            *runs = order_page_runs(&entry.body);
            return LOOKUP_DONE;
        }
    }
    return LOOKUP_FAILED;
}

enum lookup book_page_runs(struct book *book, const struct order *order, const struct page *page,
                           struct slice *runs)
{
    if (page->position < 0) {
        *runs =
            page->runs ? (struct slice){page->runs, page->size} : buffer_slice(&order->open_runs);
        return LOOKUP_DONE;
    }
    for (struct cached_block *cached = book->cache; cached < book->cache + BOOK_CACHED_BLOCKS;
         cached++) {
        if (cached->used && cached->position == page->position) {
            cached->used = ++book->uses;
            return find_runs(book, &cached->bytes, page, runs);
        }
    }
    book->wanted = page->position;
    return LOOKUP_WANTS_BLOCK;
}

bool book_supply(struct book *book, const struct stored_block *block, struct error *error)
{
    struct cursor entries;
    if (!block_open(block->bytes, &entries, error))
        return false;
    struct cached_block *oldest = book->cache;
    for (size_t i = 1; i < BOOK_CACHED_BLOCKS; i++)
        if (book->cache[i].used < oldest->used)
            oldest = &book->cache[i];
    buffer_clear(&oldest->bytes);
    buffer_put(&oldest->bytes, cursor_rest(&entries));
    oldest->position = block->position;
    oldest->used = oldest->bytes.failed ? 0 : ++book->uses;
    return !oldest->bytes.failed || error_set(error, "out of memory");
}

#include "routes/order/order.h"

#include "routes/order/pages.h"

#include <stdlib.h>

#define CLOCK_START_MS INT64_C(1735689600000) /* 2025-01-01 */

int64_t offset_clock(int64_t wall_ms)
{
    return MAX(wall_ms - CLOCK_START_MS, 0) * CLOCK_OFFSETS_PER_MS;
}

struct order *order_new(const struct order_terms *terms)
{
    struct order *order = calloc(1, sizeof *order);
    if (!order)
        return NULL;
    order->terms = *terms;
    order->sequence = terms->base;
    if (pages_open(order))
        return order;
    order_free(order);
    return NULL;
}

void order_free(struct order *order)
{
    if (!order)
        return;
    pages_drop(order, order->pages.count);
    free(order->pages.items);
    for (int32_t i = 0; i < order->members.count; i++)
        free(order->members.items[i]);
    free((void *)order->members.items);
    map_deinit(&order->newest);
    buffer_deinit(&order->open_runs);
    free(order->counts);
    free(order);
}

struct member *order_member(const struct order *order, const struct source_id *source)
{
    return map_get(&order->newest, source_id_slice(source));
}

int64_t page_point(const struct page *page)
{
    int64_t point = 0;
    for (int32_t i = 0; i < page->width; i++)
        point += page->taken[i];
    return point;
}

int64_t order_page_start(const struct order *order, const struct page *page, int32_t partition)
{
    int64_t offset = order->terms.base;
    if (page->starts)
        return offset + page->starts[partition];
    for (int32_t i = 0; i < page->width; i++)
        if (member_feeds(order, order->members.items[i], partition))
            offset += page->taken[i];
    return offset;
}

int64_t order_start(const struct order *order, int32_t partition)
{
    return order_page_start(order, &order->pages.items[0], partition);
}

int64_t order_end(const struct order *order, int32_t partition)
{
    return order->terms.base + order->counts[partition];
}

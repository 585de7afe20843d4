#include "proxy/layout/merged/follow/follow.h"
#include "proxy/plans/transformer.h"
#include "routes/table/table.h"

#include <stdlib.h>

bool follower_init(struct follower *follower, struct merge_commons *commons, struct loop *loop,
                   struct table *table)
{
    const struct services *services = commons->services;
    *follower = (struct follower){
        .commons = commons,
        .loop = loop,
        .transformer = transformer_new(services->plans, services->activity, services->log),
        .table = table_retain(table),
        .table_ms = clock_wall_ms()};
    client_init(&follower->client, services->cluster);
    notifier_init(&follower->work);
    notifier_init(&follower->guard.closing);
    return follower->transformer != NULL;
}

void follower_deinit(struct follower *follower)
{
    FOR_EACH(each, follower->topics) {
        struct followed *topic = *each;
        inputs_free(topic);
        free(topic->trouble);
        free(topic->keeping.trouble);
        free(topic->log_starts);
        free(topic);
    }
    free((void *)follower->topics.items);
    map_deinit(&follower->topics_by_name);
    notifier_deinit(&follower->work);
    notifier_deinit(&follower->guard.closing);
    client_deinit(&follower->client);
    transformer_free(follower->transformer);
    table_release(follower->table);
}

void follower_add(struct follower *follower, struct merged_topic *shared)
{
    struct slice name = slice_of(shared->name);
    if (map_get(&follower->topics_by_name, name))
        return;
    void *items =
        reallocarray((void *)follower->topics.items, follower->topics.count + 1, sizeof items);
    if (!items)
        return;
    follower->topics.items = items;
    struct followed *topic = malloc(sizeof *topic);
    if (!topic)
        return;
    *topic = (struct followed){.follower = follower, .shared = shared, .expiry_clock = 1};
    if (map_put(&follower->topics_by_name, name, topic) &&
        task_start(follower->loop, placer_main, topic)) {
        follower->topics.items[follower->topics.count++] = topic;
        return;
    }
    map_remove(&follower->topics_by_name, name);
    free(topic);
}

void follower_see_ledger(void *context, const struct order_set *orders)
{
    const struct follower *follower = context;
    FOR_EACH(topic, follower->topics) {
        const struct order *order = order_set_find(orders, (*topic)->shared->key);
        if (order && order->sequence == (*topic)->sequence)
            continue;
        topic_note_ends((*topic)->shared, order);
        followed_wake(*topic);
    }
}

const struct order *followed_order(const struct followed *topic)
{
    const struct ledger *ledger = topic->follower->commons->ledger;
    const struct order_set *orders = ledger && topic->snapshot ? ledger_orders(ledger) : NULL;
    const struct order *order = orders ? order_set_find(orders, topic->shared->key) : NULL;
    bool serves = order && order->terms.base != topic->shared->disowned_base &&
                  order_fit(order, &topic->needs) == FIT_SERVES;
    return serves ? order : NULL;
}

void followed_wake(const struct followed *topic)
{
    if (topic->placer)
        task_wake(topic->placer);
}

void followed_note(struct followed *topic, char **trouble, const char *cause)
{
    if (cause)
        log_warning(topic->shared->log, "%s: %s", topic->shared->name, cause);
    if (text_equal(*trouble, cause))
        return;
    free(*trouble);
    *trouble = cause ? strdup(cause) : NULL;
    topic->has_news = true;
    followed_wake(topic);
}

#include "routes/cuts/lanes.h"

static void spell_key(const struct table *table, const struct route *route, struct buffer *text)
{
    bool is_labelled = route->origins.count > 0;
    buffer_printf(text, " label %s", is_labelled ? route->origins.items->labels.items->name : "");
    if (route->key.format == FORMAT_AVRO && table->registry.context)
        buffer_printf(text, " context %s", table->registry.context);
    struct sql_reads reads = {0};
    for (; route; route = route->parent) {
        buffer_printf(text, " key %d %d ", route->key.format, route->shape);
        sql_print_list(text, route->key.select);
        if (reads.value)
            sql_print_list(text, route->value.select);
        FOR_EACH(item, route->key.select)
            sql_note_reads(*item, &reads);
    }
}

/* Ledgers hold this hash: a change in how it is spelt makes every consumer replay. */
bool order_shape(const struct table *table, const struct virtual_topic *topic, uint64_t *shape)
{
    struct buffer text = {0};
    buffer_printf(&text, "%s %d", is_hashed(topic) ? "hash" : "merge", topic->partition_count);
    if (is_hashed(topic))
        spell_key(table, topic->route, &text);
    *shape = slice_hash(buffer_slice(&text));
    bool ok = !text.failed;
    buffer_deinit(&text);
    return ok;
}

#include "routes/select/side.h"

#include "routes/avro/derive.h"
#include "routes/avro/read.h"
#include "routes/select/ksql.h"
#include "routes/sql/cast.h"

#include <strings.h>

struct sql_reads side_reads(const struct route *route, enum select_side which)
{
    struct sql_list items = columns_route_side(route, which)->select;
    struct sql_reads reads = {0};
    bool has_star = !items.count;
    FOR_EACH(item, items) {
        sql_note_reads(*item, &reads);
        has_star |= (*item)->kind == SQL_STAR && !(*item)->operands.count;
    }
    reads.key |= has_star && which == SELECT_KEY;
    reads.value |= has_star && which == SELECT_VALUE;
    return reads;
}

/* What ksqlDB's shape is applied to without a select: `*`, and in a key the origin's label. */
static struct sql_list default_items(struct columns *columns, enum select_side which)
{
    struct {
        struct sql_node nodes[2];
        struct sql_node *items[2];
    } *list = sql_bind_memory(&columns->binder, NULL, sizeof *list);
    if (!list)
        return (struct sql_list){0};
    const struct origin *origin = columns->source.origin;
    bool has_label = which == SELECT_KEY && origin && !columns->source.route->parent;
    list->nodes[0].kind = SQL_STAR;
    list->nodes[1].kind = SQL_LABEL;
    list->nodes[1].text = has_label ? origin->labels.items[0].name : NULL;
    list->items[0] = &list->nodes[0];
    list->items[1] = &list->nodes[1];
    return (struct sql_list){list->items, 1 + (size_t)has_label};
}

/* Sinks take a record named Envelope for a change event, so a flattened one must not be. */
static const char *short_name(const struct columns *columns, const struct side *side,
                              const struct output *root)
{
    const struct schema *source = columns->source.schemas[SELECT_VALUE];
    if (side->which == SELECT_KEY)
        return "Key";
    if (source && source->name && strcmp(schema_short_name(source), "Envelope") == 0)
        FOR_EACH(part, root->parts)
            if (part->name && strcasecmp(part->name, "after") == 0)
                return "Envelope";
    return "Value";
}

static bool compile_avro(struct columns *columns, struct side *side, struct output *root)
{
    struct arena *arena = columns->binder.arena;
    const char *topic = columns->source.topic;
    side->schema = output_avro_schema(columns, root,
                                      derive_name(arena, topic, short_name(columns, side, root)));
    if (!side->schema || !side->is_ksql)
        return side->schema;
    /* The bytes of a record of one field are that field's. */
    bool is_unwrapped = side->which == SELECT_KEY && side->schema->members.count == 1;
    side->before_ksql = is_unwrapped ? side->schema->members.items[0].type : side->schema;
    struct error error;
    side->schema =
        ksql_schema(arena, side->before_ksql, ksql_record_name(arena, topic, side->which), &error);
    return side->schema || sql_bind_fail(&columns->binder, NULL, "%s", error.text);
}

static bool compile_text(struct columns *columns, struct output *root)
{
    struct output *only = root->parts.items;
    if (root->parts.count != 1 || only->kind != OUTPUT_VALUE ||
        only->expr->type.kind == SQL_TYPE_COMPOUND)
        return sql_bind_fail(&columns->binder,
                             root->parts.count ? only[root->parts.count - 1].node : NULL,
                             "the format string holds one plain value: join the parts with CONCAT, "
                             "or use another format");
    if (only->expr->type.kind != SQL_TYPE_BYTES)
        only->expr =
            sql_converted(&columns->binder, only->expr, (struct sql_type){.kind = SQL_TYPE_STRING});
    return only->expr;
}

static bool is_always_null(const struct columns *columns, const struct side *side)
{
    const struct route *route = columns->source.route;
    struct sql_reads reads = side_reads(route, side->which);
    bool lacks_key = route->key.format == FORMAT_AVRO && !columns->source.schemas[SELECT_KEY];
    bool lacks_value = route->value.format == FORMAT_AVRO && !columns->source.schemas[SELECT_VALUE];
    if (columns->has_no_schemas)
        return false;
    return side->which == SELECT_KEY ? (lacks_key && reads.key) || (lacks_value && reads.value)
                                     : lacks_value;
}

bool side_compile(struct columns *columns, enum select_side which, struct side *side)
{
    const struct route *route = columns->source.route;
    const struct route_side *wanted = columns_route_side(route, which);
    *side = (struct side){.which = which,
                          .format = wanted->format,
                          .is_ksql = route->shape == SHAPE_KSQL && wanted->format <= FORMAT_JSON,
                          .reads_key = side_reads(route, which).key};
    side->is_written = wanted->select.count || side->is_ksql;
    if (!side->is_written || is_always_null(columns, side))
        return true;
    struct sql_list items = wanted->select.count ? wanted->select : default_items(columns, which);
    struct output *root = output_new(columns, which, items);
    side->output = root;
    if (!root)
        return false;
    if (side->format == FORMAT_AVRO)
        return compile_avro(columns, side, root);
    return side->format == FORMAT_JSON ? output_json_check(columns, root)
                                       : compile_text(columns, root);
}

static struct slice write_avro(const struct side *side, struct reading *reading,
                               struct buffer buffers[2])
{
    output_avro_write(side->output, reading, &buffers[0]);
    if (!side->is_ksql)
        return buffer_slice(&buffers[0]);
    if (!ksql_write(side->before_ksql, buffer_slice(&buffers[0]), &reading->run, &buffers[1]))
        return SLICE_NULL;
    struct cursor body = cursor_over(buffer_slice(&buffers[1]));
    return side->schema->kind == SCHEMA_BYTES ? avro_read_bytes(&body) : cursor_rest(&body);
}

static struct slice unwrap_single(struct slice object)
{
    struct json_walk walk = json_walk_over(reading_span(object));
    struct json_span name;
    struct json_span only;
    struct json_span second;
    if (!json_walk_member(&walk, &name, &only) || json_walk_member(&walk, &name, &second))
        return object;
    return only.kind == JSON_KIND_NULL ? SLICE_NULL : only.text;
}

static struct slice write_json(const struct side *side, struct reading *reading,
                               struct buffer buffers[2])
{
    output_json_write(side->output, side->is_ksql, reading, &buffers[0]);
    struct slice payload = buffer_slice(&buffers[0]);
    if (buffers[0].failed)
        return payload;
    if (side->is_ksql)
        return side->which == SELECT_KEY ? unwrap_single(payload) : payload;
    /* A key that was null follows the value. */
    bool has_source = reading->bodies[side->which].data;
    if (has_source ? !reading_is_wrapped(reading, side->which)
                   : reading->wrappers[SELECT_VALUE].schema.kind != JSON_KIND_OBJECT)
        return payload;
    output_connect_wrap(side->output, payload, reading, &buffers[1]);
    return buffer_slice(&buffers[1]);
}

struct slice side_write(const struct side *side, struct reading *reading, struct buffer buffers[2])
{
    bool lacks_key = !reading->bodies[SELECT_KEY].data;
    if (!side->output || (side->which == SELECT_KEY && side->reads_key && lacks_key))
        return SLICE_NULL;
    if (side->format == FORMAT_AVRO)
        return write_avro(side, reading, buffers);
    if (side->format == FORMAT_JSON)
        return write_json(side, reading, buffers);
    struct sql_value text;
    if (!sql_evaluate(side->output->parts.items[0].expr, &reading->run, &text) ||
        text.kind == SQL_TYPE_NULL)
        return SLICE_NULL;
    buffer_put(&buffers[0], text.bytes);
    return buffer_slice(&buffers[0]);
}

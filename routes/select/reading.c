/* Finds the columns' values in one record. */
#include "routes/avro/read.h"
#include "routes/select/columns.h"
#include "routes/select/types.h"
#include "routes/sql/cast.h"
#include "routes/text/characters.h"

#include <strings.h>

static const char *const NOT_AVRO[] = {"the key does not fit its Avro schema",
                                       "the value does not fit its Avro schema"};

bool reading_start(struct reading *reading, const struct select_record *record,
                   size_t container_count)
{
    sql_run_start(&reading->run, record->timestamp_ms);
    for (size_t side = 0; side < SELECT_SIDES; side++) {
        reading->bodies[side] = record->bodies[side];
        reading->wrappers[side] = (struct connect_wrapper){0};
    }
    reading->cells = ARENA_NEW(&reading->run.arena, struct slice *, container_count);
    return reading->cells;
}

struct json_span reading_span(struct slice encoding)
{
    static const char FIRSTS[] = "nft0\"[{"; /* in the order of enum json_kind */
    if (!encoding.size)
        return (struct json_span){0};
    const char *first = strchr(FIRSTS, encoding.data[0]);
    return (struct json_span){first ? JSON_KIND_NULL + (first - FIRSTS) : JSON_KIND_NUMBER,
                              encoding};
}

struct slice reading_text(struct reading *reading, struct json_span string)
{
    struct sql_run *run = &reading->run;
    if (!memchr(string.text.data, '\\', string.text.size))
        return (struct slice){string.text.data + 1, string.text.size - 2};
    json_span_unescape(string, &run->text);
    struct sql_value value;
    return sql_finish_string(run, &value) ? value.bytes : slice_of("");
}

static struct slice scan_json(struct reading *reading, enum select_side side)
{
    struct connect_wrapper *wrapper = &reading->wrappers[side];
    struct json_span whole;
    if (wrapper->payload.kind || reading->run.fault)
        return wrapper->payload.text;
    if (!json_scan(reading->bodies[side], &whole, &reading->error)) {
        error_wrap(&reading->error, side == SELECT_KEY ? "key" : "value");
        reading->run.fault = reading->error.text;
    } else if (!connect_wrapper_read(whole, wrapper)) {
        *wrapper = (struct connect_wrapper){.payload = whole};
    }
    return wrapper->payload.text;
}

bool reading_is_wrapped(struct reading *reading, enum select_side side)
{
    return reading->bodies[side].data && scan_json(reading, side).data &&
           reading->wrappers[side].schema.kind == JSON_KIND_OBJECT;
}

static struct slice whole_avro(struct reading *reading, const struct column *side)
{
    struct slice body = reading->bodies[side->index];
    if (side->field.type->kind == SCHEMA_BYTES) {
        struct sql_value with_length;
        types_write_bytes(&reading->run.text, body);
        return sql_finish_string(&reading->run, &with_length) ? with_length.bytes : SLICE_NULL;
    }
    struct cursor cursor = cursor_over(body);
    struct slice encoding = avro_skip_value(&cursor, side->field.type);
    if (!cursor.failed)
        return encoding;
    reading->run.fault = NOT_AVRO[side->index];
    return SLICE_NULL;
}

static void locate_members(const struct container *container, struct slice object,
                           struct reading *reading, struct slice *cells)
{
    bool *is_exact = ARENA_NEW(&reading->run.arena, bool, container->cell_count);
    struct json_walk walk = json_walk_over(reading_span(object));
    struct json_span name;
    struct json_span value;
    while (is_exact && object.data[0] == '{' && json_walk_member(&walk, &name, &value)) {
        struct slice text = reading_text(reading, name);
        for (size_t i = 0; i < container->cell_count; i++) {
            struct slice wanted = container->names.items[i];
            if (!equal_in_any_case(wanted, text))
                continue;
            bool same = slice_equal(wanted, text);
            if (same || !is_exact[i])
                cells[i] = value.text;
            is_exact[i] |= same;
        }
    }
}

static struct slice contents(const struct sql_expr *of, struct reading *reading)
{
    const struct column *column = column_of(of);
    /* Evaluating a whole side would step over all its fields. */
    if (column && !column->within && column->field.type && column->field.type == of->declared)
        return reading->bodies[column->index];
    if (column && column->format == FORMAT_JSON)
        return column_encoding(column, reading);
    struct sql_value value;
    return sql_evaluate(of, &reading->run, &value) ? value.encoding : SLICE_NULL;
}

static struct slice *open_container(const struct container *container, struct reading *reading)
{
    struct slice *cells = ARENA_NEW(&reading->run.arena, struct slice, container->cell_count);
    struct slice bytes = cells ? contents(container->of, reading) : SLICE_NULL;
    if (bytes.data && container->record) {
        struct cursor cursor = cursor_over(bytes);
        avro_locate(&cursor, container->record, container->cell_count, cells);
        if (cursor.failed) {
            /* Only a whole side can be bad: any part of it has been stepped over before. */
            reading->run.fault = NOT_AVRO[bytes.data != reading->bodies[SELECT_KEY].data];
            memset(cells, 0, container->cell_count * sizeof *cells);
        }
    } else if (bytes.data) {
        locate_members(container, bytes, reading, cells);
    }
    return reading->cells[container->id] = cells;
}

struct slice column_encoding(const struct column *column, struct reading *reading)
{
    if (column->within) {
        struct slice *cells = reading->cells[column->within->id];
        if (!cells && !(cells = open_container(column->within, reading)))
            return SLICE_NULL;
        return cells[column->index];
    }
    if (!reading->bodies[column->index].data)
        return SLICE_NULL;
    if (column->format == FORMAT_AVRO)
        return whole_avro(reading, column);
    return column->format == FORMAT_JSON ? scan_json(reading, (enum select_side)column->index)
                                         : reading->bodies[column->index];
}

static bool read_avro(const struct column *column, struct slice encoding, struct sql_run *run,
                      struct sql_value *result)
{
    struct cursor cursor = cursor_over(encoding);
    if (avro_read_branch(&cursor, column->field.type)->kind == SCHEMA_NULL)
        return sql_give_null(result);
    if (column->expr.declared != column->field.type)
        encoding = cursor_rest(&cursor);
    bool fits = types_read(&cursor, column->expr.declared, column->expr.type, run, result);
    if (cursor.failed)
        run->fault = "a column does not fit its Avro schema";
    result->encoding = encoding;
    return fits && !cursor.failed;
}

static bool read_json(struct json_span span, struct reading *reading, struct sql_value *result)
{
    if (span.kind == JSON_KIND_NULL)
        return sql_give_null(result);
    if (span.kind == JSON_KIND_NUMBER) {
        if (!sql_parse_number(&reading->run, span.text, result))
            return false;
    } else if (span.kind == JSON_KIND_STRING) {
        sql_give_string(result, reading_text(reading, span));
    } else if (span.kind <= JSON_KIND_TRUE) {
        sql_give_boolean(result, span.kind == JSON_KIND_TRUE);
    } else {
        result->kind = SQL_TYPE_COMPOUND;
    }
    result->encoding = span.text;
    return true;
}

bool column_evaluate(const struct sql_expr *expr, struct sql_run *run, struct sql_value *result)
{
    const struct column *column = (const struct column *)expr;
    struct reading *reading = (struct reading *)run;
    struct slice encoding = column_encoding(column, reading);
    if (!encoding.data)
        return sql_give_null(result);
    if (column->format == FORMAT_AVRO)
        return read_avro(column, encoding, run, result);
    if (column->format == FORMAT_JSON)
        return read_json(reading_span(encoding), reading, result);
    *result = (struct sql_value){.kind = expr->type.kind, .bytes = encoding};
    return true;
}

/*
 * Puts the 30 columns of Debezium change events in another order, with a compiled plan and with
 * avro-c's resolver. Both must give the same bytes. Exits with 1 if the plan misses its goal.
 */
#include "routes/avro/plan.h"
#include "tests/unit/support/random_avro.h"

#include <avro.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
    COLUMNS = 30,
    EVENTS = 20000, /* too many for the branch predictor to learn */
    ROUNDS = 15,
    NULL_PERCENT = 20,
    GOAL_RATIO = 20,
};

struct workload {
    struct arena arena;
    const char *source_text;
    const char *target_text;
    struct slice events[EVENTS];
    size_t bytes;
};

/* The types of Oracle's columns, and the usual size of their values in bytes. */
static const struct {
    const char *type;
    unsigned least;
    unsigned most;
} column_kinds[] = {
    {"long", 3, 4},  {"string", 1, 1},  {"int", 1, 2}, {"string", 4, 12}, {"long", 6, 6},
    {"bytes", 2, 5}, {"string", 8, 40}, {"int", 2, 3}, {"long", 6, 6},    {"string", 2, 3},
};

static void need(bool ok, const char *cause)
{
    if (!ok) {
        fprintf(stderr, "reorder_benchmark: %s\n", cause);
        exit(2);
    }
}

/* Column `i * stride % COLUMNS` stands at place i: no two neighbours stay together unless it is 1.
 */
static const char *envelope_text(struct arena *arena, unsigned stride)
{
    struct buffer text = {0};
    buffer_printf(&text, "{\"type\":\"record\",\"name\":\"Envelope\",\"fields\":[{\"name\":"
                         "\"before\",\"type\":[\"null\",{\"type\":\"record\",\"name\":\"Value\","
                         "\"fields\":[");
    for (unsigned i = 0; i < COLUMNS; i++) {
        unsigned column = i * stride % COLUMNS;
        buffer_printf(&text, "%s{\"name\":\"C%u\",\"type\":[\"null\",\"%s\"]}", i ? "," : "",
                      column, column_kinds[column % COUNT_OF(column_kinds)].type);
    }
    buffer_printf(&text,
                  "]}]},{\"name\":\"after\",\"type\":[\"null\",\"Value\"]},{\"name\":"
                  "\"source\",\"type\":{\"type\":\"record\",\"name\":\"Source\",\"fields\":[");
    const char *const names[] = {"version", "connector", "name", "db", "schema", "table", "scn"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        buffer_printf(&text, "{\"name\":\"%s\",\"type\":\"string\"},", names[i]);
    buffer_printf(&text, "{\"name\":\"ts_ms\",\"type\":\"long\"}]}},{\"name\":\"op\",\"type\":"
                         "\"string\"},{\"name\":\"ts_ms\",\"type\":[\"null\",\"long\"]}]}");
    return (const char *)arena_adopt(arena, &text).data;
}

static void put_text(struct buffer *out, const char *text)
{
    buffer_varint(out, (int64_t)strlen(text));
    buffer_put(out, slice_of(text));
}

static void put_row(struct dice *dice, struct buffer *out)
{
    for (size_t i = 0; i < COLUMNS; i++) {
        bool is_null = dice_below(dice, 100) < NULL_PERCENT;
        buffer_varint(out, !is_null);
        if (is_null)
            continue;
        const char *type = column_kinds[i % COUNT_OF(column_kinds)].type;
        unsigned least = column_kinds[i % COUNT_OF(column_kinds)].least;
        unsigned most = column_kinds[i % COUNT_OF(column_kinds)].most;
        int size = (int)(least + dice_below(dice, most - least + 1));
        if (strcmp(type, "int") == 0 || strcmp(type, "long") == 0) {
            buffer_uvarint(out, (1ULL << (7 * size - 1)) + dice_below(dice, 64));
        } else {
            buffer_varint(out, size);
            buffer_printf(out, "%0*d", size, (int)dice_below(dice, 10));
        }
    }
}

/* One event in three is an insert, and the rest are updates. */
static void put_event(struct dice *dice, struct buffer *out)
{
    bool is_update = dice_below(dice, 3) != 0;
    buffer_varint(out, is_update);
    if (is_update)
        put_row(dice, out);
    buffer_varint(out, 1);
    put_row(dice, out);
    const char *const source[] = {"3.7.0.Final", "oracle", "oracle_source_xst_com_spr",
                                  "XST",         "ATDESS", "DESPACHO_OS",
                                  "176722560000"};
    for (size_t i = 0; i < COUNT_OF(source); i++)
        put_text(out, source[i]);
    buffer_varint(out, 1767225600000);
    put_text(out, is_update ? "u" : "c");
    buffer_varint(out, 1);
    buffer_varint(out, 1767225600000);
}

static void fill(struct workload *workload)
{
    workload->source_text = envelope_text(&workload->arena, 1);
    workload->target_text = envelope_text(&workload->arena, 7);
    struct dice dice = dice_new(1);
    struct buffer event = {0};
    for (size_t i = 0; i < EVENTS; i++) {
        buffer_clear(&event);
        put_event(&dice, &event);
        workload->events[i] = arena_copy(&workload->arena, buffer_slice(&event));
        workload->bytes += event.size;
    }
    need(!event.failed && !workload->arena.failed, "out of memory");
    buffer_deinit(&event);
}

static double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static double time_plan(struct workload *workload, struct buffer *out)
{
    struct error error;
    struct arena *arena = &workload->arena;
    struct avro_input input = {.schema = must_parse_schema(arena, workload->source_text)};
    const struct avro_plan *plan =
        avro_plan_compile(arena, &input, must_parse_schema(arena, workload->target_text), &error);
    need(plan, error.text);
    struct buffer scratch = {0};
    buffer_clear(out);
    double start = cpu_seconds();
    for (size_t i = 0; i < EVENTS; i++)
        need(avro_plan_run(plan, workload->events[i], &scratch, out, &error), error.text);
    double seconds = cpu_seconds() - start;
    buffer_deinit(&scratch);
    return seconds;
}

/* avro-c at its best: the resolver, the values, the reader and the writer are all reused. */
struct resolver {
    avro_value_t resolving;
    avro_value_t resolved;
    avro_reader_t reader;
    avro_writer_t writer;
};

static void resolver_init(struct resolver *resolver, const struct workload *workload)
{
    const char *texts[] = {workload->source_text, workload->target_text};
    avro_schema_t schemas[2];
    for (size_t i = 0; i < 2; i++)
        need(!avro_schema_from_json_length(texts[i], strlen(texts[i]), &schemas[i]), "bad schema");
    avro_value_iface_t *resolving = avro_resolved_writer_new(schemas[0], schemas[1]);
    avro_value_iface_t *resolved = avro_generic_class_from_schema(schemas[1]);
    need(resolving && resolved &&
             !avro_resolved_writer_new_value(resolving, &resolver->resolving) &&
             !avro_generic_value_new(resolved, &resolver->resolved),
         avro_strerror());
    avro_resolved_writer_set_dest(&resolver->resolving, &resolver->resolved);
    resolver->reader = avro_reader_memory(NULL, 0);
    resolver->writer = avro_writer_memory(NULL, 0);
}

static double time_resolver(struct resolver *resolver, const struct workload *workload,
                            struct buffer *out)
{
    buffer_clear(out);
    need(buffer_reserve(out, workload->bytes), "out of memory");
    avro_writer_memory_set_dest(resolver->writer, (char *)out->data, (int64_t)workload->bytes);
    double start = cpu_seconds();
    for (size_t i = 0; i < EVENTS; i++) {
        struct slice event = workload->events[i];
        avro_reader_memory_set_source(resolver->reader, (const char *)event.data,
                                      (int64_t)event.size);
        need(!avro_value_read(resolver->reader, &resolver->resolving) &&
                 !avro_value_write(resolver->writer, &resolver->resolved),
             "avro-c refused an event");
    }
    out->size = (size_t)avro_writer_tell(resolver->writer);
    return cpu_seconds() - start;
}

static int by_size(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *samples)
{
    qsort(samples, ROUNDS, sizeof *samples, by_size);
    return samples[ROUNDS / 2];
}

static void print_speed(const char *name, const struct workload *workload, double seconds)
{
    printf("%-16s %7.0f MB/s %7.0f ns a record\n", name, (double)workload->bytes / seconds / 1e6,
           seconds * 1e9 / EVENTS);
}

int main(void)
{
    static struct workload workload;
    static struct resolver resolver;
    static struct buffer ours;
    static struct buffer theirs;
    fill(&workload);
    resolver_init(&resolver, &workload);

    double plan_seconds[ROUNDS];
    double resolver_seconds[ROUNDS];
    double ratios[ROUNDS];
    for (size_t i = 0; i < ROUNDS; i++) {
        plan_seconds[i] = time_plan(&workload, &ours);
        resolver_seconds[i] = time_resolver(&resolver, &workload, &theirs);
        need(slice_equal(buffer_slice(&ours), buffer_slice(&theirs)), "the outputs differ");
        ratios[i] = resolver_seconds[i] / plan_seconds[i];
    }
    printf("%d columns, %zu bytes a record, %d%% nulls; medians of %d rounds\n", COLUMNS,
           workload.bytes / EVENTS, NULL_PERCENT, ROUNDS);
    print_speed("kfanin plan", &workload, median(plan_seconds));
    print_speed("avro-c resolver", &workload, median(resolver_seconds));
    double ratio = median(ratios);
    printf("ratio %.1f (from %.1f to %.1f); the goal is %d\n", ratio, ratios[0], ratios[ROUNDS - 1],
           GOAL_RATIO);
    return ratio < GOAL_RATIO;
}

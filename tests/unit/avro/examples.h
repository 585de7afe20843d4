/* What the example-based Avro tests share. Their JSON has ' for ". */
#pragma once

#include "routes/avro/schema.h"
#include "tests/unit/support/random_avro.h"

#include <stdlib.h>

#define RECORD(name, fields) "{'type':'record','name':'" name "','fields':[" fields "]}"
#define FIELD(name, type) "{'name':'" name "','type':" type "}"
#define EXAMPLE(test) cmocka_unit_test_setup_teardown(test, example_new, example_free)

struct example {
    struct arena arena;
    struct error error;
    struct buffer scratch;
    struct buffer out;
};

static inline int example_new(void **state)
{
    *state = calloc(1, sizeof(struct example));
    return !*state;
}

static inline int example_free(void **state)
{
    struct example *example = *state;
    arena_deinit(&example->arena);
    buffer_deinit(&example->scratch);
    buffer_deinit(&example->out);
    free(example);
    return 0;
}

static inline const char *json_of(struct example *example, const char *text)
{
    return double_quoted(&example->arena, text);
}

static inline const struct schema *parsed(struct example *example, const char *text)
{
    return must_parse_schema(&example->arena, json_of(example, text));
}

/* Takes the text that is in `out`. */
static inline const char *take_text(struct example *example)
{
    const char *text = single_quoted(&example->arena, buffer_slice(&example->out));
    buffer_clear(&example->out);
    return text;
}

static inline const char *written(struct example *example, const struct schema *schema)
{
    if (!schema || !schema_write(schema, &example->out, &example->error))
        fail_msg("%s", example->error.text);
    return take_text(example);
}

static inline void assert_error_says(const struct example *example, const char *words)
{
    assert_contains(example->error.text, words);
}

#include "tests/unit/support/avro_oracle.h"
#include "tests/unit/support/random_avro.h"
#include "tests/unit/support/reference_sql.h"
#include "tests/unit/support/selecting.h"

#include <math.h>
#include <stdlib.h>

static const char *row_schema(struct arena *arena)
{
    static const char *const TYPES[] = {
        "'boolean'", "'int'",
        "'long'",    "{'type':'bytes','logicalType':'decimal','precision':9,'scale':2}",
        "'double'",  "'string'"};
    const char *fields = "";
    for (int i = 0; i < REFERENCE_COLUMNS; i++)
        fields = arena_printf(arena,
                              i % 2 ? "%s%s{'name':'c%d','type':['null',%s]}"
                                    : "%s%s{'name':'c%d','type':[%s,'null']}",
                              fields, i ? "," : "", i, TYPES[i / 2]);
    return arena_printf(arena, "{'type':'record','name':'Row','fields':[%s]}", fields);
}

static const char *row_json(const struct reference_row *row)
{
    const char *members = "";
    for (int i = 0; i < REFERENCE_COLUMNS; i++) {
        bool quoted =
            i / 2 == REFERENCE_STRING || (i / 2 == REFERENCE_DECIMAL && !row->casts_columns);
        if (row->columns[i].outcome == REFERENCE_VALUE)
            members = arena_printf(row->arena, quoted ? "%s,'c%d':'%s'" : "%s,'c%d':%s", members, i,
                                   reference_text(row->arena, i / 2, row->columns[i]));
    }
    return arena_printf(row->arena, "{'other':0%s}", members);
}

/* The same expression with only the parentheses that the printer keeps. */
static const char *reprinted(struct arena *arena, const char *sql)
{
    struct sql_error error;
    struct buffer out = {0};
    const struct sql_node *tree = sql_parse_where(slice_of(sql), arena, &error);
    if (!tree)
        fail_msg("%s: %s", sql, error.cause.text);
    sql_print(&out, tree);
    const char *text = arena_text(arena, buffer_slice(&out));
    buffer_deinit(&out);
    return text;
}

static bool agrees(struct arena *arena, const char *outcome, enum reference_type type,
                   struct reference expected)
{
    if (expected.outcome != REFERENCE_VALUE)
        return strcmp(outcome, expected.outcome == REFERENCE_NULL ? "NULL -" : "dropped") == 0;
    if (type != REFERENCE_DOUBLE)
        return strcmp(outcome,
                      arena_printf(arena, "%s -", reference_text(arena, type, expected))) == 0;
    char *end;
    double real = strtod(outcome, &end);
    return strcmp(end, " -") == 0 &&
           (real == expected.real || (isnan(real) && isnan(expected.real)));
}

static void expressions_agree_with_the_reference(void **state)
{
    (void)state;
    struct dice dice = dice_new(1);
    size_t outcomes[REFERENCE_FAILURE + 1] = {0};
    for (int round = 0; round < 4000; round++) {
        struct arena arena = {0};
        struct reference_row row = {&arena, &dice, .casts_columns = round % 3 == 0};
        reference_fill_row(&row);
        enum reference_type type = dice_below(&dice, 2) ? dice_below(&dice, REFERENCE_TYPES) : 0;
        struct reference expected = reference_expression(&row, type, 1 + round % 4);
        struct trial trial = {.where =
                                  arena_printf(&arena, "((%s) IS NULL) IS NOT NULL", expected.sql),
                              .key_select = reprinted(&arena, expected.sql),
                              .key_format = "string",
                              .value_schema = row.casts_columns ? NULL : row_schema(&arena)};
        if (!trial_compile(&trial))
            fail_msg("%s: %s", expected.sql, trial.error.text);
        const char *outcome = trial_run(&trial, NULL, row_json(&row));
        if (!agrees(&arena, outcome, type, expected))
            fail_msg("gave [%s] on %s: %s", outcome, row_json(&row), trial.key_select);
        outcomes[expected.outcome]++;
        trial_deinit(&trial);
        arena_deinit(&arena);
    }
    assert_true(outcomes[REFERENCE_VALUE] > 2000 && outcomes[REFERENCE_NULL] > 100 &&
                outcomes[REFERENCE_FAILURE] > 100);
}

enum {
    PATHS = 6,
    LONGEST_PATH = 4,
};

/* Field names, up to a NULL. */
struct path {
    const char *names[LONGEST_PATH + 1];
};

/* Often the next field of the top record, so that copies are merged. */
static const char *random_select(struct arena *arena, struct dice *dice, const struct schema *top,
                                 struct path paths[PATHS])
{
    const char *select = "$cod";
    size_t first = 0;
    for (size_t i = 0; i < PATHS; i++) {
        const struct schema *type = top;
        const char *text = "";
        first = (first + (dice_below(dice, 2) ? 1 : dice_below(dice, 20))) % top->members.count;
        for (size_t step = 0; step < LONGEST_PATH && type->kind == SCHEMA_RECORD &&
                              type->members.count && (!step || dice_below(dice, 4));
             step++) {
            const struct schema_member *field =
                &type->members.items[step ? dice_below(dice, type->members.count) : first];
            paths[i].names[step] = field->name;
            text = arena_printf(arena, "%s%s`%s`", text, step ? "->" : "", field->name);
            type = schema_required(field->type);
        }
        select = dice_below(dice, 4)
                     ? arena_printf(arena, "%s, %s AS p%zu", select, text, i)
                     : arena_printf(arena, "%s, COALESCE(%s, %s) AS p%zu", select, text, text, i);
    }
    return select;
}

/* Runs a random record, and decodes it and the result with avro-c. */
static void run_random(struct trial *trial, struct dice *dice, struct avro_oracle *oracles[2],
                       json_t *decoded[2])
{
    struct buffer body = {0};
    random_avro(dice, trial->source.schemas[SELECT_VALUE], &body);
    struct select_record record = {.bodies = {SLICE_NULL, buffer_slice(&body)}};
    decoded[0] = avro_oracle_decode(oracles[0], buffer_slice(&body), false);
    assert_int_equal(select_run(trial->plan, trial->scratch, &record, &trial->error), SELECT_KEEP);
    decoded[1] = avro_oracle_decode(oracles[1], record.bodies[SELECT_VALUE], false);

    /* Damaged bytes may give any verdict, but no access out of bounds. */
    if (body.size) {
        body.data[dice_below(dice, body.size)] = (uint8_t)dice_next(dice);
        body.size -= dice_below(dice, 2);
        record.bodies[SELECT_VALUE] = arena_copy(&trial->arena, buffer_slice(&body));
        assert_int_not_equal(select_run(trial->plan, trial->scratch, &record, &trial->error),
                             SELECT_NO_MEMORY);
    }
    buffer_deinit(&body);
}

static void check_records(struct trial *trial, struct dice *dice, const void *context,
                          void (*check)(json_t *source, json_t *result, const void *context))
{
    struct avro_oracle *oracles[] = {avro_oracle_new(trial->value_schema),
                                     avro_oracle_new(trial_schema(trial, SELECT_VALUE))};
    for (int record = 0; record < 10; record++) {
        json_t *decoded[2];
        run_random(trial, dice, oracles, decoded);
        check(decoded[0], decoded[1], context);
        json_decref(decoded[0]);
        json_decref(decoded[1]);
    }
    avro_oracle_free(oracles[0]);
    avro_oracle_free(oracles[1]);
}

static void check_paths(json_t *source, json_t *result, const void *context)
{
    const struct path *paths = context;
    for (size_t i = 0; i < PATHS; i++) {
        json_t *expected = source;
        for (const char *const *name = paths[i].names; *name && !json_is_null(expected); name++)
            expected = json_object_get(expected, *name);
        assert_true(
            json_equal(json_object_get(result, (char[]){'p', (char)('0' + i), 0}), expected));
    }
}

static void selected_columns_agree_with_avro_c(void **state)
{
    (void)state;
    struct dice dice = dice_new(2);
    for (int round = 0; round < 200; round++) {
        struct arena arena = {0};
        struct path paths[PATHS] = {0};
        struct trial trial = {.value_schema = random_schema_text(
                                  &arena, (struct random_schema){.shape = dice_next(&dice)})};
        trial.value_select =
            random_select(&arena, &dice, must_parse_schema(&arena, trial.value_schema), paths);
        trial_init(&trial);
        check_records(&trial, &dice, paths, check_paths);
        trial_deinit(&trial);
        arena_deinit(&arena);
    }
}

/* The values other than null, in order. A map's entries give theirs, without the keys. */
static void add_leaves(json_t *json, json_t *leaves)
{
    for (size_t i = 0; i < json_array_size(json); i++)
        add_leaves(json_array_get(json, i), leaves);
    for (void *at = json_object_iter(json); at; at = json_object_iter_next(json, at))
        if (strcmp(json_object_iter_key(at), "key") != 0)
            add_leaves(json_object_iter_value(at), leaves);
    if (!json_is_array(json) && !json_is_object(json) && !json_is_null(json))
        json_array_append(leaves, json);
}

static void check_leaves(json_t *source, json_t *result, const void *unused)
{
    (void)unused;
    json_t *leaves[] = {json_array(), json_array()};
    add_leaves(source, leaves[0]);
    add_leaves(result, leaves[1]);
    assert_true(json_equal(leaves[0], leaves[1]));
    json_decref(leaves[0]);
    json_decref(leaves[1]);
}

static void ksqldbs_shape_keeps_every_value(void **state)
{
    (void)state;
    struct dice dice = dice_new(3);
    int checked = 0;
    for (int round = 0; round < 200; round++) {
        struct arena arena = {0};
        struct trial trial = {.settings = ", shape: ksql",
                              .value_schema = random_schema_text(
                                  &arena, (struct random_schema){.shape = dice_next(&dice)})};
        if (trial_compile(&trial)) {
            check_records(&trial, &dice, NULL, check_leaves);
            checked++;
        } else if (!strstr(trial.error.text, "recursive")) {
            fail_msg("%s", trial.error.text);
        }
        trial_deinit(&trial);
        arena_deinit(&arena);
    }
    assert_true(checked > 50);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(expressions_agree_with_the_reference),
        cmocka_unit_test(selected_columns_agree_with_avro_c),
        cmocka_unit_test(ksqldbs_shape_keeps_every_value),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Damaged input, under the sanitizers. The importers' results are tested through the commands. */
#include "tests/unit/support/importing.h"
#include "tests/unit/support/unit.h"

static const char script[] =
    "DEFINE f = 'avro';\n"
    "CREATE STREAM a (k INT KEY, l INT KEY, r STRUCT<x INT>) WITH (kafka_topic='d_a.A.T',"
    " format='${f}');\n"
    "CREATE STREAM b (k INT KEY, l INT KEY, r STRUCT<x INT>) WITH (kafka_topic='d_b.B.T',"
    " format='avro');\n"
    "CREATE STREAM u WITH (partitions=2) AS SELECT k, l, r, 1 c FROM a WHERE r->x > 1;\n"
    "INSERT INTO u SELECT k, l, STRUCT(x := r->x) r, 2 c FROM b WHERE r->x > 2;\n"
    "CREATE STREAM v AS SELECT * FROM u PARTITION BY r->x, c;\n"
    "CREATE STREAM w AS SELECT r->*, a.* FROM a; DROP STREAM w;\n";

static const char connector[] = "transforms=r, s\ntransforms.s.type=Other\n"
                                "transforms.r.type=ByLogicalTableRouter\n"
                                "transforms.r.topic.regex=d_(.)\\\\.(?<s>.)\\\\.(.)\n"
                                "transforms.r.topic.replacement=v.$3\\u0041\n"
                                "transforms.r.key.field.regex=d_(?<c>.).*\n"
                                "transforms.r.key.field.replacement=${c}\\\n  $1\n";

/* Whatever is read gives a valid table, in which each item is refused or is in a route. */
static size_t count_routes(importer *run, const char *text)
{
    static const char *topics[] = {"d_a.A.T", "d_b.B.T", "d_b.B.U", "other"};
    struct import import = {0};
    if (run == import_debezium_text)
        import.topics = (struct text_list){topics, COUNT_OF(topics)};
    struct buffer out = {0};
    struct error error;
    size_t routes = 0;
    if (run(&import, slice_of(text))) {
        if (!import_write_table(&import, "base", slice_of(import_default_base), &out, &error))
            fail_msg("%s, from: %s", error.text, text);
        assert_true(import_is_accounted_for(&import));
        routes = import.routes.count;
    }
    buffer_deinit(&out);
    import_deinit(&import);
    return routes;
}

/* Overwrites a few bytes with others of the same text, or cuts it short. */
static void damage(importer *run, const char *text)
{
    assert_int_equal(count_routes(run, text), 2);
    struct dice dice = dice_new(1);
    size_t size = strlen(text);
    for (int round = 0; round < 600; round++) {
        char damaged[sizeof script + sizeof connector] = "";
        memcpy(damaged, text, size + 1);
        size_t length = 1 + dice_below(&dice, 4);
        memcpy(damaged + dice_below(&dice, size - length), text + dice_below(&dice, size - length),
               length);
        if (round % 5 == 0)
            damaged[dice_below(&dice, size)] = '\0';
        count_routes(run, damaged);
    }
}

static void damaged_scripts(void **state)
{
    (void)state;
    damage(import_ksql_text, script);
}

static void damaged_connectors(void **state)
{
    (void)state;
    damage(import_debezium_text, connector);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(damaged_scripts),
        cmocka_unit_test(damaged_connectors),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

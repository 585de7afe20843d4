#include "routes/text/grid.h"
#include "tests/unit/support/unit.h"

static void a_grid_aligns_characters_and_drops_empty_columns(void **state)
{
    (void)state;
    const struct grid_column columns[] = {{"A", "a"}, {"NONE", "x"}, {"B", "b"}, {"C", "c"}, {0}};
    json_t *rows = json_loads("[{\"a\":\"ação\",\"c\":[1,true]},{\"a\":\"\\n\",\"b\":2}]", 0, NULL);
    struct buffer out = {0};
    grid_print(&out, columns, rows);
    assert_string_equal((const char *)out.data, "A     B  C\nação  -  1, yes\n\\x0a  2\n\n");
    buffer_deinit(&out);
    json_decref(rows);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_grid_aligns_characters_and_drops_empty_columns),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

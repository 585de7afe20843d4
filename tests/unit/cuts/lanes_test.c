#include "tests/unit/support/tables.h"
#include "tests/unit/support/unit.h"

#include "routes/cuts/lanes.h"

#define ROUTE(settings) TABLE_HEAD "routes:\n- {topic: v, source: \"db_{empresa}\", " settings "}\n"
#define MERGE "layout: merge, partitions: 3"
#define HASH "layout: hash, partitions: 3"

static uint64_t shape_of(const char *yaml)
{
    struct catalog *catalog = catalog_of(yaml, "db_spr:1", NULL);
    uint64_t shape;
    assert_true(order_shape(catalog->table, catalog_virtual(catalog, slice_of("v")), &shape));
    catalog_release(catalog);
    return shape;
}

/* If this fails, an upgrade would make every consumer of a merged topic replay. */
static void shapes_are_spelt_as_ledgers_have_them(void **state)
{
    (void)state;
    assert_int_equal(shape_of(ROUTE(MERGE)), slice_hash(slice_of("merge 3")));
    assert_int_equal(shape_of(ROUTE(HASH ", key: {select: \"AFTER->ID AS ID\"}")),
                     slice_hash(slice_of("hash 3 label empresa key 0 0 AFTER->ID AS ID")));
}

static void what_moves_records_between_partitions_changes_the_shape(void **state)
{
    (void)state;
    const uint64_t shapes[] = {
        shape_of(ROUTE(MERGE)),
        shape_of(ROUTE("layout: merge, partitions: 4")),
        shape_of(ROUTE(HASH)),
        shape_of(ROUTE(HASH ", key: {format: string}")),
        shape_of(ROUTE(HASH ", key: {select: \"KEY->ID AS ID\"}")),
        shape_of(ROUTE(HASH ", key: {select: \"KEY->ID AS ID\"}, shape: ksql")),
    };
    for (size_t i = 0; i < COUNT_OF(shapes); i++)
        for (size_t j = 0; j < i; j++)
            assert_int_not_equal(shapes[i], shapes[j]);
}

static void nothing_else_does(void **state)
{
    (void)state;
    assert_int_equal(shape_of(ROUTE(MERGE ", slots: 9, key: {format: string}, where: A = 1")),
                     shape_of(ROUTE(MERGE)));
    assert_int_equal(shape_of(ROUTE(HASH ", slots: 9, key: {select: \"KEY -> ID   as ID\"}")),
                     shape_of(ROUTE(HASH ", key: {select: \"KEY->ID AS ID\"}")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shapes_are_spelt_as_ledgers_have_them),
        cmocka_unit_test(what_moves_records_between_partitions_changes_the_shape),
        cmocka_unit_test(nothing_else_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

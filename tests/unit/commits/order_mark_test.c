#include "tests/unit/support/unit.h"

#include "routes/commits/order_mark.h"

static void assert_put(const char *note, struct order_mark mark, size_t max_bytes,
                       const char *expected)
{
    struct buffer text = {0};
    order_mark_put(&text, slice_of(note), &mark, max_bytes);
    buffer_int8(&text, 0);
    assert_string_equal((const char *)text.data, expected);
    buffer_deinit(&text);
}

static void a_mark_replaces_its_own_order_s_and_comes_first(void **state)
{
    (void)state;
    assert_put("kfanin-ledger:1: 8,2,100,1 7,2,200,5 7,3,100,4", (struct order_mark){7, 2, 100, 9},
               4096, "kfanin-ledger:1: 7,2,100,9 8,2,100,1 7,2,200,5");
}

static void the_oldest_marks_make_room(void **state)
{
    (void)state;
    const char *fitting = "kfanin-ledger:1: 1,0,1,1 2,0,1,1";
    assert_put("kfanin-ledger:1: 2,0,1,1 3,0,1,1", (struct order_mark){1, 0, 1, 1}, strlen(fitting),
               fitting);
}

static void text_that_is_no_mark_is_dropped(void **state)
{
    (void)state;
    struct order_mark mark = {1, 0, 1, 1};
    assert_put("kfanin-ledger:1: x 2,0,1  2,0,1,1,1 2,0,-1,1 2,0,1,9223372036854775807 3,0,1,1",
               mark, 4096, "kfanin-ledger:1: 1,0,1,1 3,0,1,1");
    assert_put("someone else's 3,0,1,1", mark, 4096, "kfanin-ledger:1: 1,0,1,1");
}

static void orders_collide_once_the_lower_reaches_the_higher(void **state)
{
    (void)state;
    struct order_mark lower = {7, 2, 1000000, 500000 - GUESS_MAX_OFFSETS - 1};
    struct order_mark higher = {7, 2, 1500000, 9000000};
    assert_false(order_marks_collide(&lower, &higher));
    lower.total++;
    assert_true(order_marks_collide(&lower, &higher));

    lower.total = 500000;
    assert_false(order_marks_collide(&higher, &lower));
    lower.total++;
    assert_true(order_marks_collide(&higher, &lower));
}

static void other_topics_and_addresses_never_collide(void **state)
{
    (void)state;
    struct order_mark own = {7, 2, 1000, 5000};
    assert_true(order_marks_collide(&own, &(struct order_mark){7, 2, 2000, 1}));
    assert_false(order_marks_collide(&own, &(struct order_mark){8, 2, 2000, 1}));
    assert_false(order_marks_collide(&own, &(struct order_mark){7, 3, 2000, 1}));
    assert_false(order_marks_collide(&own, &(struct order_mark){7, 2, 1000, 6000}));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_mark_replaces_its_own_order_s_and_comes_first),
        cmocka_unit_test(the_oldest_marks_make_room),
        cmocka_unit_test(text_that_is_no_mark_is_dropped),
        cmocka_unit_test(orders_collide_once_the_lower_reaches_the_higher),
        cmocka_unit_test(other_topics_and_addresses_never_collide),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

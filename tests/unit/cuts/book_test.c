/* Races too narrow for the model test to meet. */
#include "tests/unit/support/unit.h"

#include "tests/unit/support/cuts.h"

static void apply(struct book *book, const struct buffer *entries)
{
    struct buffer block = {0};
    struct stored_block stored = {book->position, book->position + 1, 0,
                                  block_of(buffer_slice(entries), &block)};
    struct error error;
    assert_true(book_apply(book, &stored, &error));
    buffer_deinit(&block);
}

static void a_beginning_that_arrives_after_a_reset_cant_bring_its_old_base_back(void **state)
{
    (void)state;
    struct book *book = book_new(0);
    struct buffer begin = {0};
    struct buffer reset = {0};
    turns_write(book, 0, &begin);
    book_write_reset(&reset);

    apply(book, &begin);
    assert_non_null(book_order(book, TURNS_KEY));
    apply(book, &reset);
    apply(book, &begin);
    assert_null(book_order(book, TURNS_KEY));

    buffer_deinit(&begin);
    buffer_deinit(&reset);
    book_free(book);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_beginning_that_arrives_after_a_reset_cant_bring_its_old_base_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

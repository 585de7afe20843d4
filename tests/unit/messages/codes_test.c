#include "protocol/messages/codes.h"
#include "tests/unit/support/unit.h"

static void an_error_is_described_by_its_number_and_any_name(void **state)
{
    (void)state;
    assert_string_equal(kafka_error_describe(74).text, "error 74 (FENCED_LEADER_EPOCH)");
    assert_string_equal(kafka_error_describe(-1).text, "error -1 (UNKNOWN_SERVER_ERROR)");
    assert_string_equal(kafka_error_describe(30000).text, "error 30000");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_error_is_described_by_its_number_and_any_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

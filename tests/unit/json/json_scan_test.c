#include "routes/json/scan.h"
#include "tests/unit/support/unit.h"

#include <jansson.h>

static bool scans(const char *text)
{
    struct json_span value;
    struct error error;
    return json_scan(slice_of(text), &value, &error);
}

static void only_valid_json_scans(void **state)
{
    (void)state;
    const char *valid[] = {
        "0",   "-0.5e+10", " [ ] ", "{}", "\xef\xbb\xbf{\"a\" : [1, null]}\r\n", "\"\\u00e9\\n\"",
        "true"};
    const char *invalid[] = {"",     " ",          "01",    "1.",      "-",           "+1",
                             "[1,]", "{\"a\":1,}", "{a:1}", "\"\\x\"", "\"\\u12g4\"", "\"a\nb\"",
                             "\"a",  "nul",        "1 2",   "[1}",     "NaN"};
    for (size_t i = 0; i < COUNT_OF(valid); i++)
        assert_true(scans(valid[i]));
    for (size_t i = 0; i < COUNT_OF(invalid); i++)
        if (scans(invalid[i]))
            fail_msg("accepted %s", invalid[i]);
}

static void nesting_has_a_limit(void **state)
{
    (void)state;
    char text[2 * (JSON_SCAN_MAX_DEPTH + 1) + 1] = {0};
    memset(text, '[', JSON_SCAN_MAX_DEPTH + 1);
    memset(text + JSON_SCAN_MAX_DEPTH + 1, ']', JSON_SCAN_MAX_DEPTH + 1);
    struct json_span value;
    struct error error;
    assert_false(json_scan(slice_of(text), &value, &error));
    assert_contains(error.text, "more than 128 deep");
    assert_true(json_scan((struct slice){(uint8_t *)text + 1, sizeof text - 3}, &value, &error));
}

static void the_scanner_agrees_with_jansson_on_mangled_text(void **state)
{
    (void)state;
    static const char sample[] =
        "{\"a\":[1,-2.5,{\"b\":null}],\"c\\n\":\"x\\u0041\\\"\", \"d\":[true,false,[]]}";
    static const char alphabet[] = "{}[]\",:\\ 0123.-+tfnu\n";
    struct dice dice = dice_new(1);
    int accepted = 0;
    for (int round = 0; round < 20000; round++) {
        char text[sizeof sample];
        memcpy(text, sample, sizeof text);
        for (uint64_t changes = 1 + dice_below(&dice, 2); changes > 0; changes--)
            text[dice_below(&dice, sizeof text - 1)] =
                alphabet[dice_below(&dice, sizeof alphabet - 1)];
        json_t *theirs = json_loads(text, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
        if (scans(text) != (theirs != NULL))
            fail_msg("disagreed on %s", text);
        accepted += theirs != NULL;
        json_decref(theirs);
    }
    assert_in_range(accepted, 500, 19500);
}

static void strings_are_escaped_and_unescaped(void **state)
{
    (void)state;
    struct json_span value;
    struct error error;
    struct buffer out = {0};
    assert_true(
        json_scan(slice_of("\"a\\u00e7\\u20ac\\ud83d\\ude00\\ud83d\\t\\/\""), &value, &error));
    json_span_unescape(value, &out);
    assert_true(slice_is(buffer_slice(&out), "aç€😀\xef\xbf\xbd\t/"));
    assert_true(json_span_is(value, buffer_slice(&out)));
    assert_false(json_span_is(value, slice_of("aç")));

    buffer_clear(&out);
    json_write_string(&out, slice_of("a\"b\\\n\x01/ç"));
    assert_true(slice_is(buffer_slice(&out), "\"a\\\"b\\\\\\n\\u0001/ç\""));
    buffer_deinit(&out);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_valid_json_scans),
        cmocka_unit_test(nesting_has_a_limit),
        cmocka_unit_test(the_scanner_agrees_with_jansson_on_mangled_text),
        cmocka_unit_test(strings_are_escaped_and_unescaped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

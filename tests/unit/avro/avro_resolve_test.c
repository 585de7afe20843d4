/* Which schemas can read which. */
#include "routes/avro/resolve.h"
#include "tests/unit/avro/examples.h"

#define ROW(fields) RECORD("R", fields)
#define LIST_OF_TYPE(type) ROW("{'name':'v','type':'" type "'},{'name':'next','type':['null','R']}")

static void follows_avros_rules(void **state)
{
    const struct {
        const char *reader, *writer;
        bool can_read;
    } cases[] = {
        {"'double'", "'int'", true},
        {"'int'", "'long'", false},
        {"'string'", "'bytes'", true},
        {"'int'", "'boolean'", false},
        {"['null','long']", "'int'", true},
        {"'int'", "['null','int']", false},
        {"{'type':'array','items':'int'}", "{'type':'array','items':'long'}", false},
        {ROW(""), ROW("{'name':'a','type':'int'}"), true},
        {ROW("{'name':'a','type':'int'}"), ROW(""), false},
        {ROW("{'name':'a','type':'int','default':0}"), ROW(""), true},
        {ROW("{'name':'a','type':'int','aliases':['b']}"), ROW("{'name':'b','type':'int'}"), true},
        {ROW(""), "{'type':'record','name':'Other','fields':[]}", false},
        {LIST_OF_TYPE("long"), LIST_OF_TYPE("int"), true},
        {LIST_OF_TYPE("int"), LIST_OF_TYPE("long"), false},
        {"{'type':'enum','name':'E','symbols':['A']}", "{'type':'enum','name':'E','symbols':['B']}",
         false},
        {"{'type':'enum','name':'E','symbols':['A'],'default':'A'}",
         "{'type':'enum','name':'E','symbols':['B']}", true},
        {"{'type':'fixed','name':'F','size':2}", "{'type':'fixed','name':'F','size':3}", false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        bool can_read;
        struct error error;
        assert_true(schema_can_read(*state, parsed(*state, cases[i].reader),
                                    parsed(*state, cases[i].writer), &can_read, &error));
        if (can_read != cases[i].can_read)
            fail_msg("%s reading %s", cases[i].reader, cases[i].writer);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {EXAMPLE(follows_avros_rules)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

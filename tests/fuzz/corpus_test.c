/* A corpus file has one input on each line, with %XX for a byte, and comments that start with #. */
#include "tests/fuzz/fuzz.h"
#include "tests/unit/support/unit.h"

#include <stdio.h>
#include <stdlib.h>

static struct slice unescape(char *line)
{
    size_t size = 0;
    for (const char *at = line; *at && *at != '\n'; size++) {
        bool is_escape = at[0] == '%' && at[1] && at[2];
        line[size] = (char)(is_escape ? strtol((char[]){at[1], at[2], 0}, NULL, 16) : *at);
        at += is_escape ? 3 : 1;
    }
    return (struct slice){(const uint8_t *)line, size};
}

static void replay(const struct fuzz_target *target)
{
    char path[100];
    snprintf(path, sizeof path, "tests/fuzz/corpus/%s.txt", target->name);
    FILE *file = fopen(path, "re");
    assert_non_null(file);
    char *line = NULL;
    size_t capacity = 0;
    int inputs = 0;
    for (int number = 1; getline(&line, &capacity, file) > 0; number++) {
        if (line[0] == '#')
            continue;
        print_message("%s:%d\n", path, number);
        fuzz_run(target, unescape(line));
        inputs++;
    }
    free(line);
    fclose(file);
    assert_true(inputs > 0);
}

static void every_target_passes_its_corpus(void **state)
{
    (void)state;
    for (const struct fuzz_target *target = fuzz_targets; target->name; target++)
        replay(target);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_target_passes_its_corpus)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

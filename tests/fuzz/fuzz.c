#include "tests/fuzz/fuzz.h"

#include "routes/json/scan.h"

#define SEPARATOR "~~"

const struct fuzz_target fuzz_targets[] = {
    {"messages", fuzz_messages}, {"batches", fuzz_batches},         {"avro", fuzz_avro},
    {"json", fuzz_json},         {"expressions", fuzz_expressions}, {"table", fuzz_table},
    {"groups", fuzz_groups},     {"ledger", fuzz_ledger},           {NULL, NULL},
};

void fuzz_run(const struct fuzz_target *target, struct slice input)
{
    struct arena arena = {0};
    target->run(fuzz_isolate(&arena, input), &arena);
    arena_deinit(&arena);
}

struct slice fuzz_isolate(struct arena *arena, struct slice bytes)
{
    uint8_t *copy = arena_alloc(arena, bytes.size, 1);
    assert(copy);
    struct cursor cursor = cursor_over(bytes);
    cursor_copy(&cursor, copy, bytes.size);
    return (struct slice){copy, bytes.size};
}

struct slice fuzz_part(struct arena *arena, struct slice *input)
{
    struct cursor cursor = cursor_over(*input);
    const uint8_t *end = memmem(cursor.at, input->size, SEPARATOR, strlen(SEPARATOR));
    struct slice part = cursor_take(&cursor, end ? (size_t)(end - cursor.at) : input->size);
    cursor_take(&cursor, strlen(SEPARATOR));
    *input = cursor_rest(&cursor);
    return fuzz_isolate(arena, part);
}

uint8_t fuzz_byte(struct slice *input)
{
    struct cursor cursor = cursor_over(*input);
    uint8_t byte = (uint8_t)cursor_int8(&cursor);
    *input = cursor_rest(&cursor);
    return byte;
}

bool fuzz_may_be_too_deep(struct slice json)
{
    size_t brackets = 0;
    for (size_t i = 0; i < json.size; i++)
        brackets += json.data[i] == '[' || json.data[i] == '{';
    return brackets > JSON_SCAN_MAX_DEPTH;
}

/* The linker puts this in place of text_read_file: every file holds its own path. */
bool read_no_file(const char *path, size_t limit, struct buffer *bytes,
                  struct error *error) __asm__("__wrap_text_read_file");

bool read_no_file(const char *path, size_t limit, struct buffer *bytes, struct error *error)
{
    buffer_put(bytes, slice_of(path));
    return bytes->size <= limit || error_set(error, "too large");
}

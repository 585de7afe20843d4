/*
 * A fuzz target takes any bytes, and aborts if a property does not hold. libFuzzer runs one through
 * fuzzer.c, and corpus_test.c replays corpus/NAME.txt through each.
 */
#pragma once

#include "protocol/base/arena.h"

#include <assert.h>

/* `arena` is freed after each input. */
typedef void fuzz_function(struct slice input, struct arena *arena);

fuzz_function fuzz_messages, fuzz_batches, fuzz_avro, fuzz_json, fuzz_expressions, fuzz_table,
    fuzz_groups, fuzz_ledger;

struct fuzz_target {
    const char *name;
    fuzz_function *run;
};

/* Ends with a NULL name. */
extern const struct fuzz_target fuzz_targets[];

void fuzz_run(const struct fuzz_target *target, struct slice input);

/* A copy with nothing after it, so that the sanitizer sees a read past its end. Never null. */
struct slice fuzz_isolate(struct arena *arena, struct slice bytes);
/* Takes what comes before the next "~~" off `*input`, isolated. */
struct slice fuzz_part(struct arena *arena, struct slice *input);
/* Takes the first byte off `*input`; 0 if there is none. */
uint8_t fuzz_byte(struct slice *input);

/* Whether it has enough brackets to be refused as JSON for its depth alone. */
bool fuzz_may_be_too_deep(struct slice json);

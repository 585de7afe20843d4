/* What every unit test includes: cmocka, helpers for texts, and a generator for property tests. */
#pragma once

#include "protocol/base/arena.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

void assert_contains(const char *text, const char *part);

/* Tests write JSON with ' for ". These copy a text from and to that form. Null gives NULL. */
const char *double_quoted(struct arena *arena, const char *text);
const char *single_quoted(struct arena *arena, struct slice text);

struct dice {
    uint64_t state;
};

/* The same numbers on every run, unless KFANIN_SEED is set to try others. */
struct dice dice_new(uint64_t stream);
uint64_t dice_next(struct dice *dice);
/* In [0, bound). */
uint64_t dice_below(struct dice *dice, uint64_t bound);

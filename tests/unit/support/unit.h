/* What every unit test includes: cmocka, and a seeded generator for property tests. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

struct dice {
    uint64_t state;
};

/* The same numbers on every run, unless KFANIN_SEED is set to try others. */
struct dice dice_new(uint64_t stream);
uint64_t dice_next(struct dice *dice);
/* In [0, bound). */
uint64_t dice_below(struct dice *dice, uint64_t bound);

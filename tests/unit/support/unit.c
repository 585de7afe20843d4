#include "tests/unit/support/unit.h"

#include <stdlib.h>

void assert_contains(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("\"%s\" is not in \"%s\"", part, text);
}

static const char *swap_quotes(struct arena *arena, struct slice text, char from, char to)
{
    char *copy = arena_text(arena, text);
    for (char *at = copy; at && (at = strchr(at, from));)
        *at = to;
    return copy;
}

const char *double_quoted(struct arena *arena, const char *text)
{
    return swap_quotes(arena, slice_of(text), '\'', '"');
}

const char *single_quoted(struct arena *arena, struct slice text)
{
    return swap_quotes(arena, text, '"', '\'');
}

struct dice dice_new(uint64_t stream)
{
    const char *seed = getenv("KFANIN_SEED");
    return (struct dice){stream * 1000003 + (seed ? strtoull(seed, NULL, 10) << 32 : 0)};
}

/* SplitMix64. */
uint64_t dice_next(struct dice *dice)
{
    uint64_t value = dice->state += 0x9e3779b97f4a7c15U;
    value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9U;
    value = (value ^ (value >> 27)) * 0x94d049bb133111ebU;
    return value ^ (value >> 31);
}

uint64_t dice_below(struct dice *dice, uint64_t bound)
{
    return dice_next(dice) % bound;
}

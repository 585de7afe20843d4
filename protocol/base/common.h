/* The few macros that every layer uses. */
#pragma once

#define MUST_USE __attribute__((warn_unused_result))
#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* These evaluate their arguments twice. */
#ifndef MIN
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#endif

/* A list is any struct with `items` and `count`. `item` points at each element in turn. */
#define FOR_EACH(item, list)                               \
    for (__typeof__((list).items + 0) item = (list).items; \
         item && item < (list).items + (list).count; item++)

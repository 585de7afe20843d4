#pragma once

#include <stdint.h>

#define NO_DEADLINE INT64_MAX

/* Monotonic time, in which all deadlines are given. */
int64_t clock_ms(void);
int64_t clock_ns(void);
/* Milliseconds since 1970. */
int64_t clock_wall_ms(void);

/* A function with a stack of its own, which can pause. Tasks are built on it: see task.h. */
#pragma once

#include "protocol/base/common.h"

#include <stdbool.h>
#include <stddef.h>

struct fiber;

/* The stack is address space: only the pages that are touched take memory. */
MUST_USE struct fiber *fiber_new(size_t stack_bytes, void (*main)(void *), void *argument);
void fiber_free(struct fiber *fiber);
/* Runs the fiber until it suspends (true) or its function returns (false). */
bool fiber_resume(struct fiber *fiber);
/* Called from inside the fiber. */
void fiber_suspend(struct fiber *fiber);

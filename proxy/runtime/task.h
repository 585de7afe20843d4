/*
 * Tasks let code that waits be written as a straight line. Each has its own stack and belongs to
 * one libevent loop, hence to one thread. It runs until it waits; then the loop runs other work.
 * Only functions that take a `struct task *` can wait, so everything else is atomic with respect
 * to the thread's other tasks. Never wait while holding a mutex.
 *
 * Wake-ups may be spurious: always wait in a loop that tests the condition.
 */
#pragma once

#include "protocol/base/error.h"
#include "proxy/runtime/clock.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>

struct event_base;
struct loop;
struct task;

/* Recursion inside a task needs a stated depth limit that fits in this. */
enum {
    TASK_STACK_BYTES = 1024 * 1024
};

MUST_USE struct loop *loop_new(struct error *error);
/* Cancels the tasks that remain, and runs them to their end. */
void loop_free(struct loop *loop);
struct event_base *loop_base(const struct loop *loop);
/* Returns after loop_stop, once every task has been cancelled and has ended. */
void loop_run(struct loop *loop);
/* May be called from any thread. */
void loop_stop(struct loop *loop);

typedef void task_main(struct task *task, void *argument);

/*
 * May be called from any thread. The task first runs from the loop, and is freed when `main`
 * returns. `main` always runs, if only to find itself cancelled. False when out of memory.
 */
MUST_USE bool task_start(struct loop *loop, task_main *main, void *argument);
/* Starts a task on this one's loop, and waits for the memory. False if this one is cancelled. */
MUST_USE bool task_start_beside(struct task *task, task_main *main, void *argument);
struct loop *task_loop(const struct task *task);

/* Waits for task_wake or the deadline. False if that had passed, or the task is cancelled. */
bool task_wait(struct task *task, int64_t deadline_ms);
/* False if the task is cancelled. */
bool task_sleep_until(struct task *task, int64_t deadline_ms);
/* Lets the loop poll its sockets and run its other work. False if the task is cancelled. */
bool task_yield(struct task *task);
/* May be called from any thread, by a caller who knows that the task has not ended. */
void task_wake(struct task *task);
/* From the task's own thread. This wait and every later one fail at once. */
void task_cancel(struct task *task);
/* A call that the task runs by task_run_blocking may ask too. */
bool task_cancelled(const struct task *task);
/*
 * Runs a call that blocks, such as getaddrinfo or fsync, on a thread of its own, and waits for it
 * even if the task is cancelled. False, with the call not made, if no thread could be started.
 */
MUST_USE bool task_run_blocking(struct task *task, void (*function)(void *), void *argument);
/*
 * Runs `main` in this task and in up to `helpers` further ones, and waits for them all even if the
 * task is cancelled.
 */
void task_run_together(struct task *task, size_t helpers, task_main *main, void *argument);

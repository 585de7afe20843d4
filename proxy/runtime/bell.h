/*
 * A bell wakes tasks on any thread when something has changed. To miss no ring, listen first:
 *
 *     struct bell_listener listener;
 *     bell_listen(bell, &listener, task);
 *     while (!condition() && task_wait(task, deadline_ms)) {}
 *     bell_leave(bell, &listener);
 */
#pragma once

#include "proxy/runtime/task.h"

struct bell_listener {
    struct task *task;
    atomic_bool rung; /* for a task that has no other condition to test; it may clear this */
    struct bell_listener *previous, *next;
};

struct bell {
    pthread_mutex_t mutex;
    struct bell_listener *listeners;
};

void bell_init(struct bell *bell);
void bell_deinit(struct bell *bell);
void bell_listen(struct bell *bell, struct bell_listener *listener, struct task *task);
void bell_leave(struct bell *bell, struct bell_listener *listener);
void bell_ring(struct bell *bell);

/* Waits for one ring, or less, with `mutex` let go. False as task_wait is. */
bool bell_wait_unlocked(struct bell *bell, pthread_mutex_t *mutex, struct task *task,
                        int64_t deadline_ms);

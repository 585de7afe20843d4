/* Event loops on threads of their own. */
#pragma once

#include "proxy/runtime/task.h"

struct loop_thread {
    struct loop *loop;
    pthread_t thread;
    bool is_running;
};

/* `name` shows in top and perf. Deinit a zeroed or half-started one too. */
MUST_USE bool loop_thread_init(struct loop_thread *thread, const char *name, struct error *error);
/* Returns once every task has ended. The loop itself lasts until deinit. */
void loop_thread_stop(struct loop_thread *thread);
void loop_thread_deinit(struct loop_thread *thread);

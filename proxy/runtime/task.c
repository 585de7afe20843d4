#include "proxy/runtime/task.h"

#include <event2/event.h>
#include <event2/thread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "proxy/runtime/fiber.h"

enum {
    START_RETRY_MS = 200
};

struct task {
    struct loop *loop;
    struct fiber *fiber;
    struct event *resume; /* both the wake-up and the timer */
    task_main *main;
    void *argument;
    atomic_bool cancelled;
    bool is_timer_due; /* at the last resumption */
    LIST_ENTRY(task) siblings;
};

struct loop {
    struct event_base *base;
    struct event *stop;
    bool stopping;
    pthread_mutex_t mutex; /* guards `tasks`, to which any thread may add */
    LIST_HEAD(, task) tasks;
};

static void on_stop(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct loop *loop = argument;
    loop->stopping = true;
    event_base_loopbreak(loop->base);
}

static void enable_threads(void)
{
    evthread_use_pthreads();
}

struct loop *loop_new(struct error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, enable_threads);

    struct loop *loop = calloc(1, sizeof *loop);
    if (loop) {
        pthread_mutex_init(&loop->mutex, NULL);
        loop->base = event_base_new();
        loop->stop = loop->base ? event_new(loop->base, -1, 0, on_stop, loop) : NULL;
    }
    if (!loop || !loop->stop) {
        loop_free(loop);
        error_set(error, "cannot create an event loop: out of memory or file descriptors");
        return NULL;
    }
    return loop;
}

/* False when none is left. */
static bool cancel_tasks(struct loop *loop)
{
    pthread_mutex_lock(&loop->mutex);
    bool any = !LIST_EMPTY(&loop->tasks);
    for (struct task *task = LIST_FIRST(&loop->tasks); task; task = LIST_NEXT(task, siblings)) {
        if (!task->cancelled)
            task_cancel(task);
    }
    pthread_mutex_unlock(&loop->mutex);
    return any;
}

static void finish_tasks(struct loop *loop)
{
    loop->stopping = true;
    while (cancel_tasks(loop))
        event_base_loop(loop->base, EVLOOP_ONCE | EVLOOP_NO_EXIT_ON_EMPTY);
}

void loop_free(struct loop *loop)
{
    if (!loop)
        return;
    finish_tasks(loop);
    if (loop->stop)
        event_free(loop->stop);
    if (loop->base)
        event_base_free(loop->base);
    pthread_mutex_destroy(&loop->mutex);
    free(loop);
}

struct event_base *loop_base(const struct loop *loop)
{
    return loop->base;
}

void loop_run(struct loop *loop)
{
    event_base_loop(loop->base, EVLOOP_NO_EXIT_ON_EMPTY);
    finish_tasks(loop);
}

void loop_stop(struct loop *loop)
{
    event_active(loop->stop, EV_READ, 0);
}

static void task_free(struct task *task)
{
    if (task->resume)
        event_free(task->resume);
    fiber_free(task->fiber);
    free(task);
}

static void run_main(void *argument)
{
    struct task *task = argument;
    task->main(task, task->argument);
}

static void on_resume(evutil_socket_t fd, short what, void *argument)
{
    (void)fd;
    struct task *task = argument;
    task->is_timer_due = (what & EV_TIMEOUT) != 0;
    if (task->loop->stopping)
        task->cancelled = true;
    if (fiber_resume(task->fiber))
        return;
    pthread_mutex_lock(&task->loop->mutex);
    LIST_REMOVE(task, siblings);
    pthread_mutex_unlock(&task->loop->mutex);
    task_free(task);
}

bool task_start(struct loop *loop, task_main *main, void *argument)
{
    struct task *task = calloc(1, sizeof *task);
    if (!task)
        return false;
    *task = (struct task){.loop = loop, .main = main, .argument = argument};
    task->fiber = fiber_new(TASK_STACK_BYTES, run_main, task);
    task->resume = event_new(loop->base, -1, 0, on_resume, task);
    if (!task->fiber || !task->resume) {
        task_free(task);
        return false;
    }
    pthread_mutex_lock(&loop->mutex);
    LIST_INSERT_HEAD(&loop->tasks, task, siblings);
    task_wake(task);
    pthread_mutex_unlock(&loop->mutex);
    return true;
}

bool task_start_beside(struct task *task, task_main *main, void *argument)
{
    while (!task_start(task->loop, main, argument))
        if (!task_sleep_until(task, clock_ms() + START_RETRY_MS))
            return false;
    return true;
}

struct loop *task_loop(const struct task *task)
{
    return task->loop;
}

static void suspend_for(struct task *task, int64_t timeout_ms)
{
    struct timeval timeout = {timeout_ms / 1000, (timeout_ms % 1000) * 1000};
    event_add(task->resume, &timeout);
    fiber_suspend(task->fiber);
    event_del(task->resume);
}

bool task_wait(struct task *task, int64_t deadline_ms)
{
    if (task->cancelled)
        return false;
    if (deadline_ms == NO_DEADLINE) {
        fiber_suspend(task->fiber);
        return !task->cancelled;
    }
    int64_t left_ms = deadline_ms - clock_ms();
    if (left_ms <= 0)
        return false;
    suspend_for(task, left_ms);
    /* True even at the deadline, so that the caller tests its condition one last time. */
    return !task->cancelled;
}

bool task_sleep_until(struct task *task, int64_t deadline_ms)
{
    while (task_wait(task, deadline_ms)) {
    }
    return !task->cancelled;
}

bool task_yield(struct task *task)
{
    /* The loop polls its sockets before it fires a timer, but not before a wake-up. */
    task->is_timer_due = false;
    while (!task->cancelled && !task->is_timer_due)
        suspend_for(task, 0);
    return !task->cancelled;
}

void task_wake(struct task *task)
{
    event_active(task->resume, EV_READ, 0);
}

void task_cancel(struct task *task)
{
    task->cancelled = true;
    task_wake(task);
}

bool task_cancelled(const struct task *task)
{
    return task->cancelled;
}

struct blocking_call {
    struct task *task;
    void (*function)(void *);
    void *argument;
    atomic_bool done;
};

static void *run_blocking_call(void *argument)
{
    struct blocking_call *call = argument;
    call->function(call->argument);
    call->done = true;
    task_wake(call->task); /* the task joins this thread, so it has not ended */
    return NULL;
}

bool task_run_blocking(struct task *task, void (*function)(void *), void *argument)
{
    struct blocking_call call = {task, function, argument, false};
    pthread_t thread;
    if (pthread_create(&thread, NULL, run_blocking_call, &call) != 0)
        return false;
    while (!call.done)
        fiber_suspend(task->fiber);
    pthread_join(thread, NULL);
    return true;
}

struct team {
    struct task *leader;
    task_main *main;
    void *argument;
    size_t running;
};

static void run_helper(struct task *task, void *argument)
{
    struct team *team = argument;
    team->main(task, team->argument);
    team->running--;
    task_wake(team->leader);
}

void task_run_together(struct task *task, size_t helpers, task_main *main, void *argument)
{
    struct team team = {task, main, argument, 0};
    while (team.running < helpers && task_start(task->loop, run_helper, &team))
        team.running++;
    main(task, argument);
    while (team.running > 0)
        fiber_suspend(task->fiber);
}

#include "proxy/runtime/bell.h"

#include <assert.h>

void bell_init(struct bell *bell)
{
    pthread_mutex_init(&bell->mutex, NULL);
    bell->listeners = NULL;
}

void bell_deinit(struct bell *bell)
{
    assert(!bell->listeners);
    pthread_mutex_destroy(&bell->mutex);
}

void bell_listen(struct bell *bell, struct bell_listener *listener, struct task *task)
{
    pthread_mutex_lock(&bell->mutex);
    *listener = (struct bell_listener){.task = task, .next = bell->listeners};
    if (bell->listeners)
        bell->listeners->previous = listener;
    bell->listeners = listener;
    pthread_mutex_unlock(&bell->mutex);
}

void bell_leave(struct bell *bell, struct bell_listener *listener)
{
    pthread_mutex_lock(&bell->mutex);
    if (listener->next)
        listener->next->previous = listener->previous;
    *(listener->previous ? &listener->previous->next : &bell->listeners) = listener->next;
    pthread_mutex_unlock(&bell->mutex);
}

void bell_ring(struct bell *bell)
{
    pthread_mutex_lock(&bell->mutex);
    for (struct bell_listener *listener = bell->listeners; listener; listener = listener->next) {
        listener->rung = true;
        task_wake(listener->task);
    }
    pthread_mutex_unlock(&bell->mutex);
}

bool bell_wait_unlocked(struct bell *bell, pthread_mutex_t *mutex, struct task *task,
                        int64_t deadline_ms)
{
    struct bell_listener listener;
    bell_listen(bell, &listener, task);
    pthread_mutex_unlock(mutex);
    bool is_woken = task_wait(task, deadline_ms);
    bell_leave(bell, &listener);
    pthread_mutex_lock(mutex);
    return is_woken;
}

#include "proxy/server/threads.h"

#include <signal.h>
#include <string.h>

static void *run(void *loop)
{
    loop_run(loop);
    return NULL;
}

bool loop_thread_init(struct loop_thread *thread, const char *name, struct error *error)
{
    thread->loop = loop_new(error);
    if (!thread->loop)
        return false;
    /* Signals go to the main thread, so they interrupt no other's system calls. */
    sigset_t handled;
    sigset_t before;
    sigemptyset(&handled);
    sigaddset(&handled, SIGTERM);
    sigaddset(&handled, SIGINT);
    sigaddset(&handled, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &handled, &before);
    int cause = pthread_create(&thread->thread, NULL, run, thread->loop);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (cause != 0)
        return error_set(error, "cannot start a thread: %s", strerror(cause));
    pthread_setname_np(thread->thread, name);
    thread->is_running = true;
    return true;
}

void loop_thread_stop(struct loop_thread *thread)
{
    if (!thread->is_running)
        return;
    loop_stop(thread->loop);
    pthread_join(thread->thread, NULL);
    thread->is_running = false;
}

void loop_thread_deinit(struct loop_thread *thread)
{
    loop_thread_stop(thread);
    loop_free(thread->loop);
    thread->loop = NULL;
}

#include "proxy/commands/on_cluster.h"

#include <signal.h>

enum {
    FIRST_LOOK_MS = 15000,
    FIRST_LOOK_TRIES = 3
};

struct run {
    struct cluster *cluster;
    struct cluster_work work;
    cluster_job *job;
    void *argument;
    struct error *error;
    bool ok;
};

static void run_job(struct task *task, void *argument)
{
    struct run *run = argument;
    struct cluster_work *work = &run->work;
    work->task = task;
    client_init(&work->client, run->cluster);
    int64_t deadline_ms = clock_ms() + FIRST_LOOK_MS;
    for (int tries = 0; !work->snapshot && tries < FIRST_LOOK_TRIES; tries++)
        work->snapshot = cluster_refresh(task, run->cluster, deadline_ms);
    if (work->snapshot)
        run->ok = run->job(work, run->argument, run->error);
    else if (!cluster_reachable(run->cluster, run->error))
        error_wrap(run->error, "can't list the cluster's topics");
    snapshot_release(work->snapshot);
    client_deinit(&work->client);
    loop_stop(task_loop(task));
}

bool command_on_cluster(struct table *table, cluster_job *job, void *argument, struct error *error)
{
    signal(SIGPIPE, SIG_IGN);
    error_set(error, "out of memory");
    struct run run = {.job = job, .argument = argument, .error = error};
    run.work.log = log_new(LOG_LEVEL_ERROR, false);
    struct loop *loop = run.work.log ? loop_new(error) : NULL;
    run.cluster = loop ? cluster_new(loop, run.work.log, table, NULL, NULL, error) : NULL;
    if (run.cluster && task_start(loop, run_job, &run))
        loop_run(loop);
    if (loop)
        loop_free(loop);
    cluster_free(run.cluster);
    if (run.work.log)
        log_free(run.work.log);
    return run.ok;
}

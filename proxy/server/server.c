#include "proxy/server/server.h"

#include "proxy/admin/admin.h"
#include "proxy/api/dispatch.h"
#include "proxy/groups/group_state.h"
#include "proxy/home/homes.h"
#include "proxy/layout/merged/merger.h"
#include "proxy/layout/stack/quiet.h"
#include "proxy/net/socket.h"
#include "proxy/net/tls.h"
#include "proxy/plans/transformer.h"
#include "proxy/server/reload.h"
#include "proxy/server/threads.h"
#include "proxy/session/budget.h"
#include "proxy/session/drain.h"
#include "proxy/watch/watch.h"

#include <event2/event.h>
#include <inttypes.h>
#include <malloc.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>

/* Fetch buffers of megabytes come and go all the time. Fresh pages would cost more than the work.
 */
enum {
    KEPT_BY_MALLOC_BYTES = 32 * 1024 * 1024,
    RETURN_MEMORY_EVERY_MS = 20000,
    WORKERS_PER_HEAP = 4,
};

static const int caught_signals[] = {SIGTERM, SIGINT, SIGHUP};

struct server {
    struct loop *loop;
    struct services services;
    struct loop_thread planning, merging;
    size_t worker_count;
    struct worker *workers;
    struct loop_thread *worker_threads;
    struct listeners *listeners;
    struct reloader reloader;
    struct drain drain;
    struct watch *watch;
    struct admin_port *admin;
    struct event *signals[COUNT_OF(caught_signals)];
};

static void prepare_process(size_t worker_count)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN); /* a limit on the size of files is then a full disk like any other */
    mallopt(M_MMAP_THRESHOLD, KEPT_BY_MALLOC_BYTES);
    mallopt(M_TRIM_THRESHOLD, KEPT_BY_MALLOC_BYTES);
    /* Cached records are freed by any thread, and each further heap would grow to the cache's size.
     */
    mallopt(M_ARENA_MAX, 1 + (int)worker_count / WORKERS_PER_HEAP);
    /* Each client takes two descriptors, and the usual soft limit is 1,024. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

/* By itself glibc gives back only the top of a heap, so a burst's memory would stay for good. */
static void return_free_memory(struct task *task, void *argument)
{
    (void)argument;
    while (task_sleep_until(task, clock_ms() + RETURN_MEMORY_EVERY_MS))
        malloc_trim(0);
}

static size_t count_workers(const struct listen *listen)
{
    cpu_set_t allowed;
    int processors = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
    return (size_t)(listen->threads ? listen->threads : MIN(processors, LISTEN_AUTO_THREADS_MAX));
}

static void on_snapshot(void *argument, const struct snapshot *snapshot)
{
    listeners_follow(((struct server *)argument)->listeners, snapshot);
}

static void stop_when_drained(struct task *task, void *argument)
{
    struct server *server = argument;
    merger_finish(server->services.merger, task);
    int64_t open = drain_wait(&server->drain, task);
    if (open && !task_cancelled(task))
        log_warning(server->services.log, "closing %" PRId64 " connections that are still busy",
                    open);
    loop_stop(server->loop);
}

/* A second signal to stop doesn't wait. */
static void stop(struct server *server, const char *signal_name)
{
    if (server->drain.began_ms || !task_start(server->loop, stop_when_drained, server)) {
        loop_stop(server->loop);
        return;
    }
    log_info(server->services.log, "stopping on %s: %" PRId64 " connections have %d s to finish",
             signal_name, (int64_t)server->drain.open, DRAIN_DEADLINE_MS / 1000);
    listeners_close(server->listeners);
    drain_begin(&server->drain);
}

static void on_signal(evutil_socket_t number, short what, void *argument)
{
    (void)what;
    struct server *server = argument;
    if (number == SIGHUP)
        reloader_request(&server->reloader);
    else
        stop(server, number == SIGTERM ? "SIGTERM" : "SIGINT");
}

static bool catch_signals(struct server *server, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(caught_signals); i++) {
        server->signals[i] =
            evsignal_new(loop_base(server->loop), caught_signals[i], on_signal, server);
        if (!server->signals[i] || event_add(server->signals[i], NULL) != 0)
            return error_set(error, "cannot catch signals");
    }
    return true;
}

static bool start_services(struct server *server, struct table *table, struct error *error)
{
    struct services *services = &server->services;
    services->drain = &server->drain;
    services->handlers = &kafka_handlers;
    services->activity = activity_new();
    services->batches = batch_cache_new(BATCH_CACHE_BYTES);
    services->groups = group_state_new();
    services->tails = quiet_tails_new();
    services->log = log_new((enum log_level)table->log.level, table->log.format == TABLE_LOG_JSON);
    services->budget = budget_new();
    services->tls = tls_context_new(TLS_FROM_CLIENTS);
    if (!services->activity || !services->batches || !services->groups || !services->tails ||
        !services->log || !services->budget || !services->tls)
        return error_set(error, "out of memory");
    if (!tls_check_table(table, services->log, error))
        return false;
    FOR_EACH(warning, table->warnings)
        log_warning(services->log, "%s", *warning);

    if (!loop_thread_init(&server->planning, "plans", error) ||
        !loop_thread_init(&server->merging, "merger", error))
        return false;
    services->cluster = cluster_new(server->loop, services->log, table, on_snapshot, server, error);
    if (services->cluster &&
        !(services->homes = homes_new(server->loop, services->cluster, services->log)))
        return error_set(error, "out of memory");
    if (services->cluster)
        services->plans = plan_store_new(server->planning.loop, services->log, error);
    if (services->plans)
        services->merger = merger_new(server->merging.loop, services, table, error);
    return services->merger != NULL;
}

static bool start_workers(struct server *server, size_t count, struct error *error)
{
    server->workers = calloc(count, sizeof *server->workers);
    server->worker_threads = calloc(count, sizeof *server->worker_threads);
    if (!server->workers || !server->worker_threads)
        return error_set(error, "out of memory");
    server->worker_count = count;
    for (size_t i = 0; i < count; i++) {
        if (!loop_thread_init(&server->worker_threads[i], "worker", error))
            return false;
        struct worker *worker = &server->workers[i];
        worker->services = &server->services;
        worker->loop = server->worker_threads[i].loop;
        client_init(&worker->client, server->services.cluster);
        worker->transformer = transformer_new(server->services.plans, server->services.activity,
                                              server->services.log);
        if (!worker->transformer)
            return error_set(error, "out of memory");
    }
    return true;
}

static void warn_of_local_name(struct log *log, const struct listen *listen)
{
    if (!listen->sni_host && socket_host_is_local(listen->advertised_host) &&
        !socket_host_is_local(listen->host))
        log_warning(log,
                    "listening on %s but advertising %s: clients on other hosts will dial "
                    "themselves. Set listen.advertised_host",
                    listen->host, listen->advertised_host);
}

static bool start(struct server *server, struct table *table, struct error *error)
{
    server->loop = loop_new(error);
    if (!server->loop || !start_services(server, table, error) || !catch_signals(server, error) ||
        !start_workers(server, count_workers(&table->listen), error))
        return false;
    server->listeners = listeners_new(server->loop, server->services.log, &table->listen,
                                      server->workers, server->worker_count, error);
    if (!server->listeners || !reloader_start(&server->reloader, server->loop, &server->services,
                                              server->listeners, error))
        return false;
    server->watch = watch_new(server->planning.loop, &server->services);
    if (!server->watch || !task_start(server->loop, return_free_memory, NULL))
        return error_set(error, "out of memory");
    warn_of_local_name(server->services.log, &table->listen);
    struct observed observed = {&server->services, server->listeners, &server->reloader.status,
                                server->watch, clock_wall_ms()};
    if (table->admin.port)
        server->admin = admin_port_new(server->loop, &table->admin, observed, error);
    return server->admin || !table->admin.port;
}

/* First every task ends, then what the tasks used is freed. It takes a half-started server too. */
static void dismantle(struct server *server)
{
    admin_port_free(server->admin);
    listeners_free(server->listeners);
    for (size_t i = 0; i < COUNT_OF(server->signals); i++) {
        if (server->signals[i])
            event_free(server->signals[i]);
    }
    for (size_t i = 0; i < server->worker_count; i++)
        loop_thread_stop(&server->worker_threads[i]);
    loop_thread_stop(&server->merging);
    loop_thread_stop(&server->planning);
    loop_free(server->loop);

    for (size_t i = 0; i < server->worker_count; i++) {
        client_deinit(&server->workers[i].client);
        transformer_free(server->workers[i].transformer);
        loop_thread_deinit(&server->worker_threads[i]);
    }
    watch_free(server->watch);
    merger_free(server->services.merger);
    loop_thread_deinit(&server->merging);
    loop_thread_deinit(&server->planning);
    plan_store_free(server->services.plans);
    activity_free(server->services.activity);
    batch_cache_free(server->services.batches);
    homes_free(server->services.homes);
    cluster_free(server->services.cluster);
    group_state_free(server->services.groups);
    quiet_tails_free(server->services.tails);
    budget_free(server->services.budget);
    tls_context_free(server->services.tls);
    log_free(server->services.log);
    free(server->workers);
    free(server->worker_threads);
}

bool server_run(struct table *table, struct error *error)
{
    prepare_process(count_workers(&table->listen));
    struct server server = {0};
    drain_init(&server.drain);
    bool started = start(&server, table, error);
    if (started)
        loop_run(server.loop);
    dismantle(&server);
    drain_deinit(&server.drain);
    return started;
}

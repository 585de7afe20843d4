#include "proxy/layout/ledger/ledger.h"

#include "proxy/runtime/notifier.h"
#include "routes/order/checkpoint.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    RETRY_MS = 200,
    REOPEN_RETRY_MS = 1000,
    STEP_TIMEOUT_MS = 15000,
    CATCH_UP_INTERVAL_MS = 50,
    COMPACT_CHECK_MS = 1000,
    COMPACT_RETRY_MS = 30000,
};

struct ledger {
    struct log *log;
    struct store *store;
    struct ledger_watcher watcher;
    /* Guards all that follows. This file's tasks hold it, except while they wait. */
    pthread_mutex_t mutex;
    struct notifier progress; /* of anything that a task may be waiting for */
    struct notifier has_entries, has_wanted;
    struct task *follower;

    struct order_set *orders; /* NULL while the store is closed */
    int64_t generation;       /* counts the order sets */
    struct store_span span;
    int64_t furthest; /* the highest position read in that log */
    bool is_ready;
    struct error read_trouble, write_trouble;

    /* Blocks are numbered from 1. Those up to `finished` were written or given up on. */
    struct buffer entries; /* for block `gathering` */
    bool is_block_wanted;
    int64_t gathering, finished, last_failed;
    int64_t next_catch_up_ms;
};

static void lock(struct ledger *ledger)
{
    pthread_mutex_lock(&ledger->mutex);
}

static void unlock(struct ledger *ledger)
{
    pthread_mutex_unlock(&ledger->mutex);
}

static bool await_progress(struct ledger *ledger, struct task *task, int64_t deadline_ms)
{
    return notifier_wait_unlocked(&ledger->progress, &ledger->mutex, task, deadline_ms);
}

static bool rest_until(struct ledger *ledger, struct task *task, int64_t deadline_ms)
{
    unlock(ledger);
    bool goes_on = task_sleep_until(task, deadline_ms);
    lock(ledger);
    return goes_on;
}

static void report(struct ledger *ledger, struct task *task, struct error *trouble,
                   const struct error *error)
{
    if (task_cancelled(task))
        return;
    error_set(trouble, "%s: %s", ledger->store->name, error->text);
    log_error(ledger->log, "%s", trouble->text);
}

const struct order_set *ledger_orders(const struct ledger *ledger)
{
    return ledger->is_ready ? ledger->orders : NULL;
}

struct ledger_state ledger_state(struct ledger *ledger)
{
    lock(ledger);
    const struct order_set *orders = ledger_orders(ledger);
    struct ledger_state state = {orders != NULL, ledger->store->is_shared, ledger->write_trouble,
                                 orders ? orders->sealed_bytes + orders->unsealed_bytes : 0,
                                 orders ? orders->cuts : 0};
    if (ledger->read_trouble.text[0])
        state.trouble = ledger->read_trouble;
    else if (!orders)
        error_set(&state.trouble, "the ledger is being read");
    unlock(ledger);
    return state;
}

static void wake_follower(struct ledger *ledger)
{
    if (ledger->follower && !ledger->store->is_shared)
        task_wake(ledger->follower);
}

/* Entries that were drafted from this order set must not reach the next. */
static void close_orders(struct ledger *ledger)
{
    order_set_free(ledger->orders);
    ledger->orders = NULL;
    ledger->generation++;
    ledger->is_ready = false;
    buffer_clear(&ledger->entries);
    ledger->is_block_wanted = false;
    ledger->finished = ledger->last_failed = ledger->gathering++;
    notifier_notify(&ledger->progress);
    wake_follower(ledger);
}

static enum store_status write_block(struct ledger *ledger, struct task *task,
                                     struct buffer *entries, int64_t *end, struct error *error)
{
    struct buffer block = {0};
    block_begin(&block);
    buffer_put(&block, buffer_slice(entries));
    block_end(&block);
    bool is_made = (!entries->failed && !block.failed) || error_set(error, "out of memory");
    buffer_clear(entries);
    unlock(ledger);
    enum store_status status =
        is_made ? ledger->store->append(ledger->store, task, buffer_slice(&block), end, error)
                : STORE_FAILED;
    buffer_deinit(&block);
    lock(ledger);
    return status;
}

static enum store_status read_blocks(struct ledger *ledger, struct task *task,
                                     struct store_read *read, struct error *error)
{
    unlock(ledger);
    enum store_status status = ledger->store->read(ledger->store, task, read, error);
    lock(ledger);
    return status;
}

static bool open_orders(struct ledger *ledger, struct task *task, struct error *error)
{
    struct store_span span;
    unlock(ledger);
    bool is_open = ledger->store->open(ledger->store, task, &span, error);
    lock(ledger);
    if (!is_open)
        return false;
    bool is_same = span.identity == ledger->span.identity;
    bool has_shrunk = is_same && span.end < ledger->furthest;
    if (ledger->furthest > 0 && (has_shrunk || !is_same))
        log_warning(ledger->log, "%s was lost, so consumers of merged topics will replay",
                    ledger->store->name);
    /* A log that lost its end would give the same offsets out again, so none of it is used. */
    if (has_shrunk)
        span.start = span.end;
    if (!is_same)
        ledger->furthest = 0;
    ledger->span = span;
    ledger->orders = order_set_new(span.start);
    return ledger->orders || error_set(error, "out of memory");
}

static bool reset(struct ledger *ledger, struct task *task, struct error *error)
{
    log_warning(ledger->log, "%s lacks its start, so consumers of merged topics will replay",
                ledger->store->name);
    struct buffer entries = {0};
    order_set_write_reset(&entries);
    error_set(error, "it was deleted");
    bool ok = write_block(ledger, task, &entries, &ledger->span.end, error) == STORE_OK;
    buffer_deinit(&entries);
    return ok;
}

static bool apply(struct ledger *ledger, const struct store_read *read, struct error *error)
{
    struct order_set *orders = ledger->orders;
    FOR_EACH(block, read->blocks) {
        if (!order_set_apply(orders, block, error)) {
            struct error cause = *error;
            return error_set(error, "can't use position %" PRId64 ": %s" DAMAGE_ADVICE,
                             block->position, cause.text);
        }
        if (orders->position != block->next_position)
            return true;
    }
    orders->position = read->next_position;
    return true;
}

static void announce(struct ledger *ledger)
{
    ledger->read_trouble.text[0] = '\0';
    if (order_set_is_whole(ledger->orders) && ledger->orders->position >= ledger->span.end) {
        if (!ledger->is_ready)
            ledger->orders->cuts = 0;
        ledger->is_ready = true;
        ledger->furthest = ledger->orders->position;
        ledger->watcher.changed(ledger->watcher.context, ledger->orders);
        notifier_notify(&ledger->progress);
    }
}

static bool read_on(struct ledger *ledger, struct task *task, struct error *error)
{
    int64_t generation = ledger->generation;
    struct arena arena = {0};
    struct store_read read = {
        .position = ledger->orders->position, .follows = true, .arena = &arena};
    enum store_status status = read_blocks(ledger, task, &read, error);
    bool ok = status != STORE_FAILED;
    if (ok && generation == ledger->generation) {
        ok = status == STORE_GONE || apply(ledger, &read, error);
        if (ok && status == STORE_OK)
            announce(ledger);
        else
            close_orders(ledger);
    }
    arena_deinit(&arena);
    return ok;
}

static bool follow_once(struct ledger *ledger, struct task *task, struct error *error)
{
    if (!ledger->orders) {
        if (!open_orders(ledger, task, error))
            return false;
        announce(ledger);
    }
    if (!ledger->orders->is_seeking || ledger->orders->position < ledger->span.end)
        return read_on(ledger, task, error);
    if (reset(ledger, task, error))
        return true;
    close_orders(ledger);
    return false;
}

static void follow(struct task *task, void *argument)
{
    struct ledger *ledger = argument;
    lock(ledger);
    ledger->follower = task;
    while (!task_cancelled(task)) {
        struct error error;
        if (!follow_once(ledger, task, &error)) {
            report(ledger, task, &ledger->read_trouble, &error);
            rest_until(ledger, task, clock_ms() + (ledger->orders ? RETRY_MS : REOPEN_RETRY_MS));
        } else if (!ledger->is_ready) {
            unlock(ledger);
            task_yield(task);
            lock(ledger);
        }
    }
    ledger->follower = NULL;
    unlock(ledger);
}

static bool write_gathered(struct ledger *ledger, struct task *task)
{
    int64_t generation = ledger->generation;
    int64_t end = 0;
    struct error error;
    enum store_status status = write_block(ledger, task, &ledger->entries, &end, &error);
    if (generation != ledger->generation)
        return false;
    if (status == STORE_GONE)
        close_orders(ledger);
    if (status == STORE_FAILED)
        report(ledger, task, &ledger->write_trouble, &error);
    if (status != STORE_OK)
        return false;
    ledger->write_trouble.text[0] = '\0';
    wake_follower(ledger);
    int64_t deadline_ms = clock_ms() + STEP_TIMEOUT_MS;
    while (generation == ledger->generation && ledger->orders->position < end)
        if (!await_progress(ledger, task, deadline_ms))
            return false;
    return generation == ledger->generation;
}

static void write_entries(struct task *task, void *argument)
{
    struct ledger *ledger = argument;
    lock(ledger);
    while (!task_cancelled(task)) {
        if (!ledger->is_block_wanted) {
            notifier_wait_unlocked(&ledger->has_entries, &ledger->mutex, task, NO_DEADLINE);
            continue;
        }
        int64_t number = ledger->gathering++;
        ledger->is_block_wanted = false;
        if (!write_gathered(ledger, task)) {
            rest_until(ledger, task, clock_ms() + RETRY_MS);
            ledger->last_failed = MAX(ledger->last_failed, number);
        }
        ledger->finished = MAX(ledger->finished, number);
        notifier_notify(&ledger->progress);
    }
    unlock(ledger);
}

static bool append(struct ledger *ledger, struct task *task, struct slice entries,
                   int64_t deadline_ms)
{
    int64_t generation = ledger->generation;
    while (ledger->entries.size >= BLOCK_FULL_BYTES)
        if (!await_progress(ledger, task, deadline_ms))
            return false;
    if (!ledger->is_ready || generation != ledger->generation)
        return false;
    int64_t number = ledger->gathering;
    buffer_put(&ledger->entries, entries);
    ledger->is_block_wanted = true;
    notifier_notify(&ledger->has_entries);
    while (ledger->finished < number)
        if (!await_progress(ledger, task, deadline_ms))
            return false;
    return ledger->last_failed < number;
}

bool ledger_append(struct ledger *ledger, struct task *task, struct slice entries,
                   int64_t deadline_ms)
{
    lock(ledger);
    bool is_stored = append(ledger, task, entries, deadline_ms);
    unlock(ledger);
    return is_stored;
}

/* Only a write can prove it: a deposed leader still answers reads, with an old end. */
bool ledger_catch_up(struct ledger *ledger, struct task *task, int64_t deadline_ms)
{
    lock(ledger);
    bool is_read = ledger->is_ready;
    if (ledger->store->is_shared) {
        if (clock_ms() < ledger->next_catch_up_ms)
            rest_until(ledger, task, ledger->next_catch_up_ms);
        ledger->next_catch_up_ms = clock_ms() + CATCH_UP_INTERVAL_MS;
        is_read = append(ledger, task, SLICE_NULL, deadline_ms);
    }
    unlock(ledger);
    return is_read;
}

/* A block goes when another replica compacts, and opening again finds where its pages went. */
static bool fetch_block(struct ledger *ledger, struct task *task, struct store_read *read,
                        struct error *error)
{
    int64_t generation = ledger->generation;
    enum store_status status = read_blocks(ledger, task, read, error);
    if (generation != ledger->generation)
        return true;
    if (status == STORE_GONE)
        close_orders(ledger);
    if (status != STORE_OK)
        return status == STORE_GONE;
    return read->blocks.count > 0 ? order_set_supply(ledger->orders, &read->blocks.items[0], error)
                                  : error_set(error, "a read gave nothing");
}

static void fetch_blocks(struct task *task, void *argument)
{
    struct ledger *ledger = argument;
    lock(ledger);
    while (!task_cancelled(task)) {
        if (!ledger->is_ready || ledger->orders->wanted < 0) {
            notifier_wait_unlocked(&ledger->has_wanted, &ledger->mutex, task, NO_DEADLINE);
            continue;
        }
        struct arena arena = {0};
        struct store_read read = {.position = ledger->orders->wanted, .arena = &arena};
        struct error error;
        if (!fetch_block(ledger, task, &read, &error)) {
            report(ledger, task, &ledger->read_trouble, &error);
            rest_until(ledger, task, clock_ms() + RETRY_MS);
        }
        if (ledger->orders)
            ledger->orders->wanted = -1;
        arena_deinit(&arena);
        notifier_notify(&ledger->progress);
    }
    unlock(ledger);
}

/* After a look-up that was not done: waits until it is worth trying again. */
static bool await_page(struct ledger *ledger, struct task *task, enum lookup result,
                       int64_t deadline_ms)
{
    if (result == LOOKUP_FAILED) {
        report(ledger, task, &ledger->read_trouble,
               &(struct error){"a stored page is wrong" DAMAGE_ADVICE});
        return false;
    }
    notifier_notify(&ledger->has_wanted);
    return await_progress(ledger, task, deadline_ms);
}

bool ledger_look_up(struct ledger *ledger, struct task *task, struct order_name name,
                    order_question *question, void *argument, int64_t deadline_ms)
{
    lock(ledger);
    enum lookup result = LOOKUP_FAILED;
    for (bool goes_on = true; goes_on && ledger->is_ready;) {
        const struct order *order = order_set_find(ledger->orders, name.key);
        if (!order || order->terms.base != name.base || !order->placing.partition_count)
            break;
        result = question(ledger->orders, order, argument);
        goes_on = result != LOOKUP_DONE && await_page(ledger, task, result, deadline_ms);
    }
    unlock(ledger);
    return result == LOOKUP_DONE;
}

static bool write_checkpoint(struct ledger *ledger, struct task *task,
                             struct checkpoint *checkpoint)
{
    int64_t generation = ledger->generation;
    struct buffer entries = {0};
    bool ok = true;
    for (int64_t deadline_ms = 0; ok && !checkpoint->is_sealed;) {
        if (deadline_ms == 0)
            deadline_ms = clock_ms() + STEP_TIMEOUT_MS;
        enum lookup result = checkpoint_next(checkpoint, ledger->orders, &entries);
        if (result == LOOKUP_DONE) {
            ok = !entries.failed && append(ledger, task, buffer_slice(&entries), deadline_ms);
            buffer_clear(&entries);
            deadline_ms = 0;
        } else {
            ok = await_page(ledger, task, result, deadline_ms);
        }
        ok = ok && generation == ledger->generation;
    }
    buffer_deinit(&entries);
    return ok;
}

static bool compact_once(struct ledger *ledger, struct task *task)
{
    struct checkpoint checkpoint;
    struct error error = {"the checkpoint could not be written"};
    bool ok =
        checkpoint_init(&checkpoint, ledger->orders) && write_checkpoint(ledger, task, &checkpoint);
    if (ok) {
        unlock(ledger);
        ok = ledger->store->trim(ledger->store, task, checkpoint.as_of, &error);
        lock(ledger);
    }
    if (ok)
        log_info(ledger->log, "%s: compacted", ledger->store->name);
    else if (!task_cancelled(task))
        log_warning(ledger->log, "%s can't be compacted: %s", ledger->store->name, error.text);
    checkpoint_deinit(&checkpoint);
    return ok;
}

/* Replicas that compact at once share the work, since each skips the pages the other has copied. */
static void compact(struct task *task, void *argument)
{
    struct ledger *ledger = argument;
    lock(ledger);
    for (int64_t pause_ms = COMPACT_CHECK_MS; rest_until(ledger, task, clock_ms() + pause_ms);) {
        bool is_due = ledger->is_ready && checkpoint_is_due(ledger->orders);
        pause_ms = is_due && !compact_once(ledger, task) ? COMPACT_RETRY_MS : COMPACT_CHECK_MS;
    }
    unlock(ledger);
}

/* Starts the others, so that ledger_new has one allocation to fail and no task to call back. */
static void start(struct task *task, void *argument)
{
    task_main *const others[] = {write_entries, fetch_blocks, compact};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (!task_start_beside(task, others[i], argument))
            return;
    follow(task, argument);
}

struct ledger *ledger_new(struct loop *loop, struct log *log, struct store *store,
                          struct ledger_watcher watcher, struct error *error)
{
    struct ledger *ledger = malloc(sizeof *ledger);
    if (ledger) {
        *ledger = (struct ledger){.log = log, .store = store, .watcher = watcher, .gathering = 1};
        pthread_mutex_init(&ledger->mutex, NULL);
        notifier_init(&ledger->progress);
        notifier_init(&ledger->has_entries);
        notifier_init(&ledger->has_wanted);
        if (task_start(loop, start, ledger))
            return ledger;
        ledger_free(ledger);
    } else {
        store->free(store);
    }
    error_set(error, "out of memory");
    return NULL;
}

void ledger_free(struct ledger *ledger)
{
    if (!ledger)
        return;
    order_set_free(ledger->orders);
    buffer_deinit(&ledger->entries);
    notifier_deinit(&ledger->progress);
    notifier_deinit(&ledger->has_entries);
    notifier_deinit(&ledger->has_wanted);
    ledger->store->free(ledger->store);
    pthread_mutex_destroy(&ledger->mutex);
    free(ledger);
}

/*
 * A placer keeps one topic's order in step with its sources: it follows the cluster, proposes a cut
 * whenever the pollers have queued something, and tells the readers what came of it.
 */
#include "proxy/layout/merged/follow/follow.h"
#include "routes/table/table.h"

#include <inttypes.h>

enum {
    TICK_MS = 1000,
    CLOCK_WAIT_MS = 10,
    APPEND_TIMEOUT_MS = 30000,
    /* Cuts that may follow each other at once, since records don't come at an even pace. */
    CUT_BURST = 8,
    /* With nobody waiting, fewer cuts make a smaller ledger. */
    UNWANTED_INTERVAL_MS = 250,
    PROGRESS_INTERVAL_MS = 10000,
};

struct placer {
    struct followed *topic;
    struct task *task;
    int64_t tick_ms, cut_ms;
    int64_t paid_until_ms; /* each cut adds an interval */
    bool is_tick;
    struct buffer entries;

    int64_t progress_ms; /* when a backlog's progress is next logged */
    bool has_told_progress;
};

/* A round gives the time until which there is nothing to do, unless the placer is woken. */
enum {
    AT_ONCE = 0
};

static void note(struct placer *placer, const char *cause)
{
    struct followed *topic = placer->topic;
    if (placer->is_tick || !cause != !topic->trouble)
        followed_note(topic, &topic->trouble, cause);
}

static int64_t propose(struct placer *placer)
{
    const struct follower *follower = placer->topic->follower;
    placer->cut_ms = clock_ms();
    placer->paid_until_ms =
        MAX(placer->paid_until_ms, placer->cut_ms) + follower->table->ledger.cut_interval_ms;
    bool is_stored =
        !placer->entries.failed &&
        ledger_append(follower->commons->ledger, placer->task, buffer_slice(&placer->entries),
                      placer->cut_ms + APPEND_TIMEOUT_MS);
    return is_stored ? AT_ONCE : clock_ms() + CLOCK_WAIT_MS;
}

static int64_t begin_order(struct placer *placer, const struct order_set *orders)
{
    struct followed *topic = placer->topic;
    const struct merged_topic *shared = topic->shared;
    const struct placing *placing = &topic->needs.placing;
    const struct order *old = order_set_find(orders, shared->key);
    enum fit fit = old ? order_fit(old, &topic->needs) : FIT_NEVER;
    if (old && fit == FIT_ONCE_STARTED) {
        log_info(shared->log, "%s: its order of ledger version 1 goes on in version 2",
                 shared->name);
        draft_start(&placer->entries, shared->key, old->sequence, placing);
        return propose(placer);
    }
    /* The base names the order, so two ledgers that begin in one millisecond must differ in it. */
    int64_t base = offset_clock(clock_wall_ms()) + clock_ns() % CLOCK_OFFSETS_PER_MS;
    struct order_terms terms = {shared->key, placing->shape, base, topic->follower->table_ms,
                                ORDER_PAGE_BYTES};
    /* A replica that has yet to learn of the take-over must not undo this. */
    if (topic->virtual->takeover)
        terms.table_ms = MAX(terms.table_ms, topic->virtual->takeover->id);
    bool is_disowned = old && fit == FIT_SERVES;
    if (is_disowned)
        terms.table_ms = MAX(terms.table_ms, old->terms.table_ms);
    if (old && old->terms.table_ms > terms.table_ms) {
        note(placer, "a replica with a newer route table gives it another layout, partition count "
                     "or generation");
        return NO_DEADLINE;
    }
    if (!order_set_write_begin(orders, &terms, &placer->entries)) {
        note(placer, "the clock is behind the offsets that were given out");
        return NO_DEADLINE;
    }
    draft_start(&placer->entries, shared->key, terms.base, placing);
    topic->guarding = (struct guarding){.base = terms.base, .is_checked = true};
    if (old && !is_disowned && !topic->virtual->takeover)
        log_warning(shared->log,
                    "%s has another %s than before, so its offsets start anew and its consumers "
                    "repeat records",
                    shared->name,
                    old->placing.shape == placing->shape || !old->placing.partition_count
                        ? "layout, partition count or key"
                        : "layout, partition count or generation");
    return propose(placer);
}

static const char *admit(struct draft *draft, struct input *input)
{
    const struct merged_topic *shared = input->topic->shared;
    const char *cause = NULL;
    switch (draft_admit(draft, &input->log)) {
    case ADMISSION_NOT_NEEDED:
    case ADMISSION_JOINED:
        break;
    case ADMISSION_TRUNCATED:
        log_warning(shared->log,
                    "%s: source %.*s partition %d was truncated; the lost records' offsets are "
                    "passed over, and its new records get new ones",
                    shared->name, SLICE_ARGS(input_source(input).source->real->name),
                    input->log.source.partition);
        break;
    case ADMISSION_OVERRULED:
        cause = "a replica with a newer route table has dropped a source that this one reads";
        break;
    case ADMISSION_NO_ROOM:
        cause = "it has had 4096 source partitions, which is the limit; no more are added";
    }
    const struct member *member = order_member(draft->order, &input->log.source);
    bool is_barred =
        cause || (member && member->limit == MEMBER_OPEN && member->lane != input->log.lane &&
                  member->table_ms >= draft->table_ms);
    input->topic->has_news |= is_barred != input->is_barred;
    input->is_barred = is_barred;
    return cause;
}

/* Who the members are is settled in cuts of its own. */
static bool draft_members(struct placer *placer, const struct order *order)
{
    struct followed *topic = placer->topic;
    struct draft draft;
    draft_begin(&draft, order, clock_wall_ms(), topic->follower->table_ms, &placer->entries);
    const char *trouble = lost_sources_draft(topic, &draft);
    FOR_EACH(input, topic->inputs) {
        const char *cause = (*input)->is_routed ? admit(&draft, *input) : NULL;
        trouble = trouble ? trouble : cause;
    }
    if (placer->is_tick) {
        struct arena arena = {0};
        draft_prune(&draft, lookup_expired_pages(order, inputs_log_starts(topic, &arena)));
        arena_deinit(&arena);
    }
    note(placer, trouble);
    return draft_end(&draft);
}

static int64_t cut_records(struct placer *placer, const struct order *order)
{
    struct followed *topic = placer->topic;
    struct draft draft;
    draft_begin(&draft, order, clock_wall_ms(), topic->follower->table_ms, &placer->entries);
    bool is_all = interleave_draft(topic, &draft);
    if (draft_end(&draft))
        return propose(placer);
    if (!is_all && offset_clock(clock_wall_ms() + TICK_MS) < order->terms.base + order->total)
        log_warning(topic->shared->log,
                    "%s: new records wait, because the clock is behind the offsets that were given "
                    "out",
                    topic->shared->name);
    return is_all ? NO_DEADLINE : clock_ms() + CLOCK_WAIT_MS;
}

/* What the sources have that the order lacks. */
struct arrears {
    int64_t offsets;
    bool has_backlog;   /* that is being worked through */
    bool has_all_stuck; /* there are sources, and each has a backlog that can't be */
    bool is_pressing;   /* a poller waits for its queue to be placed */
};

static struct arrears count_arrears(const struct followed *topic)
{
    struct arrears arrears = {0};
    size_t routed = 0;
    size_t stuck = 0;
    int64_t now_ms = clock_ms();
    FOR_EACH(each, topic->inputs) {
        const struct input *input = *each;
        if (!input->is_routed)
            continue;
        bool is_queued = input->queue.from < MIN(input->queue.to, input->log.stable.end);
        bool is_stuck =
            input->is_barred ||
            (!is_queued &&
             (input->is_held || (input->asked_ms && now_ms - input->asked_ms >= STALLED_MS)));
        routed++;
        stuck += input->has_backlog && is_stuck;
        arrears.has_backlog |= input->has_backlog && !is_stuck;
        arrears.is_pressing |= queue_is_full(&input->queue);
        if (!input_has_placed(input, input->stable_end))
            arrears.offsets += input->stable_end - MAX(input->queue.from, input->log.log_start);
    }
    arrears.has_all_stuck = routed > 0 && stuck == routed;
    return arrears;
}

/* If nothing at all could be read, an end offset would say "empty" for "not known". */
static void note_progress(struct placer *placer, const struct order *order, struct arrears arrears)
{
    struct followed *topic = placer->topic;
    struct merged_topic *shared = topic->shared;
    shared->unplaced = arrears.offsets;
    if (!topic->is_current && !arrears.has_backlog && (order->total || !arrears.has_all_stuck))
        topic->is_current = topic->has_news = true;
    if (!arrears.has_backlog && placer->has_told_progress)
        log_info(shared->log, "%s: its backlog has been placed", shared->name);
    placer->has_told_progress &= arrears.has_backlog;
    if (arrears.has_backlog && placer->progress_ms && clock_ms() < placer->progress_ms)
        return;
    if (arrears.has_backlog && placer->progress_ms) {
        log_info(shared->log,
                 "%s: placing its backlog: %" PRId64 " source offsets are placed, and %" PRId64
                 " are left",
                 shared->name, order->total, arrears.offsets);
        placer->has_told_progress = true;
    }
    placer->progress_ms = arrears.has_backlog ? clock_ms() + PROGRESS_INTERVAL_MS : 0;
}

/* Takes in what the cluster and the ledger now say, and tells the readers. */
static struct arrears catch_up(struct placer *placer)
{
    struct followed *topic = placer->topic;
    const struct snapshot *before = topic->snapshot;
    if (inputs_update(topic) && (topic->snapshot != before || placer->is_tick))
        pollers_start(topic);
    const struct order *order = followed_order(topic);
    struct arrears arrears = {0};
    if (!inputs_align(topic, order))
        order = NULL;
    int64_t sequence = order ? order->sequence : 0;
    if (order) {
        arrears = count_arrears(topic);
        note_progress(placer, order, arrears);
    }
    publish_view(topic, placer->task);
    fresh_deal(topic, placer->task);
    if (sequence != topic->sequence)
        notifier_notify(&topic->shared->changed);
    topic->sequence = sequence;
    return arrears;
}

static int64_t place_once(struct placer *placer)
{
    struct followed *topic = placer->topic;
    const struct follower *follower = topic->follower;
    struct arrears arrears = catch_up(placer);
    const struct ledger *ledger = follower->commons->ledger;
    const struct order_set *orders = ledger && topic->snapshot ? ledger_orders(ledger) : NULL;
    const struct order *order = followed_order(topic);
    if (!orders)
        return NO_DEADLINE;
    /* It has changed while the readers were being told. */
    if (order && order->sequence != topic->sequence)
        return clock_ms() + 1;
    int64_t next_cut_ms =
        placer->paid_until_ms - (int64_t)CUT_BURST * follower->table->ledger.cut_interval_ms;
    if (order && !placer->is_tick && !arrears.has_backlog && !arrears.is_pressing &&
        !topic_is_wanted(topic->shared))
        next_cut_ms = MAX(next_cut_ms, placer->cut_ms + UNWANTED_INTERVAL_MS);
    if (clock_ms() < next_cut_ms)
        return next_cut_ms;
    buffer_clear(&placer->entries);
    if (!order)
        return begin_order(placer, orders);
    if (!keeper_has_vetted(topic, order) || !backup_guard_allows(topic, order))
        return NO_DEADLINE;
    return draft_members(placer, order) ? propose(placer) : cut_records(placer, order);
}

void placer_main(struct task *task, void *argument)
{
    struct followed *topic = argument;
    struct placer placer = {.topic = topic, .task = task};
    struct notifier *notifiers[] = {cluster_notifier(topic->follower->commons->services->cluster),
                                    &topic->shared->wanted};
    struct notifier_listener listeners[COUNT_OF(notifiers)];
    for (size_t i = 0; i < COUNT_OF(notifiers); i++)
        notifier_listen(notifiers[i], &listeners[i], task);
    topic->placer = task;
    while (!task_cancelled(task)) {
        placer.is_tick = clock_ms() >= placer.tick_ms;
        if (placer.is_tick)
            placer.tick_ms = clock_ms() + TICK_MS;
        int64_t rest_ms = place_once(&placer);
        task_wait(task, MIN(rest_ms, placer.tick_ms));
    }
    topic->placer = NULL;
    for (size_t i = 0; i < COUNT_OF(notifiers); i++)
        notifier_leave(notifiers[i], &listeners[i]);
    buffer_deinit(&placer.entries);
}

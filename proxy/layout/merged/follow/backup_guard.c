/*
 * A ledger that was restored from a backup would give offsets that readers hold to other records,
 * and so would a second ledger behind the same address. A reader that commits nothing can't show
 * either. So the guard keeps a mark of each topic's order in a note on one of its source
 * partitions: once a second while the order grows, and when the proxy stops.
 *
 * An order that is opened short of its mark is replaced, and so is one that runs into another's
 * offsets. Unlike the keeper, the guard never stops a topic for want of the notes: routes with no
 * home must work for a proxy with no right to a group.
 */
#include "proxy/layout/merged/follow/note_round.h"
#include "proxy/net/socket.h"
#include "routes/commits/order_mark.h"
#include "routes/table/table.h"

#include <limits.h>
#include <unistd.h>

#define ORDERS_COLLIDE "its offsets have met those of another ledger"

enum {
    RETRY_MAX_MS = 60000
};

/* A topic, as it was before the notes were read. */
struct due {
    struct followed *topic;
    int64_t base;
};

struct round {
    struct note_round steps;
    struct {
        struct due *items;
        size_t count;
    } dues;
    bool has_unchecked, is_last;
    int64_t address;
};

/* Sidecars all advertise localhost, and yet no reader moves between them. */
static int64_t hash_address(const struct listen *listen, struct arena *arena)
{
    char machine[HOST_NAME_MAX + 1] = "";
    if (socket_host_is_local(listen->advertised_host))
        gethostname(machine, HOST_NAME_MAX);
    const char *address = arena_printf(
        arena, "%s %s:%d", machine, listen->sni_host ? listen->sni_host : listen->advertised_host,
        listen->sni_host ? listen->advertised_port : listen->port);
    return (int64_t)(slice_hash(slice_of(address)) >> 32);
}

/* A home's commits are bare offsets, which a group takes along to any address. */
static struct order_mark mark_of(const struct round *round, const struct followed *topic,
                                 const struct order *order)
{
    return (struct order_mark){(int64_t)(order->terms.key & INT64_MAX),
                               topic->virtual->home ? 0 : round->address, order->terms.base,
                               order->total};
}

/* What the notes say of one order. */
struct finding {
    int64_t noted_total;
    bool collides;
};

/* Any source partition may have a mark, since replicas and restarts need not pick the same. */
static struct finding look_up(const struct round *round, const struct followed *topic,
                              const struct order *order)
{
    struct order_mark own = mark_of(round, topic, order);
    struct finding found = {0};
    FOR_EACH(input, topic->inputs) {
        if (!(*input)->is_routed)
            continue;
        struct source_partition at = input_source(*input);
        struct slice marks =
            order_marks_of(note_at(&round->steps.notes, at.source->real->name, at.partition));
        for (struct order_mark mark; order_mark_next(&marks, &mark);) {
            if (order_marks_share_order(&own, &mark))
                found.noted_total = MAX(found.noted_total, mark.total);
            found.collides |= order_marks_collide(&own, &mark);
        }
    }
    return found;
}

/* One that the proxy can read, and so commit on. Topics that share sources spread over them. */
static const struct input *input_for_note(const struct followed *topic)
{
    size_t count = topic->inputs.count;
    for (size_t i = 0; i < count; i++) {
        const struct input *input = topic->inputs.items[(topic->shared->key % count + i) % count];
        if (input->is_routed && !input->trouble)
            return input;
    }
    return NULL;
}

static bool is_due(const struct followed *topic, const struct order *order)
{
    return topic->guarding.noted_sequence != order->sequence && input_for_note(topic);
}

const char *backup_guard_objection(const struct followed *topic)
{
    if (!topic->guarding.is_refused || topic->guarding.base != topic->base)
        return NULL;
    return ORDERS_COLLIDE ". Give the replicas one ledger.topic, and restart them";
}

bool backup_guard_allows(struct followed *topic, const struct order *order)
{
    const struct backup_guard *guard = &topic->follower->guard;
    struct guarding *guarding = &topic->guarding;
    if (guarding->base != order->terms.base)
        *guarding = (struct guarding){.base = order->terms.base, .opened_total = order->total};
    bool must_wait = false;
    if (is_due(topic, order)) {
        must_wait = !guarding->is_checked && !guard->retry_ms;
        if (guard->task && (must_wait || guard->is_idle))
            task_wake(guard->task);
    }
    return !must_wait && !guard->is_closing && !backup_guard_objection(topic);
}

/* In the last round all are, since a cut may be on its way into the ledger. */
static void find_dues(struct round *round)
{
    FOR_EACH(each, round->steps.follower->topics) {
        const struct order *order = order_with_base(*each, (*each)->guarding.base);
        if (!order || !(round->is_last || is_due(*each, order)))
            continue;
        ARENA_APPEND(round->steps.call.arena, round->dues, {*each, order->terms.base});
        round->has_unchecked |= !(*each)->guarding.is_checked;
    }
}

static bool seems_stale(const struct round *round, const struct due *due)
{
    const struct order *order = order_with_base(due->topic, due->base);
    const struct guarding *guarding = &due->topic->guarding;
    if (!order || guarding->is_checked)
        return false;
    /* Other replicas extend a shared ledger. One of its own is judged even after it has gone on. */
    bool is_shared = ledger_state(round->steps.follower->commons->ledger).is_shared;
    return look_up(round, due->topic, order).noted_total >
           (is_shared ? order->total : guarding->opened_total);
}

static void write_mark(struct round *round, struct source_partition at, struct order_mark mark)
{
    struct arena *arena = round->steps.call.arena;
    /* The catalog may be replaced before the note is written. */
    struct slice source = arena_copy(arena, at.source->real->name);
    struct note *note = notes_find(round->steps.changed, source, at.partition);
    struct buffer text = {0};
    order_mark_put(&text, note ? note->text : note_at(&round->steps.notes, source, at.partition),
                   &mark, NOTE_MAX_BYTES);
    if (note)
        note->text = arena_adopt(arena, &text);
    else
        ARENA_APPEND(arena, round->steps.changed,
                     {source, at.partition, arena_adopt(arena, &text)});
}

/*
 * The order is no longer served, but it is replaced only once its last mark has been read back, as
 * the other ledger learns from that. A process replaces it just once, and after that goes on
 * refusing.
 */
static void part_from_other_ledger(const struct due *due, bool is_noted)
{
    due->topic->guarding.is_refused = true;
    if (is_noted)
        topic_disown(due->topic->shared, due->base, ORDERS_COLLIDE);
    followed_wake(due->topic);
}

/* Nothing locks a note, so a topic stays due until a later round has read what this one wrote. */
static void judge(struct round *round, const struct due *due)
{
    struct followed *topic = due->topic;
    const struct order *order = order_with_base(due->topic, due->base);
    const struct input *input = order ? input_for_note(topic) : NULL;
    if (!input)
        return;
    struct finding found = look_up(round, topic, order);
    bool is_noted = found.noted_total >= order->total;
    if (is_noted)
        topic->guarding.noted_sequence = order->sequence;
    else
        write_mark(round, input_source(input), mark_of(round, topic, order));
    if (seems_stale(round, due))
        topic_disown(topic->shared, due->base, LEDGER_IS_STALE);
    else if (found.collides || topic->guarding.is_refused)
        part_from_other_ledger(due, is_noted);
    if (!topic->guarding.is_checked)
        followed_wake(topic);
    topic->guarding.is_checked = true;
}

static bool keep_notes(struct round *round)
{
    if (!note_round_read(&round->steps))
        return false;
    round->address = hash_address(&round->steps.follower->table->listen, round->steps.call.arena);
    bool has_doubt = false;
    FOR_EACH(due, round->dues)
        has_doubt |= seems_stale(round, due);
    /* No failure of the notes: the topics go on waiting, as they couldn't make a cut anyway. */
    if (has_doubt && !note_round_catch_up(&round->steps))
        return task_sleep_until(round->steps.call.task, round->steps.call.deadline_ms);
    FOR_EACH(due, round->dues)
        judge(round, due);
    return note_round_write(&round->steps);
}

/* Gives the pause before the next round. */
static int64_t run_round(struct round *round)
{
    struct follower *follower = round->steps.follower;
    struct backup_guard *guard = &follower->guard;
    if (keep_notes(round) || task_cancelled(round->steps.call.task)) {
        guard->retry_ms = 0;
        return round->steps.changed.count ? NOTE_INTERVAL_MS : 0;
    }
    if (!guard->retry_ms) {
        log_warning(follower->commons->services->log,
                    "a ledger that is restored from a backup may go unnoticed, because the group "
                    "%s can't be used: %s",
                    NOTES_OF_LEDGERS, round->steps.call.error->text);
        FOR_EACH(topic, follower->topics)
            followed_wake(*topic);
    }
    guard->retry_ms = MIN(MAX(2 * guard->retry_ms, NOTE_INTERVAL_MS), RETRY_MAX_MS);
    return guard->retry_ms;
}

void backup_guard_main(struct task *task, void *argument)
{
    struct follower *follower = argument;
    struct backup_guard *guard = &follower->guard;
    struct notifier_listener listener;
    notifier_listen(&guard->closing, &listener, task);
    guard->task = task;
    for (int64_t next_ms = 0; !task_cancelled(task) && !guard->is_closed;) {
        struct arena arena = {0};
        struct error error;
        struct round round = {.steps = {follower, .call = {task, &follower->client,
                                                           NOTES_OF_LEDGERS, &arena, 0, &error}},
                              .is_last = guard->is_closing};
        find_dues(&round);
        guard->is_idle = !round.dues.count;
        bool is_urgent = round.is_last || (round.has_unchecked && !guard->retry_ms);
        if (!guard->is_idle && (is_urgent || clock_ms() >= next_ms)) {
            int64_t pause_ms = run_round(&round);
            next_ms = clock_ms() + pause_ms;
        } else if (!round.is_last) {
            task_wait(task, guard->is_idle ? NO_DEADLINE : next_ms);
        }
        guard->is_closed = round.is_last;
        arena_deinit(&arena);
    }
    guard->task = NULL;
    notifier_leave(&guard->closing, &listener);
    notifier_notify(&guard->closing);
}

bool backup_guard_close(struct backup_guard *guard, struct task *task, int64_t deadline_ms)
{
    struct notifier_listener listener;
    notifier_listen(&guard->closing, &listener, task);
    guard->is_closing = true;
    notifier_notify(&guard->closing);
    while (!guard->is_closed && task_wait(task, deadline_ms)) {
    }
    notifier_leave(&guard->closing, &listener);
    return guard->is_closed;
}

/*
 * A commit on a home is a bare offset, so it can't show that the ledger is a stale copy, as a tag
 * does. Instead the keeper notes each such topic's order with the brokers:
 *
 *     kfanin-order:1:TAKEOVER,PINNED,BASE,TOTAL
 *
 * BASE and TOTAL say how far the latest order had got. An order is served only once it is known to
 * have got as far. PINNED is the base of the one order that may go on from the home's end, for the
 * take-over with the id TAKEOVER. A second would give those offsets to other records.
 */
#include "proxy/layout/merged/follow/note_round.h"

#include <inttypes.h>

#define PREFIX "kfanin-order:1:"

enum {
    IDLE_MS = 500,
    RETRY_MS = 500,
    /* Nothing locks a note. If two ledgers pin at once, both see after this which one has won. */
    PIN_SETTLES_MS = 300,
    NO_ORDER = 1, /* as a base: none may go on from the home's end */
};

struct order_note {
    int64_t takeover_id, pinned_base, base, total;
};

/* A topic, as it was before the notes were read. */
struct due {
    struct followed *topic;
    int64_t base;
    bool is_written, is_pinning;
    struct order_note note;
};

struct round {
    struct note_round steps;
    struct {
        struct due *items;
        size_t count;
    } dues;
};

static bool read_note(struct slice text, struct order_note *note)
{
    struct slice rest = slice_after_prefix(text, SLICE_LITERAL(PREFIX));
    int64_t *const fields[] = {&note->takeover_id, &note->pinned_base, &note->base, &note->total};
    return text_take_integers(&rest, fields, COUNT_OF(fields));
}

bool keeper_has_vetted(const struct followed *topic, const struct order *order)
{
    if (!topic->virtual->home || topic->keeping.vetted_base == order->terms.base)
        return true;
    if (topic->follower->keeper && clock_ms() >= topic->keeping.next_ms)
        task_wake(topic->follower->keeper);
    return false;
}

/* Gives when the next topic falls due. */
static int64_t find_dues(struct round *round)
{
    int64_t now_ms = clock_ms();
    int64_t next_ms = now_ms + IDLE_MS;
    FOR_EACH(each, round->steps.follower->topics) {
        const struct order *order = followed_order(*each);
        const struct keeping *keeping = &(*each)->keeping;
        if (!order || !(*each)->virtual->home ||
            (keeping->vetted_base == order->terms.base && keeping->noted_total == order->total))
            continue;
        if (now_ms >= keeping->next_ms)
            ARENA_APPEND(round->steps.call.arena, round->dues, {*each, .base = order->terms.base});
        else
            next_ms = MIN(next_ms, keeping->next_ms);
    }
    return next_ms;
}

static void settle(const struct due *due)
{
    struct followed *topic = due->topic;
    bool is_new = topic->keeping.vetted_base != due->base;
    topic->keeping.vetted_base = due->base;
    topic->keeping.pinned_base = due->note.pinned_base;
    topic->keeping.noted_total = due->note.total;
    topic->keeping.next_ms = clock_ms() + (is_new ? 0 : NOTE_INTERVAL_MS);
    followed_note(topic, &topic->keeping.trouble, NULL);
    followed_wake(topic);
}

static void write_note(struct round *round, struct due *due)
{
    const struct order_note *note = &due->note;
    const char *text =
        arena_printf(round->steps.call.arena, PREFIX "%" PRId64 ",%" PRId64 ",%" PRId64 ",%" PRId64,
                     note->takeover_id, note->pinned_base, note->base, note->total);
    ARENA_APPEND(round->steps.call.arena, round->steps.changed,
                 {slice_of(due->topic->shared->name), 0, slice_of(text)});
    due->is_written = true;
}

static bool is_ahead(const struct order_note *note, const struct order *order)
{
    return note->base > order->terms.base ||
           (note->base == order->terms.base && note->total > order->total);
}

static bool any_is_ahead(const struct round *round)
{
    FOR_EACH(due, round->dues) {
        const struct order *order = followed_order(due->topic);
        struct order_note note;
        if (order && read_note(note_at(&round->steps.notes, due->topic->virtual->name, 0), &note) &&
            is_ahead(&note, order))
            return true;
    }
    return false;
}

static void judge(struct round *round, struct due *due)
{
    struct followed *topic = due->topic;
    const struct order *order = order_with_base(topic, due->base);
    if (!order)
        return;
    const struct takeover *takeover = topic->virtual->takeover;
    int64_t takeover_id = takeover ? takeover->id : 0;
    bool is_vetted = topic->keeping.vetted_base == due->base;
    struct order_note stored;
    if (!read_note(note_at(&round->steps.notes, topic->virtual->name, 0), &stored) ||
        stored.takeover_id != takeover_id)
        stored = (struct order_note){takeover_id, is_vetted ? topic->keeping.pinned_base : 0, 0, 0};

    due->note = (struct order_note){takeover_id, stored.pinned_base, due->base, order->total};
    /* Nothing is placed before the pin, so an order that has records and no pin has lost it. */
    due->is_pinning = takeover && !stored.pinned_base;
    if (due->is_pinning)
        due->note.pinned_base = order->total ? NO_ORDER : due->base;
    bool is_behind = is_ahead(&stored, order);
    if (is_behind && is_vetted) {
        topic->shared->commons->foreign_offsets++;
        log_error(topic->shared->log, "%s: another replica has another order. " FOREIGN_CAUSES,
                  topic->shared->name);
    } else if (is_behind) {
        topic_disown(topic->shared, due->base, LEDGER_IS_STALE);
    }
    if (is_behind || memcmp(&stored, &due->note, sizeof stored) == 0)
        settle(due);
    else
        write_note(round, due);
}

static bool keep_notes(struct round *round)
{
    if (!note_round_read(&round->steps) ||
        (any_is_ahead(round) && !note_round_catch_up(&round->steps)))
        return false;
    FOR_EACH(due, round->dues)
        judge(round, due);
    if (!note_round_write(&round->steps))
        return false;
    FOR_EACH(due, round->dues) {
        if (due->is_pinning)
            due->topic->keeping.next_ms = clock_ms() + PIN_SETTLES_MS;
        else if (due->is_written)
            settle(due);
    }
    return true;
}

static void note_failure(const struct round *round)
{
    struct error cause;
    error_set(&cause, "its order can't be checked against the group " NOTES_OF_ORDERS ": %s",
              round->steps.call.error->text);
    FOR_EACH(due, round->dues) {
        struct followed *topic = due->topic;
        topic->keeping.next_ms = clock_ms() + RETRY_MS;
        if (topic->keeping.vetted_base == due->base)
            log_warning(topic->shared->log, "%s: %s", topic->shared->name, cause.text);
        else
            followed_note(topic, &topic->keeping.trouble, cause.text);
    }
}

static void keeper_main(struct task *task, void *argument)
{
    struct follower *follower = argument;
    follower->keeper = task;
    while (!task_cancelled(task)) {
        struct arena arena = {0};
        struct error error;
        struct round round = {.steps = {follower, .call = {task, &follower->client, NOTES_OF_ORDERS,
                                                           &arena, 0, &error}}};
        int64_t next_ms = find_dues(&round);
        if (!round.dues.count)
            task_wait(task, next_ms);
        else if (!keep_notes(&round) && !task_cancelled(task))
            note_failure(&round);
        arena_deinit(&arena);
    }
    follower->keeper = NULL;
}

void keeper_start(struct follower *follower)
{
    follower->has_keeper =
        follower->has_keeper || task_start(follower->loop, keeper_main, follower);
}

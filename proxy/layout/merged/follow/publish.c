/* Tells the other threads what has become of a topic. */
#include "proxy/layout/merged/follow/follow.h"

enum {
    LEDGER_TIMEOUT_MS = 1000
};

/* It changes when placed offsets become gaps, or a gap is placed. */
static uint64_t hash_gaps(const struct followed *topic, const struct order *order)
{
    uint64_t hash = 0;
    for (int32_t i = 0; i < order->members.count; i++) {
        const struct member *member = order->members.items[i];
        const struct input *input = input_of_member(topic, member);
        int64_t expired = input ? MIN(input->log.log_start, member_end(member)) - member->first : 0;
        int64_t voided = MAX(member_end(member) - member->limit, 0);
        hash += ((uint64_t)MAX(expired, 0) + 31 * (uint64_t)voided) * (2 * (uint64_t)i + 1);
    }
    return hash;
}

/* A start never falls, though a source whose leader has changed has no log start for a moment. */
static void find_log_starts(struct followed *topic, struct task *task)
{
    struct arena arena = {0};
    struct source_offsets starts = inputs_log_starts(topic, &arena);
    int64_t deadline_ms = clock_ms() + LEDGER_TIMEOUT_MS;
    bool is_found = !arena.failed;
    for (int32_t i = 0; is_found && i < topic->virtual->partition_count; i++) {
        int64_t start = 0;
        is_found = topic_find_virtual(topic->shared, task, topic->base, i, starts, UNLISTED_COUNT,
                                      deadline_ms, &start);
        topic->log_starts[i] = MAX(topic->log_starts[i], start);
    }
    topic->starts_version = is_found ? topic->version : 0;
    topic->has_news |= is_found;
    arena_deinit(&arena);
}

static int64_t *copy_offsets(struct topic_view *view, const int64_t *offsets)
{
    size_t count = (size_t)view->virtual->partition_count;
    int64_t *copy = ARENA_NEW(&view->arena, int64_t, count);
    return copy ? memcpy(copy, offsets, count * sizeof *copy) : NULL;
}

static void add_source(struct topic_view *view, struct input *input)
{
    view->has_expired |= input->expiry.noticed > 0;
    ARENA_APPEND(&view->arena, view->sources,
                 {.log = input->log,
                  .slot = input->slot,
                  .broker_id = input->broker_id,
                  .expiry = input->expiry,
                  .empty_from = input->queue.to,
                  .empty_until = input->empty_until,
                  .trouble = arena_text(&view->arena, slice_of(input->trouble)),
                  .is_stopped = input->trouble || input->is_held || input->is_barred,
                  .sizes = &input->sizes});
}

static const char *trouble_of(const struct followed *topic)
{
    const char *objection = backup_guard_objection(topic);
    if (objection)
        return objection;
    return topic->trouble ? topic->trouble : topic->keeping.trouble;
}

static struct topic_view *view_of(const struct followed *topic, int64_t base)
{
    struct topic_view *view = view_new(topic->snapshot->catalog, topic->virtual);
    if (!view)
        return NULL;
    view->shape = topic->needs.placing.shape;
    view->base = base;
    view->continues_home = topic->virtual->takeover && base == topic->keeping.pinned_base;
    view->version = topic->version;
    view->is_current = topic->is_current;
    view->trouble = arena_text(&view->arena, slice_of(trouble_of(topic)));
    view->expiry_clock = topic->expiry_clock;
    if (base) {
        view->log_starts = copy_offsets(view, topic->log_starts);
        view->opened_ends = copy_offsets(view, topic->opened_ends);
    }
    FOR_EACH(input, topic->inputs)
        if ((*input)->is_routed)
            add_source(view, *input);
    view_sort(view);
    if (!view->arena.failed)
        return view;
    view_release(view);
    return NULL;
}

void publish_view(struct followed *topic, struct task *task)
{
    const struct order *order = followed_order(topic);
    bool is_served = order && order->terms.base == topic->base && keeper_has_vetted(topic, order) &&
                     !backup_guard_objection(topic);
    int64_t base = is_served ? topic->base : 0;
    if (base) {
        uint64_t gaps_hash = hash_gaps(topic, order);
        topic->version += gaps_hash != topic->gaps_hash;
        topic->gaps_hash = gaps_hash;
    }
    topic->has_news |= base != topic->published_base || topic->version != topic->published_version;
    int64_t expiry_clock = topic->expiry_clock;
    if (base && topic->starts_version != topic->version)
        find_log_starts(topic, task);
    /* A log start has moved during that wait, so the version is out of date already. */
    if (expiry_clock != topic->expiry_clock) {
        topic->version++;
        followed_wake(topic);
    }
    if (!topic->has_news)
        return;
    struct topic_view *view = topic->snapshot ? view_of(topic, base) : NULL;
    topic->has_news = topic->snapshot && !view;
    topic->published_base = base;
    topic->published_version = topic->version;
    topic_publish(topic->shared, view);
}

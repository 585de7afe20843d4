/*
 * Follows every merged topic's sources, with or without readers, and places their records. All of
 * this state belongs to the merger's loop, so it has no lock. Topics and inputs last as long as the
 * follower, so pointers to them stay good; an order must be looked up again after every wait.
 */
#pragma once

#include "proxy/layout/merged/follow/queue.h"
#include "proxy/layout/merged/shared/topic.h"
#include "proxy/upstream/fetch.h"
#include "routes/order/deal.h"
#include "routes/order/fit.h"

enum {
    /* A source that has kept others waiting for this long is no longer waited for. */
    STALLED_MS = 3000
};

/* One source partition of one merged topic. */
struct input {
    struct followed *topic;
    int32_t slot;
    bool is_routed;    /* the topic's catalog has it */
    int32_t broker_id; /* its leader; -1 for none, and when it is not routed */
    struct expiry expiry;
    struct source_sizes sizes;
    char *trouble; /* why it can't be read; NULL if it can */

    /* While it has a backlog, its batches wait for the other such inputs' older ones. */
    bool has_backlog;
    int64_t first_offset; /* what lies below is in the home already */
    int64_t backlog_end;  /* its last stable offset when first seen; -1 before */
    bool is_barred;       /* from the order; the topic's trouble says why */

    /* All that follows holds under one leader, table and order, and is dropped with any. */
    int64_t resets;
    struct source_log log;
    int32_t member;         /* the index of the one that the queue continues, or -1 */
    struct queue queue;     /* `to` is where to fetch; -1 until there is an order */
    struct rewritten fresh; /* the queue's records, for readers at the end */
    int64_t stable_end;     /* -1 until known */
    int64_t empty_until;    /* the broker has no batch from the queue's end to here */
    bool needs_start;       /* it is out of range, so the log start must be asked for */
    int64_t start_guess;    /* the answer; or -1 */
    bool is_held;           /* at a record that is bad, or whose plan can't be made */
    int64_t hold_ms;        /* the last pause for a record, which doubles */
    int64_t retry_ms;
    int64_t asked_ms, waiting_ms; /* since when its broker, and its queue, have had nothing; or 0 */
    int64_t active_ms;            /* when it last had a record */
    uint32_t polls;               /* a bit for each kind of poller that has it */
    uint64_t turn;
};

/* What the keeper has settled for a topic that has a home. */
struct keeping {
    int64_t vetted_base; /* of the order that may be served */
    int64_t pinned_base; /* of the order that goes on from the home's end, if it is that one */
    int64_t noted_total, next_ms;
    char *trouble;
};

/* What the backup guard knows of the order of a topic. */
struct guarding {
    int64_t base, opened_total; /* before this process had made a cut */
    int64_t noted_sequence;     /* of the last cut that its note is known to cover */
    bool is_checked;
    bool is_refused; /* it has met another ledger's, and is not served */
};

struct backup_guard {
    struct task *task;
    bool is_idle;
    int64_t retry_ms; /* the pause after the last round, if that failed; else 0 */

    /* Any thread may use these. */
    atomic_bool is_closing, is_closed;
    struct notifier closing;
};

struct followed {
    struct follower *follower;
    struct merged_topic *shared;
    struct task *placer; /* NULL until it runs */

    /* The newest that has the topic as a merged one, or NULL. */
    struct snapshot *snapshot;
    const struct virtual_topic *virtual; /* in its catalog */
    struct route_needs needs;
    struct map inputs_by_source;
    struct {
        struct input **items;
        size_t count;
    } inputs;

    int64_t base, sequence; /* of the order as the placer last saw it */
    int64_t dealt_point;
    bool is_current;
    char *trouble; /* why no cut can be made */
    struct keeping keeping;
    struct guarding guarding;

    /* For the next view. */
    bool has_news;
    int64_t version, expiry_clock;
    int64_t published_base, published_version;
    uint64_t gaps_hash;
    int64_t starts_version, *log_starts, *opened_ends;

    bool is_checking_deletion;
    size_t next_checked_member;
    struct uuid deleted; /* a source topic that is proved to be gone */
};

struct follower {
    struct merge_commons *commons;
    struct loop *loop;
    struct client client;
    struct transformer *transformer;
    struct table *table; /* the newest seen, and when that was */
    int64_t table_ms;

    struct {
        struct followed **items;
        size_t count;
    } topics;
    struct map topics_by_name;
    struct poller *pollers;
    struct task *keeper;
    bool has_keeper;
    struct backup_guard guard;
    struct notifier work; /* an input may need another poller */
    uint64_t turns;
    size_t fresh_bytes;
};

/* follower.c */

MUST_USE bool follower_init(struct follower *follower, struct merge_commons *commons,
                            struct loop *loop, struct table *table);
/* After the loop has stopped. */
void follower_deinit(struct follower *follower);
/* Starts following the topic, unless that has been done. */
void follower_add(struct follower *follower, struct merged_topic *shared);
/* The ledger's watcher. Its context is the follower. */
void follower_see_ledger(void *context, const struct order_set *orders);

/* NULL unless the ledger is open, and has an order that serves the topic's route. */
const struct order *followed_order(const struct followed *topic);
void followed_wake(const struct followed *topic);
/* Logs the cause and keeps it in `*trouble`; NULL clears that. */
void followed_note(struct followed *topic, char **trouble, const char *cause);

/* inputs.c */

/* Brings the inputs in line with the cluster. False if it has no such merged topic now. */
bool inputs_update(struct followed *topic);
/* Brings their queues in line with the order, which may be NULL. False when out of memory. */
MUST_USE bool inputs_align(struct followed *topic, const struct order *order);
void inputs_free(struct followed *topic);
/* NULL unless the topic's catalog has the member's source, flowing into the same lane. */
struct input *input_of_member(const struct followed *topic, const struct member *member);
/* It needs a routed input, and lasts as long as the topic's snapshot. */
struct source_partition input_source(const struct input *input);
void input_note(struct input *input, const char *cause);
/* Whether nothing that the source has below `end` is left to place. */
bool input_has_placed(const struct input *input, int64_t end);
/* Of every routed input. */
struct source_offsets inputs_log_starts(const struct followed *topic, struct arena *arena);

/* poller.c */

/* Sees to it that each leader of an input has its pollers. */
void pollers_start(const struct followed *topic);

/* asking.c: what a poller must know before it fetches. */

struct input_list {
    struct input **items;
    size_t count;
};

/* The epoch that the input's leader has to be asked about, or -1. */
int32_t input_epoch_in_doubt(const struct input *input);
bool input_is_intact(const struct input *input);
/* Each asks about those that need it. False if there were none, and it has not waited. */
bool ask_log_starts(struct task *task, struct input_list inputs, struct arena *arena);
bool ask_epoch_ends(struct task *task, struct input_list inputs, struct arena *arena);
/* Has the input tried again later. */
void input_fail(struct input *input, const char *api, int16_t error_code);
void input_fail_for(struct input *input, const char *cause);

/* intake.c */

/* Takes a poll's answer, and queues its records. It may give way to other tasks. */
void intake_answer(struct task *task, struct input *input, const struct fetch_call *call,
                   const struct fetch_query *query, int64_t *turn_ends_ns);

/* placer.c: the task that proposes a topic's cuts. Its argument is the topic. */
void placer_main(struct task *task, void *argument);

/* keeper.c */

/* Starts the task that keeps the notes of the homes' orders, unless that has been done. */
void keeper_start(struct follower *follower);
/* Whether the order may be extended and served. If not, the keeper sees to it. */
bool keeper_has_vetted(const struct followed *topic, const struct order *order);

/* backup_guard.c */

/* The task that keeps the marks of all orders. Its argument is the follower. */
void backup_guard_main(struct task *task, void *argument);
/* Has no more cuts made, and waits for the marks of the last. Any thread may call it. */
MUST_USE bool backup_guard_close(struct backup_guard *guard, struct task *task,
                                 int64_t deadline_ms);
/* Why the topic's order must not be served, or NULL. */
const char *backup_guard_objection(const struct followed *topic);
/* Whether the order may be extended. If not, the guard checks it, and wakes the placer. */
bool backup_guard_allows(struct followed *topic, const struct order *order);

/* interleave.c */

/* Places the queued batches that needn't wait, by time. False if the draft had no room for all. */
bool interleave_draft(const struct followed *topic, struct draft *draft);

/* lost_sources.c */

/* Closes the members whose sources are gone for good. Gives why any other is missing, or NULL. */
const char *lost_sources_draft(struct followed *topic, struct draft *draft);

/* publish.c */

/* Publishes a view if there is news. It may wait for the ledger. */
void publish_view(struct followed *topic, struct task *task);

/* fresh.c */

/* Keeps rewritten batches that end at `to`, if a reader may soon want them. */
void fresh_keep(struct input *input, struct slice batches, int64_t from, int64_t to,
                enum codec codec);
void fresh_drop(struct input *input);
/* Caches those that have been placed since the last call. */
void fresh_deal(struct followed *topic, struct task *task);

/*
 * The engine of the `merge` and `hash` layouts; serve.h calls it. There is one in a process.
 * It follows their sources, has the ledger place each record, and turns virtual offsets into
 * records and into source offsets. It checks nobody's rights. shared/topic.h says how its parts
 * fit.
 *
 * Any thread may call it. Error codes are Kafka's.
 */
#pragma once

#include "protocol/base/buffer.h"
#include "proxy/layout/layout.h"
#include "proxy/session/services.h"

struct merger;

/*
 * Background work runs as tasks on `loop`; it is on the path of every live record, so nothing
 * should keep that loop busy. A file ledger is opened and locked here if `table` needs a ledger,
 * else when a reload brings a merged route. Free the merger after every loop has stopped.
 */
MUST_USE struct merger *merger_new(struct loop *loop, const struct services *services,
                                   struct table *table, struct error *error);
void merger_free(struct merger *merger);

/* For a stop: ends the placing of records, and waits up to 2 s for the brokers to note that end. */
void merger_finish(struct merger *merger, struct task *task);

/* Whether the ledger has been read, or none is needed. If not, `why` says what is in the way. */
bool merger_ready(struct merger *merger, struct error *why);

/* Who is calling. The client and the transformer are the thread's own, and outlive its tasks. */
struct merge_caller {
    struct task *task;
    struct client *client;
    struct transformer *transformer;
    struct catalog *catalog; /* owns the topics that are passed */
    int64_t deadline_ms;     /* for all waiting in the call */
};

/*
 * Notified when merger_fetch may give more of this topic than before. It lives as long as the
 * merger. NULL when out of memory.
 */
struct notifier *merger_notifier(struct merger *merger, const struct virtual_topic *topic);

/* What a reader's connection keeps for the merger, for each partition. Zeroed, it is ready. */
struct merge_progress {
    int64_t base, from, to; /* the offsets that it has read without a break, and their order */
    /* Moments of the topic's `expiry_clock`. `began` is 0 if it may have begun at any time. */
    int64_t began, checked;
    bool is_before_expired; /* expired offsets lie ahead */
    int64_t vouched[2];     /* if so, where it would go on after reconnecting */

    int64_t noted;                /* the offset at which the topic's demand has it */
    int64_t began_ms, filling_ms; /* when it came to `from`, and began to wait for a fuller reply */

    /* It was at the end, and gets the same answer while the topic's stamp stays the same. */
    struct {
        const struct merged_topic *topic;
        uint64_t stamp;
        int64_t offset, log_start, until_ms;
    } rest;
};

struct merge_fetch {
    const struct virtual_topic *topic;
    int32_t partition;
    int64_t offset;
    int64_t now_ms;
    size_t byte_limit;
    size_t usual_bytes; /* the limit when the reply has nothing else */
    bool may_wait;      /* for more of a backlog, since the reply is not due yet */
    bool at_least_one;  /* the first record is sent even if it alone is over the limit */
    bool marker_allowed;
    bool zstd_allowed;
    struct merge_progress *progress;
};

struct merge_fetched {
    /* OFFSET_OUT_OF_RANGE, or POLICY_VIOLATION for another ledger's offset. To wait is no error. */
    int16_t error_code;
    int64_t high_watermark; /* also the last stable offset; -1 while it isn't known */
    int64_t log_start;
    /*
     * The client should have this now. Otherwise what was appended is at most a marker, which is
     * worth sending only at the end of the max wait: until then drop it and ask again when
     * notified.
     */
    bool is_urgent;
    bool is_outdated; /* the caller's catalog lacks a source, so it should reply and take a new one
                       */
};

/*
 * Appends whole batches of one partition. It doesn't wait for a source: it gives what is at hand
 * and starts reading what is not, and the notifier tells when that has come. It may wait for the
 * ledger.
 */
struct merge_fetched merger_fetch(struct merger *merger, const struct merge_caller *caller,
                                  const struct merge_fetch *fetch, struct buffer *out);

struct merge_offset {
    int16_t error_code; /* 0, or LEADER_NOT_AVAILABLE: it can't be known now, so ask again */
    int64_t offset;     /* -1 when no record is that late */
    int64_t timestamp_ms;
};

/* `timestamp_ms` is as in ListOffsets: a time, or one of its negative names. */
struct merge_offset merger_list_offset(struct merger *merger, const struct merge_caller *caller,
                                       const struct virtual_topic *topic, int32_t partition,
                                       int64_t timestamp_ms);

/* The partition's end as the ledger has it now, or -1. It doesn't wait. */
int64_t merger_known_end(struct merger *merger, const struct merge_caller *caller,
                         const struct virtual_topic *topic, int32_t partition);

/*
 * These serve consumer groups. False means that the ledger or a source could not be asked by the
 * deadline; the cause has been logged.
 */

/*
 * Sets `base`, and each position's `offset` and `log_start`. An offset that the order never gave
 * out becomes 0.
 */
MUST_USE bool merger_locate(struct merger *merger, const struct merge_caller *caller,
                            struct virtual_position *commit);

/*
 * Whether a stored commit's offset still names the place that its positions do. One that shows the
 * ledger to be a stale copy, or one of two, makes a new order begin.
 */
MUST_USE bool merger_recognise(struct merger *merger, const struct merge_caller *caller,
                               const struct virtual_position *commit, bool *is_recognised);

/*
 * Turns `offset` into the one to resume at. For -1, that is the largest which skips nothing from
 * the whole offsets on. What has expired unread is reported, and under `strict_offsets` the result
 * is then out of range.
 */
MUST_USE bool merger_resume(struct merger *merger, const struct merge_caller *caller,
                            struct virtual_position *commit);

/* Raises `offset` to the partition's end if it finds by the deadline that no record lies between.
 * With no time left, it goes by the cache alone.
 */
void merger_pass_empty(struct merger *merger, const struct merge_caller *caller,
                       const struct virtual_topic *topic, int32_t partition, int64_t *offset);

/* Sets each position's `offset`, as merger_locate does, but only looks. It needs no client. */
MUST_USE bool merger_find_unread(struct merger *merger, const struct merge_caller *caller,
                                 struct virtual_position *commit);

struct merge_totals {
    int64_t ledger_bytes; /* stored now */
    int64_t cuts;         /* accepted since start-up, from every replica */
    int64_t cache_bytes;
    int64_t source_batches;  /* fetched and rewritten */
    int64_t offsets_moved;   /* positions that were moved up to the log start */
    int64_t foreign_offsets; /* met, that a stale or a second ledger must have given out */
};

struct merge_totals merger_totals(struct merger *merger);

struct backlog merger_backlog(struct merger *merger, const struct virtual_topic *topic);

/* Whether the ledger or a source of the partition is in trouble, and why. */
bool merger_held(struct merger *merger, const struct virtual_topic *topic, int32_t partition,
                 struct error *why);

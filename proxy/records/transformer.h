/*
 * Turns a source partition's record batches into a virtual topic's. This is all that the fetch
 * handlers know of keys, schemas and codecs.
 *
 * The plan store is one for the process: it talks to the schema registry from a loop of its own
 * choosing and keeps the compiled plans. A transformer belongs to one thread and keeps that
 * thread's codec contexts and scratch memory. transformer_run never waits.
 */
#pragma once

#include "protocol/base/buffer.h"
#include "proxy/runtime/log.h"
#include "proxy/runtime/task.h"
#include "routes/catalog/catalog.h"

struct plan_store;
struct transformer;

/* Registry calls run as tasks on `loop`. Free the store after that loop has stopped. */
MUST_USE struct plan_store *plan_store_new(struct loop *loop, struct log *log, struct error *error);
void plan_store_free(struct plan_store *store);
/* Rung whenever a run that ended in TRANSFORM_HELD may now get further. */
struct bell *plan_store_bell(struct plan_store *store);

MUST_USE struct transformer *transformer_new(struct plan_store *store);
void transformer_free(struct transformer *transformer);

struct aborted_range {
    int64_t producer_id;
    int64_t first_offset;
};

struct transform_job {
    struct catalog *catalog; /* owns `from`; the store retains what it keeps */
    struct source_partition from;
    struct slice batches; /* as the broker sent them: the last may be cut off */

    /* Only records at source offsets in [start_offset, end_offset) are looked at. */
    int64_t start_offset;
    int64_t end_offset;
    int64_t offset_shift; /* virtual offset - source offset */

    /* The broker's list for a read_committed fetch. Those transactions' records are dropped. */
    const struct aborted_range *aborted;
    size_t aborted_count;

    size_t byte_limit;   /* on what is appended; a batch is split by records to fit */
    bool at_least_one;   /* the first record is sent even if it alone is over the limit */
    bool marker_allowed; /* the client can take a commit marker at the end of a dropped tail */
    bool zstd_allowed;
};

enum transform_end {
    TRANSFORM_DONE, /* every whole batch in range was dealt with */
    TRANSFORM_FULL, /* stopped at the byte limit */
    TRANSFORM_HELD, /* stopped before a record that must wait; the cause has been logged */
};

struct transform_result {
    enum transform_end end;
    int64_t next_offset; /* every source offset in [start_offset, this) was sent or dropped */
    int64_t records_sent;
};

/* Appends whole, non-empty batches to `out`. Running out of memory holds the partition. */
struct transform_result transformer_run(struct transformer *transformer,
                                        const struct transform_job *job, struct buffer *out);

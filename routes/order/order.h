/*
 * Where each source offset of one virtual topic is placed. It only ever grows at its end.
 *
 *     members       a = spr/0 from 100        b = ron/0 from 7
 *     runs          a x4                      b x2        a x1
 *     source        100   101   102   103     7     8     104
 *     point         0     1     2     3       4     5     6
 *     partition 0   base              +1            +2
 *     partition 1         base                +1          +2
 *
 * A member is an unbroken stretch of one source partition, and a run (run.h) places its next
 * offsets, each in a partition or, like 102, nowhere. Each partition counts its own records from
 * the base, so its offsets are dense. A member's lane is the first partition that it may feed: the
 * only one under `merge`, and 0 under `hash`. A source that is re-created or truncated goes on as a
 * new member, so a placed offset may become void, but never changes.
 *
 * Runs are kept in pages, which every replica closes at the same run. A page knows how much of
 * each member and partition lies before it, so a look-up needs the runs of one page only, and those
 * can stay in the ledger until then.
 *
 * Version 1 had runs with no symbols: each offset took one in its lane, and under `hash` in every
 * partition. Such an order starts placing in a new page, and no offset before that moves.
 */
#pragma once

#include "protocol/base/map.h"
#include "protocol/base/uuid.h"
#include "routes/order/run.h"

enum {
    ORDER_MEMBERS_MAX = 4096,
    ORDER_PAGE_BYTES = 4096,
    CLOCK_OFFSETS_PER_MS = 10000, /* see offset_clock */
};

/* A source partition. Its name plays no part: a re-created topic is another source. */
struct source_id {
    struct uuid topic_id;
    int32_t partition;
};

static inline struct slice source_id_slice(const struct source_id *id)
{
    return (struct slice){(const uint8_t *)id, sizeof *id};
}

#define MEMBER_OPEN NUMBER_MAX

struct member {
    struct source_id source;
    int32_t lane;
    int32_t index;
    /* A leader epoch whose records reached at least to the member's end; -1 if there was none. */
    int32_t epoch;
    int64_t first; /* source offset */
    int64_t taken; /* offsets placed so far */
    int64_t limit; /* source offsets from here on are void; MEMBER_OPEN while it can grow */
    /* When the route table that opened or closed it was loaded. An older one doesn't undo that. */
    int64_t table_ms;
    struct member *earlier; /* of the same source */
};

static inline int64_t member_end(const struct member *member)
{
    return member->first + member->taken;
}

/* The source offset after the last that is placed and not void. */
static inline int64_t member_valid_end(const struct member *member)
{
    return MIN(member_end(member), member->limit);
}

struct page {
    int64_t *taken;   /* of each member, before the page; NULL until a checkpoint's copy is read */
    int64_t *starts;  /* each partition's count before it, in `taken`'s memory; NULL in version 1 */
    int32_t width;    /* members from here on had nothing taken */
    uint32_t size;    /* of the runs, once the page is closed */
    uint8_t *runs;    /* NULL once they are stored */
    int64_t position; /* of the block with their latest copy, or -1 */
};

static inline int64_t page_taken(const struct page *page, int32_t member)
{
    return member < page->width ? page->taken[member] : 0;
}

/* How many source offsets lie before the page. */
int64_t page_point(const struct page *page);

/* What an order is given at its start. */
struct order_terms {
    uint64_t key;     /* stands for the topic's name */
    uint64_t shape;   /* from routes/layout/meaning.h, in the version that began it */
    int64_t base;     /* see offset_clock */
    int64_t table_ms; /* when that route was loaded */
    int32_t page_bytes;
};

/* What it is given when it starts placing. */
struct placing {
    int32_t partition_count; /* 0 until then */
    bool by_key;
    uint64_t shape; /* the `order` of routes/layout/meaning.h */
    /* Of that many origins, which version 1's runs depend on; see fit.c. */
    int32_t origin_count;
    uint64_t labels;
};

struct order {
    struct order_terms terms;
    struct placing placing;
    int64_t first_placed_page;
    int64_t *counts; /* of each partition's offsets */
    /* Names the latest cut. It starts at the base, so a late cut fits no other order. */
    int64_t sequence;
    int64_t total; /* source offsets in all runs: the point at its end */
    struct {
        struct member **items;
        int32_t count;
    } members;
    struct map newest; /* member, by source_id */

    int64_t first_page; /* the number of pages that were pruned */
    struct {
        struct page *items;
        size_t count, capacity;
    } pages;                 /* the last is open */
    struct buffer open_runs; /* of that one */
    size_t last_run_at;      /* in open_runs */
    int64_t closed_bytes;    /* of the runs in closed pages */
    int64_t resident_bytes;  /* of those that are in memory */
};

/* The changes that a cut lists. */
enum change {
    CHANGE_JOIN,  /* a new member */
    CHANGE_CLOSE, /* of every member of a source, from an offset on */
    CHANGE_EPOCH,
    CHANGE_PRUNE,
    CHANGE_START,                /* of placing */
    CHANGE_RUN,                  /* plus the member's index */
    CHANGE_RUN_1 = CHANGE_START, /* the same, in version 1 */
};

/*
 * No partition ever ends above this, and a new order starts here. So whatever an earlier order gave
 * out lies below a new one's base, even if its ledger is lost. It stays below 2^53 until 2053.
 */
int64_t offset_clock(int64_t wall_ms);

/* Whether some order may have given out the offset. No real partition gets that far. */
static inline bool offset_may_be_merged(int64_t offset, int64_t wall_ms)
{
    const int64_t least_base = INT64_C(100000000000000);
    const int64_t skew_ms = 60000;
    return offset >= least_base && offset <= offset_clock(wall_ms + skew_ms);
}

MUST_USE struct order *order_new(const struct order_terms *terms);
void order_free(struct order *order);

/* The newest member of a source, or NULL. */
struct member *order_member(const struct order *order, const struct source_id *source);

static inline bool member_feeds(const struct order *order, const struct member *member,
                                int32_t partition)
{
    return member->lane == (order->placing.by_key ? 0 : partition);
}

static inline int32_t member_symbol(const struct member *member, int32_t partition)
{
    return partition - member->lane + 1;
}

/* These three need an order that has started placing, and one of its partitions. */

/* The virtual offset at which a page starts. */
int64_t order_page_start(const struct order *order, const struct page *page, int32_t partition);
/* The first offset that is not pruned, and the one after the last. */
int64_t order_start(const struct order *order, int32_t partition);
int64_t order_end(const struct order *order, int32_t partition);

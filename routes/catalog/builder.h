/* What the catalog's own files share. */
#pragma once

#include "protocol/base/arena.h"
#include "protocol/base/map.h"
#include "routes/catalog/catalog.h"

#include <stdatomic.h>

enum {
    CATALOG_MAX_NOTICES = 1000,
    VIRTUAL_TOPIC_MAX_PARTITIONS = 1000000
};

struct counted_catalog {
    struct catalog catalog;
    atomic_int count;
    struct arena arena;
    struct map virtual_by_name;
    struct map virtual_by_id;
    struct map real_by_name;
    struct map real_by_id;
};

/* Fills a catalog that has only its table. False when out of memory. */
MUST_USE bool catalog_build(struct counted_catalog *counted, const struct real_topic *real_topics,
                            size_t count, const struct catalog *previous);

/* A virtual topic while its sources are being found. Its sources don't point back at it yet. */
struct draft {
    struct virtual_topic topic;
    struct source *sources;
    const struct draft *parent;
    int64_t waiting_end; /* number_end, had its ambiguous sources counted */
    bool is_refused;
};

struct draft_list {
    struct draft **items;
    size_t count;
};

/* Matches the table's routes with the catalog's real topics. Failures stick in the arena. */
struct draft_list catalog_draft_topics(struct counted_catalog *counted,
                                       const struct catalog *previous);

void catalog_notify(struct counted_catalog *counted, bool is_error, const char *format, ...)
    PRINTF_LIKE(3, 4);

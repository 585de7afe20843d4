/* Route tables and catalogs for unit tests. Each function fails the test on an error. */
#pragma once

#include "routes/catalog/catalog.h"
#include "routes/table/table.h"

/* Three lines: a cluster, a registry, and the origins spr (cod 1), ron (2) and ac (3). */
#define TABLE_HEAD                                     \
    "upstream: {bootstrap: \"localhost:9092\"}\n"      \
    "schema_registry: {url: \"http://localhost:1\"}\n" \
    "origins: [{empresa: spr, cod: 1}, {empresa: ron, cod: 2}, {empresa: ac, cod: 3}]\n"

struct table *table_of(const char *yaml);

/* `topics` is a list such as "a:3 b:1 c:2:7": name, partitions, and a number that sets the id. */
struct catalog *catalog_of(const char *yaml, const char *topics, const struct catalog *previous);

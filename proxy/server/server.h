/*
 * The running proxy. The main thread accepts connections, discovers the cluster and answers the
 * admin port. One thread compiles plans, one runs the merger, and the workers serve the sessions.
 */
#pragma once

#include "routes/table/table.h"

/* Reloads on SIGHUP, and returns once SIGTERM or SIGINT has drained it. False if the proxy could
 * not start. */
MUST_USE bool server_run(struct table *table, struct error *error);

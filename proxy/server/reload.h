/*
 * Reads the route table again, on request and when its file changes. A new table is applied whole
 * or refused whole. All of this runs on the main thread.
 */
#pragma once

#include "proxy/server/listeners.h"

struct reloader {
    const struct services *services;
    const struct listeners *listeners;
    struct task *task;
    bool is_wanted;

    int64_t applied, refused; /* since start-up */
    struct error refusal;     /* why the file as it is now is not in force, or "" */
};

/* The reloader must outlast the loop's tasks. */
MUST_USE bool reloader_start(struct reloader *reloader, struct loop *loop,
                             const struct services *services, const struct listeners *listeners,
                             struct error *error);
void reloader_request(struct reloader *reloader);

/* The admin port: read-only HTTP, served from the main thread. */
#pragma once

#include "proxy/server/listeners.h"

struct admin_port;

MUST_USE struct admin_port *admin_port_new(struct loop *loop, const struct admin *settings,
                                           const struct services *services,
                                           const struct listeners *listeners, struct error *error);
void admin_port_free(struct admin_port *port);

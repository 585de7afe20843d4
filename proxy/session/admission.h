/*
 * Who a session is to the broker. Logins pass through unread, so only the broker knows when one is
 * complete. Until it has shown that, no handler runs but those of the login itself.
 *
 *     opened --- the broker answers our question ---> accepted
 *        ^------------------ SaslHandshake ---------------+
 */
#pragma once

#include "proxy/session/exchange.h"

/* Counts the connection, does the client's TLS handshake, and connects to the broker. */
MUST_USE bool admission_open(struct session *session);
/* Whether the request may go to its handler. */
MUST_USE bool admission_check(struct exchange *exchange);
/* Accepts the session if the broker does. Otherwise the broker hangs up. */
MUST_USE bool admission_ask_broker(struct session *session, struct slice client_id);
/* A login has begun. */
void admission_restart(struct session *session);

/*
 * A session is one client connection and its own connection to a broker, served by one task.
 *
 *     read a request --> its handler asks the broker, once or more --> write the reply --+
 *           ^----------------------------------------------------------------------------+
 *
 * A broker, too, takes one request at a time from a connection, so replies are in order by
 * construction. Only Produce is sent on without waiting; any other request first waits for those
 * replies. A session dies in one way: a function returns false with `error` set, and the task
 * closes both connections.
 */
#pragma once

#include "protocol/base/memo.h"
#include "protocol/messages/frame.h"
#include "proxy/net/socket.h"
#include "proxy/session/budget.h"
#include "proxy/session/services.h"
#include "proxy/upstream/versions.h"

enum {
    PRODUCE_IN_FLIGHT_MAX = 16
};

struct exchange;
struct handler_state;

/* What answers a session's requests. False closes the connection. */
struct request_handlers {
    /* `body` is null for a version that we don't understand. */
    bool (*dispatch)(struct exchange *exchange, struct slice body);
    /* The exchange holds the broker's reply to a Produce that was sent on earlier. */
    bool (*relay_produce_reply)(struct exchange *exchange);

    /* What they remember of one connection between its requests. NULL when out of memory. */
    struct handler_state *(*state_new)(void);
    void (*state_free)(struct handler_state *state);          /* takes NULL */
    size_t (*state_bytes)(const struct handler_state *state); /* for the budget */
    /* Frees what has waited too long for a request. Gives when to call again, or NO_DEADLINE. */
    int64_t (*state_expire)(struct handler_state *state, int64_t now_ms);
};

struct session {
    struct task *task;
    struct worker *worker;
    struct log *log;
    struct peer peer;
    int32_t broker_id; /* on the bootstrap port, ANY_BROKER until it is known which was reached */
    struct stream *client, *upstream;
    struct error error;

    struct limits limits; /* as they were when the client connected */
    struct share share;
    struct exchange *exchange; /* the one under way, if any */
    int64_t last_active_ms;
    bool ends_when_idle; /* see drain.h */

    /* See admission.h. */
    bool accepted;
    int64_t accept_by_ms;
    int64_t lent_login_good_until_ms; /* NO_DEADLINE unless it is logged in as the proxy */
    /* After SaslHandshake v0, tokens travel as bare frames until the next real request. */
    bool in_bare_sasl;
    /* From ApiVersions, if the client asked. A broker hangs up on an API that it lacks. */
    struct broker_versions broker_versions;

    struct request_header in_flight[PRODUCE_IN_FLIGHT_MAX]; /* oldest first */
    size_t in_flight_count;
    bool awaits_unwanted_reply; /* which comes before those; see exchange_ask_until */

    /* What the broker has said that this client may see and do. See proxy/access. */
    struct memo visible_topics, rights;
    struct handler_state *handler_state;
};

/* May be called from any thread. Takes the descriptor. False when out of memory. */
bool session_start(struct worker *worker, int fd, const struct peer *peer, int32_t broker_id);

/* Whether the proxy is shutting down, so that a handler should wait for no news. */
bool session_is_draining(const struct session *session);
/* Waits as task_wait does, but gives up, with `error` set, on a client that has left. */
MUST_USE bool session_wait(struct session *session, int64_t deadline_ms);
/* Waits until the budget has room for `bytes` beside what is held. It gives up likewise. */
MUST_USE bool session_reserve(struct session *session, size_t bytes);
/* Takes every reply that the broker owes. Those to Produce requests are relayed. */
MUST_USE bool session_settle(struct session *session);
/* Drops the unwanted reply if it has come. */
MUST_USE bool session_drop_unwanted(struct session *session);
/* Gives a frame with no data if the broker's next has not come yet. */
MUST_USE bool session_poll_upstream(struct session *session, struct buffer *frame);

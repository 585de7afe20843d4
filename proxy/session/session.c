#include "proxy/session/session.h"

#include "proxy/net/stream.h"
#include "proxy/session/admission.h"
#include "proxy/session/drain.h"
#include "proxy/session/exchange.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    /* A client may close its side and still read, or leave requests that need no reply. */
    HANG_UP_GRACE_MS = 2000,
    REQUESTS_PER_TURN = 64,
};

struct arrival {
    struct session session;
    int fd;
};

static const struct request_handlers *handlers_of(const struct session *session)
{
    return session->worker->services->handlers;
}

/* Memory can add up over many sessions only while they wait, so that is when it is counted. */
static size_t held_bytes(const struct session *session)
{
    size_t bytes = stream_held_bytes(session->client) + stream_held_bytes(session->upstream);
    bytes += handlers_of(session)->state_bytes(session->handler_state);
    for (const struct exchange *exchange = session->exchange; exchange; exchange = exchange->outer)
        bytes += exchange_held_bytes(exchange);
    return bytes;
}

static bool wait_once(struct session *session, int64_t deadline_ms)
{
    task_wait(session->task, deadline_ms);
    return !task_cancelled(session->task) || error_set(&session->error, "shutting down");
}

static bool wait_within_budget(struct session *session, int64_t deadline_ms)
{
    return share_hold(&session->share, held_bytes(session), &deadline_ms, &session->error) &&
           wait_once(session, deadline_ms);
}

static bool wait_to_write(void *session, int64_t deadline_ms, struct error *error)
{
    if (clock_ms() >= deadline_ms)
        return error_set(error, "a frame was not taken within limits.idle_ms");
    return wait_within_budget(session, deadline_ms);
}

bool session_is_draining(const struct session *session)
{
    return session->worker->services->drain->began_ms != 0;
}

/* A Fetch changes nothing, so a drain may drop one that a broker is holding. */
static int64_t drop_fetch_ms(const struct session *session)
{
    const struct api *api = session->exchange ? session->exchange->header.api : NULL;
    if (!session_is_draining(session) || !api || api->key != API_FETCH)
        return NO_DEADLINE;
    return session->worker->services->drain->began_ms + DRAIN_FETCH_MS;
}

/* Lowers the deadline to when the session gives up. False if that has come. */
static bool may_wait(struct session *session, int64_t *deadline_ms)
{
    int64_t dropped_ms = drop_fetch_ms(session);
    int64_t hung_up_ms = stream_hung_up_ms(session->client);
    int64_t given_up_ms = MIN(dropped_ms, hung_up_ms ? hung_up_ms + HANG_UP_GRACE_MS : NO_DEADLINE);
    *deadline_ms = MIN(*deadline_ms, given_up_ms);
    return given_up_ms == NO_DEADLINE || clock_ms() < given_up_ms ||
           error_set(&session->error,
                     given_up_ms == dropped_ms ? "shutting down" : "the client has left");
}

bool session_wait(struct session *session, int64_t deadline_ms)
{
    return may_wait(session, &deadline_ms) && wait_within_budget(session, deadline_ms);
}

static bool wait_for_memory(void *session)
{
    int64_t deadline_ms = NO_DEADLINE;
    return may_wait(session, &deadline_ms) && wait_once(session, deadline_ms);
}

bool session_reserve(struct session *session, size_t bytes)
{
    return share_reserve(&session->share, session->task, held_bytes(session), bytes,
                         wait_for_memory, session);
}

/* A large frame is left in the socket until there is memory for it. */
static enum stream_read poll_stream(struct session *session, struct stream *stream, int32_t limit,
                                    struct buffer *frame)
{
    enum stream_read read =
        stream_poll(stream, MIN((size_t)limit, SHARE_FREE_BYTES), frame, &session->error);
    if (read != STREAM_TOO_LARGE)
        return read;
    size_t size = stream_refused_bytes(stream);
    if (size <= (size_t)limit && !session_reserve(session, size))
        return STREAM_FAILED;
    return stream_poll(stream, (size_t)limit, frame, &session->error);
}

static enum stream_read poll_upstream(struct session *session, struct buffer *frame)
{
    enum stream_read read =
        poll_stream(session, session->upstream, session->limits.response_bytes, frame);
    if (read == STREAM_FRAME || read == STREAM_PENDING)
        return read;
    error_wrap(&session->error, "from the broker");
    return STREAM_FAILED;
}

bool session_poll_upstream(struct session *session, struct buffer *frame)
{
    *frame = (struct buffer){0};
    return poll_upstream(session, frame) != STREAM_FAILED;
}

bool session_drop_unwanted(struct session *session)
{
    struct buffer frame = {0};
    if (session->awaits_unwanted_reply && !session_poll_upstream(session, &frame))
        return false;
    session->awaits_unwanted_reply &= !frame.data;
    buffer_deinit(&frame);
    return true;
}

static bool read_upstream(struct session *session, struct buffer *frame)
{
    enum stream_read read;
    while ((read = poll_upstream(session, frame)) == STREAM_PENDING) {
        if (!session_wait(session, NO_DEADLINE))
            return false;
    }
    return read == STREAM_FRAME;
}

static bool pass_on(struct session *session, struct stream *to, struct buffer *frame)
{
    bool sent = stream_write(to, buffer_slice(frame), clock_ms() + session->limits.handshake_ms,
                             &session->error);
    buffer_deinit(frame);
    return sent;
}

/* A frame that the broker sent while no handler was waiting for one. */
static bool take_upstream_frame(struct session *session, struct buffer *frame)
{
    if (session->awaits_unwanted_reply) {
        session->awaits_unwanted_reply = false;
        buffer_deinit(frame);
        return true;
    }
    if (session->in_bare_sasl)
        return pass_on(session, session->client, frame);
    if (!session->in_flight_count) {
        buffer_deinit(frame);
        return error_set(&session->error, "the broker sent a reply to no request");
    }
    struct exchange exchange;
    exchange_init(&exchange, session, &session->in_flight[0], frame);
    memmove(session->in_flight, session->in_flight + 1,
            --session->in_flight_count * sizeof *session->in_flight);
    bool relayed = handlers_of(session)->relay_produce_reply(&exchange);
    exchange_deinit(&exchange);
    return relayed;
}

bool session_settle(struct session *session)
{
    struct buffer frame;
    while (session->in_flight_count || session->awaits_unwanted_reply) {
        if (!read_upstream(session, &frame) || !take_upstream_frame(session, &frame))
            return false;
    }
    return true;
}

/*
 * One that has left may go on answering as of old. A virtual partition has no leader epoch by which
 * a client could tell, so it would be led back there and find no new record.
 */
static bool check_broker_is_live(struct exchange *exchange)
{
    struct session *session = exchange->session;
    return session->broker_id == ANY_BROKER ||
           snapshot_broker(exchange->snapshot, session->broker_id) ||
           error_set(&session->error, "broker %d is not in the cluster now", session->broker_id);
}

static bool take_request(struct session *session, struct buffer *frame)
{
    struct request_header header;
    struct slice body;
    bool is_request = request_header_decode(buffer_slice(frame), &header, &body, &session->error);
    /* No mechanism's token starts like a request, and a broker refuses a token out of place. */
    if (session->in_bare_sasl && (!is_request || !body.data))
        return pass_on(session, session->upstream, frame);
    session->in_bare_sasl = false;
    if (!is_request) {
        buffer_deinit(frame);
        return false;
    }
    struct exchange exchange;
    exchange_init(&exchange, session, &header, frame);
    bool handled = check_broker_is_live(&exchange) && admission_check(&exchange) &&
                   handlers_of(session)->dispatch(&exchange, body);
    exchange_deinit(&exchange);
    return handled;
}

/* A client that is silent may have logged in, or may need no login. Only the broker knows. */
static bool wait_for_either(struct session *session)
{
    if (session->ends_when_idle && !session->in_flight_count && !stream_held_bytes(session->client))
        return error_set(&session->error, "shutting down");
    int64_t idle_until_ms = session->last_active_ms + session->limits.idle_ms;
    int64_t deadline_ms =
        MIN(idle_until_ms, session->accepted ? NO_DEADLINE : session->accept_by_ms);
    int64_t now_ms = clock_ms();
    int64_t expire_ms = handlers_of(session)->state_expire(session->handler_state, now_ms);
    if (now_ms < deadline_ms)
        return session_wait(session, MIN(deadline_ms, expire_ms));
    if (now_ms >= idle_until_ms)
        return error_set(&session->error, "no request within limits.idle_ms");
    return admission_ask_broker(session, SLICE_NULL) ||
           error_wrap(&session->error, "no login within limits.handshake_ms");
}

/* Takes one frame from either side, or waits. */
static bool step(struct session *session)
{
    struct buffer frame;
    enum stream_read read = poll_upstream(session, &frame);
    if (read != STREAM_PENDING)
        return read == STREAM_FRAME && take_upstream_frame(session, &frame);

    const struct limits *limits = &session->limits;
    int32_t limit = session->accepted ? limits->request_bytes
                                      : MIN(limits->request_bytes, limits->login_request_bytes);
    if (session->in_flight_count < PRODUCE_IN_FLIGHT_MAX)
        read = poll_stream(session, session->client, limit, &frame);
    switch (read) {
    case STREAM_FRAME:
        if (!take_request(session, &frame))
            return false;
        session->last_active_ms = clock_ms();
        share_end_request(&session->share);
        return true;
    case STREAM_PENDING:
        return wait_for_either(session);
    case STREAM_TOO_LARGE: /* a producer's first request may be large */
        return !session->accepted &&
               (admission_ask_broker(session, SLICE_NULL) ||
                error_wrap(&session->error, "a frame is over limits.login_request_bytes"));
    default:
        return false;
    }
}

static void log_end(const struct session *session)
{
    bool ordinary = !session->client || stream_hung_up_ms(session->client) ||
                    task_cancelled(session->task) || session_is_draining(session);
    log_write(session->log, ordinary ? LOG_LEVEL_DEBUG : LOG_LEVEL_WARNING,
              "closing the connection from %s: %s", session->peer.text, session->error.text);
}

static void serve(struct session *session)
{
    stream_set_waiter(session->client, wait_to_write, session);
    stream_set_waiter(session->upstream, wait_to_write, session);
    unsigned late_steps = 0;
    for (unsigned steps = 1; late_steps < DRAIN_STEPS_MAX; steps++) {
        /*
         * A producer that wants no acknowledgement might never make us wait. And when a drain
         * begins, the loop may not have noticed a request that is in the socket already.
         */
        bool drain_begins = !session->ends_when_idle && session_is_draining(session);
        session->ends_when_idle |= drain_begins;
        if ((drain_begins || steps % REQUESTS_PER_TURN == 0) && !task_yield(session->task))
            break;
        if (!step(session))
            return;
        late_steps += session->ends_when_idle;
    }
    if (session_settle(session))
        error_set(&session->error, "shutting down");
}

static void run_session(struct task *task, void *argument)
{
    struct arrival *arrival = argument;
    struct session *session = &arrival->session;
    session->task = task;
    struct drain *drain = session->worker->services->drain;
    struct notifier_listener drain_listener;
    drain_enter(drain, &drain_listener, task);
    session->client = stream_new(task, arrival->fd, &session->error);
    if (session->client && admission_open(session)) {
        serve(session);
        drain_flush(drain, task, arrival->fd);
    }
    log_end(session);
    share_deinit(&session->share);
    stream_free(session->client);
    stream_free(session->upstream);
    memo_deinit(&session->visible_topics);
    memo_deinit(&session->rights);
    handlers_of(session)->state_free(session->handler_state);
    free(arrival);
    drain_leave(drain, &drain_listener);
}

bool session_start(struct worker *worker, int fd, const struct peer *peer, int32_t broker_id)
{
    const struct request_handlers *handlers = worker->services->handlers;
    struct handler_state *state = handlers->state_new();
    struct arrival *arrival = state ? malloc(sizeof *arrival) : NULL;
    if (arrival)
        *arrival = (struct arrival){{.worker = worker,
                                     .log = worker->services->log,
                                     .peer = *peer,
                                     .broker_id = broker_id,
                                     .handler_state = state},
                                    fd};
    if (arrival && task_start(worker->loop, run_session, arrival))
        return true;
    handlers->state_free(state);
    free(arrival);
    close(fd);
    return false;
}

#include "proxy/session/session.h"

#include "proxy/api/handlers.h"
#include "proxy/net/stream.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    CONNECT_TIMEOUT_MS = 10000,
    /* A client may close its side and still read, or leave requests that need no reply. */
    HANG_UP_GRACE_MS = 2000,
    REQUESTS_PER_TURN = 64,
};

struct arrival {
    struct session session;
    int fd;
};

bool session_wait(struct session *session, int64_t deadline_ms)
{
    int64_t hung_up_ms = stream_hung_up_ms(session->client);
    int64_t given_up_ms = hung_up_ms ? hung_up_ms + HANG_UP_GRACE_MS : NO_DEADLINE;
    task_wait(session->task, MIN(deadline_ms, given_up_ms));
    if (task_cancelled(session->task))
        return error_set(&session->error, "shutting down");
    return clock_ms() < given_up_ms || error_set(&session->error, "the client has left");
}

static enum stream_read poll_upstream(struct session *session, struct buffer *frame)
{
    enum stream_read read =
        stream_poll(session->upstream, RESPONSE_MAX_BYTES, frame, &session->error);
    if (read == STREAM_FRAME || read == STREAM_PENDING)
        return read;
    error_wrap(&session->error, "from the broker");
    return STREAM_FAILED;
}

bool session_read_upstream(struct session *session, struct buffer *frame)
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
    bool sent =
        stream_write(to, buffer_slice(frame), clock_ms() + WRITE_TIMEOUT_MS, &session->error);
    buffer_deinit(frame);
    return sent;
}

/* A frame that the broker sent while no handler was waiting for one. */
static bool take_upstream_frame(struct session *session, struct buffer *frame)
{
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
    session->accepted = true;
    bool relayed = relay_produce_reply(&exchange);
    exchange_deinit(&exchange);
    return relayed;
}

bool session_settle(struct session *session)
{
    struct buffer frame;
    while (session->in_flight_count) {
        if (!session_read_upstream(session, &frame) || !take_upstream_frame(session, &frame))
            return false;
    }
    return true;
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
    bool handled = dispatch_request(&exchange, body);
    exchange_deinit(&exchange);
    return handled;
}

/* A producer's first request may be large. Only the broker knows whether it needs a login. */
static bool earn_larger_frames(struct session *session)
{
    if (session->accepted || session->in_bare_sasl)
        return false;
    struct exchange exchange;
    exchange_init(&exchange, session, &(struct request_header){0}, &(struct buffer){0});
    bool accepted = exchange_prove_login(&exchange);
    exchange_deinit(&exchange);
    return accepted;
}

/* Takes one frame from either side, or waits. */
static bool step(struct session *session)
{
    struct buffer frame;
    enum stream_read read = poll_upstream(session, &frame);
    if (read != STREAM_PENDING)
        return read == STREAM_FRAME && take_upstream_frame(session, &frame);

    size_t limit = session->accepted ? REQUEST_MAX_BYTES : FIRST_REQUEST_MAX_BYTES;
    if (session->in_flight_count < PRODUCE_IN_FLIGHT_MAX)
        read = stream_poll(session->client, limit, &frame, &session->error);
    switch (read) {
    case STREAM_FRAME:
        return take_request(session, &frame);
    case STREAM_PENDING:
        return session_wait(session, NO_DEADLINE);
    case STREAM_TOO_LARGE:
        return earn_larger_frames(session);
    default:
        return false;
    }
}

/* Without a catalog we can't tell a virtual name from a real one, so nothing may pass. */
static bool connect_upstream(struct session *session)
{
    struct cluster *cluster = session->worker->services->cluster;
    int64_t deadline_ms = clock_ms() + CONNECT_TIMEOUT_MS;
    struct snapshot *snapshot = cluster_snapshot(cluster);
    if (!snapshot)
        snapshot = cluster_refresh(session->task, cluster, deadline_ms);
    if (!snapshot)
        return error_set(&session->error, "the cluster has not answered yet");
    snapshot_release(snapshot);
    session->upstream =
        cluster_connect(session->task, cluster, session->broker_id, deadline_ms, &session->error);
    return session->upstream != NULL;
}

static void log_end(const struct session *session)
{
    bool ordinary =
        !session->client || stream_hung_up_ms(session->client) || task_cancelled(session->task);
    log_write(session->log, ordinary ? LOG_LEVEL_DEBUG : LOG_LEVEL_WARNING,
              "closing the connection from %s: %s", session->peer.text, session->error.text);
}

static void run_session(struct task *task, void *argument)
{
    struct arrival *arrival = argument;
    struct session *session = &arrival->session;
    session->task = task;
    session->client = stream_new(task, arrival->fd, &session->error);
    if (session->client && connect_upstream(session)) {
        /* A producer that wants no acknowledgement might never make us wait. */
        for (unsigned steps = 1; step(session); steps++) {
            if (steps % REQUESTS_PER_TURN == 0 && !task_yield(task))
                break;
        }
    }
    log_end(session);
    stream_free(session->client);
    stream_free(session->upstream);
    memo_deinit(&session->fetched_partitions);
    memo_deinit(&session->rights);
    memo_deinit(&session->classic_members);
    memo_deinit(&session->consumer_members);
    free(arrival);
}

bool session_start(struct worker *worker, int fd, const struct peer *peer, int32_t broker_id)
{
    struct arrival *arrival = malloc(sizeof *arrival);
    if (arrival)
        *arrival = (struct arrival){
            {.worker = worker, .log = worker->services->log, .peer = *peer, .broker_id = broker_id},
            fd};
    if (arrival && task_start(worker->loop, run_session, arrival))
        return true;
    free(arrival);
    close(fd);
    return false;
}

#include "proxy/upstream/client.h"

#include "proxy/net/stream.h"
#include "proxy/upstream/login.h"
#include "proxy/upstream/round_trip.h"
#include "proxy/upstream/versions.h"
#include "routes/table/table.h"

#include <stdlib.h>

enum {
    IDLE_PER_BROKER = 16,
    IDLE_MAX_MS = 5 * 60 * 1000, /* half of the brokers' default connections.max.idle.ms */
};

struct connection {
    struct connection *next;
    struct stream *stream;
    int32_t broker_id;
    int32_t correlation_id;
    uint64_t departures; /* from the cluster, when it was opened */
    int64_t last_used_ms;
    int64_t throttled_until_ms;
    int64_t login_good_until_ms; /* it is then replaced, which also takes up a new password */
    struct broker_versions versions;
    bool has_served; /* a request that needs a login */
};

static void connection_free(struct connection *connection)
{
    stream_free(connection->stream);
    free(connection);
}

void client_init(struct client *client, struct cluster *cluster)
{
    *client = (struct client){.cluster = cluster};
}

void client_deinit(struct client *client)
{
    while (client->idle) {
        struct connection *connection = client->idle;
        client->idle = connection->next;
        connection_free(connection);
    }
}

static void note_throttle(struct connection *connection, const struct api *api,
                          const void *response)
{
    const struct field *field = shape_field(api->response(), "throttle_time_ms");
    connection->last_used_ms = clock_ms();
    if (field)
        connection->throttled_until_ms =
            connection->last_used_ms +
            field_load_integer(field, (const uint8_t *)response + field->offset);
}

/* In `call->version`. */
static void *ask(struct connection *connection, const struct call *call, struct error *error)
{
    connection->correlation_id = connection->correlation_id % INT32_MAX + 1;
    void *response = round_trip(connection->stream, connection->correlation_id, call, error);
    if (response)
        note_throttle(connection, api_find((int16_t)call->api), response);
    return response;
}

static bool learn_versions(struct connection *connection, int64_t deadline_ms, struct error *error)
{
    struct arena arena = {0};
    struct call call = {.api = API_API_VERSIONS,
                        .request = &(struct api_versions_request){.node_id = -1},
                        .arena = &arena,
                        .deadline_ms = deadline_ms};
    const struct api_versions_response *response = ask(connection, &call, error);
    if (response)
        versions_learn(&connection->versions, response);
    bool learnt = response != NULL;
    arena_deinit(&arena);
    return learnt;
}

static struct stream *dial(struct task *task, struct client *client, const struct call *call,
                           struct error *error)
{
    int32_t broker_id = call->broker_id;
    return client->proxy.address.host ? cluster_connect_proxy(task, client->cluster, client->proxy,
                                                              call->deadline_ms, error)
                                      : cluster_connect(task, client->cluster, &broker_id,
                                                        IDENTITY_OWN, call->deadline_ms, error);
}

static struct connection *open_connection(struct task *task, struct client *client,
                                          const struct call *call, struct error *error)
{
    struct connection *connection = calloc(1, sizeof *connection);
    if (!connection) {
        error_set(error, "out of memory for a connection");
        return NULL;
    }
    connection->broker_id = call->broker_id;
    connection->departures = cluster_departures(client->cluster);
    connection->stream = dial(task, client, call, error);
    if (connection->stream && learn_versions(connection, call->deadline_ms, error) &&
        login_as_proxy(task, connection->stream, client->cluster, call->deadline_ms,
                       &connection->login_good_until_ms, error))
        return connection;
    connection_free(connection);
    return NULL;
}

/* A broker that wants a login hangs up on the first real request, and doesn't say why. */
static void explain_hang_up(struct task *task, struct client *client, const struct call *call,
                            struct error *error)
{
    struct table *table = cluster_table(client->cluster);
    struct error unused;
    struct stream *stream =
        sasl_login_name(&table->upstream.sasl) ? NULL : dial(task, client, call, &unused);
    table_release(table);
    if (stream)
        login_explain_need(stream, call->deadline_ms, error);
    stream_free(stream);
}

/* Also closes the connections that have ended, gone stale, or are too many. */
static struct connection *take_idle(struct task *task, struct client *client, int32_t broker_id)
{
    struct connection *taken = NULL;
    int64_t now_ms = clock_ms();
    int matches = 0;
    for (struct connection **link = &client->idle; *link;) {
        struct connection *connection = *link;
        bool may_have_left = connection->broker_id == ANY_BROKER &&
                             connection->departures != cluster_departures(client->cluster);
        bool usable = !may_have_left && !stream_hung_up_ms(connection->stream) &&
                      now_ms < connection->login_good_until_ms &&
                      now_ms - connection->last_used_ms < IDLE_MAX_MS;
        bool matching = usable && connection->broker_id == broker_id;
        matches += matching;
        if (matching && !taken) {
            *link = connection->next;
            taken = connection;
            stream_set_owner(taken->stream, task);
        } else if (!usable || (matching && matches > IDLE_PER_BROKER)) {
            *link = connection->next;
            connection_free(connection);
        } else {
            link = &connection->next;
        }
    }
    return taken;
}

static bool choose_version(const struct connection *connection, struct call *call,
                           struct error *error)
{
    const struct api *api = api_find((int16_t)call->api);
    call->version = call->max_version ? call->max_version : api->max_version;
    return versions_choose(&connection->versions, api, &call->version, error);
}

void *client_call(struct task *task, struct client *client, struct call *call, struct error *error)
{
    struct connection *connection = take_idle(task, client, call->broker_id);
    if (!connection)
        connection = open_connection(task, client, call, error);
    void *response = NULL;
    if (connection && choose_version(connection, call, error)) {
        task_sleep_until(task, MIN(connection->throttled_until_ms, call->deadline_ms));
        response = ask(connection, call, error);
        if (!response && !connection->has_served && stream_hung_up_ms(connection->stream) &&
            connection->versions.of[API_SASL_HANDSHAKE].is_listed)
            explain_hang_up(task, client, call, error);
    }
    if (response) {
        connection->has_served = true;
        stream_set_owner(connection->stream, NULL);
        connection->next = client->idle;
        client->idle = connection;
        return response;
    }
    if (connection)
        connection_free(connection);
    if (call->broker_id != ANY_BROKER) {
        cluster_refresh_soon(client->cluster);
        error_wrap(error, "broker %d", call->broker_id);
    }
    return NULL;
}

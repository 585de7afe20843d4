#include "proxy/session/admission.h"

#include "proxy/net/stream.h"
#include "proxy/net/tls.h"
#include "proxy/upstream/login.h"
#include "routes/table/table.h"

#include <sys/random.h>

enum {
    CONNECT_TIMEOUT_MS = 10000
};

static bool secure_client(struct session *session, const struct listen *listen)
{
    struct tls_context *context = session->worker->services->tls;
    tls_context_follow(context, &listen->tls, session->log);
    struct tls_link *link = tls_link_from_client(context, &session->error);
    if (!link || !stream_secure(session->client, link, clock_ms() + session->limits.handshake_ms,
                                &session->error)) {
        /* A peer that just closes, as a health check does, is no news. */
        if (!strstr(session->error.text, "closed") && stream_hung_up_ms(session->client))
            log_warning(session->log, "refused %s: %s", session->peer.text, session->error.text);
        return false;
    }
    int32_t named = listen_sni_broker(listen, tls_server_name(link));
    if (named >= 0)
        session->broker_id = named;
    return true;
}

static enum identity identity_for(const struct session *session, const struct tls_settings *tls)
{
    struct buffer subject = {0};
    bool is_listed = false;
    if (tls->proxy_identity_for.count && tls_peer_subject(stream_tls(session->client), &subject)) {
        FOR_EACH(listed, tls->proxy_identity_for)
            is_listed |= strcmp(*listed, "*") == 0 || slice_is(buffer_slice(&subject), *listed);
        log_debug(session->log, "%s is %.*s, which %s the proxy's identity", session->peer.text,
                  SLICE_ARGS(subject), is_listed ? "gets" : "does not get");
    }
    buffer_deinit(&subject);
    return is_listed ? IDENTITY_OWN : IDENTITY_NONE;
}

static bool lend_login(struct session *session)
{
    return login_as_proxy(session->task, session->upstream, session->worker->services->cluster,
                          clock_ms() + CONNECT_TIMEOUT_MS, &session->lent_login_good_until_ms,
                          &session->error);
}

/* Without a catalog we can't tell a virtual name from a real one, so nothing may pass. */
static bool connect_upstream(struct session *session, enum identity identity)
{
    struct cluster *cluster = session->worker->services->cluster;
    int64_t deadline_ms = clock_ms() + CONNECT_TIMEOUT_MS;
    struct snapshot *snapshot = cluster_snapshot(cluster);
    if (!snapshot)
        snapshot = cluster_refresh(session->task, cluster, deadline_ms);
    if (!snapshot)
        return error_set(&session->error, "the cluster has not answered yet");
    snapshot_release(snapshot);
    session->upstream = cluster_connect(session->task, cluster, &session->broker_id, identity,
                                        deadline_ms, &session->error);
    session->lent_login_good_until_ms = NO_DEADLINE;
    return session->upstream && (identity == IDENTITY_NONE || lend_login(session));
}

bool admission_open(struct session *session)
{
    const struct services *services = session->worker->services;
    struct table *table = cluster_table(services->cluster);
    session->limits = table->limits;
    bool opened =
        share_init(&session->share, services->budget, &session->limits, &session->error) &&
        (!table->listen.tls.enabled || secure_client(session, &table->listen)) &&
        connect_upstream(session, identity_for(session, &table->listen.tls));
    table_release(table);
    session->last_active_ms = clock_ms();
    session->accept_by_ms = session->last_active_ms + session->limits.handshake_ms;
    return opened;
}

void admission_restart(struct session *session)
{
    if (session->accepted)
        session->accept_by_ms = clock_ms() + session->limits.handshake_ms;
    session->accepted = false;
}

/*
 * Bare tokens pass unread, so a client could send a request as one, and have its reply taken for
 * the answer to a question of ours. It can't guess this correlation id.
 */
bool admission_ask_broker(struct session *session, struct slice client_id)
{
    struct request_header header = {.client_id = client_id};
    if (getrandom(&header.correlation_id, sizeof header.correlation_id, 0) < 0)
        return error_set(&session->error, "no random numbers: %m");
    struct exchange exchange;
    exchange_init(&exchange, session, &header, &(struct buffer){0});
    session->accepted = exchange_prove_login(&exchange);
    session->in_bare_sasl = false;
    exchange_deinit(&exchange);
    return session->accepted;
}

bool admission_check(struct exchange *exchange)
{
    struct session *session = exchange->session;
    if (clock_ms() >= session->lent_login_good_until_ms &&
        (!session_settle(session) || !lend_login(session)))
        return false;
    enum api_key key = exchange->header.api->key;
    if (session->accepted || key == API_API_VERSIONS || key == API_SASL_HANDSHAKE ||
        key == API_SASL_AUTHENTICATE)
        return true;
    return admission_ask_broker(session, exchange->header.client_id) ||
           error_wrap(&session->error, "%s before a login", exchange->header.api->name);
}

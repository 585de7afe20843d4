#include "proxy/registry/http.h"

#include "proxy/net/tls.h"

#include <ctype.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/dns.h>
#include <event2/http.h>
#include <stdio.h>
#include <sys/socket.h>

enum {
    MAX_HEADER_BYTES = 64 * 1024,
    HOST_HEADER_BYTES = 300,
};

static const char media_type[] = "application/vnd.schemaregistry.v1+json";

struct exchange {
    struct task *task;
    struct buffer *reply;
    bool finished;
    bool too_long;
    int status;
};

void http_link_close(struct http_link *link)
{
    if (link->connection)
        evhttp_connection_free(link->connection);
    tls_link_free(link->secured);
    if (link->resolver)
        evdns_base_free(link->resolver, 1);
    *link = (struct http_link){.tls = link->tls, .use_ipv6 = link->use_ipv6};
}

void http_link_deinit(struct http_link *link)
{
    http_link_close(link);
    tls_context_free(link->tls);
    link->tls = NULL;
}

/* All that depends on the URL's scheme. */
static struct bufferevent *transport_new(struct http_link *link, struct event_base *base,
                                         const struct http_request *request, struct error *error)
{
    error_set(error, "out of memory");
    if (!request->url->is_https)
        return bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);
    if (!link->tls)
        link->tls = tls_context_new(TLS_TO_REGISTRY);
    if (link->tls && tls_context_load(link->tls, request->tls, error))
        link->secured = tls_link_to(link->tls, request->url->address.host, true, error);
    return link->secured ? tls_events_new(link->secured, base) : NULL;
}

static bool is_ipv6_address(const char *host)
{
    return strchr(host, ':') != NULL;
}

/* evhttp would dial again by itself, but a TLS link serves one connection only. */
static void on_close(struct evhttp_connection *connection, void *link)
{
    (void)connection;
    ((struct http_link *)link)->was_dropped = true;
}

static bool link_open(struct http_link *link, struct task *task, const struct http_request *request,
                      struct error *error)
{
    const struct host_port *address = &request->url->address;
    struct event_base *base = loop_base(task_loop(task));
    http_link_close(link);
    link->resolver = evdns_base_new(base, EVDNS_BASE_DISABLE_WHEN_INACTIVE);
    if (!link->resolver)
        return error_set(error, "out of memory");
    /* This also reads /etc/hosts, so a machine with no name server is no failure. */
    evdns_base_resolv_conf_parse(link->resolver, DNS_OPTIONS_ALL, "/etc/resolv.conf");

    struct bufferevent *transport = transport_new(link, base, request, error);
    if (!transport)
        return false;
    link->connection = evhttp_connection_base_bufferevent_new(
        base, link->resolver, transport, address->host, (uint16_t)address->port);
    if (!link->connection)
        return error_set(error, "out of memory");
    link->url = request->url;
    evhttp_connection_set_closecb(link->connection, on_close, link);
    evhttp_connection_set_family(
        link->connection, link->use_ipv6 || is_ipv6_address(address->host) ? AF_INET6 : AF_INET);
    evhttp_connection_set_max_headers_size(link->connection, MAX_HEADER_BYTES);
    evhttp_connection_set_max_body_size(link->connection, HTTP_MAX_REPLY_BYTES);
    /* Our own deadline comes first. */
    evhttp_connection_set_timeout(link->connection, request->timeout_ms / 1000 + 2);
    return true;
}

static void on_failure(enum evhttp_request_error failure, void *argument)
{
    struct exchange *exchange = argument;
    exchange->too_long = failure == EVREQ_HTTP_DATA_TOO_LONG;
}

static void on_finish(struct evhttp_request *call, void *argument)
{
    struct exchange *exchange = argument;
    if (call) {
        struct evbuffer *body = evhttp_request_get_input_buffer(call);
        size_t size = evbuffer_get_length(body);
        uint8_t *room = buffer_reserve(exchange->reply, size);
        if (room && evbuffer_remove(body, room, size) >= 0)
            exchange->reply->size += size;
        exchange->status = evhttp_request_get_response_code(call);
    }
    exchange->finished = true;
    task_wake(exchange->task);
}

static bool fill_call(struct evhttp_request *call, const struct http_request *request)
{
    const struct host_port *address = &request->url->address;
    char host[HOST_HEADER_BYTES];
    snprintf(host, sizeof host, is_ipv6_address(address->host) ? "[%s]:%d" : "%s:%d", address->host,
             address->port);
    struct evkeyvalq *headers = evhttp_request_get_output_headers(call);
    if (evhttp_add_header(headers, "Host", host) != 0 ||
        evhttp_add_header(headers, "Accept", media_type) != 0 ||
        evhttp_add_header(headers, "User-Agent", "kfanin/" KFANIN_VERSION) != 0)
        return false;
    if (request->authorization &&
        evhttp_add_header(headers, "Authorization", request->authorization) != 0)
        return false;
    return !request->body || (evhttp_add_header(headers, "Content-Type", media_type) == 0 &&
                              evbuffer_add(evhttp_request_get_output_buffer(call), request->body,
                                           strlen(request->body)) == 0);
}

static bool send_call(struct http_link *link, const struct http_request *request,
                      struct exchange *exchange)
{
    struct evhttp_request *call = evhttp_request_new(on_finish, exchange);
    if (!call)
        return false;
    evhttp_request_set_error_cb(call, on_failure);
    struct buffer target = {0};
    buffer_printf(&target, "%s%s", request->url->path, request->path);
    bool sent = false;
    if (target.failed || !fill_call(call, request))
        evhttp_request_free(call);
    else
        sent = evhttp_make_request(link->connection, call,
                                   request->body ? EVHTTP_REQ_POST : EVHTTP_REQ_GET,
                                   (const char *)target.data) == 0;
    buffer_deinit(&target);
    return sent;
}

static struct exchange try_once(struct http_link *link, struct task *task,
                                const struct http_request *request, struct buffer *reply,
                                int64_t deadline_ms, struct error *error)
{
    struct exchange exchange = {.task = task, .reply = reply};
    if ((link->url != request->url || link->was_dropped) && !link_open(link, task, request, error))
        return exchange;
    if (!send_call(link, request, &exchange)) {
        error_set(error, "the request could not be sent");
    } else {
        while (!exchange.finished && task_wait(task, deadline_ms)) {
        }
        if (!exchange.finished)
            error_set(error, "no answer within %d ms", request->timeout_ms);
        else if (exchange.too_long)
            error_set(error, "the answer is over the limit of %d MiB", HTTP_MAX_REPLY_BYTES >> 20);
        else if (exchange.status == 0 && !tls_events_failed(link->secured, error))
            error_set(error, "the host is unknown, or refused or closed the connection");
    }
    /* Closing also forgets a request that is still under way, and points at `exchange`. */
    if (exchange.status == 0)
        http_link_close(link);
    return exchange;
}

int http_exchange(struct http_link *link, struct task *task, const struct http_request *request,
                  struct buffer *reply, struct error *error)
{
    int64_t deadline_ms = clock_ms() + request->timeout_ms;
    struct exchange exchange = try_once(link, task, request, reply, deadline_ms, error);
    if (exchange.status != 0 || !exchange.finished || exchange.too_long)
        return exchange.status;
    /* evhttp dials only a name's first address, so give the other family a turn. */
    link->use_ipv6 = !link->use_ipv6;
    struct error ignored;
    exchange = try_once(link, task, request, reply, deadline_ms, &ignored);
    if (exchange.status == 0)
        link->use_ipv6 = false;
    return exchange.status;
}

void http_escape(struct buffer *out, const char *text)
{
    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        buffer_printf(out, isalnum(*at) || strchr("-._~", *at) ? "%c" : "%%%02X", *at);
}

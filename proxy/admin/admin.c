#include "proxy/admin/admin.h"

#include "proxy/admin/metrics.h"
#include "proxy/admin/page.h"
#include "proxy/admin/status.h"
#include "proxy/net/socket.h"
#include "proxy/watch/lag.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/http.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    HEADERS_MAX_BYTES = 16 * 1024,
    TIMEOUT_SECONDS = 10,
    /* However many people ask, the brokers are asked for the groups no more often than this. */
    LAG_SPACING_MS = 1000,
    LAG_WAITERS_MAX = 32,
};

/* The page loads nothing but /status, and can send nothing anywhere else. */
#define CONTENT_POLICY                                                            \
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; " \
    "img-src data:; connect-src 'self'"

struct admin_port {
    struct evhttp *http;
    struct observed observed;
    struct task *lag_task;
    struct evhttp_request *lag_waiters[LAG_WAITERS_MAX];
    size_t lag_waiter_count;
};

static void send_body(struct evhttp_request *request, int status, const char *type,
                      struct slice body)
{
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
    evhttp_add_header(headers, "Content-Type", type);
    evhttp_add_header(headers, "Cache-Control", "no-store");
    evhttp_add_header(headers, "X-Content-Type-Options", "nosniff");
    evhttp_add_header(headers, "Content-Security-Policy", CONTENT_POLICY);
    /* libevent would send a body after HEAD too. */
    if (evhttp_request_get_command(request) == EVHTTP_REQ_GET &&
        evbuffer_add(evhttp_request_get_output_buffer(request), body.data, body.size) != 0)
        status = HTTP_INTERNAL;
    evhttp_send_reply(request, status, NULL, NULL);
}

static void send_line(struct evhttp_request *request, int status, const char *text)
{
    struct error line;
    error_set(&line, "%s\n", text);
    send_body(request, status, "text/plain; charset=utf-8", slice_of(line.text));
}

static void on_health(struct evhttp_request *request, void *argument)
{
    (void)argument;
    send_line(request, HTTP_OK, "ok");
}

static void on_ready(struct evhttp_request *request, void *argument)
{
    struct error why;
    if (observed_is_ready(&((struct admin_port *)argument)->observed, &why))
        send_line(request, HTTP_OK, "ready");
    else
        send_line(request, HTTP_SERVUNAVAIL, why.text);
}

static void on_metrics(struct evhttp_request *request, void *argument)
{
    struct overview overview;
    struct buffer text = {0};
    bool shown = overview_init(&overview, &((struct admin_port *)argument)->observed);
    if (shown)
        metrics_write(&overview, &text);
    if (shown && !text.failed)
        send_body(request, HTTP_OK, "text/plain; version=0.0.4; charset=utf-8",
                  buffer_slice(&text));
    else
        send_line(request, HTTP_INTERNAL, "out of memory");
    buffer_deinit(&text);
    overview_deinit(&overview);
}

/* Takes `more`, whose members are added to the document. */
static void send_status(struct admin_port *port, json_t *more, struct evhttp_request **requests,
                        size_t count)
{
    struct overview overview;
    json_t *status = overview_init(&overview, &port->observed) ? status_describe(&overview) : NULL;
    char *text = json_object_update(status, more) == 0 ? json_dumps(status, JSON_COMPACT) : NULL;
    for (size_t i = 0; i < count; i++) {
        if (text)
            send_body(requests[i], HTTP_OK, "application/json", slice_of(text));
        else
            send_line(requests[i], HTTP_INTERNAL, "out of memory");
    }
    free(text);
    json_decref(status);
    json_decref(more);
    overview_deinit(&overview);
}

/* libevent keeps a request until it is answered, even if its connection closes. */
static void answer_lag_waiters(struct task *task, void *argument)
{
    struct admin_port *port = argument;
    port->lag_task = task;
    struct client client;
    client_init(&client, port->observed.services->cluster);
    while (port->lag_waiter_count || !task_cancelled(task)) {
        if (!port->lag_waiter_count) {
            task_wait(task, NO_DEADLINE);
            continue;
        }
        json_t *lag =
            lag_describe(task, &client, port->observed.services, clock_ms() + ADMIN_LAG_TIMEOUT_MS);
        send_status(port, lag, port->lag_waiters, port->lag_waiter_count);
        port->lag_waiter_count = 0;
        task_sleep_until(task, clock_ms() + LAG_SPACING_MS);
    }
    client_deinit(&client);
    port->lag_task = NULL;
}

static void on_status(struct evhttp_request *request, void *argument)
{
    struct admin_port *port = argument;
    const char *query = evhttp_uri_get_query(evhttp_request_get_evhttp_uri(request));
    if (text_equal(query, "groups=false")) {
        send_status(port, json_object(), &request, 1);
    } else if (!port->lag_task || port->lag_waiter_count == LAG_WAITERS_MAX) {
        send_line(request, HTTP_SERVUNAVAIL, "busy; /status?groups=false answers at once");
    } else {
        port->lag_waiters[port->lag_waiter_count++] = request;
        task_wake(port->lag_task);
    }
}

static void on_page(struct evhttp_request *request, void *argument)
{
    (void)argument;
    send_body(request, HTTP_OK, "text/html; charset=utf-8", status_page);
}

static void on_unknown(struct evhttp_request *request, void *argument)
{
    (void)argument;
    send_line(request, HTTP_NOTFOUND, "the pages are /, /status, /metrics, /healthz and /readyz");
}

/* Left to itself, libevent may close a socket and then stop watching that number, now another's. */
static struct bufferevent *new_connection(struct event_base *base, void *argument)
{
    (void)argument;
    return bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);
}

static bool add_pages(struct admin_port *port)
{
    evhttp_set_bevcb(port->http, new_connection, NULL);
    evhttp_set_allowed_methods(port->http, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
    evhttp_set_max_headers_size(port->http, HEADERS_MAX_BYTES);
    evhttp_set_max_body_size(port->http, 0);
    evhttp_set_timeout(port->http, TIMEOUT_SECONDS);
    evhttp_set_gencb(port->http, on_unknown, port);
    return evhttp_set_cb(port->http, "/", on_page, port) == 0 &&
           evhttp_set_cb(port->http, "/healthz", on_health, port) == 0 &&
           evhttp_set_cb(port->http, "/readyz", on_ready, port) == 0 &&
           evhttp_set_cb(port->http, "/metrics", on_metrics, port) == 0 &&
           evhttp_set_cb(port->http, "/status", on_status, port) == 0;
}

struct admin_port *admin_port_new(struct loop *loop, const struct admin *settings,
                                  struct observed observed, struct error *error)
{
    int fd = socket_listen((struct host_port){settings->host, settings->port}, error);
    if (fd < 0)
        return NULL;
    struct admin_port *port = malloc(sizeof *port);
    if (port)
        *port = (struct admin_port){.http = evhttp_new(loop_base(loop)), .observed = observed};
    bool has_socket = port && port->http && evhttp_accept_socket(port->http, fd) == 0;
    if (has_socket && add_pages(port) && task_start(loop, answer_lag_waiters, port))
        return port;
    if (!has_socket)
        close(fd);
    admin_port_free(port);
    error_set(error, "out of memory for the admin port");
    return NULL;
}

void admin_port_free(struct admin_port *port)
{
    if (port && port->http)
        evhttp_free(port->http);
    free(port);
}

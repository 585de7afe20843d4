#include "proxy/admin/admin.h"

#include "proxy/merge/merge.h"
#include "proxy/net/socket.h"

#include <event2/buffer.h>
#include <event2/http.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    HEADERS_MAX_BYTES = 16 * 1024,
    TIMEOUT_SECONDS = 10
};

struct admin_port {
    struct evhttp *http;
    const struct services *services;
    const struct listeners *listeners;
};

static void send_text(struct evhttp_request *request, int status, const char *text)
{
    evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type",
                      "text/plain; charset=utf-8");
    evbuffer_add_printf(evhttp_request_get_output_buffer(request), "%s\n", text);
    evhttp_send_reply(request, status, NULL, NULL);
}

static void on_health(struct evhttp_request *request, void *argument)
{
    (void)argument;
    send_text(request, HTTP_OK, "ok");
}

/* It stays ready through an outage of the cluster, which another replica would see too. */
static bool is_ready(const struct admin_port *port, struct error *why)
{
    struct snapshot *snapshot = cluster_snapshot(port->services->cluster);
    snapshot_release(snapshot);
    if (!snapshot) {
        cluster_reachable(port->services->cluster, why);
        return false;
    }
    return listeners_complete(port->listeners, why) && merger_ready(port->services->merger, why);
}

static void on_ready(struct evhttp_request *request, void *argument)
{
    struct error why;
    if (is_ready(argument, &why))
        send_text(request, HTTP_OK, "ready");
    else
        send_text(request, HTTP_SERVUNAVAIL, why.text);
}

static void on_unknown(struct evhttp_request *request, void *argument)
{
    (void)argument;
    send_text(request, HTTP_NOTFOUND, "no such page");
}

struct admin_port *admin_port_new(struct loop *loop, const struct admin *settings,
                                  const struct services *services,
                                  const struct listeners *listeners, struct error *error)
{
    int fd = socket_listen((struct host_port){settings->host, settings->port}, error);
    if (fd < 0)
        return NULL;
    struct admin_port *port = malloc(sizeof *port);
    if (port)
        *port = (struct admin_port){evhttp_new(loop_base(loop)), services, listeners};
    if (!port || !port->http || evhttp_accept_socket(port->http, fd) != 0) {
        close(fd);
        admin_port_free(port);
        error_set(error, "out of memory for the admin port");
        return NULL;
    }
    evhttp_set_allowed_methods(port->http, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
    evhttp_set_max_headers_size(port->http, HEADERS_MAX_BYTES);
    evhttp_set_max_body_size(port->http, 0);
    evhttp_set_timeout(port->http, TIMEOUT_SECONDS);
    evhttp_set_cb(port->http, "/healthz", on_health, port);
    evhttp_set_cb(port->http, "/readyz", on_ready, port);
    evhttp_set_gencb(port->http, on_unknown, port);
    return port;
}

void admin_port_free(struct admin_port *port)
{
    if (port && port->http)
        evhttp_free(port->http);
    free(port);
}

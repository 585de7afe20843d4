#include "proxy/net/socket.h"

#include <errno.h>
#include <event2/event.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    LISTEN_BACKLOG = 4096,
    KEEPALIVE_IDLE_SECONDS = 60,
    KEEPALIVE_INTERVAL_SECONDS = 10
};

struct lookup {
    struct host_port address;
    int flags;
    struct addrinfo *found;
    int status;
};

static void look_up(void *argument)
{
    struct lookup *lookup = argument;
    char port[12];
    snprintf(port, sizeof port, "%d", lookup->address.port);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = lookup->flags};
    lookup->status = getaddrinfo(lookup->address.host, port, &hints, &lookup->found);
}

static void set_option(int fd, int level, int option, int value)
{
    setsockopt(fd, level, option, &value, sizeof value);
}

/* Keep-alives find a peer that vanished during a long poll. */
static void tune(int fd)
{
    set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, KEEPALIVE_IDLE_SECONDS);
    set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, KEEPALIVE_INTERVAL_SECONDS);
}

static int open_socket(const struct addrinfo *address)
{
    return socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

struct attempt {
    struct task *task;
    bool ended;
};

static void on_attempt_ended(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct attempt *attempt = argument;
    attempt->ended = true;
    task_wake(attempt->task);
}

/* Gives 0 or an errno. */
static int connect_to(struct task *task, int fd, const struct addrinfo *address,
                      int64_t deadline_ms)
{
    if (connect(fd, address->ai_addr, address->ai_addrlen) == 0)
        return 0;
    if (errno != EINPROGRESS)
        return errno;
    struct attempt attempt = {task, false};
    struct event *writable =
        event_new(loop_base(task_loop(task)), fd, EV_WRITE, on_attempt_ended, &attempt);
    if (!writable)
        return ENOMEM;
    event_add(writable, NULL);
    while (!attempt.ended && task_wait(task, deadline_ms)) {
    }
    event_free(writable);
    int cause = ETIMEDOUT;
    if (attempt.ended)
        getsockopt(fd, SOL_SOCKET, SO_ERROR, &cause, &(socklen_t){sizeof cause});
    return cause;
}

int socket_connect(struct task *task, struct host_port address, int64_t deadline_ms,
                   struct error *error)
{
    struct lookup lookup = {.address = address, .flags = AI_NUMERICHOST};
    look_up(&lookup);
    lookup.flags = 0;
    if (lookup.status != 0 && !task_run_blocking(task, look_up, &lookup))
        lookup.status = EAI_MEMORY;
    if (lookup.status != 0) {
        error_set(error, "cannot resolve %s: %s", address.host, gai_strerror(lookup.status));
        return -1;
    }

    int fd = -1;
    for (const struct addrinfo *next = lookup.found; next && fd < 0; next = next->ai_next) {
        /* An address that never answers must leave time for the next. */
        int64_t until_ms = next->ai_next ? deadline_ms / 2 + clock_ms() / 2 : deadline_ms;
        fd = open_socket(next);
        int cause = fd < 0 ? errno : connect_to(task, fd, next, until_ms);
        if (cause == 0)
            break;
        error_set(error, "cannot connect to %s:%d: %s", address.host, address.port,
                  strerror(cause));
        if (fd >= 0)
            close(fd);
        fd = -1;
    }
    freeaddrinfo(lookup.found);
    if (fd >= 0)
        tune(fd);
    return fd;
}

/* Clients that dial "localhost" mostly try IPv4, some of them only that. */
static const struct addrinfo *prefer_ipv4(const struct addrinfo *found)
{
    for (const struct addrinfo *next = found; next; next = next->ai_next) {
        if (next->ai_family == AF_INET)
            return next;
    }
    return found;
}

int socket_listen(struct host_port address, struct error *error)
{
    struct lookup lookup = {.address = address, .flags = AI_PASSIVE};
    look_up(&lookup);
    if (lookup.status != 0) {
        error_set(error, "cannot listen on %s: %s", address.host, gai_strerror(lookup.status));
        return -1;
    }
    const struct addrinfo *chosen = prefer_ipv4(lookup.found);
    int fd = open_socket(chosen);
    if (fd >= 0) {
        set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
        tune(fd); /* accepted sockets inherit these */
    }
    if (fd < 0 || bind(fd, chosen->ai_addr, chosen->ai_addrlen) != 0 ||
        listen(fd, LISTEN_BACKLOG) != 0) {
        error_set(error, "cannot listen on %s:%d: %s", address.host, address.port, strerror(errno));
        if (fd >= 0)
            close(fd);
        fd = -1;
    }
    freeaddrinfo(lookup.found);
    return fd;
}

bool socket_host_is_local(const char *host)
{
    return strcasecmp(host, "localhost") == 0 || strcmp(host, "::1") == 0 ||
           strncmp(host, "127.", 4) == 0 || strncmp(host, "::ffff:127.", 11) == 0;
}

int socket_accept(int listener, struct peer *peer)
{
    struct sockaddr_storage address;
    socklen_t size = sizeof address;
    int fd = accept4(listener, (struct sockaddr *)&address, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0)
        return -1;
    char host[INET6_ADDRSTRLEN] = "?";
    char port[8] = "?";
    getnameinfo((struct sockaddr *)&address, size, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    snprintf(peer->text, sizeof peer->text, "%s:%s", host, port);
    peer->is_loopback = socket_host_is_local(host);
    return fd;
}

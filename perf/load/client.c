#include "perf/load/load.h"

#include <errno.h>
#include <netinet/in.h>
#include <stdarg.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

void load_fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    _exit(1);
}

void *load_allocate(size_t count, size_t size)
{
    void *memory = calloc(MAX(count, 1), size);
    if (!memory)
        load_fail("out of memory");
    return memory;
}

int64_t load_clock_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

/* A TCP relay can't change the address that the broker advertises, so the client does. */
static int connect_to_relay(int fd, const struct sockaddr *broker, int size, const char *name,
                            void *opaque)
{
    (void)name;
    const struct endpoint *endpoint = opaque;
    struct sockaddr_in relay;
    if (size != sizeof relay)
        return EAFNOSUPPORT;
    memcpy(&relay, broker, sizeof relay);
    relay.sin_port = htons((uint16_t)endpoint->relay_port);
    bool is_under_way =
        connect(fd, (struct sockaddr *)&relay, sizeof relay) == 0 || errno == EINPROGRESS;
    return is_under_way ? 0 : errno;
}

rd_kafka_t *load_client_new(rd_kafka_type_t type, const struct endpoint *endpoint,
                            rd_kafka_conf_t *conf)
{
    char cause[512];
    FOR_EACH(setting, endpoint->settings) {
        char name[128];
        size_t length = strcspn(*setting, "=");
        snprintf(name, sizeof name, "%.*s", (int)length, *setting);
        const char *value = *setting + length + ((*setting)[length] == '=');
        if (rd_kafka_conf_set(conf, name, value, cause, sizeof cause) != RD_KAFKA_CONF_OK)
            load_fail("%s", cause);
    }
    rd_kafka_conf_set_opaque(conf, (void *)endpoint);
    if (endpoint->relay_port)
        rd_kafka_conf_set_connect_cb(conf, connect_to_relay);
    rd_kafka_t *client = rd_kafka_new(type, conf, cause, sizeof cause);
    if (!client)
        load_fail("%s", cause);
    return client;
}

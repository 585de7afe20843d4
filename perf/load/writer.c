#include "perf/load/load.h"

#include <sys/prctl.h>
#include <time.h>

enum {
    TIMEOUT_MS = 120000
};

static void on_delivery(rd_kafka_t *client, const rd_kafka_message_t *message, void *opaque)
{
    (void)client;
    (void)opaque;
    if (message->err)
        load_fail("a record was not written: %s", rd_kafka_err2str(message->err));
}

static void sleep_until(int64_t due_ns)
{
    struct timespec due = {due_ns / 1000000000, due_ns % 1000000000};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL) != 0)
        continue;
}

static void send_record(rd_kafka_t *client, rd_kafka_topic_t *topic, const struct sample *sample,
                        int64_t number)
{
    uint8_t key[FRAMING_BYTES + VARINT_MAX_BYTES];
    memcpy(key, sample->key_framing.data, FRAMING_BYTES);
    size_t key_size = (size_t)(store_uvarint(key + FRAMING_BYTES, zigzag_of(number)) - key);
    while (rd_kafka_produce(topic, 0, 0, (void *)sample->value.data, sample->value.size, key,
                            key_size, NULL) != 0) {
        if (rd_kafka_last_error() != RD_KAFKA_RESP_ERR__QUEUE_FULL)
            load_fail("a record was refused: %s", rd_kafka_err2str(rd_kafka_last_error()));
        rd_kafka_poll(client, 10);
    }
}

int64_t load_write(const struct load *load)
{
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set_dr_msg_cb(conf, on_delivery);
    rd_kafka_t *client = load_client_new(RD_KAFKA_PRODUCER, &load->writer, conf);
    size_t topic_count = load->writer.topics.count;
    rd_kafka_topic_t *topics[LIST_MAX] = {0};
    for (size_t i = 0; i < topic_count; i++) {
        /* This connects to the leader, so that the first record doesn't wait for it. */
        int64_t low, high;
        const char *name = load->writer.topics.items[i];
        topics[i] = rd_kafka_topic_new(client, name, NULL);
        if (rd_kafka_query_watermark_offsets(client, name, 0, &low, &high, TIMEOUT_MS))
            load_fail("the broker doesn't serve %s", name);
    }

    prctl(PR_SET_TIMERSLACK, 1);
    int64_t start_ns = load_clock_ns();
    for (int64_t number = 0; topic_count && number < load->record_count; number++) {
        if (load->rate)
            sleep_until(start_ns + number * 1000000000 / load->rate);
        send_record(client, topics[(size_t)number % topic_count],
                    &load->samples.items[(size_t)number % load->samples.count], number);
    }
    if (rd_kafka_flush(client, TIMEOUT_MS))
        load_fail("the broker did not take every record in time");
    for (size_t i = 0; i < topic_count; i++)
        rd_kafka_topic_destroy(topics[i]);
    rd_kafka_destroy(client);
    return start_ns;
}

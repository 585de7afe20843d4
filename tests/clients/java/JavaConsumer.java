import com.fasterxml.jackson.databind.JsonNode;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.locks.ReentrantLock;
import java.util.regex.Pattern;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.consumer.SubscriptionPattern;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringSerializer;

/** KafkaConsumer. The same class file runs on the 3.x and the 4.x jar. */
public class JavaConsumer implements Host.Guest {
    private final JsonNode options;
    private final Events events;
    private final KafkaConsumer<byte[], byte[]> consumer;
    // Fair, so that a command gets its turn between two polls.
    private final ReentrantLock turn = new ReentrantLock(true);
    private boolean closed;

    public JavaConsumer(JsonNode options, Events events) {
        this.options = options;
        this.events = events;
        consumer = new KafkaConsumer<>(Settings.consumer(options));
        if (options.hasNonNull("assign")) {
            consumer.assign(partitions(options.get("assign")));
            seek(options.get("assign"));
        } else if (!options.hasNonNull("pattern")) {
            consumer.subscribe(Settings.strings(options.get("topics")), events);
        } else if (options.get("protocol").asText().equals("consumer")) {
            consumer.subscribe(new SubscriptionPattern(options.get("pattern").asText()), events);
        } else {
            consumer.subscribe(Pattern.compile(options.get("pattern").asText()), events);
        }
        new Thread(this::pollUntilClosed).start();
    }

    private void pollUntilClosed() {
        while (true) {
            turn.lock();
            try {
                if (closed) {
                    return;
                }
                events.records(consumer.poll(Duration.ofMillis(100)));
            } catch (RuntimeException e) {
                events.error(e);
                java.util.concurrent.locks.LockSupport.parkNanos(200_000_000);
            } finally {
                turn.unlock();
            }
        }
    }

    @Override
    public Object call(String op, JsonNode request) {
        JsonNode positions = request.path("positions");
        turn.lock();
        try {
            switch (op) {
                case "seek" -> seek(positions);
                case "pause" -> consumer.pause(partitions(positions));
                case "resume" -> consumer.resume(partitions(positions));
                case "commit" -> commit(positions);
                case "transact" -> transact(request);
                case "committed" -> {
                    return committed(positions);
                }
                case "offsets" -> {
                    return offsets(positions, request.get("timestamp").asLong());
                }
                case "close" -> {
                    closed = true;
                    consumer.close();
                }
                default -> throw new UnsupportedOperationException(op);
            }
            return null;
        } finally {
            turn.unlock();
        }
    }

    static TopicPartition partition(JsonNode position) {
        return new TopicPartition(position.get("topic").asText(), position.get("partition").asInt());
    }

    private static Set<TopicPartition> partitions(JsonNode positions) {
        Set<TopicPartition> all = new HashSet<>();
        positions.forEach(position -> all.add(partition(position)));
        return all;
    }

    private static Map<TopicPartition, OffsetAndMetadata> commits(JsonNode positions) {
        Map<TopicPartition, OffsetAndMetadata> all = new HashMap<>();
        positions.forEach(p -> all.put(
                partition(p), new OffsetAndMetadata(p.get("offset").asLong(), p.get("metadata").asText())));
        return all;
    }

    private static Map<String, Object> at(TopicPartition partition, long offset) {
        var position = Events.position(partition);
        position.put("offset", offset);
        return position;
    }

    private void seek(JsonNode positions) {
        for (JsonNode position : positions) {
            if (position.hasNonNull("offset")) {
                consumer.seek(partition(position), position.get("offset").asLong());
            }
        }
    }

    private void commit(JsonNode positions) {
        if (positions.isEmpty()) {
            consumer.commitSync();
        } else {
            consumer.commitSync(commits(positions));
        }
    }

    private void transact(JsonNode request) {
        var settings = Settings.common(options);
        settings.put("transactional.id", options.get("group").asText());
        try (var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer())) {
            producer.initTransactions();
            producer.beginTransaction();
            producer.send(new ProducerRecord<>(request.get("topic").asText(), request.get("value").asText()));
            producer.sendOffsetsToTransaction(commits(request.get("positions")), consumer.groupMetadata());
            producer.flush();
            if (request.get("abort").asBoolean()) {
                producer.abortTransaction();
            } else {
                producer.commitTransaction();
            }
        }
    }

    private List<Object> committed(JsonNode positions) {
        List<Object> all = new ArrayList<>();
        consumer.committed(partitions(positions)).forEach((partition, commit) -> {
            if (commit != null) {
                var position = at(partition, commit.offset());
                position.put("metadata", commit.metadata());
                all.add(position);
            }
        });
        return all;
    }

    private List<Object> offsets(JsonNode positions, long timestamp) {
        List<Object> all = new ArrayList<>();
        var partitions = partitions(positions);
        if (timestamp < 0) {
            var found = timestamp == -1 ? consumer.endOffsets(partitions) : consumer.beginningOffsets(partitions);
            found.forEach((partition, offset) -> all.add(at(partition, offset)));
            return all;
        }
        Map<TopicPartition, Long> times = new HashMap<>();
        partitions.forEach(partition -> times.put(partition, timestamp));
        consumer.offsetsForTimes(times).forEach((p, found) -> all.add(at(p, found == null ? -1 : found.offset())));
        return all;
    }
}

import com.fasterxml.jackson.databind.JsonNode;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/** Turns the options of an `open` into the Java client's settings. */
final class Settings {
    private static final Map<String, String> ASSIGNORS = Map.of(
            "range", "RangeAssignor",
            "roundrobin", "RoundRobinAssignor",
            "sticky", "StickyAssignor",
            "cooperative-sticky", "CooperativeStickyAssignor");

    private Settings() {}

    static List<String> strings(JsonNode array) {
        List<String> all = new ArrayList<>();
        array.forEach(item -> all.add(item.asText()));
        return all;
    }

    /** The bootstrap address, and whatever the test passed in `config`. */
    static Map<String, Object> common(JsonNode options) {
        Map<String, Object> settings = new HashMap<>();
        settings.put("bootstrap.servers", options.get("bootstrap").asText());
        settings.put("enable.metrics.push", "false");
        settings.put("reconnect.backoff.max.ms", "300");
        options.get("config").fields().forEachRemaining(e -> settings.put(e.getKey(), e.getValue().asText()));
        return settings;
    }

    static Map<String, Object> consumer(JsonNode options) {
        Map<String, Object> settings = new HashMap<>();
        Map<String, String> names = new HashMap<>(Map.of(
                "group", "group.id",
                "instance", "group.instance.id",
                "reset", "auto.offset.reset",
                "isolation", "isolation.level",
                "wait_ms", "fetch.max.wait.ms",
                "metadata_ms", "metadata.max.age.ms"));
        if (options.get("protocol").asText().equals("consumer")) {
            settings.put("group.protocol", "consumer");
            names.put("assignor", "group.remote.assignor");
        } else {
            names.put("session_ms", "session.timeout.ms");
            names.put("heartbeat_ms", "heartbeat.interval.ms");
            if (options.hasNonNull("assignor")) {
                settings.put("partition.assignment.strategy",
                        "org.apache.kafka.clients.consumer." + ASSIGNORS.get(options.get("assignor").asText()));
            }
        }
        names.forEach((ours, theirs) -> {
            if (options.hasNonNull(ours)) {
                settings.put(theirs, options.get(ours).asText());
            }
        });
        settings.put("enable.auto.commit", "false");
        settings.put("key.deserializer", ByteArrayDeserializer.class.getName());
        settings.put("value.deserializer", ByteArrayDeserializer.class.getName());
        settings.putAll(common(options));
        return settings;
    }
}

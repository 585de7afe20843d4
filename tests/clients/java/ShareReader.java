import com.fasterxml.jackson.databind.JsonNode;
import java.time.Duration;
import org.apache.kafka.clients.consumer.KafkaShareConsumer;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/** A member of a share group. It stops at its first error. */
public class ShareReader implements Host.Guest {
    private final Thread polling;
    private volatile boolean closed;

    public ShareReader(JsonNode options, Events events) {
        var settings = Settings.common(options);
        settings.put("group.id", options.get("group").asText());
        var bytes = new ByteArrayDeserializer();
        polling = new Thread(() -> {
            try (var consumer = new KafkaShareConsumer<>(settings, bytes, bytes)) {
                consumer.subscribe(Settings.strings(options.get("topics")));
                while (!closed) {
                    events.records(consumer.poll(Duration.ofMillis(100)));
                }
            } catch (RuntimeException e) {
                events.error(e);
            }
        });
        polling.start();
    }

    @Override
    public Object call(String op, JsonNode request) throws InterruptedException {
        closed = true;
        polling.join();
        return null;
    }
}

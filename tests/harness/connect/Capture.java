import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import io.debezium.embedded.Connect;
import io.debezium.engine.DebeziumEngine;
import io.debezium.transforms.ByLogicalTableRouter;
import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Properties;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.connect.source.SourceRecord;
import org.apache.kafka.connect.storage.SimpleHeaderConverter;

/**
 * Runs Debezium connectors until it is killed. Each change is written twice: to its own topic, and
 * through Debezium's router to partition N of "<routed topic>.routed", N being its connector's place.
 *
 * <p>The argument is a JSON file with "registry", "producer", "router" and a list of "connectors".
 */
public final class Capture {
    private final KafkaProducer<byte[], byte[]> producer;
    private final ConfluentAvro avro;
    private final SimpleHeaderConverter headers = new SimpleHeaderConverter();

    private Capture(JsonNode settings) {
        producer = new KafkaProducer<>(properties(settings.get("producer")));
        avro = new ConfluentAvro(settings.get("registry").asText());
    }

    public static void main(String[] arguments) throws IOException {
        JsonNode settings = new ObjectMapper().readTree(new File(arguments[0]));
        var capture = new Capture(settings);
        int place = 0;
        for (JsonNode connector : settings.get("connectors")) {
            capture.start(connector, settings.get("router"), place++);
        }
    }

    @SuppressWarnings({"unchecked", "rawtypes"})
    private void start(JsonNode connector, JsonNode routing, int place) {
        var router = new ByLogicalTableRouter<SourceRecord>();
        router.configure((java.util.Map) properties(routing));
        var engine = DebeziumEngine.create(Connect.class)
                .using(properties(connector))
                .using((success, message, cause) -> fail(new IllegalStateException(message, cause)))
                .notifying(event -> {
                    SourceRecord change = event.value();
                    SourceRecord routed = router.apply(change);
                    send(change.topic(), 0, change);
                    send(routed.topic() + ".routed", place, routed);
                })
                .build();
        new Thread(engine).start();
    }

    private void send(String topic, int partition, SourceRecord change) {
        try {
            var record = new ProducerRecord<>(
                    topic,
                    partition,
                    avro.encode(topic + "-key", change.keySchema(), change.key()),
                    avro.encode(topic + "-value", change.valueSchema(), change.value()));
            for (var header : change.headers()) {
                byte[] value =
                        headers.fromConnectHeader(topic, header.key(), header.schema(), header.value());
                record.headers().add(header.key(), value);
            }
            producer.send(record, (sent, cause) -> {
                if (cause != null) {
                    fail(cause);
                }
            });
        } catch (IOException cause) {
            throw new UncheckedIOException(cause);
        }
    }

    private static void fail(Throwable cause) {
        cause.printStackTrace();
        Runtime.getRuntime().halt(1);
    }

    private static Properties properties(JsonNode object) {
        var properties = new Properties();
        object.fieldNames().forEachRemaining(name -> properties.put(name, object.get(name).asText()));
        return properties;
    }
}

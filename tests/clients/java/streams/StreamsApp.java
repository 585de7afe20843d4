import com.fasterxml.jackson.databind.JsonNode;
import java.time.Duration;
import java.util.List;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.errors.StreamsUncaughtExceptionHandler.StreamThreadExceptionResponse;
import org.apache.kafka.streams.kstream.JoinWindows;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.state.BuiltInDslStoreSuppliers;

/** Copies one topic to `output`, or joins two by key, giving the second one's value. */
public class StreamsApp implements Host.Guest {
    private final KafkaStreams streams;

    public StreamsApp(JsonNode options, Events events) {
        List<String> topics = Settings.strings(options.get("topics"));
        var builder = new StreamsBuilder();
        KStream<String, String> stream = builder.stream(topics.get(0));
        if (topics.size() > 1) {
            var window = JoinWindows.ofTimeDifferenceWithNoGrace(Duration.ofDays(1));
            stream = stream.join(builder.<String, String>stream(topics.get(1)), (left, right) -> right, window);
        }
        stream.to(options.get("output").asText());

        var settings = new Properties();
        settings.put("application.id", options.get("group").asText());
        settings.put("default.key.serde", Serdes.StringSerde.class);
        settings.put("default.value.serde", Serdes.StringSerde.class);
        settings.put("dsl.store.suppliers.class", BuiltInDslStoreSuppliers.InMemoryDslStoreSuppliers.class);
        settings.put("commit.interval.ms", 200);
        settings.putAll(Settings.common(options));
        streams = new KafkaStreams(builder.build(), settings);
        streams.setUncaughtExceptionHandler(error -> {
            events.error(error);
            return StreamThreadExceptionResponse.SHUTDOWN_CLIENT;
        });
        streams.start();
    }

    @Override
    public Object call(String op, JsonNode request) {
        streams.close();
        return null;
    }
}

import com.fasterxml.jackson.databind.JsonNode;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.common.header.internals.RecordHeaders;
import org.apache.kafka.connect.cli.ConnectStandalone;
import org.apache.kafka.connect.converters.ByteArrayConverter;
import org.apache.kafka.connect.runtime.Connect;
import org.apache.kafka.connect.sink.SinkConnector;
import org.apache.kafka.connect.sink.SinkRecord;
import org.apache.kafka.connect.sink.SinkTask;
import org.apache.kafka.connect.util.FutureCallback;

/** A standalone Connect worker with one sink. Its group is "connect-" and the `group` option. */
public class ConnectSink implements Host.Guest {
    private final Connect<?> worker;

    public static class Connector extends SinkConnector {
        private Map<String, String> settings;

        public void start(Map<String, String> settings) {
            this.settings = settings;
        }

        public List<Map<String, String>> taskConfigs(int count) {
            return Collections.nCopies(count, settings);
        }

        public Class<Task> taskClass() {
            return Task.class;
        }

        public ConfigDef config() {
            return new ConfigDef();
        }

        public String version() {
            return "1";
        }

        public void stop() {}
    }

    public static class Task extends SinkTask {
        private Events events;

        public void start(Map<String, String> settings) {
            events = new Events(settings.get("guest"));
        }

        public void open(Collection<TopicPartition> partitions) {
            events.onPartitionsAssigned(partitions);
        }

        public void put(Collection<SinkRecord> records) {
            List<ConsumerRecord<byte[], byte[]>> all = new ArrayList<>();
            for (SinkRecord r : records) {
                var headers = new RecordHeaders();
                r.headers().forEach(header -> headers.add(header.key(), (byte[]) header.value()));
                all.add(new ConsumerRecord<>(r.topic(), r.kafkaPartition(), r.kafkaOffset(), r.timestamp(),
                        r.timestampType(), -1, -1, (byte[]) r.key(), (byte[]) r.value(), headers, Optional.empty()));
            }
            events.records(all);
        }

        public String version() {
            return "1";
        }

        public void stop() {}
    }

    public ConnectSink(JsonNode options, Events events) throws Exception {
        Map<String, String> settings = new HashMap<>(Map.of(
                "listeners", "http://127.0.0.1:0",
                "plugin.discovery", "service_load",
                "offset.flush.interval.ms", "200"));
        for (String part : List.of("key", "value", "header")) {
            settings.put(part + ".converter", ByteArrayConverter.class.getName());
        }
        Settings.common(options).forEach((key, value) -> settings.put(key, value.toString()));
        worker = new ConnectStandalone().startConnect(settings);

        String name = options.get("group").asText();
        var sink = Map.of(
                "name", name,
                "connector.class", Connector.class.getName(),
                "topics", String.join(",", Settings.strings(options.get("topics"))),
                "guest", events.name());
        var created = new FutureCallback<Object>();
        worker.herder().putConnectorConfig(name, sink, false, created::onCompletion);
        created.get();
    }

    @Override
    public Object call(String op, JsonNode request) {
        worker.stop();
        return null;
    }
}

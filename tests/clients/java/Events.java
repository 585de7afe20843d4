import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.header.Header;

/** Reports what happens to one guest. */
public record Events(String name) implements ConsumerRebalanceListener, java.io.Serializable {
    static Map<String, Object> position(TopicPartition partition) {
        return new HashMap<>(Map.of("topic", partition.topic(), "partition", partition.partition()));
    }

    void emit(String event, Object data) {
        Host.write(Map.of("name", name, "event", event, "data", data));
    }

    void error(Throwable error) {
        emit("error", Host.describe(error));
    }

    void records(Iterable<ConsumerRecord<byte[], byte[]>> records) {
        List<Object> all = new ArrayList<>();
        for (var record : records) {
            List<Object> headers = new ArrayList<>();
            for (Header header : record.headers()) {
                headers.add(Arrays.asList(header.key(), header.value()));
            }
            var one = position(new TopicPartition(record.topic(), record.partition()));
            one.put("offset", record.offset());
            one.put("timestamp", record.timestamp());
            one.put("key", record.key());
            one.put("value", record.value());
            one.put("headers", headers);
            all.add(one);
        }
        if (!all.isEmpty()) {
            emit("records", all);
        }
    }

    @Override
    public void onPartitionsAssigned(Collection<TopicPartition> partitions) {
        emit("assigned", partitions.stream().map(Events::position).toList());
    }

    @Override
    public void onPartitionsRevoked(Collection<TopicPartition> partitions) {
        emit("revoked", partitions.stream().map(Events::position).toList());
    }
}

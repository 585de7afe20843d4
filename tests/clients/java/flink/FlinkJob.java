import com.fasterxml.jackson.databind.JsonNode;
import java.util.List;
import java.util.Map;
import org.apache.flink.api.common.JobID;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;
import org.apache.flink.connector.kafka.source.reader.deserializer.KafkaRecordDeserializationSchema;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.runtime.minicluster.MiniClusterConfiguration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;
import org.apache.flink.util.Collector;
import org.apache.kafka.clients.consumer.ConsumerRecord;

/** A Flink job in a cluster of its own. It commits nothing to Kafka: its offsets are in checkpoints. */
public class FlinkJob implements Host.Guest {
    private final MiniCluster cluster;
    private final JobID job;

    private record Report(Events events) implements KafkaRecordDeserializationSchema<Long> {
        @Override
        public void deserialize(ConsumerRecord<byte[], byte[]> record, Collector<Long> out) {
            events.records(List.of(record));
            out.collect(record.offset());
        }

        @Override
        public TypeInformation<Long> getProducedType() {
            return Types.LONG;
        }
    }

    public FlinkJob(JsonNode options, Events events) throws Exception {
        var settings = Configuration.fromMap(Map.of(
                "parallelism.default", "2",
                "rest.bind-address", "127.0.0.1",
                "rest.bind-port", "0",
                "jobmanager.bind-host", "127.0.0.1",
                "taskmanager.bind-host", "127.0.0.1",
                "execution.checkpointing.interval", "1 h",
                "execution.checkpointing.dir", "file://" + options.get("checkpoints").asText(),
                "execution.checkpointing.externalized-checkpoint-retention", "RETAIN_ON_CANCELLATION"));
        if (options.hasNonNull("restore")) {
            settings.setString("execution.state-recovery.path", options.get("restore").asText());
        }
        var source = KafkaSource.<Long>builder()
                .setBootstrapServers(options.get("bootstrap").asText())
                .setTopics(Settings.strings(options.get("topics")))
                .setStartingOffsets(OffsetsInitializer.earliest())
                .setProperty("commit.offsets.on.checkpoint", "false")
                .setDeserializer(new Report(events))
                .build();
        var environment = new StreamExecutionEnvironment(settings);
        environment.fromSource(source, WatermarkStrategy.noWatermarks(), "kafka").uid("kafka").sinkTo(new DiscardingSink<>());

        cluster = new MiniCluster(new MiniClusterConfiguration.Builder()
                .setConfiguration(settings)
                .setNumSlotsPerTaskManager(2)
                .build());
        cluster.start();
        job = cluster.submitJob(environment.getStreamGraph().getJobGraph()).get().getJobID();
    }

    @Override
    public Object call(String op, JsonNode request) throws Exception {
        if (op.equals("checkpoint")) {
            return cluster.triggerCheckpoint(job).get();
        }
        cluster.close();
        return null;
    }
}

import com.fasterxml.jackson.databind.ObjectMapper;
import io.apicurio.registry.utils.converter.avro.AvroData;
import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.net.HttpURLConnection;
import java.net.Proxy;
import java.net.URI;
import java.util.HashMap;
import java.util.Map;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.avro.io.Encoder;
import org.apache.avro.io.EncoderFactory;
import org.apache.kafka.connect.data.Schema;

/**
 * Stands in for Confluent's AvroConverter, which Maven Central doesn't carry. Apicurio's converter
 * maps Connect's types to Avro, and Apache Avro encodes them. Only the framing is written here.
 */
final class ConfluentAvro {
    private final AvroData avroData = new AvroData(100);
    private final ObjectMapper json = new ObjectMapper();
    private final Map<String, Integer> ids = new HashMap<>();
    private final String registryUrl;

    ConfluentAvro(String registryUrl) {
        this.registryUrl = registryUrl;
    }

    synchronized byte[] encode(String subject, Schema schema, Object value) throws IOException {
        if (value == null) {
            return null;
        }
        org.apache.avro.Schema avro = avroData.fromConnectSchema(schema);
        var bytes = new ByteArrayOutputStream();
        var framing = new DataOutputStream(bytes);
        framing.writeByte(0);
        framing.writeInt(register(subject, avro.toString()));
        Encoder encoder = EncoderFactory.get().directBinaryEncoder(bytes, null);
        new GenericDatumWriter<>(avro).write(avroData.fromConnectData(schema, value), encoder);
        return bytes.toByteArray();
    }

    private int register(String subject, String schema) throws IOException {
        String entry = subject + " " + schema;
        if (!ids.containsKey(entry)) {
            var url = URI.create(registryUrl + "/subjects/" + subject + "/versions").toURL();
            var call = (HttpURLConnection) url.openConnection(Proxy.NO_PROXY);
            call.setDoOutput(true);
            call.setRequestProperty("Content-Type", "application/vnd.schemaregistry.v1+json");
            json.writeValue(call.getOutputStream(), Map.of("schema", schema));
            ids.put(entry, json.readTree(call.getInputStream()).get("id").asInt());
        }
        return ids.get(entry);
    }
}

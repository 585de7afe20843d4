import java.io.BufferedReader;
import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Properties;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.avro.io.BinaryDecoder;
import org.apache.avro.io.BinaryEncoder;
import org.apache.avro.io.DecoderFactory;
import org.apache.avro.io.EncoderFactory;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.kstream.ValueMapper;

/**
 * Copies source topics into one, adding a label to each key, as ksqlDB's INSERT INTO queries do.
 *
 * <p>Usage: Union VALUE_SCHEMA|- SETTING=VALUE... With a schema, every value is decoded and encoded
 * again, as in ksqlDB. Each line of input ends the running union and starts the one it describes,
 * "OUTPUT LABEL=SOURCE...", so that one warm JVM serves every round. "running" is the answer.
 */
public final class Union {
  private static final int FRAMING_BYTES = 5;

  /** For one thread. */
  private static final class Recoder implements ValueMapper<byte[], byte[]> {
    private final GenericDatumReader<Object> reader;
    private final GenericDatumWriter<Object> writer;
    private final ByteArrayOutputStream out = new ByteArrayOutputStream();
    private BinaryDecoder decoder;
    private BinaryEncoder encoder;

    Recoder(Schema schema) {
      reader = new GenericDatumReader<>(schema);
      writer = new GenericDatumWriter<>(schema);
    }

    @Override
    public byte[] apply(byte[] value) {
      int size = value.length - FRAMING_BYTES;
      decoder = DecoderFactory.get().binaryDecoder(value, FRAMING_BYTES, size, decoder);
      encoder = EncoderFactory.get().binaryEncoder(out, encoder);
      out.reset();
      out.write(value, 0, FRAMING_BYTES);
      try {
        writer.write(reader.read(null, decoder), encoder);
        encoder.flush();
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
      return out.toByteArray();
    }
  }

  /** Appends a short Avro string. */
  private static byte[] labelled(byte[] key, byte[] label) {
    byte[] result = Arrays.copyOf(key, key.length + 1 + label.length);
    result[key.length] = (byte) (2 * label.length);
    System.arraycopy(label, 0, result, key.length + 1, label.length);
    return result;
  }

  private static KafkaStreams union(String[] words, Schema schema, Properties settings) {
    StreamsBuilder builder = new StreamsBuilder();
    for (String word : Arrays.copyOfRange(words, 1, words.length)) {
      String[] labelAndSource = word.split("=");
      byte[] label = labelAndSource[0].getBytes(StandardCharsets.UTF_8);
      KStream<byte[], byte[]> source =
          builder.stream(labelAndSource[1], Consumed.with(Serdes.ByteArray(), Serdes.ByteArray()));
      (schema == null ? source : source.mapValues(new Recoder(schema)))
          .selectKey((key, value) -> labelled(key, label))
          .to(words[0], Produced.with(Serdes.ByteArray(), Serdes.ByteArray()));
    }
    settings.put("application.id", words[0]);
    return new KafkaStreams(builder.build(), settings);
  }

  public static void main(String[] arguments) throws IOException {
    Schema schema =
        arguments[0].equals("-") ? null : new Schema.Parser().parse(new File(arguments[0]));
    Properties settings = new Properties();
    for (String setting : Arrays.copyOfRange(arguments, 1, arguments.length)) {
      String[] nameAndValue = setting.split("=", 2);
      settings.put(nameAndValue[0], nameAndValue[1]);
    }
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    KafkaStreams streams = null;
    for (String line; (line = input.readLine()) != null; ) {
      if (streams != null) {
        streams.close();
      }
      streams = union(line.split(" "), schema, settings);
      streams.setStateListener(
          (state, previous) -> {
            if (state == KafkaStreams.State.RUNNING) {
              System.out.println("running");
            }
          });
      streams.start();
    }
    System.exit(0);
  }
}

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Produced;

/** The benchmark's filter in Kafka Streams: exactly once, one thread, one parse per record, large batches. */
public final class StreamsFilter {
  private static final ObjectMapper JSON = new ObjectMapper();

  public static void main(String[] args) {
    var config = new Properties();
    config.put("bootstrap.servers", args[0]);
    config.put("application.id", args[2]);
    config.put("state.dir", args[3]);
    config.put("processing.guarantee", "exactly_once_v2");
    config.put("num.stream.threads", 1);
    config.put("commit.interval.ms", 100);
    config.put("producer.batch.size", 256 * 1024);
    config.put("producer.linger.ms", 100);
    config.put("consumer.max.poll.records", 10_000);

    var builder = new StreamsBuilder();
    builder
        .stream(args[1], Consumed.with(Serdes.ByteArray(), Serdes.ByteArray()))
        .mapValues(StreamsFilter::select)
        .filter((key, value) -> value != null)
        .to(args[2], Produced.with(Serdes.ByteArray(), Serdes.ByteArray()));
    var streams = new KafkaStreams(builder.build(), config);
    Runtime.getRuntime().addShutdownHook(new Thread(streams::close));
    streams.start();
  }

  private static byte[] select(byte[] value) {
    try {
      JsonNode order = JSON.readTree(value);
      if (!"DE".equals(order.path("country").textValue()) || order.path("total").doubleValue() <= 100) return null;
      ObjectNode row = JSON.createObjectNode();
      row.set("id", order.get("id"));
      row.set("total", order.get("total"));
      row.set("customer", order.path("customer").get("id"));
      return JSON.writeValueAsBytes(row);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}

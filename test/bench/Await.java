import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.stream.IntStream;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.StringDeserializer;

/**
 * Follows a table's topic, committed, and ends once its rows have a digest. Engines differ in how many changes they write
 * on the way, so a count of records cannot tell. Arguments: bootstrap, the digest, the topic.
 */
public final class Await {
  public static void main(String[] args) {
    Map<String, Object> config = Map.of("bootstrap.servers", args[0], "isolation.level", "read_committed",
        "auto.offset.reset", "earliest", "max.poll.records", 20_000, "receive.buffer.bytes", -1, "fetch.max.wait.ms", 100);
    var rows = new HashMap<String, Long>();
    try (var consumer = new KafkaConsumer<>(config, new StringDeserializer(), new ByteArrayDeserializer())) {
      consumer.assign(IntStream.range(0, 4).mapToObj(partition -> new TopicPartition(args[2], partition)).toList());
      for (long digest = 0, wanted = Long.parseLong(args[1]); digest != wanted; ) {
        for (var record : consumer.poll(Duration.ofMillis(100))) {
          long row = record.value() == null ? 0 : Digest.of(record.value());
          Long replaced = rows.put(record.key(), row);
          digest += row - (replaced == null ? 0 : replaced);
        }
      }
    }
  }
}

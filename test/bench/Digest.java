import java.time.Duration;
import java.util.ArrayList;
import java.util.Map;
import java.util.zip.CRC32C;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/**
 * Reads topics committed, and prints their number of records, a digest, and one of the values alone. Arguments: bootstrap;
 * what counts, which is "values", "records" (keys too) or "logs" (timestamps, partitions and order too); topics.
 */
public final class Digest {
  public static void main(String[] args) {
    Map<String, Object> config = Map.of("bootstrap.servers", args[0], "isolation.level", "read_committed",
        "auto.offset.reset", "earliest", "max.poll.records", 20_000, "receive.buffer.bytes", -1, "fetch.max.wait.ms", 10);
    long count = 0;
    long digest = 0;
    long values = 0;
    try (var consumer = new KafkaConsumer<>(config, new ByteArrayDeserializer(), new ByteArrayDeserializer())) {
      var partitions = new ArrayList<TopicPartition>();
      for (int index = 2; index < args.length; index++) {
        for (int partition = 0; partition < 4; partition++) partitions.add(new TopicPartition(args[index], partition));
      }
      consumer.assign(partitions);
      var ends = consumer.endOffsets(partitions);
      var places = new long[partitions.size()];
      while (partitions.stream().anyMatch(it -> consumer.position(it) < ends.get(it))) {
        var records = consumer.poll(Duration.ofMillis(50));
        for (var partition : records.partitions()) {
          int log = partitions.indexOf(partition);
          for (var record : records.records(partition)) {
            long hash = checksum(record.value());
            values += mix(hash);
            if (!args[1].equals("values")) hash = mix(hash) + checksum(record.key());
            if (args[1].equals("logs")) hash = mix(mix(mix(hash) + record.timestamp()) + log) + places[log]++;
            digest += mix(hash);
            count++;
          }
        }
      }
    }
    System.out.println(count + " " + digest + " " + values);
  }

  /** What one value adds to a digest. */
  static long of(byte[] value) {
    return mix(checksum(value));
  }

  private static long checksum(byte[] bytes) {
    var crc = new CRC32C();
    crc.update(bytes);
    return crc.getValue();
  }

  private static long mix(long value) {
    value = (value ^ value >>> 30) * 0xBF58476D1CE4E5B9L;
    return value ^ value >>> 27;
  }
}

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.ObjIntConsumer;
import java.util.zip.CRC32C;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/**
 * Reads topics committed, and prints their number of records, a digest, and one of the values alone. Arguments: bootstrap;
 * what counts, which is "values", "records" (keys too) or "logs" (timestamps, partitions and order too); topics.
 */
public final class Digest {
  private static final int PARTITIONS = 4;

  private static long count, digest, values;

  public static void main(String[] args) {
    var topics = List.of(args).subList(2, args.length);
    var places = new long[topics.size() * PARTITIONS];
    read(args[0], topics, (record, log) -> {
      long hash = checksum(record.value());
      values += mix(hash);
      if (!args[1].equals("values")) hash = mix(hash) + checksum(record.key());
      if (args[1].equals("logs")) hash = mix(mix(mix(hash) + record.timestamp()) + log) + places[log]++;
      digest += mix(hash);
      count++;
    });
    System.out.println(count + " " + digest + " " + values);
  }

  /** Gives every committed record, with the place of its partition among all of them. */
  static void read(String bootstrap, List<String> topics, ObjIntConsumer<ConsumerRecord<byte[], byte[]>> each) {
    Map<String, Object> config = Map.of("bootstrap.servers", bootstrap, "isolation.level", "read_committed",
        "auto.offset.reset", "earliest", "max.poll.records", 20_000, "receive.buffer.bytes", -1, "fetch.max.wait.ms", 10);
    try (var consumer = new KafkaConsumer<>(config, new ByteArrayDeserializer(), new ByteArrayDeserializer())) {
      var partitions = new ArrayList<TopicPartition>();
      for (String topic : topics) {
        for (int partition = 0; partition < PARTITIONS; partition++) partitions.add(new TopicPartition(topic, partition));
      }
      consumer.assign(partitions);
      var ends = consumer.endOffsets(partitions);
      while (partitions.stream().anyMatch(it -> consumer.position(it) < ends.get(it))) {
        var records = consumer.poll(Duration.ofMillis(50));
        for (var partition : records.partitions()) {
          int log = partitions.indexOf(partition);
          for (var record : records.records(partition)) each.accept(record, log);
        }
      }
    }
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

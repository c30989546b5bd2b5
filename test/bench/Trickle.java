import java.time.Duration;
import java.util.BitSet;
import java.util.Map;
import java.util.concurrent.locks.LockSupport;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Sends 1,000 orders a second that all pass the filter, until it is stopped. For each row that a read_committed consumer
 * gets with an id, it prints "row", when the order was due, and the milliseconds since. Arguments: bootstrap, input, output.
 */
public final class Trickle {
  private static final long NANOS_APART = 1_000_000;

  public static void main(String[] args) {
    Map<String, Object> config = Map.of("bootstrap.servers", args[0], "isolation.level", "read_committed",
        "auto.offset.reset", "earliest", "linger.ms", 5);
    var producer = new KafkaProducer<>(config, new StringSerializer(), new StringSerializer());
    var consumer = new KafkaConsumer<>(config, new StringDeserializer(), new StringDeserializer());
    consumer.assign(consumer.partitionsFor(args[2]).stream().map(it -> new TopicPartition(args[2], it.partition())).toList());
    long start = System.nanoTime();
    long startMs = System.currentTimeMillis();
    Thread.ofPlatform().daemon().start(() -> {
      for (int n = 0; ; n++) {
        LockSupport.parkNanos(start + n * NANOS_APART - System.nanoTime());
        var order = new Records.Order(n, "c-" + n % 1000, "DE", 0, 20_001, 10_000);
        producer.send(new ProducerRecord<>(args[1], order.customer(), order.json()));
      }
    });
    var seen = new BitSet();
    for (;;) {
      var records = consumer.poll(Duration.ofSeconds(60));
      long now = System.nanoTime();
      var lines = new StringBuilder();
      for (var record : records) {
        if (record.value().startsWith("{\"id\":null")) continue;
        int n = Integer.parseInt(record.value().substring("{\"id\":".length(), record.value().indexOf(',')));
        if (seen.get(n)) throw new IllegalStateException("Row " + n + " came twice.");
        seen.set(n);
        lines.append("row ").append(startMs + n).append(' ').append((now - start - n * NANOS_APART) / 1_000_000).append('\n');
      }
      System.out.print(lines);
    }
  }
}

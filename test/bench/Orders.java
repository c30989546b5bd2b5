import java.util.Map;
import java.util.Random;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;

/** Writes seeded orders of about 210 bytes, and prints how many of them the filter should keep. */
public final class Orders {
  private static final String[] COUNTRIES = {"DE", "FR", "US", "GB", "DE", "NL", "ES", "IT"};

  public static void main(String[] args) {
    Map<String, Object> config = Map.of("bootstrap.servers", args[0], "batch.size", 256 * 1024, "linger.ms", 50);
    var random = new Random(1);
    long kept = 0;
    try (var producer = new KafkaProducer<>(config, new StringSerializer(), new StringSerializer())) {
      for (long id = 0, count = Long.parseLong(args[2]); id < count; id++) {
        String country = COUNTRIES[random.nextInt(COUNTRIES.length)];
        int whole = random.nextInt(500);
        // The last digit is never 0, so that a double prints the same text as the exact number.
        String total = whole + "." + random.nextInt(10) + (1 + random.nextInt(9));
        String customer = "c-" + (100_000 + random.nextInt(900_000));
        if (country.equals("DE") && whole >= 100) kept++;
        String value = "{\"id\":" + (1_000_000_000L + id) + ",\"created_at\":\"2026-01-01T00:00:00.000Z\""
            + ",\"customer\":{\"id\":\"" + customer + "\",\"tier\":\"gold\"},\"country\":\"" + country
            + "\",\"currency\":\"EUR\",\"total\":" + total + ",\"status\":\"confirmed\""
            + ",\"items\":[{\"sku\":\"sku-" + (10_000 + random.nextInt(90_000)) + "\",\"qty\":2}]}";
        producer.send(new ProducerRecord<>(args[1], customer, value));
      }
    }
    System.out.println(kept);
  }
}

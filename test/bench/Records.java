import java.time.Instant;
import java.util.HashSet;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Collectors;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Writes a seeded data set, a millisecond between records, and prints as JSON how many rows each query over it should
 * give. Arguments: bootstrap, data set, count, topics.
 */
public final class Records {
  private static final String[] COUNTRIES = {"DE", "FR", "US", "GB", "DE", "NL", "ES", "IT"};
  private static final String[] CHANNELS = {"Google", "Facebook", "Baidu", "Apple"};
  private static final int PARTITIONS = 4;
  private static final long MINUTE = 60_000;
  /** A prime, so that its multiples visit every key once, in no order. */
  private static final long SHUFFLE = 2_654_435_761L;
  private static final int HOURS = 720;
  private static final long JUNE = Instant.parse("2026-06-01T00:00:00Z").toEpochMilli();
  private static final long DAY = 1440 * MINUTE;
  private static final long START = (System.currentTimeMillis() / DAY - 3) * DAY;

  private final Random random = new Random(1);
  private final Map<String, Long> rows = new TreeMap<>();
  private final HashSet<String> cells = new HashSet<>();
  private KafkaProducer<String, String> producer;
  private String[] args;

  public static void main(String[] args) {
    var records = new Records();
    records.args = args;
    Map<String, Object> config = Map.of("bootstrap.servers", args[0], "batch.size", 256 * 1024, "linger.ms", 50);
    try (var producer = new KafkaProducer<>(config, new StringSerializer(), new StringSerializer())) {
      records.producer = producer;
      records.write(args[1], Long.parseLong(args[2]));
    }
    System.out.println(records.rows.entrySet().stream()
        .map(it -> "\"" + it.getKey() + "\":" + it.getValue())
        .collect(Collectors.joining(",", "{", "}")));
  }

  private void write(String set, long count) {
    for (long n = 0; n < count; n++) {
      switch (set) {
        case "orders" -> order(n);
        case "payments" -> paidOrder(n, n);
        case "candidates" -> paidOrder(n, n / 100);
        case "customers" -> customersOrder(n, false);
        case "skewed" -> customersOrder(n, random.nextBoolean());
        case "visitors" -> visitorsOrder(n, n * SHUFFLE % count);
        case "repeats" -> repeatedOrder(n);
        case "bids" -> bid(n);
        case "rows" -> row(n * SHUFFLE % count);
        case "usage" -> usage(n, count / HOURS);
        default -> throw new IllegalArgumentException(set);
      }
    }
    if (Set.of("orders", "repeats", "rows", "usage").contains(set)) return;
    // One later record in each partition closes the windows.
    long end = START + (set.equals("visitors") ? DAY : count) + 60 * MINUTE;
    for (int topic = 3; topic < args.length; topic++) {
      for (int partition = 0; partition < PARTITIONS; partition++) {
        producer.send(new ProducerRecord<>(args[topic], partition, end, "end" + topic, "{}"));
      }
    }
  }

  private void order(long n) {
    var order = Order.random(random, n, 900_000);
    send(0, n, order.customer, order.json());
    count("copy", true);
    count("filter", order.country.equals("DE") && order.cents > 10_000);
    count("fan-out", order.cents > 10_000);
  }

  private void paidOrder(long n, long id) {
    var order = Order.random(random, id, 900_000);
    send(0, n, "" + order.id, order.json());
    send(1, n + 30_000, "" + order.id,
        "{\"order_id\":" + order.id + ",\"amount\":" + order.total() + ",\"currency\":\"EUR\",\"method\":\"card\"}");
    count("join", true);
  }

  private void customersOrder(long n, boolean isHot) {
    var order = Order.random(random, n, isHot ? 1 : 10_000);
    send(0, n, order.customer, order.json());
    if (n % MINUTE == 0) cells.clear();
    count("window", cells.add(order.customer));
  }

  /** Each order is another customer's. */
  private void visitorsOrder(long n, long customer) {
    var order = Order.random(random, n, 1).of("c-" + (100_000 + customer));
    send(0, n, order.customer, order.json());
    count("window", true);
  }

  /** Every tenth record repeats the key of one from the last few seconds. Keys are in no order. */
  private void repeatedOrder(long n) {
    boolean repeats = n % 10 == 9;
    long id = repeats ? Math.max(0, n - 1 - 10 * random.nextInt(500)) : n;
    send(0, n, Long.toHexString(id * 0x9E3779B97F4A7C15L), Order.random(random, id, 900_000).json());
    count("deduplicate", !repeats);
  }

  private void row(long id) {
    send(0, id, "c-" + id, "{\"plan\":\"gold\",\"orders\":" + random.nextInt(1000) + ",\"since\":\"2020-01-01\"}");
  }

  private void usage(long n, long subjects) {
    String subject = "s" + n % subjects;
    send(0, n, subject, "{\"subject\":\"" + subject + "\",\"n\":1,\"t\":" + (JUNE + n / subjects * 60 * MINUTE) + "}");
  }

  /** The fields of a Nexmark bid. A hundred auctions are open at a time, and one of them gets half the bids. */
  private void bid(long n) {
    long newest = 1000 + n / 15;
    long auction = random.nextBoolean() ? newest / 100 * 100 : newest - random.nextInt(100);
    String channel = CHANNELS[random.nextInt(CHANNELS.length)];
    send(0, n, "" + auction, "{\"auction\":" + auction + ",\"bidder\":" + (1000 + random.nextInt(100_000))
        + ",\"price\":" + (100 + random.nextInt(10_000_000)) + ",\"channel\":\"" + channel
        + "\",\"url\":\"https://auctions.example/item.htm?query=1&channel=" + channel + "\",\"dateTime\":" + (START + n)
        + ",\"extra\":\"" + Long.toHexString(random.nextLong()).repeat(3) + "\"}");
    count("q0", true);
    count("q1", true);
    count("q2", auction % 123 == 0);
    for (long window = n / 2000 - 4; window <= n / 2000; window++) count("q5", cells.add(auction + " " + window));
  }

  private void send(int topic, long ms, String key, String value) {
    producer.send(new ProducerRecord<>(args[3 + topic], null, START + ms, key, value));
  }

  private void count(String query, boolean givesRow) {
    if (givesRow) rows.merge(query, 1L, Long::sum);
  }

  /** About 210 bytes. */
  record Order(long id, String customer, String country, int store, int cents, int sku) {
    static Order random(Random random, long n, int customers) {
      // The last digit is never 0, so that a double prints the same text as the exact number.
      int cents = random.nextInt(5000) * 10 + 1 + random.nextInt(9);
      return new Order(1_000_000_000L + n, "c-" + (100_000 + random.nextInt(customers)),
          COUNTRIES[random.nextInt(COUNTRIES.length)], random.nextInt(50), cents, 10_000 + random.nextInt(90_000));
    }

    Order of(String other) {
      return new Order(id, other, country, store, cents, sku);
    }

    String total() {
      return cents / 100 + "." + cents / 10 % 10 + cents % 10;
    }

    String json() {
      return "{\"id\":" + id + ",\"created_at\":\"2026-01-01T00:00:00.000Z\",\"customer\":{\"id\":\"" + customer
          + "\",\"tier\":\"gold\"},\"country\":\"" + country + "\",\"store\":" + store + ",\"total\":" + total()
          + ",\"status\":\"confirmed\",\"items\":[{\"sku\":\"sku-" + sku + "\",\"qty\":2}],\"gift\":false}";
    }
  }
}

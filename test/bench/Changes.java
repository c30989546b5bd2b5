import java.util.HashMap;
import java.util.Map;
import java.util.Random;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Writes seeded tables of orders and customers, and prints as JSON what each query should give: a number of rows, or a
 * table's digest (see Await.java). Arguments: bootstrap, data set, orders, live rows, the orders' topic, the customers'.
 */
public final class Changes {
  private static final int ORDERS_PER_CUSTOMER = 10;

  private final Random random = new Random(1);
  private final Map<String, Long> digests = new HashMap<>();
  private final KafkaProducer<String, String> producer;
  private final String orders;
  /** Null if no query reads them. */
  private final String customers;
  private long time = System.currentTimeMillis() - 86_400_000;

  private Changes(KafkaProducer<String, String> producer, String orders, String customers) {
    this.producer = producer;
    this.orders = orders;
    this.customers = customers;
  }

  public static void main(String[] args) {
    Map<String, Object> config = Map.of("bootstrap.servers", args[0], "batch.size", 256 * 1024, "linger.ms", 50);
    try (var producer = new KafkaProducer<>(config, new StringSerializer(), new StringSerializer())) {
      var changes = new Changes(producer, args[4], args.length > 5 ? args[5] : null);
      int count = Integer.parseInt(args[2]);
      int rows = Integer.parseInt(args[3]);
      switch (args[1]) {
        case "lookups" -> changes.lookups(count, rows);
        case "changes" -> changes.changes(count, rows, false);
        case "skewedchanges" -> changes.changes(count, rows, true);
        case "updates" -> changes.updates(count, rows);
        default -> throw new IllegalArgumentException(args[1]);
      }
      var json = new StringBuilder("{\"lookup\":" + count);
      changes.digests.forEach((query, digest) -> json.append(",\"" + query + "\":\"" + digest + "\""));
      System.out.println(json + "}");
    }
  }

  /** The customers are the table. The orders are a stream, keyed by customer. */
  private void lookups(int count, int rows) {
    customers(rows);
    for (int n = 0; n < count; n++) {
      var order = Records.Order.random(random, n, rows);
      send(orders, order.customer(), order.json());
    }
    // One later record in each partition moves Flink's watermark past the last order.
    for (String topic : new String[] {orders, customers})
      for (int partition = 0; partition < 4; partition++)
        producer.send(new ProducerRecord<>(topic, partition, time + 3_600_000, topic + partition, "{}"));
  }

  /** Every order, and then changes. Each gives its order another total and another customer. */
  private void changes(int count, int rows, boolean isSkewed) {
    if (customers != null) customers(rows / ORDERS_PER_CUSTOMER);
    var live = new Records.Order[rows];
    for (int n = 0; n < count; n++) {
      int id = n < rows ? n : random.nextInt(rows);
      live[id] = order(id, isSkewed && random.nextBoolean() ? 1 : rows / ORDERS_PER_CUSTOMER);
    }
    var groups = new HashMap<String, long[]>();
    for (var order : live) {
      add("foreign-key", joined(order));
      long[] group = groups.computeIfAbsent(order.customer(), customer -> new long[2]);
      group[0]++;
      group[1] += order.cents();
    }
    groups.forEach((customer, group) -> add("table-aggregate", Streams.totals(customer, group[0], group[1])));
  }

  private void updates(int count, int rows) {
    random.setSeed(time);
    time = System.currentTimeMillis() - count;
    for (int n = 0; n < count; n++) order(random.nextInt(rows), rows / ORDERS_PER_CUSTOMER);
  }

  private Records.Order order(int id, int customerCount) {
    var order = Records.Order.random(random, id, customerCount);
    send(orders, "" + order.id(), order.json());
    return order;
  }

  private void customers(int count) {
    for (int n = 0; n < count; n++) {
      String id = "c-" + (100_000 + n);
      send(customers, id, "{\"id\":\"" + id + "\",\"name\":\"" + nameOf(id) + "\",\"tier\":\"gold\",\"since\":\"2020-01-01\"}");
    }
  }

  private static String nameOf(String customer) {
    return "Customer " + customer.substring(2);
  }

  private static String joined(Records.Order order) {
    return "{\"id\":" + order.id() + ",\"total\":" + order.total() + ",\"name\":\"" + nameOf(order.customer()) + "\"}";
  }

  private void add(String query, String row) {
    digests.merge(query, Digest.of(row.getBytes()), Long::sum);
  }

  private void send(String topic, String key, String value) {
    producer.send(new ProducerRecord<>(topic, null, time++, key, value));
  }
}

import java.util.HashMap;
import java.util.Map;
import java.util.Random;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Writes seeded tables of orders and customers, and prints as JSON the digest that each query's rows should have; see
 * Await.java. Arguments: bootstrap, data set, count, the orders' topic, the customers' topic.
 */
public final class Changes {
  /** The same at every size of the table. */
  private static final int UPDATES = 200_000;
  private static final int ORDERS_PER_CUSTOMER = 10;

  private final Random random = new Random(1);
  private final Map<String, Long> digests = new HashMap<>();
  private final KafkaProducer<String, String> producer;
  private final String orders;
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
      var changes = new Changes(producer, args[3], args[4]);
      int count = Integer.parseInt(args[2]);
      switch (args[1]) {
        case "lookups" -> changes.lookups(count);
        case "changes" -> changes.changes(count);
        case "updates" -> changes.updates(count);
        default -> throw new IllegalArgumentException(args[1]);
      }
      var json = new StringBuilder();
      changes.digests.forEach((query, digest) -> json.append(",\"" + query + "\":\"" + digest + "\""));
      System.out.println("{" + json.toString().replaceFirst(",", "") + "}");
    }
  }

  /** As many customers as orders. The orders are a stream, keyed by customer. */
  private void lookups(int count) {
    customers(count);
    for (int n = 0; n < count; n++) {
      var order = Records.Order.random(random, n, count);
      send(orders, order.customer(), order.json());
      add("lookup", joined(order));
    }
  }

  /** Every order, and then half as many changes. Each gives its order another total and another customer. */
  private void changes(int count) {
    customers(count / ORDERS_PER_CUSTOMER);
    var live = new Records.Order[count];
    for (int n = 0; n < count + count / 2; n++) {
      int id = n < count ? n : random.nextInt(count);
      live[id] = order(id, count);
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

  private void updates(int count) {
    random.setSeed(time);
    time = System.currentTimeMillis() - UPDATES;
    for (int n = 0; n < UPDATES; n++) order(random.nextInt(count), count);
  }

  private Records.Order order(int id, int count) {
    var order = Records.Order.random(random, id, count / ORDERS_PER_CUSTOMER);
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

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.DecimalNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.math.BigDecimal;
import java.time.Duration;
import java.util.Properties;
import java.util.Set;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Branched;
import org.apache.kafka.streams.kstream.EmitStrategy;
import org.apache.kafka.streams.kstream.Grouped;
import org.apache.kafka.streams.kstream.JoinWindows;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.KTable;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.Suppressed;
import org.apache.kafka.streams.kstream.TimeWindows;
import org.apache.kafka.streams.kstream.ValueMapper;
import org.apache.kafka.streams.processor.api.ContextualFixedKeyProcessor;
import org.apache.kafka.streams.processor.api.FixedKeyProcessor;
import org.apache.kafka.streams.processor.api.FixedKeyProcessorSupplier;
import org.apache.kafka.streams.processor.api.FixedKeyRecord;
import org.apache.kafka.streams.state.StoreBuilder;
import org.apache.kafka.streams.state.Stores;
import org.apache.kafka.streams.state.WindowStore;

/**
 * The benchmarks' queries in Kafka Streams: exactly once, one thread, large batches. Its inputs are keyed as it needs
 * them, so it repartitions only a table's changes. Arguments: bootstrap, state folder, query, the outputs' prefix, inputs.
 * A query whose name ends in "-large" keeps its state for a day.
 */
public final class Streams {
  private static final ObjectMapper JSON = new ObjectMapper();
  private static final Duration GRACE = Duration.ofSeconds(10);
  private static final BigDecimal EURO = new BigDecimal("0.908");
  private static final Set<String> OVER_TABLES = Set.of("lookup", "table-aggregate", "foreign-key");
  private static final String[] BID_FIELDS = {"auction", "bidder", "price", "dateTime", "extra"};

  private static boolean isLarge;

  public static void main(String[] args) {
    isLarge = args[2].endsWith("-large");
    String query = args[2].replace("-large", "");
    var config = new Properties();
    config.put("bootstrap.servers", args[0]);
    config.put("state.dir", args[1]);
    config.put("application.id", args[3]);
    config.put("processing.guarantee", "exactly_once_v2");
    config.put("default.key.serde", Serdes.StringSerde.class);
    config.put("default.value.serde", Serdes.ByteArraySerde.class);
    config.put("num.stream.threads", 1);
    // A restart need not wait for the last process's session to time out.
    config.put("main.consumer.group.instance.id", "only");
    config.put("commit.interval.ms", 100);
    config.put("producer.batch.size", 256 * 1024);
    config.put("producer.linger.ms", 100);
    config.put("consumer.max.poll.records", 10_000);
    config.put("restore.consumer.max.poll.records", 10_000);
    // It looks for closed windows this often, and only at a record. After the last one it would never look.
    config.put("__emit.interval.ms.kstreams.windowed.aggregation__", 0);
    // Closing a large window is one transaction.
    if (isLarge) config.put("producer.transaction.timeout.ms", 300_000);

    var builder = new StreamsBuilder();
    if (OVER_TABLES.contains(query)) {
      config.put("topology.optimization", "all");
      config.put("statestore.cache.max.bytes", 64 * 1024 * 1024);
      config.put("max.task.idle.ms", 1000);
      overTables(query, builder, args[4], args[args.length - 1]).to(args[3] + 0);
    } else if (query.equals("fan-out")) {
      fanOut(builder.stream(args[4]), args[3]);
    } else {
      query(query, builder.stream(args[4]), () -> builder.stream(args[5])).to(args[3] + 0);
    }
    var streams = new KafkaStreams(builder.build(config), config);
    Runtime.getRuntime().addShutdownHook(new Thread(streams::close));
    streams.setStateListener((state, before) -> {
      if (state == KafkaStreams.State.ERROR) Runtime.getRuntime().halt(1);
    });
    streams.start();
  }

  private static Duration minutesOrDay(int minutes) {
    return isLarge ? Duration.ofDays(1) : Duration.ofMinutes(minutes);
  }

  private static KStream<String, byte[]> query(
      String name, KStream<String, byte[]> input, Supplier<KStream<String, byte[]>> payments) {
    return switch (name) {
      case "copy" -> input;
      case "filter" -> rows(input, Streams::select);
      case "avro-filter" -> rows(input, new Encoded.Filter());
      case "join" -> join(input, payments.get());
      case "window" -> sum(input);
      case "deduplicate" -> input.processValues(new Deduplicate());
      case "q0" -> rows(input, value -> bid(value, price -> price));
      case "q1" -> rows(input, value -> bid(value, price -> DecimalNode.valueOf(price.decimalValue().multiply(EURO))));
      case "q2" -> rows(input, Streams::chosenBid);
      case "q5" -> countBids(input);
      default -> throw new IllegalArgumentException(name);
    };
  }

  private static KStream<String, byte[]> overTables(String name, StreamsBuilder builder, String orders, String customers) {
    if (name.equals("lookup"))
      return builder.<String, byte[]>stream(orders).join(builder.<String, byte[]>table(customers), Streams::named);
    KTable<String, byte[]> table = builder.table(orders);
    if (name.equals("foreign-key"))
      return table.join(builder.<String, byte[]>table(customers), order -> customerOf(parse(order)), Streams::named).toStream();
    // A group's count and its cents share a long.
    return table
        .groupBy((key, value) -> {
          JsonNode order = parse(value);
          return KeyValue.pair(customerOf(order), (1L << 40) + Math.round(order.path("total").doubleValue() * 100));
        }, Grouped.with(Serdes.String(), Serdes.Long()))
        .reduce(Long::sum, (sum, old) -> sum - old)
        .toStream()
        .mapValues((customer, both) -> both == 0 ? null : totals(customer, both >> 40, both % (1L << 40)).getBytes());
  }

  private static String customerOf(JsonNode order) {
    return order.path("customer").path("id").textValue();
  }

  private static byte[] named(byte[] order, byte[] customer) {
    return print(((ObjectNode) parse(order)).retain("id", "total").set("name", parse(customer).get("name")));
  }

  static String totals(String customer, long count, long cents) {
    return "{\"customer\":\"" + customer + "\",\"count\":" + count + ",\"sum\":" + cents / 100 + (cents % 100 < 10 ? ".0" : ".") + cents % 100 + "}";
  }

  private static KStream<String, byte[]> rows(KStream<String, byte[]> input, ValueMapper<byte[], byte[]> rowOrNull) {
    return input.mapValues(rowOrNull).filter((key, value) -> value != null);
  }

  private record Parsed(byte[] bytes, int store, double total) {}

  /** It parses once, and stops at the first branch that matches. */
  private static void fanOut(KStream<String, byte[]> orders, String prefix) {
    var branches = orders.mapValues(value -> {
      JsonNode order = parse(value);
      return new Parsed(value, order.path("store").intValue(), order.path("total").doubleValue());
    }).split();
    for (int index = 0; index < 50; index++) {
      int store = index;
      branches.branch((key, order) -> order.store == store && order.total > 100,
          Branched.withConsumer(branch -> branch.mapValues(Parsed::bytes).to(prefix + store)));
    }
    branches.noDefaultBranch();
  }

  private static byte[] bid(byte[] value, UnaryOperator<JsonNode> convert) {
    JsonNode bid = parse(value);
    if (!bid.has("auction")) return null;
    ObjectNode row = JSON.createObjectNode();
    for (String field : BID_FIELDS) row.set(field, field.equals("price") ? convert.apply(bid.get(field)) : bid.get(field));
    return print(row);
  }

  private static byte[] chosenBid(byte[] value) {
    var bid = (ObjectNode) parse(value);
    return bid.has("auction") && bid.get("auction").longValue() % 123 == 0 ? print(bid.retain("auction", "price")) : null;
  }

  private static KStream<String, byte[]> countBids(KStream<String, byte[]> bids) {
    return bids
        .groupByKey()
        .windowedBy(TimeWindows.ofSizeAndGrace(Duration.ofSeconds(10), GRACE).advanceBy(Duration.ofSeconds(2)))
        .count(Materialized.with(Serdes.String(), Serdes.Long()))
        .suppress(Suppressed.untilWindowCloses(Suppressed.BufferConfig.unbounded()))
        .toStream()
        .map((window, count) -> KeyValue.pair(window.key(), ("{\"auction\":" + window.key() + ",\"bids\":" + count + "}").getBytes()));
  }

  /** Remembers each key in a window store, which expires whole segments. */
  private static final class Deduplicate implements FixedKeyProcessorSupplier<String, byte[], byte[]> {
    private static final Duration WITHIN = minutesOrDay(10);
    private final StoreBuilder<?> store = Stores.windowStoreBuilder(
        Stores.persistentWindowStore("seen", WITHIN.plus(GRACE), WITHIN, false), Serdes.String(), Serdes.Long());

    @Override
    public Set<StoreBuilder<?>> stores() {
      return Set.of(store);
    }

    @Override
    public FixedKeyProcessor<String, byte[], byte[]> get() {
      return new ContextualFixedKeyProcessor<>() {
        private WindowStore<String, Long> seen;

        @Override
        public void process(FixedKeyRecord<String, byte[]> record) {
          if (seen == null) seen = context().getStateStore("seen");
          long time = record.timestamp();
          try (var earlier = seen.fetch(record.key(), time - WITHIN.toMillis(), time + WITHIN.toMillis())) {
            if (earlier.hasNext()) return;
          }
          seen.put(record.key(), time, time);
          context().forward(record);
        }
      };
    }
  }

  private static byte[] select(byte[] value) {
    JsonNode order = parse(value);
    if (!"DE".equals(order.path("country").textValue()) || order.path("total").doubleValue() <= 100) return null;
    ObjectNode row = JSON.createObjectNode();
    row.set("id", order.get("id"));
    row.set("total", order.get("total"));
    row.set("customer", order.path("customer").get("id"));
    return print(row);
  }

  private static KStream<String, byte[]> join(KStream<String, byte[]> orders, KStream<String, byte[]> payments) {
    var bounds = JoinWindows.ofTimeDifferenceAndGrace(minutesOrDay(1), GRACE).before(Duration.ZERO);
    return orders.join(payments, (left, right) -> {
      JsonNode order = parse(left);
      ObjectNode row = JSON.createObjectNode();
      row.set("id", order.get("id"));
      row.set("customer", order.path("customer").get("id"));
      row.set("amount", parse(right).get("amount"));
      return print(row);
    }, bounds);
  }

  /** In cents, which is exact and cheaper than BigDecimal. A buffer on the heap suits only few groups. */
  private static KStream<String, byte[]> sum(KStream<String, byte[]> orders) {
    var sums = orders
        .groupByKey()
        .windowedBy(TimeWindows.ofSizeAndGrace(minutesOrDay(1), GRACE))
        .emitStrategy(isLarge ? EmitStrategy.onWindowClose() : EmitStrategy.onWindowUpdate())
        .aggregate(
            () -> 0L,
            (key, value, cents) -> cents + Math.round(parse(value).path("total").doubleValue() * 100),
            Materialized.with(Serdes.String(), Serdes.Long()));
    return (isLarge ? sums : sums.suppress(Suppressed.untilWindowCloses(Suppressed.BufferConfig.unbounded())))
        .toStream()
        .map((window, cents) -> KeyValue.pair(
            window.key(),
            ("{\"customer\":\"" + window.key() + "\",\"total\":" + cents / 100 + (cents % 100 < 10 ? ".0" : ".") + cents % 100 + "}").getBytes()));
  }

  private static JsonNode parse(byte[] value) {
    try {
      return JSON.readTree(value);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static byte[] print(JsonNode row) {
    try {
      return JSON.writeValueAsBytes(row);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}

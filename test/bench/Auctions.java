import java.time.Instant;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.Map;
import java.util.Random;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Writes the seeded events of examples/nexmark/, a millisecond apart, in Nexmark's proportions: one person and three
 * auctions for every 46 bids. Arguments: bootstrap; data set, of which "sellers" leaves the bids out; count; and the
 * topics of people, auctions, bids and labels.
 */
public final class Auctions {
  private static final String[] STATES = {"AZ", "CA", "ID", "OR", "WA", "WY"};
  private static final String[] CHANNELS = {"Google", "Facebook", "Baidu", "Apple"};
  private static final DateTimeFormatter TIME =
      DateTimeFormatter.ofPattern("yyyy-MM-dd'T'HH:mm:ss.SSS'Z'").withZone(ZoneOffset.UTC);
  private static final long HOUR = 3_600_000;
  private static final long START = (System.currentTimeMillis() / (24 * HOUR) - 3) * 24 * HOUR + 8 * HOUR;
  private static final int PEOPLE = 3, AUCTIONS = 4, BIDS = 5, LABELS = 6;

  private final Random random = new Random(1);
  private final KafkaProducer<String, String> producer;
  private final String[] args;
  /** Null leaves it to the key. */
  private Integer partition;

  private Auctions(KafkaProducer<String, String> producer, String[] args) {
    this.producer = producer;
    this.args = args;
  }

  public static void main(String[] args) {
    Map<String, Object> config = Map.of("bootstrap.servers", args[0], "batch.size", 256 * 1024, "linger.ms", 50);
    try (var producer = new KafkaProducer<>(config, new StringSerializer(), new StringSerializer())) {
      new Auctions(producer, args).write(Long.parseLong(args[2]));
    }
    System.out.println("{}");
  }

  private void write(long count) {
    for (int id = 0; id < 10_000; id++) label(-HOUR, id);
    long people = 0;
    long auctions = 0;
    for (long ms = 0; ms < count; ms++) {
      if (ms % 50 == 0) person(ms, people++);
      else if (ms % 50 <= 3) auction(ms, auctions++, recent(people, 1000));
      else if (!args[1].equals("sellers")) bid(ms, recent(auctions, 100), recent(people, 1000));
    }
    // One later record in each partition closes the windows. Each has ids that no other record has.
    for (partition = 0; partition < 4; partition++) {
      long ms = count + HOUR + partition;
      bid(ms, -10 - partition, -20 - partition);
      person(ms + HOUR, -30 - partition);
      auction(ms + HOUR, -40 - partition, -50 - partition);
      label(ms + HOUR, -60 - partition);
    }
  }

  /** One of the last `active` of so many ids. Half the time it is the hot one. */
  private long recent(long count, int active) {
    return random.nextBoolean() ? (count - 1) / 100 * 100 : count - 1 - random.nextLong(Math.min(count, active));
  }

  private void label(long ms, long id) {
    send(LABELS, ms, id, "{\"id\":" + id + ",\"label\":\"label " + id + "\"}");
  }

  private void person(long ms, long id) {
    send(PEOPLE, ms, id, "{\"id\":" + id + ",\"name\":\"Person " + id + "\",\"city\":\"City " + random.nextInt(10)
        + "\",\"state\":\"" + STATES[random.nextInt(STATES.length)] + "\",\"time\":" + time(ms) + "}");
  }

  private void auction(long ms, long id, long seller) {
    send(AUCTIONS, ms, id, "{\"id\":" + id + ",\"item\":\"" + letters() + "\",\"seller\":" + seller + ",\"category\":"
        + (10 + random.nextInt(5)) + ",\"reserve\":" + price() + ",\"time\":" + time(ms) + ",\"expires\":"
        + time(ms + 1 + random.nextInt(3000)) + "}");
  }

  private void bid(long ms, long auction, long bidder) {
    int id = random.nextInt(10_000);
    boolean isKnown = random.nextBoolean();
    String url = "https://auctions.example/a" + id % 7 + "/b" + id % 11 + "/c" + id % 13 + "/item.htm?query=1"
        + (isKnown || id % 10 == 0 ? "" : "&channel_id=" + id);
    send(BIDS, ms, auction, "{\"auction\":" + auction + ",\"bidder\":" + bidder + ",\"price\":" + price()
        + ",\"channel\":\"" + (isKnown ? CHANNELS[id % CHANNELS.length] : "channel-" + id) + "\",\"url\":\"" + url
        + "\",\"time\":" + time(ms) + ",\"extra\":\"" + letters().repeat(3) + "\"}");
  }

  /** As many have each number of digits, from three to eight. */
  private long price() {
    return Math.round(100 * Math.pow(10, 6 * random.nextDouble()));
  }

  private String letters() {
    return Long.toHexString(random.nextLong());
  }

  private static String time(long ms) {
    return "\"" + TIME.format(Instant.ofEpochMilli(START + ms)) + "\"";
  }

  private void send(int topic, long ms, long key, String value) {
    producer.send(new ProducerRecord<>(args[topic], partition, START + ms, "" + key, value));
  }
}

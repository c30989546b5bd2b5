import com.google.protobuf.ByteString;
import com.google.protobuf.CodedOutputStream;
import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.util.Map;
import java.util.Random;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.generic.GenericRecord;
import org.apache.avro.io.BinaryDecoder;
import org.apache.avro.io.DecoderFactory;
import org.apache.avro.io.EncoderFactory;
import org.apache.avro.util.Utf8;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.common.serialization.StringSerializer;
import org.apache.kafka.streams.kstream.ValueMapper;

/**
 * Writes the filter's orders in the schemas of formats/, under the id 1 for Avro and 2 for Protobuf. Arguments: bootstrap, the
 * format, count, topic.
 */
public final class Encoded {
  private static final long CREATED_AT = 1_767_225_600_000L;
  private static final int PREFIX_BYTES = 5;

  public static void main(String[] args) throws IOException {
    var random = new Random(1);
    long start = System.currentTimeMillis() - 86_400_000, rows = 0;
    Map<String, Object> config = Map.of("bootstrap.servers", args[0], "batch.size", 256 * 1024, "linger.ms", 50);
    try (var producer = new KafkaProducer<>(config, new StringSerializer(), new ByteArraySerializer())) {
      for (long n = 0; n < Long.parseLong(args[2]); n++) {
        var order = Records.Order.random(random, n, 900_000);
        byte[] value = switch (args[1]) {
          case "avro" -> avro(order);
          case "protobuf" -> protobuf(order);
          default -> order.json().getBytes();
        };
        producer.send(new ProducerRecord<>(args[3], null, start + n, order.customer(), value));
        if (order.country().equals("DE") && order.cents() > 10_000) rows++;
      }
    }
    System.out.println("{\"filter\":" + rows + "}");
  }

  private static byte[] avro(Records.Order order) throws IOException {
    var bytes = new ByteArrayOutputStream();
    bytes.write(new byte[] {0, 0, 0, 0, 1});
    var out = EncoderFactory.get().directBinaryEncoder(bytes, null);
    out.writeLong(order.id());
    out.writeLong(CREATED_AT);
    for (String text : new String[] {order.customer(), "gold", order.country()}) out.writeString(text);
    out.writeInt(order.store());
    out.writeBytes(BigInteger.valueOf(order.cents()).toByteArray());
    out.writeString("confirmed");
    out.setItemCount(1);
    out.writeString("sku-" + order.sku());
    out.writeInt(2);
    out.writeArrayEnd();
    out.writeBoolean(false);
    return bytes.toByteArray();
  }

  private static byte[] protobuf(Records.Order order) throws IOException {
    return message(out -> {
      out.writeRawBytes(new byte[] {0, 0, 0, 0, 2, 0});
      out.writeInt64(1, order.id());
      out.writeInt64(2, CREATED_AT);
      out.writeBytes(3, message(customer -> {
        customer.writeString(1, order.customer());
        customer.writeString(2, "gold");
      }));
      out.writeString(4, order.country());
      out.writeInt32(5, order.store());
      out.writeDouble(6, order.cents() / 100.0);
      out.writeString(7, "confirmed");
      out.writeBytes(8, message(item -> {
        item.writeString(1, "sku-" + order.sku());
        item.writeInt32(2, 2);
      }));
    }).toByteArray();
  }

  private interface Fields {
    void write(CodedOutputStream out) throws IOException;
  }

  private static ByteString message(Fields fields) throws IOException {
    var bytes = ByteString.newOutput();
    var out = CodedOutputStream.newInstance(bytes, 128);
    fields.write(out);
    out.flush();
    return bytes.toByteString();
  }

  /** The filter for Streams.java, on Avro's generic reader in its fast mode, which uses its record and its decoder again. */
  static final class Filter implements ValueMapper<byte[], byte[]> {
    private static final Utf8 GERMANY = new Utf8("DE");
    private final GenericDatumReader<GenericRecord> reader;
    private BinaryDecoder decoder;
    private GenericRecord order;

    Filter() {
      try {
        reader = new GenericDatumReader<>(new Schema.Parser().parse(new File("test/bench/formats/order.avsc")));
        reader.getData().setFastReaderEnabled(true);
      } catch (IOException error) {
        throw new UncheckedIOException(error);
      }
    }

    @Override
    public byte[] apply(byte[] value) {
      try {
        decoder = DecoderFactory.get().binaryDecoder(value, PREFIX_BYTES, value.length - PREFIX_BYTES, decoder);
        order = reader.read(order, decoder);
      } catch (IOException error) {
        throw new UncheckedIOException(error);
      }
      if (!GERMANY.equals(order.get("country"))) return null;
      var units = (ByteBuffer) order.get("total");
      var cents = new BigInteger(units.array(), units.position(), units.remaining());
      if (cents.longValue() <= 10_000) return null;
      Object customer = ((GenericRecord) order.get("customer")).get("id");
      return ("{\"id\":" + order.get("id") + ",\"total\":" + new BigDecimal(cents, 2) + ",\"customer\":\"" + customer + "\"}").getBytes();
    }
  }
}

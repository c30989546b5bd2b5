import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.List;
import java.util.TreeMap;

/**
 * Prints how many rows a topic has, and a digest of them that ignores the order of fields and how numbers are spelt.
 * Arguments: bootstrap, "stream" or "table", the topic.
 */
public final class Rows {
  private static final ObjectMapper JSON = new ObjectMapper();

  public static void main(String[] args) {
    var rows = new HashMap<Object, Long>();
    Digest.read(args[0], List.of(args[2]), (record, log) -> {
      Object key = args[1].equals("table") ? ByteBuffer.wrap(record.key() == null ? new byte[0] : record.key()) : new Object();
      if (record.value() == null) rows.remove(key);
      else rows.put(key, digestOf(record.value()));
    });
    System.out.println(rows.size() + " " + rows.values().stream().mapToLong(it -> it).sum());
  }

  private static long digestOf(byte[] row) {
    var fields = new TreeMap<String, String>();
    try {
      for (var field : JSON.readTree(row).properties()) fields.put(field.getKey(), textOf(field.getValue()));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return Digest.of(fields.toString().getBytes());
  }

  /** Engines give a mean to different numbers of places, so a fraction counts to a float's precision. */
  private static String textOf(JsonNode value) {
    if (!value.isNumber()) return value.isTextual() ? '"' + value.textValue() : value.toString();
    return value.canConvertToExactIntegral() ? Long.toString(value.longValue()) : Float.toString(value.floatValue());
  }
}

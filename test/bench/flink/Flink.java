import java.util.Arrays;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.TableEnvironment;

/** Runs Flink SQL in this JVM. Arguments: settings as name=value, "--", and statements, of which the last is the job. */
public final class Flink {
  public static void main(String[] args) throws Exception {
    int end = Arrays.asList(args).indexOf("--");
    var config = new Configuration();
    for (String setting : Arrays.copyOf(args, end)) config.setString(setting.split("=", 2)[0], setting.split("=", 2)[1]);
    try {
      var tables = TableEnvironment.create(config);
      for (String statement : Arrays.copyOfRange(args, end + 1, args.length)) tables.executeSql(statement).await();
    } catch (Exception e) {
      e.printStackTrace();
      // The cluster's threads would keep the process alive.
      Runtime.getRuntime().halt(1);
    }
  }
}

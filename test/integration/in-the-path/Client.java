import java.time.Duration;
import java.util.*;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.consumer.*;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.serialization.*;

/** Lists, copies a topic in a transaction, and tries a derived one. It prints what client.py does. */
public class Client {
  public static void main(String[] args) throws Exception {
    String id = args[1], from = args[2], to = args[3], derived = args[4];
    var config = new HashMap<String, Object>(Map.of(
        "bootstrap.servers", args[0], "security.protocol", "SASL_PLAINTEXT", "sasl.mechanism", "PLAIN",
        "sasl.jaas.config",
        "org.apache.kafka.common.security.plain.PlainLoginModule required username=\"millrace\" password=\"millrace\";",
        "group.id", id, "group.protocol", "consumer", "auto.offset.reset", "earliest", "enable.auto.commit", false));
    try (var admin = Admin.create(config)) {
      var names = admin.listTopics().names().get();
      for (var name : admin.describeTopics(names).allTopicNames().get().keySet()) System.out.println("topic " + name);
      for (var node : admin.describeCluster().nodes().get()) System.out.println("port " + node.port());
    }
    try (var producer = new KafkaProducer<>(config, new StringSerializer(), new StringSerializer())) {
      for (int partition = 0; partition < 3; partition++)
        producer.send(new ProducerRecord<>(derived, partition, null, "x"), (sent, error) ->
            System.out.println(error instanceof org.apache.kafka.common.errors.TopicAuthorizationException ? "refused" : error));
    }
    try (var consumer = new KafkaConsumer<>(config, new StringDeserializer(), new StringDeserializer())) {
      config.put("transactional.id", id);
      try (var producer = new KafkaProducer<>(config, new StringSerializer(), new StringSerializer())) {
        producer.initTransactions();
        consumer.subscribe(List.of(from));
        for (int left = 3; left > 0; ) {
          var records = consumer.poll(Duration.ofMillis(100));
          if (records.isEmpty()) continue;
          producer.beginTransaction();
          for (var it : records) producer.send(new ProducerRecord<>(to, it.partition(), null, it.value()));
          producer.sendOffsetsToTransaction(records.nextOffsets(), consumer.groupMetadata());
          producer.commitTransaction();
          left -= records.count();
        }
      }
    }
  }
}

import java.util.Map;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** Refuses what managed services refuse, by their documentation. */
public class ManagedPolicy implements CreateTopicPolicy {
  @Override
  public void validate(RequestMetadata request) {
    Map<String, String> configs = request.configs();
    if (configs.containsKey("segment.ms")) throw new PolicyViolationException("segment.ms cannot be set");
    if (Long.parseLong(configs.getOrDefault("segment.bytes", "104857600")) < 52_428_800)
      throw new PolicyViolationException("segment.bytes must be at least 52428800");
    if (Long.parseLong(configs.getOrDefault("max.message.bytes", "0")) > 8_388_608)
      throw new PolicyViolationException("max.message.bytes must be at most 8388608");
    if (request.topic().contains("uncompacted") && "compact".equals(configs.get("cleanup.policy")))
      throw new PolicyViolationException("this tier has no compaction");
  }

  @Override
  public void configure(Map<String, ?> configs) {}

  @Override
  public void close() {}
}

import { hasCode, KafkaError } from "../kafka/errors.ts";
import type { TopicAdmin } from "../kafka/topic-admin.ts";

const POLICY = "cleanup.policy";

/** Small segments, because only closed ones are compacted, and every reader starts from the beginning. */
const CONFIG = {
  [POLICY]: "compact",
  "segment.bytes": String(16 * 1024 * 1024),
  "max.message.bytes": "2097152",
};

/** Creates one of the installation's compacted topics if need be, and returns its id. */
export async function ensureInternalTopic(
  admin: TopicAdmin,
  name: string,
  replicas?: number,
): Promise<string> {
  let topic = await admin.describe(name);
  if (topic === undefined) {
    const replicationFactor = replicas ?? Math.min(3, admin.cluster.brokers.length);
    const created = await admin.create({ name, partitions: 1, replicationFactor, config: CONFIG });
    if (created instanceof KafkaError && !hasCode(created, "TOPIC_ALREADY_EXISTS")) throw created;
    topic = await admin.awaitVisible(name);
  }

  // A client that asked for the topic may have made the broker create it, with a retention that would erase it.
  const configs = await admin.configs({ name, keys: [POLICY] });
  if (configs instanceof KafkaError) throw configs;
  const failure =
    configs.effective[POLICY] === "compact" ? undefined : await admin.alterConfigs({ name, changes: CONFIG });
  if (failure !== undefined) throw failure;
  return topic.id;
}

import type { TopicAdmin } from "../kafka/admin/topic-admin.ts";
import { hasCode, KafkaError } from "../kafka/errors.ts";
import type { InternalNames } from "../protocol/internal-names.ts";
import { MAX_SHUFFLED_BYTES, TOMBSTONE_RETENTION_MS, type KafkaTopic } from "../protocol/topics.ts";

const POLICY = "cleanup.policy";

/** Small segments, because only closed ones are compacted, and every reader starts from the beginning. */
const LOG = {
  [POLICY]: "compact",
  "segment.bytes": String(16 * 1024 * 1024),
  "max.message.bytes": "2097152",
};

const STATE = {
  "segment.bytes": String(64 * 1024 * 1024),
  "segment.ms": "3600000",
  "max.message.bytes": String(MAX_SHUFFLED_BYTES + 1024 * 1024),
};

export const CONFIGS = {
  /** The ledger and the checkpoints. */
  log: LOG,
  /** Trimmed only up to what its readers have committed. */
  shuffle: { ...STATE, [POLICY]: "delete", "retention.ms": "-1", "retention.bytes": "-1" },
  changelog: { ...STATE, [POLICY]: "compact", "delete.retention.ms": String(TOMBSTONE_RETENTION_MS) },
};

export interface InternalTopic {
  name: string;
  partitions: number;
  config: Record<string, string>;
}

export interface InternalTopicDeps {
  admin: TopicAdmin;
  names: InternalNames;
  /** Of each internal topic, when it is made. */
  replicationFactor: number | undefined;
}

/**
 * Three, if the cluster has that many brokers. One that is down is not listed, and a topic that is made meanwhile must
 * not be left with a replica less, so the installation's own topics say how many there have been.
 */
async function defaultReplicas({ admin, names }: InternalTopicDeps): Promise<number> {
  const earlier = await Promise.all([names.ledger, names.checkpoints].map((name) => admin.describe(name)));
  const known = earlier.map((topic) => topic?.partitions[0]?.replicas.length ?? 0);
  return Math.min(3, Math.max(admin.cluster.brokers.length, ...known));
}

/** Creates one of the installation's own topics if need be. */
export async function ensureInternalTopic(
  deps: InternalTopicDeps,
  { name, partitions, config }: InternalTopic,
): Promise<KafkaTopic> {
  const { admin } = deps;
  let topic = await admin.describe(name);
  if (topic === undefined) {
    const replicationFactor = deps.replicationFactor ?? (await defaultReplicas(deps));
    const created = await admin.create({ name, partitions, replicationFactor, config });
    if (created instanceof KafkaError && !hasCode(created, "TOPIC_ALREADY_EXISTS")) throw created;
    topic = await admin.awaitVisible(name);
  }

  // A client that asked for the topic may have made the broker create it, with a retention that would erase it.
  const configs = await admin.configs({ name, keys: Object.keys(config) });
  if (configs instanceof KafkaError) throw configs;
  const erases = [POLICY, "retention.ms"].some(
    (key) => key in config && configs.effective[key] !== config[key],
  );
  const failure = erases ? await admin.alterConfigs({ name, changes: config }) : undefined;
  if (failure !== undefined) throw failure;
  return { kafkaName: name, id: topic.id, partitions: topic.partitions.length };
}

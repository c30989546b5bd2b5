import type { NewTopic, TopicAdmin } from "../kafka/admin/topic-admin.ts";
import { hasCode, KafkaError } from "../kafka/errors.ts";
import type { InternalNames } from "../protocol/internal-names.ts";
import { MAX_SHUFFLED_BYTES, TOMBSTONE_RETENTION_MS, type StepTopics } from "../protocol/topics.ts";

const POLICY = "cleanup.policy";
const MAX_BYTES = "max.message.bytes";
const IN_SYNC = "min.insync.replicas";
const MIB = 1024 * 1024;
/** What a changelog's record may take beyond its row. */
const ROOM_BYTES = MIB;

/** Small segments, because only closed ones are compacted, and every reader starts from the beginning. */
const LOG = {
  [POLICY]: "compact",
  "segment.bytes": String(16 * MIB),
  "max.message.bytes": "2097152",
};

const STATE = {
  "segment.bytes": String(64 * MIB),
  "segment.ms": "3600000",
  "max.message.bytes": String(MAX_SHUFFLED_BYTES + ROOM_BYTES),
};

export const CONFIGS = {
  /** The ledger and the checkpoints. */
  log: LOG,
  /** Trimmed only up to what its readers have committed. */
  shuffle: { ...STATE, [POLICY]: "delete", "retention.ms": "-1", "retention.bytes": "-1" },
  changelog: { ...STATE, [POLICY]: "compact", "delete.retention.ms": String(TOMBSTONE_RETENTION_MS) },
};

/** Managed services bound these, and no result depends on them. */
const ONLY_WANTED = ["segment.bytes", "segment.ms"];
/** The most that they allow. */
const MANAGED_MAX_BYTES = 8 * MIB;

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

/** The topic with as much of what it wants as the controller would accept, or its refusal of what the topic needs. */
export async function acceptedForm(
  deps: InternalTopicDeps,
  wanted: InternalTopic,
): Promise<NewTopic | KafkaError> {
  const { admin, replicationFactor } = deps;
  const { config } = wanted;
  const isRefused = (verdict: unknown): verdict is KafkaError =>
    hasCode(verdict, "POLICY_VIOLATION", "INVALID_CONFIG", "INVALID_REQUEST");
  const whole = { ...wanted, replicationFactor: replicationFactor ?? (await defaultReplicas(deps)) };
  if (!isRefused(await admin.validate(whole))) return whole;

  const needed = Object.fromEntries(Object.entries(config).filter(([key]) => !ONLY_WANTED.includes(key)));
  needed[MAX_BYTES] = String(Math.min(Number(config[MAX_BYTES]), MANAGED_MAX_BYTES));
  let topic: NewTopic = { ...wanted, replicationFactor, config: needed };
  const verdict = await admin.validate(topic);
  if (isRefused(verdict)) return verdict;
  const wishes = Object.entries(config).filter(([key, value]) => needed[key] !== value);
  for (const wish of [undefined, ...wishes]) {
    const more = wish
      ? { ...topic, config: { ...topic.config, [wish[0]]: wish[1] } }
      : { ...topic, replicationFactor: whole.replicationFactor };
    if (!isRefused(await admin.validate(more))) topic = more;
  }
  return topic;
}

/** With three replicas, a write must reach two, if the cluster asks for less and lets a topic ask for more. */
async function durable(admin: TopicAdmin, topic: NewTopic): Promise<NewTopic> {
  if ((topic.replicationFactor ?? 3) < 3) return topic;
  const plain = await admin.validate(topic);
  if (plain instanceof KafkaError || plain.replicas < 3 || plain.configs.effective[IN_SYNC] !== "1")
    return topic;
  const stricter = { ...topic, config: { ...topic.config, [IN_SYNC]: "2" } };
  return (await admin.validate(stricter)) instanceof KafkaError ? topic : stricter;
}

/** Creates one of the installation's own topics if need be. */
export async function ensureInternalTopic(
  deps: InternalTopicDeps,
  wanted: InternalTopic,
): Promise<StepTopics["shuffle"]> {
  const [{ admin }, { name, config }] = [deps, wanted];
  let topic = await admin.describe(name);
  if (topic === undefined) {
    const form = await acceptedForm(deps, wanted);
    const created = form instanceof KafkaError ? form : await admin.create(await durable(admin, form));
    if (created instanceof KafkaError && !hasCode(created, "TOPIC_ALREADY_EXISTS")) throw created;
    topic = await admin.awaitOpen(name);
  }

  // A client that asked for the topic may have made the broker create it, with a retention that would erase it.
  const configs = await admin.configs({ name, keys: Object.keys(config) });
  if (configs instanceof KafkaError) throw configs;
  const erases = [POLICY, "retention.ms"].some(
    (key) => key in config && configs.effective[key] !== config[key],
  );
  const failure = erases ? await admin.alterConfigs({ name, changes: config }) : undefined;
  if (failure !== undefined) throw failure;
  const isBounded = !erases && configs.effective[MAX_BYTES] === String(MANAGED_MAX_BYTES);
  return {
    kafkaName: name,
    id: topic.id,
    partitions: topic.partitions.length,
    ...(isBounded && { maxRowBytes: MANAGED_MAX_BYTES - ROOM_BYTES }),
  };
}

/** Brings a topic that exists, and is ours, into line with its spec. */
import { MARKER_CONFIGS } from "../../api/marker-config.ts";
import { Problem } from "../../api/reasons.ts";
import { sameConfigValue, type TopicConfig } from "../../api/topic-config.ts";
import { whyUnwritable, type DeclaredTopic } from "../../catalog/declared-topic.ts";
import type { Configs, TopicAdmin } from "../../kafka/admin/topic-admin.ts";
import type { TopicMetadata } from "../../kafka/cluster.ts";
import { KafkaError } from "../../kafka/errors.ts";
import type { TopicEntry } from "../../ledger/entries.ts";
import { erases, refusalOfPartitions } from "../decisions/topic-changes.ts";
import { mayNotErase } from "../decisions/grants.ts";
import { refusedByKafka } from "../explain.ts";
import { planReplicas } from "./replicas.ts";
import { LIMIT_CONFIGS, limitsOf, RETENTION_CONFIGS, retentionOf } from "../../protocol/topics.ts";

const REASSIGNMENT_POLL_MS = 1000;

export interface Drift {
  admin: TopicAdmin;
  topic: DeclaredTopic;
  config: TopicConfig;
  observed: TopicMetadata;
  entry: TopicEntry;
  mayErase: boolean;
  /** Of a topic that Millrace may create, and never does. */
  probeName: string;
}

/** What a step has made true of the topic, and what stopped it, if anything. */
type Repair = Partial<TopicEntry> & { problem?: Problem };

/** The steps do not depend on each other, so a problem with one does not stop the rest. */
export async function repairDrift(
  drift: Drift,
): Promise<{ entry: TopicEntry; problem: Problem | undefined }> {
  let { entry } = drift;
  let first: Problem | undefined;
  for (const step of [repairConfigs, repairPartitions, repairReplicas]) {
    const { problem, ...facts } = await step(drift);
    entry = { ...entry, ...facts };
    first ??= problem;
  }
  return { entry, problem: first };
}

/** Overrides that the spec has never named are someone else's, and are left alone. */
function configChanges(
  wanted: TopicConfig,
  ours: string[],
  { overrides }: Configs,
): Record<string, string | null> {
  const reported = new Map(Object.entries(overrides));
  const drifted = Object.entries(wanted).filter(([name, value]) => {
    const now = reported.get(name);
    return now === undefined || !sameConfigValue(value, now);
  });
  const dropped = ours.filter((name) => reported.has(name) && !Object.hasOwn(wanted, name));
  return Object.fromEntries<string | null>([...drifted, ...dropped.map((name) => [name, null] as const)]);
}

async function repairConfigs({ admin, topic, config, entry, mayErase }: Drift): Promise<Repair> {
  const name = topic.kafkaName;
  const configNames = Object.keys(config).sort();
  const query = {
    name,
    keys: [
      ...new Set([
        ...LIMIT_CONFIGS,
        ...RETENTION_CONFIGS,
        ...MARKER_CONFIGS,
        ...configNames,
        ...entry.configNames,
      ]),
    ],
  };
  const configs = await admin.configs(query);
  if (configs instanceof KafkaError) return { problem: refusedByKafka(name, configs) };
  const changes = configChanges(config, entry.configNames, configs);
  const found = {
    limits: limitsOf(configs.effective),
    retention: retentionOf(configs.effective),
    unwritable: whyUnwritable(topic, configs.effective),
  };
  const erasing = mayErase
    ? undefined
    : Object.keys(changes).find((it) => erases(it, configs.effective[it], changes[it] ?? null));
  if (erasing !== undefined) {
    const remedy = `set it to ${configs.effective[erasing] ?? ""}`;
    return { ...found, problem: mayNotErase(`That change of ${erasing}`, entry, remedy) };
  }
  if (Object.keys(changes).length === 0) {
    const problem =
      found.unwritable === undefined ? undefined : new Problem("InvalidConfig", found.unwritable);
    return { ...found, configNames, problem };
  }

  const refusal = await admin.alterConfigs({ name, changes });
  if (refusal !== undefined) return { ...found, problem: refusedByKafka(name, refusal) };
  // The limits that follow are read on the next pass, since only the broker knows the defaults.
  return {
    configNames: [...new Set([...configNames, ...entry.configNames])].sort(),
    problem: new Problem("Pending", `Kafka is applying the configs of ${name}.`, 250),
  };
}

async function repairPartitions({
  admin,
  topic: { kafkaName: name, partitions: wanted },
  entry,
}: Drift): Promise<Repair> {
  if (wanted === undefined || wanted === entry.partitions) return {};
  const problem = refusalOfPartitions(entry, wanted);
  if (problem !== undefined) return { problem };
  const refusal = await admin.growPartitions({ name, count: wanted });
  return refusal === undefined ? { partitions: wanted } : { problem: refusedByKafka(name, refusal) };
}

async function repairReplicas({ admin, topic, observed, entry, probeName }: Drift): Promise<Repair> {
  const { kafkaName: name, replicationFactor } = topic;
  const current = observed.partitions.map(({ replicas }) => replicas);
  if (replicationFactor === undefined || current.every(({ length }) => length === replicationFactor)) {
    // While replicas are being added, they are listed already.
    const unfinished = replicationFactor !== undefined && replicationFactor !== entry.replicationFactor;
    if (!(unfinished && (await admin.isReassigning(name, current.length)))) return { replicationFactor };
  } else if (await admin.isReassigning(name, current.length)) {
    // An administrator's move has extra replicas for a time, and is no drift.
    if (replicationFactor === entry.replicationFactor) return {};
  } else if (
    current.every(({ length }) => length === 1) &&
    (await admin.keepsOneReplica(probeName, replicationFactor))
  ) {
    return { replicationFactor };
  } else {
    const { brokers } = admin.cluster;
    const plan = planReplicas(current, replicationFactor, brokers);
    if (plan === undefined) {
      const message = `${name} needs ${replicationFactor} brokers for its replicas, and ${brokers.length} are up; start more, or lower replicationFactor.`;
      return { problem: new Problem("KafkaUnavailable", message, 5 * REASSIGNMENT_POLL_MS) };
    }
    const refusal = await admin.reassign(name, plan);
    if (refusal !== undefined) return { problem: refusedByKafka(name, refusal) };
  }
  const message = `Kafka is changing ${name} to ${replicationFactor} replicas of each partition.`;
  return { replicationFactor: undefined, problem: new Problem("Reassigning", message, REASSIGNMENT_POLL_MS) };
}

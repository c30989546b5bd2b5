import type { DeletionPolicy, OwnedTopic } from "../api/fields.ts";
import type { Encoding } from "../api/formats.ts";
import type { ResourceRef } from "../api/kinds.ts";
import { MAX_CONFIG_BYTES } from "../api/limits.ts";
import { refusesTransactions } from "../api/marker-config.ts";
import { DEAD_LETTERS, type TopicSpec } from "../api/namespace.ts";
import { Problem } from "../api/reasons.ts";
import { toTopicConfig, type TopicConfig } from "../api/topic-config.ts";
import type { TopicEntry } from "../ledger/entries.ts";
import type { TopicRef } from "../plan/definition.ts";

/** A topic as a resource asks for it. */
export interface DeclaredTopic
  extends TopicRef, Pick<TopicEntry, "table" | "serve" | "planned" | "formats" | "deletionPolicy"> {
  /** Whether its spec gives `kafkaName`. */
  isNamed: boolean;
  /** What deleting its resource would do to it. */
  fate: DeletionPolicy;
  encoding: Encoding;
  kafkaName: string;
  owner: ResourceRef;
  role: TopicEntry["role"];
  /** Held to only when the spec gives it. Otherwise a new topic gets `initialPartitions`. */
  partitions: number | undefined;
  initialPartitions: number;
  replicationFactor: number | undefined;
  /** A new topic that names no retention keeps its records at least this long, which may be Infinity. */
  leastRetentionMs?: number;
  /** A problem with the spec stops this topic alone, and never holds up a withdrawal of `shareWith`. */
  config: TopicConfig | Problem;
  shareWith: string[];
  adopt: boolean;
}

export const isWrittenByWorkers = ({ role, name }: Pick<TopicEntry, "role" | "name">): boolean =>
  role === "derived" || name === DEAD_LETTERS;

/** Why workers could not write to the topic with these configs, if they write to it at all. */
export function whyUnwritable(topic: DeclaredTopic, config: TopicConfig): string | undefined {
  return isWrittenByWorkers(topic) ? refusesTransactions(topic.kafkaName, config) : undefined;
}

type Settings = Pick<
  DeclaredTopic,
  | "partitions"
  | "replicationFactor"
  | "config"
  | "shareWith"
  | "adopt"
  | "table"
  | "serve"
  | "encoding"
  | "isNamed"
  | "deletionPolicy"
>;

/** `field` is where the topic stands in its resource's spec. */
export function topicSettings(
  spec: Partial<OwnedTopic> & Encoding & Pick<TopicSpec, "table" | "deletionPolicy">,
  field: string,
): Settings {
  const { partitions, replicationFactor, shareWith = [], adopt = false } = spec;
  const config =
    Buffer.byteLength(JSON.stringify(spec.config ?? {})) > MAX_CONFIG_BYTES
      ? new Problem("InvalidConfig", `${field}.config is larger than the limit of ${MAX_CONFIG_BYTES} bytes.`)
      : toTopicConfig(spec.config, `${field}.config`);
  const { format, keyFormat, schema, keySchema } = spec;
  const encoding = { format, keyFormat, schema, keySchema };
  return {
    partitions,
    replicationFactor,
    config,
    shareWith,
    adopt,
    table: spec.table || undefined,
    serve: spec.serve || undefined,
    isNamed: spec.kafkaName !== undefined,
    deletionPolicy: spec.deletionPolicy,
    encoding,
  };
}

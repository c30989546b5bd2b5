/** Topics as the roles tell each other of them. */
import * as z from "zod";
import { isCompacted, type TopicConfig } from "../api/topic-config.ts";

export const kafkaTopic = z.object({ kafkaName: z.string(), id: z.string(), partitions: z.int() });

/** What a record must meet for the topic to take it. */
export const topicLimits = z.object({
  maxMessageBytes: z.number(),
  compacted: z.boolean(),
  maxAheadMs: z.number().optional(),
  maxBehindMs: z.number().optional(),
});

/** For how long a topic that deletes by age keeps its records. */
export const retention = z.object({
  /** Absent for ever. */
  ms: z.int().optional(),
  /** Whether a record's age counts from its arrival, and not from its own timestamp. */
  fromAppend: z.literal(true).optional(),
});

/** The topics of one stateful step. They have the same partitions. */
export const stepTopics = z.object({
  /** `maxRowBytes` is there only if the cluster allowed less than `MAX_SHUFFLED_BYTES`. */
  shuffle: kafkaTopic.extend({ maxRowBytes: z.int().optional() }),
  changelog: kafkaTopic,
});

export type KafkaTopic = z.infer<typeof kafkaTopic>;
export type TopicLimits = z.infer<typeof topicLimits>;
export type Retention = z.infer<typeof retention>;
export type StepTopics = z.infer<typeof stepTopics>;

/** The largest row that a stateful step takes. */
export const MAX_SHUFFLED_BYTES = 8 * 1024 * 1024;
/** How long a changelog keeps its tombstones. Local state that is older cannot catch up from it. */
export const TOMBSTONE_RETENTION_MS = 86_400_000;

export const LIMIT_CONFIGS = [
  "max.message.bytes",
  "cleanup.policy",
  "compression.type",
  "message.timestamp.type",
  "message.timestamp.after.max.ms",
  "message.timestamp.before.max.ms",
  "message.timestamp.difference.max.ms",
];

/** The limits that follow from a topic's configs. One that is not given sets none. */
export function limitsOf(config: TopicConfig): TopicLimits {
  const bound = (...names: string[]): number | undefined => {
    const least = Math.min(...names.map((name) => Number(config[name] ?? Infinity)));
    return Number.isSafeInteger(least) ? least : undefined;
  };
  const timeBound = (side: string): number | undefined =>
    config["message.timestamp.type"] === "LogAppendTime"
      ? undefined
      : bound(`message.timestamp.${side}.max.ms`, "message.timestamp.difference.max.ms");
  const maxBytes = bound("max.message.bytes") ?? Number.MAX_SAFE_INTEGER;
  // A broker that compresses checks the size again afterwards, and random bytes grow a little.
  const recompresses = !["producer", "uncompressed"].includes(config["compression.type"] ?? "producer");
  return {
    maxMessageBytes: recompresses ? Math.floor(maxBytes * 0.99) - 64 : maxBytes,
    compacted: isCompacted(config),
    maxAheadMs: timeBound("after"),
    maxBehindMs: timeBound("before"),
  };
}

/** What a record must meet for both topics to take it. */
export function stricterOf(a: TopicLimits, b: TopicLimits): TopicLimits {
  const least = (name: "maxAheadMs" | "maxBehindMs"): number | undefined =>
    a[name] === undefined || b[name] === undefined ? (a[name] ?? b[name]) : Math.min(a[name], b[name]);
  return {
    maxMessageBytes: Math.min(a.maxMessageBytes, b.maxMessageBytes),
    compacted: a.compacted || b.compacted,
    maxAheadMs: least("maxAheadMs"),
    maxBehindMs: least("maxBehindMs"),
  };
}

export const RETENTION_CONFIGS = ["retention.ms", "cleanup.policy", "message.timestamp.type"];

/** Nothing if the configs do not say, or if the topic is only compacted. */
export function retentionOf(config: TopicConfig): Retention | undefined {
  const ms = Number(config["retention.ms"]);
  if (Number.isNaN(ms) || !(config["cleanup.policy"] ?? "delete").includes("delete")) return undefined;
  return {
    ms: ms >= 0 && Number.isSafeInteger(ms) ? ms : undefined,
    fromAppend: config["message.timestamp.type"] === "LogAppendTime" || undefined,
  };
}

const PARTITION = "partition ";

export const describePartition = (partition: number, kafkaName: string): string =>
  `${PARTITION}${partition} of ${kafkaName}`;

/** Whether the text is one of those, and not a topic's name, which has no space. */
export const describesPartition = (text: string): boolean => text.startsWith(PARTITION);

/** What the ledger stores. Released formats must stay readable: add optional fields, or add a version. */
import * as z from "zod";
import { emit, match, onError, tombstones } from "../api/derived.ts";
import { resourceRef } from "../api/kinds.ts";
import { access } from "../api/namespace.ts";
import { Format } from "../runtime/format.ts";

const VERSION = 1;

const topicRef = z.object({ namespace: z.string(), name: z.string() });

const namespaceEntry = z.object({
  name: z.string(),
  prefix: z.string(),
  kubernetesNamespace: z.string(),
  allowFrom: z.array(z.string()),
  access: z.array(access),
  /** A retained Namespace has no resource, and still holds its name and its topics. */
  state: z.enum(["active", "retained", "deleting"]),
});

/** What a record must meet for the topic to take it. */
export const topicLimits = z.object({
  maxMessageBytes: z.number(),
  compacted: z.boolean(),
  maxAheadMs: z.number().optional(),
  maxBehindMs: z.number().optional(),
});

const topicEntry = topicRef.extend({
  kafkaName: z.string(),
  owner: resourceRef,
  role: z.enum(["declared", "derived", "external"]),
  /**
   * `claimed`: about to be created. `retained`: no longer declared. `recreated`: Kafka has another topic of
   * this name. `deleting`: about to be deleted.
   */
  state: z.enum(["claimed", "active", "retained", "recreated", "deleting"]),
  id: z.string().optional(),
  partitions: z.int(),
  /** The factor that the spec asked for, once the topic has it. */
  replicationFactor: z.int().optional(),
  /** The configs that Millrace set, which are the only ones that it may remove. */
  configNames: z.array(z.string()),
  shareWith: z.array(z.string()),
  limits: topicLimits.optional(),
  /** Why workers must not write to it with the configs that it has in Kafka. */
  unwritable: z.string().optional(),
  /** How often a rebuild has emptied the topic. */
  epoch: z.int(),
});

const expressions = { key: z.string().optional(), deleteWhen: z.string().optional() };

/** What a stateful pipeline does with time. */
const timing = z.object({
  graceMs: z.int(),
  /** Null for never. */
  idleAfterMs: z.int().nullable(),
  join: z.object({ beforeMs: z.int(), afterMs: z.int(), match }).optional(),
  deduplicate: z.object({ withinMs: z.int() }).optional(),
  window: z.object({ sizeMs: z.int(), advanceMs: z.int(), emit }).optional(),
});

const STEPS = ["join", "deduplicate", "window"] as const;

export const definition = z.object({
  sql: z.union([
    z.object({
      query: z.string(),
      ...expressions /** `deduplicate.by`. */,
      identity: z.array(z.string()).optional(),
      eventTime: z.record(z.string(), z.string()).optional(),
    }),
    z.object({
      source: topicRef,
      select: z.string().optional(),
      filter: z.string().optional(),
      ...expressions,
    }),
  ]),
  tombstones: tombstones.optional(),
  onError,
  /** Absent for a stateless pipeline. */
  timing: timing.optional(),
});

export const kafkaTopic = z.object({ kafkaName: z.string(), id: z.string(), partitions: z.int() });

/** The topics of one stateful step. They have the same partitions. */
export const stepTopics = z.object({ shuffle: kafkaTopic, changelog: kafkaTopic });

/** One filling of a topic from its start. Its checkpoints are good only for the topics that it names by id. */
const run = z.object({
  id: z.string(),
  rebuild: z.int(),
  startFrom: z.string(),
  sources: z.array(topicRef.extend({ id: z.string(), epoch: z.int(), startOffsets: z.array(z.int()) })),
  /** Absent for a stateless pipeline. */
  steps: z.array(stepTopics).optional(),
  outputId: z.string(),
  checkpointsId: z.string(),
});

/** Filed under the topic that it fills. */
const pipelineEntry = topicRef.extend({
  kafkaName: z.string(),
  owner: resourceRef,
  generation: z.int(),
  state: z.enum(["running", "suspended", "retained", "rebuilding", "deleting"]),
  definition,
  run,
  /** The features that a worker needs for it, beyond those of the first release. */
  requires: z.array(z.string()).optional(),
  /** During a rebuild, the `cleanup.policy` to put back afterwards; null if the topic had the broker's. */
  cleanupPolicy: z.string().nullable().optional(),
  /** During a rebuild, what the next run will read, and the state topics that are ready for it. */
  next: z.object({ sources: z.array(topicRef), steps: z.array(stepTopics).optional() }).optional(),
});

/** An ACL that Millrace made, and so may remove. */
const aclEntry = z.object({
  resource: z.enum(["Topic", "Group", "TransactionalId"]),
  name: z.string(),
  prefixed: z.boolean(),
  principal: z.string(),
  host: z.string(),
  operation: z.enum(["All", "Read", "Write", "Describe", "DescribeConfigs"]),
  /** The Namespaces whose specs call for it. */
  namespaces: z.array(z.string()),
});

/** Topics that a resource declares and that cannot be had. */
export const refusalEntry = z.object({
  resource: resourceRef,
  topics: z.array(
    topicRef.extend({
      kafkaName: z.string().optional(),
      sources: z.array(topicRef),
      reason: z.string(),
      message: z.string(),
    }),
  ),
});

export type TopicRef = z.infer<typeof topicRef>;
export type TopicLimits = z.infer<typeof topicLimits>;
export type Definition = z.infer<typeof definition>;
export type Timing = z.infer<typeof timing>;
export type StepKind = (typeof STEPS)[number];
export type KafkaTopic = z.infer<typeof kafkaTopic>;
export type StepTopics = z.infer<typeof stepTopics>;
export type Run = z.infer<typeof run>;
export type NamespaceEntry = z.infer<typeof namespaceEntry>;
export type TopicEntry = z.infer<typeof topicEntry>;
export type PipelineEntry = z.infer<typeof pipelineEntry>;
export type AclEntry = z.infer<typeof aclEntry>;
export type RefusalEntry = z.infer<typeof refusalEntry>;

export interface Entries {
  namespace: NamespaceEntry;
  topic: TopicEntry;
  pipeline: PipelineEntry;
  acl: AclEntry;
  refusal: RefusalEntry;
}

export type Table = keyof Entries;

export const FORMATS: { [Name in Table]: Format<Entries[Name]> } = {
  namespace: new Format("ledger", VERSION, namespaceEntry),
  topic: new Format("ledger", VERSION, topicEntry),
  pipeline: new Format("ledger", VERSION, pipelineEntry),
  acl: new Format("ledger", VERSION, aclEntry),
  refusal: new Format("ledger", VERSION, refusalEntry),
};

/**
 * The `checkpointsId` of a run that stands in for one which a lost ledger held. It matches no topic, so no release
 * runs it.
 */
export const LOST_RUN = "lost";

/** The key of a topic, and of the pipeline that fills it. */
export function topicKey({ namespace, name }: TopicRef): string {
  return `${namespace}/${name}`;
}

/** A pipeline's stateful steps, in the order that rows pass them. */
export function stepsOf({ timing }: Definition): StepKind[] {
  return STEPS.filter((step) => timing?.[step] !== undefined);
}

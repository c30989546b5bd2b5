/** What the ledger stores. Released formats must stay readable: add optional fields, or add a version. */
import * as z from "zod";
import { definition, topicRef } from "../plan/definition.ts";
import { refusedTopic, schemaIds } from "../protocol/catalog.ts";
import { counters } from "../protocol/checkpoint.ts";
import { vertex } from "../protocol/stages.ts";
import { kafkaTopic, retention, stepTopics, topicLimits } from "../protocol/topics.ts";
import { policy } from "../api/fields.ts";
import { topicFormats } from "../api/formats.ts";
import { resourceRef } from "../api/kinds.ts";
import { access } from "../api/namespace.ts";
import { stageFingerprint as fingerprint } from "../api/run-fingerprint.ts";
import { Format } from "../runtime/format.ts";

const VERSION = 1;

/** One for an entry of `users` holds only once that user is in the ledger. */
const grant = access.extend({ user: z.string().optional() });

const namespaceEntry = z.object({
  name: z.string(),
  prefix: z.string(),
  kubernetesNamespace: z.string(),
  allowFrom: z.array(z.string()),
  access: z.array(grant),
  /** A retained Namespace has no resource, and still holds its name and its topics. */
  state: z.enum(["active", "retained", "deleting"]),
  /** It was deleted through the gateway, so no sign-up may inherit its topics. */
  isClosed: z.literal(true).optional(),
});

/** A schema that Millrace has registered. `isOurs`: its subject was not there before, so Millrace may delete it. */
const registration = z.object({ id: z.int(), digest: z.string(), isOurs: z.literal(true).optional() });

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
  retention: retention.optional(),
  /** Of a topic that has no `limits`, such as an external one. */
  compacted: z.literal(true).optional(),
  /** Its resource says that it is a table. */
  table: z.literal(true).optional(),
  /** Its resource asks the gateway to keep a copy. */
  serve: z.literal(true).optional(),
  /** What the query that its resource now has would make of it, unless that is a stream. A run has its own say. */
  planned: z.enum(["table", "revisions"]).optional(),
  /** As its resource says, or as the query that it now has would give them. A run has its own say. */
  formats: topicFormats.optional(),
  /** The schema that its resource gives for its values. */
  schema: z.string().optional(),
  registered: z.object({ value: registration.optional(), key: registration.optional() }).optional(),
  /** Its own, which acts when its resource no longer declares it. */
  deletionPolicy: policy.optional(),
  /** It was adopted under a grant that allows no erasing. */
  isGuarded: z.literal(true).optional(),
  /** Why workers must not write to it with the configs that it has in Kafka. */
  unwritable: z.string().optional(),
  /** How often a rebuild has emptied the topic. */
  epoch: z.int(),
});

/** One filling of a topic from its start. Its checkpoints are good only for the topics that it names by id. */
const run = z.object({
  id: z.string(),
  rebuild: z.int(),
  startFrom: z.string(),
  sources: z.array(topicRef.extend({ id: z.string(), epoch: z.int(), startOffsets: z.array(z.int()) })),
  /** As planned when it began. Absent from a run of the first release. */
  stages: z.array(vertex.extend({ fingerprint })).optional(),
  /** The topics of the stages after the sources. Absent for a stateless pipeline. */
  steps: z.array(stepTopics).optional(),
  outputId: z.string(),
  checkpointsId: z.string(),
  /** The last `spec.replay` that is done, how far in which topic its dead letters went, and the counts of all so far. */
  replayed: z
    .object({
      number: z.int(),
      letters: z.object({ id: z.string(), until: z.array(z.int()) }).optional(),
      counters: counters.optional(),
    })
    .optional(),
});

/** A run, and what it computes. */
const computation = z.object({
  generation: z.int(),
  definition,
  run,
  schemaIds: schemaIds.optional(),
  /** The features that a worker needs for it, beyond those of the first release. */
  requires: z.array(z.string()).optional(),
});

/** The run that is to take the topic over. controllers/pipelines/hand-over.ts explains the phases. */
const replacement = computation.extend({
  phase: z.enum(["computing", "stopping", "writing"]),
  /** When the phase began. */
  since: z.int(),
  /** Absent for a stream, whose new run starts only at the hand-over. */
  difference: z
    .object({
      run: z.string(),
      staging: kafkaTopic.extend({ limits: topicLimits }),
      step: stepTopics,
      /** In the table's own topic. */
      startOffsets: z.array(z.int()),
    })
    .optional(),
});

/** A replay that is under way, of the offsets `from` to `until` of the dead letters' topic with this id. */
const replay = z.object({
  number: z.int(),
  run: z.string(),
  lettersId: z.string(),
  from: z.array(z.int()),
  until: z.array(z.int()),
});

/** A run whose checkpoints and topics are yet to be deleted. It has no `id` if it is known to have stopped. */
const discarded = z.object({ id: z.string().optional(), run: z.string(), topics: z.array(kafkaTopic) });

/** Filed under the topic that it fills. */
const pipelineEntry = topicRef.extend({
  kafkaName: z.string(),
  owner: resourceRef,
  state: z.enum(["running", "suspended", "retained", "rebuilding", "deleting"]),
  ...computation.shape,
  /** During a rebuild, the `cleanup.policy` to put back afterwards; null if the topic had the broker's. */
  cleanupPolicy: z.string().nullable().optional(),
  /** During a rebuild, what the next run will read, and the state topics that are ready for it. */
  next: z.object({ sources: z.array(topicRef), steps: z.array(stepTopics).optional() }).optional(),
  /** The topic is served, and its run has not caught up yet. */
  isFilling: z.literal(true).optional(),
  replacement: replacement.optional(),
  /** How many have begun. It tells their state topics apart. */
  replacements: z.int().optional(),
  replay: replay.optional(),
  discarded: z.array(discarded).optional(),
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
const refusalEntry = z.object({
  resource: resourceRef,
  topics: z.array(refusedTopic.extend({ sources: z.array(topicRef) })),
});

/** A topic that was given up under a Namespace's standard prefix, where no other may otherwise adopt. By its Kafka name. */
const releaseEntry = z.object({ id: z.string() });

/** A login that Millrace made, or is about to, and so may change and remove. It holds nothing of the password. */
const userEntry = z.object({
  namespace: z.string(),
  name: z.string(),
  kafkaName: z.string(),
  kubernetesNamespace: z.string(),
  secretName: z.string(),
  /** The Secret's UID and resource version, when Kafka was last known to have its password. */
  secretVersion: z.string().optional(),
  /** The client quotas that Millrace set, which are the only ones that it may change. */
  quotaNames: z.array(z.string()),
});

export type Grant = z.infer<typeof grant>;
export type UserEntry = z.infer<typeof userEntry>;
export type Registration = z.infer<typeof registration>;
export type Run = z.infer<typeof run>;
export type NamespaceEntry = z.infer<typeof namespaceEntry>;
export type TopicEntry = z.infer<typeof topicEntry>;
export type PipelineEntry = z.infer<typeof pipelineEntry>;
export type Computation = z.infer<typeof computation>;
export type Replacement = z.infer<typeof replacement>;
export type Discarded = z.infer<typeof discarded>;
export type AclEntry = z.infer<typeof aclEntry>;
export type RefusalEntry = z.infer<typeof refusalEntry>;

export interface Entries {
  namespace: NamespaceEntry;
  topic: TopicEntry;
  pipeline: PipelineEntry;
  acl: AclEntry;
  refusal: RefusalEntry;
  release: z.infer<typeof releaseEntry>;
  user: UserEntry;
}

export type Table = keyof Entries;

export const FORMATS: { [Name in Table]: Format<Entries[Name]> } = {
  namespace: new Format("ledger", VERSION, namespaceEntry),
  topic: new Format("ledger", VERSION, topicEntry),
  pipeline: new Format("ledger", VERSION, pipelineEntry),
  acl: new Format("ledger", VERSION, aclEntry),
  refusal: new Format("ledger", VERSION, refusalEntry),
  release: new Format("ledger", VERSION, releaseEntry),
  user: new Format("ledger", VERSION, userEntry),
};

/**
 * The `checkpointsId` of a run that stands in for one which a lost ledger held. It matches no topic, so no release
 * runs it.
 */
export const LOST_RUN = "lost";

import * as z from "zod";
import {
  deletionPolicy,
  DNS_SUBDOMAIN,
  duration,
  immutable,
  label,
  labelsOrAll,
  ownedTopicFields,
  partitions,
  policy,
  rules,
  TOPIC_CHARACTERS,
  topicName,
} from "./fields.ts";
import { encodingFields, envelopeField } from "./formats.ts";
import { MAX_NAMES_IN_GRANT, MAX_PRINCIPALS, MAX_TOPICS_PER_NAMESPACE } from "./limits.ts";
import { ignoreWarnings } from "./warnings.ts";

export const DEFAULT_NAMESPACE = "default";
/** Its events topic would be the default Namespace's detected_events. */
export const RESERVED_NAMESPACE = "detected";
const DEFAULT_DEDUPLICATE_WITHIN = "32d";

/** The topics that a Namespace has without declaring them. */
export const EVENTS = "events";
export const DETECTED_EVENTS = "detected_events";
export const DEAD_LETTERS = "dead_letters";

export const PRINCIPAL = /^[A-Za-z]+:[^\r\n]+$/;

const topic = z.object({
  name: topicName.describe("The topic's name in this Namespace. In Kafka it follows the prefix."),
  partitions: partitions.describe(
    "The number of partitions; a new topic gets 3 by default. It can only grow.",
  ),
  ...ownedTopicFields,
  table: z
    .boolean()
    .optional()
    .describe(
      "Whether each record replaces the row under its key. A new topic is then compacted by default.",
    ),
  ...encodingFields,
  envelope: envelopeField,
  deletionPolicy: policy
    .optional()
    .describe(
      "What becomes of it when this entry or the Namespace goes. Release keeps it, and gives up the claim.",
    ),
  external: topicName
    .optional()
    .describe("The Kafka name of someone else's topic, to use as a source. It is never changed or shared."),
});

const resourceNames = z
  .array(
    z
      .string()
      .min(1)
      .max(255)
      .regex(/^[^*\r\n]+\*?$/),
  )
  .max(MAX_NAMES_IN_GRANT)
  .optional();

export const access = z.object({
  principal: z.string().max(512).regex(PRINCIPAL).describe("A Kafka principal, such as User:shop-app."),
  role: z.enum(["Read", "Write", "ReadWrite"]).describe("Nobody gets to write to a derived topic."),
  topics: z
    .array(topicName)
    .max(MAX_TOPICS_PER_NAMESPACE)
    .optional()
    .describe(
      "Only these: each a topic of this Namespace, or namespace.topic of one shared with it. Defaults to all.",
    ),
  groups: resourceNames.describe(
    "Only these consumer groups. A last * makes a prefix. Defaults to om_<name>.*.",
  ),
  transactionalIds: resourceNames.describe("The same for transactional ids."),
});

export type Access = z.infer<typeof access>;

const byteRate = z.int().min(1).meta({ format: "int64" }).optional();

const user = z.object({
  name: label.describe("In Kafka it is om_<Namespace>.<name>."),
  ...access.omit({ principal: true }).shape,
  secretName: z
    .string()
    .max(253)
    .regex(DNS_SUBDOMAIN)
    .optional()
    .describe("The Secret that Millrace makes beside this resource. Defaults to <Namespace>.<name>."),
  quotas: z
    .object({
      producerByteRate: byteRate.describe("The bytes that it may write to each broker in a second."),
      consumerByteRate: byteRate.describe("The bytes that it may read from each broker in a second."),
    })
    .optional()
    .describe("Kafka's client quotas, within the platform's."),
});

export const namespaceSpec = z
  .object({
    prefix: z
      .string()
      .max(200)
      .regex(TOPIC_CHARACTERS)
      .optional()
      .describe(
        "What the Kafka names of the topics start with. Defaults to om_<name>_. May be empty. Immutable.",
      ),
    topics: z
      .array(topic.meta(rules(immutable("kafkaName"))))
      .max(MAX_TOPICS_PER_NAMESPACE)
      .meta({ "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"] })
      .optional()
      .describe(
        "The topics. An entry called events, detected_events or dead_letters configures that built-in topic.",
      ),
    ingest: z
      .object({
        enabled: z
          .boolean()
          .default(true)
          .describe("Whether the Namespace has the topics events and detected_events."),
        deduplicateWithin: duration
          .default(DEFAULT_DEDUPLICATE_WITHIN)
          .describe("How long detected_events recognises a repeated event."),
        rebuild: z
          .int()
          .min(0)
          .optional()
          .describe("Raise it to empty detected_events and compute it again."),
      })
      .prefault({})
      .describe("The built-in topics for events."),
    access: z
      .array(access)
      .max(MAX_PRINCIPALS)
      .optional()
      .describe("The Kafka principals that may use this Namespace's topics, and those shared with it."),
    users: z
      .array(user)
      .max(MAX_PRINCIPALS)
      .meta({ "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"] })
      .optional()
      .describe("SCRAM logins that Millrace makes, each with its rights and a Secret."),
    allowFrom: labelsOrAll
      .optional()
      .describe('Other Kubernetes namespaces whose resources may join this Namespace, or "*" for all.'),
    deletionPolicy: deletionPolicy.describe(
      "What deleting this resource does to each topic that has no policy of its own.",
    ),
    ignoreWarnings,
  })
  .meta(rules(immutable("prefix")))
  .prefault({})
  .describe("The tenant's topics, and who may use them.");

export type NamespaceSpec = z.infer<typeof namespaceSpec>;
export type UserSpec = z.infer<typeof user>;
export type TopicSpec = z.infer<typeof topic>;

/** The fields that several kinds have. */
import * as z from "zod";
import { DURATION } from "./duration.ts";
import { MAX_NAMES_IN_LIST, MAX_PARTITIONS, MAX_SQL_LENGTH, MAX_TOPIC_NAME_LENGTH } from "./limits.ts";

export const DNS_LABEL = /^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/;
export const DNS_SUBDOMAIN = /^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/;
export const TOPIC_CHARACTERS = /^[a-zA-Z0-9._-]*$/;

/** Validation rules in CEL, which the API server runs. */
export function rules(...list: [rule: string, message: string][]): Record<string, unknown> {
  return { "x-kubernetes-validations": list.map(([rule, message]) => ({ rule, message })) };
}

/** For the parent of an optional field, since a rule on the field itself misses its coming and going. */
export function immutable(field: string): [string, string] {
  const same = `has(self.${field}) == has(oldSelf.${field}) && (!has(self.${field}) || self.${field} == oldSelf.${field})`;
  return [same, `${field} is immutable`];
}

export const label = z.string().max(63).regex(DNS_LABEL);
export const topicName = z.string().min(1).max(MAX_TOPIC_NAME_LENGTH).regex(TOPIC_CHARACTERS);
export const duration = z.string().max(64).regex(DURATION);
export const sql = z.string().min(1).max(MAX_SQL_LENGTH);

export const labelsOrAll = z
  .array(
    z
      .string()
      .max(63)
      .regex(new RegExp(`^(\\*|${DNS_LABEL.source.slice(1, -1)})$`)),
  )
  .max(MAX_NAMES_IN_LIST);

export const policy = z.enum(["Retain", "Release", "Delete"]);
export const deletionPolicy = policy.default("Retain");
export type DeletionPolicy = z.infer<typeof policy>;

export const ownedTopicFields = {
  kafkaName: topicName
    .optional()
    .describe("Its whole name in Kafka, in place of the prefix and its name. Immutable."),
  replicationFactor: z
    .int()
    .min(1)
    .max(32767)
    .optional()
    .describe(
      "Replicas of each partition. Defaults to the broker's. A change is carried out by reassignment.",
    ),
  config: z
    .record(z.string(), z.unknown().meta({ "x-kubernetes-preserve-unknown-fields": true }))
    .optional()
    .describe(
      "Kafka topic configs, as strings, numbers, booleans or lists. Configs not named here are left alone.",
    ),
  shareWith: labelsOrAll.optional().describe('The Namespaces that may read this topic, or "*" for all.'),
  adopt: z.boolean().default(false).describe("Take over the Kafka topic if it already exists."),
  serve: z
    .boolean()
    .optional()
    .describe("Have the gateway keep a copy of this table, and answer for its rows."),
};

export const partitions = z.int().min(1).max(MAX_PARTITIONS).optional();

export const ownedTopic = z.object({ partitions, ...ownedTopicFields });
export type OwnedTopic = z.infer<typeof ownedTopic>;

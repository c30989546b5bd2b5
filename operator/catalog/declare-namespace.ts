/** From a Namespace to its topics. */
import { materializedTopicSpec, type MaterializedTopicSpec } from "../api/derived.ts";
import { parseDuration } from "../api/duration.ts";
import { formatsIn } from "../api/formats.ts";
import type { ResourceRef } from "../api/kinds.ts";
import {
  DEAD_LETTERS,
  DEFAULT_NAMESPACE,
  DETECTED_EVENTS,
  EVENTS,
  type NamespaceSpec,
  type TopicSpec,
  type UserSpec,
} from "../api/namespace.ts";
import { Problem } from "../api/reasons.ts";
import { isCompacted } from "../api/topic-config.ts";
import { faultInEncoding } from "../formats/record-encoder.ts";
import type { Grant } from "../ledger/entries.ts";
import { topicSettings, type DeclaredTopic } from "./declared-topic.ts";
import { mayGrant, type Installation } from "./installation.ts";

const DEFAULT_PARTITIONS = 3;
const BUILT_IN_FORMAT = "is built in, and has a format of its own; remove its formats and schemas";
const BUILT_IN = "is built in; remove external, or rename it";

/** Fourteen days, and room for the largest ordinary record together with its dead letter's headers. */
const DEAD_LETTER_CONFIG = {
  "cleanup.policy": "delete",
  "retention.ms": "1209600000",
  "max.message.bytes": "2097152",
};

export type DetectedEvents = MaterializedTopicSpec & { topic: Pick<TopicSpec, "deletionPolicy"> };

export interface DeclaredUser extends UserSpec {
  namespace: string;
  kubernetesNamespace: string;
  kafkaName: string;
  secretName: string;
}

export interface DeclaredNamespace {
  spec: NamespaceSpec;
  prefix: string;
  topics: DeclaredTopic[];
  /** Made once the Namespace has a derived topic, unless `topics` names it and so holds it already. */
  deadLetters: DeclaredTopic | undefined;
  /** The pipeline that fills `detected_events`, as a MaterializedTopic would spell it. */
  detectedEvents: DetectedEvents | undefined;
  users: DeclaredUser[];
  /** Those of `access`, and then those of the users. */
  grants: Grant[];
  /** A fault that is no one topic's. */
  problem: Problem | undefined;
  /** An entry of `access` that the platform forbids. It gets no ACL, and holds up nothing else. */
  forbiddenAccess: Problem | undefined;
}

/** The prefix of a Namespace that sets none. */
export function standardPrefix({ topicPrefix }: Installation, namespace: string): string {
  return namespace === DEFAULT_NAMESPACE ? topicPrefix : `${topicPrefix}${namespace}_`;
}

export function declareNamespace(
  owner: ResourceRef,
  spec: NamespaceSpec,
  installation: Installation,
): DeclaredNamespace {
  const prefix = spec.prefix ?? standardPrefix(installation, owner.name);
  const declare = (topic: Partial<TopicSpec> & { name: string }): DeclaredTopic => ({
    ...declareTopic(owner, prefix, topic),
    fate: topic.deletionPolicy ?? spec.deletionPolicy,
    leastRetentionMs:
      topic.name === EVENTS && spec.ingest.enabled ? parseDuration(spec.ingest.deduplicateWithin) : undefined,
  });
  const given = spec.topics ?? [];
  const lacks = (name: string): boolean => !given.some((topic) => topic.name === name);
  const builtIn = spec.ingest.enabled && lacks(EVENTS) ? [{ name: EVENTS }] : [];
  const detected = given.find(({ name }) => name === DETECTED_EVENTS);
  const problem = detected && faultInDetected(detected, spec);
  const users = (spec.users ?? []).map((user) => declareUser(owner, user, installation));
  return {
    spec,
    prefix,
    users,
    grants: [...(spec.access ?? []), ...users.map(grantOf)],
    topics: [...given.filter((topic) => topic !== detected), ...builtIn].map(declare),
    deadLetters: lacks(DEAD_LETTERS) ? declare({ name: DEAD_LETTERS }) : undefined,
    detectedEvents: detectedEventsSpec(owner, spec),
    problem,
    forbiddenAccess: forbiddenIn(spec, installation),
  };
}

function declareUser(
  { name: namespace, kubernetesNamespace }: ResourceRef,
  user: UserSpec,
  { topicPrefix }: Installation,
): DeclaredUser {
  const qualified = `${namespace}.${user.name}`;
  const secretName = user.secretName ?? qualified;
  return { ...user, namespace, kubernetesNamespace, kafkaName: topicPrefix + qualified, secretName };
}

function grantOf({ name, kafkaName, role, topics, groups, transactionalIds }: DeclaredUser): Grant {
  return { user: name, principal: `User:${kafkaName}`, role, topics, groups, transactionalIds };
}

function forbiddenIn({ access = [] }: NamespaceSpec, installation: Installation): Problem | undefined {
  const index = access.findIndex(({ principal }) => !mayGrant(installation, principal));
  if (index < 0) return undefined;
  return new Problem(
    "NotAllowed",
    `spec.access[${index}] grants to everyone, which the operator's setting allowWildcardPrincipal forbids; name each principal.`,
  );
}

export function detectedEventsSpec(
  { name }: ResourceRef,
  { ingest, topics, deletionPolicy }: NamespaceSpec,
): DetectedEvents | undefined {
  if (!ingest.enabled) return undefined;
  const topic = topics?.find((it) => it.name === DETECTED_EVENTS);
  const spec = materializedTopicSpec.parse({
    namespace: name,
    query: `SELECT * FROM ${EVENTS}`,
    deduplicate: { by: ["source", "id"], within: ingest.deduplicateWithin },
    tombstones: "Drop",
    topic: { ...topic, name: DETECTED_EVENTS },
    rebuild: ingest.rebuild,
    deletionPolicy: topic?.deletionPolicy ?? deletionPolicy,
  });
  return { ...spec, topic: { ...spec.topic, deletionPolicy: topic?.deletionPolicy } };
}

function faultInDetected(topic: TopicSpec, { ingest }: NamespaceSpec): Problem | undefined {
  const invalid = (message: string): Problem =>
    new Problem("InvalidConfig", `spec.topics[${DETECTED_EVENTS}] ${message}.`);
  if (topic.external !== undefined) return invalid(BUILT_IN);
  if (topic.serve) return invalid("is built in, and is a stream; remove serve");
  if (formatsIn(topic) ?? topic.schema ?? topic.keySchema) return invalid(BUILT_IN_FORMAT);
  return ingest.enabled
    ? undefined
    : invalid("is filled only with ingest.enabled; set that, or remove the entry");
}

function declareTopic(
  owner: ResourceRef,
  prefix: string,
  spec: Partial<TopicSpec> & { name: string },
): DeclaredTopic {
  const { name, external } = spec;
  const field = `spec.topics[${name}]`;
  const isDeadLetters = name === DEAD_LETTERS;
  const topic: DeclaredTopic = {
    namespace: owner.name,
    name,
    kafkaName: external ?? spec.kafkaName ?? prefix + name,
    fate: "Retain",
    owner,
    role: external === undefined ? "declared" : "external",
    initialPartitions: isDeadLetters ? 1 : DEFAULT_PARTITIONS,
    ...topicSettings(
      isDeadLetters ? { ...spec, config: { ...DEAD_LETTER_CONFIG, ...spec.config } } : spec,
      field,
    ),
    formats: formatsIn(spec),
    ...(spec.envelope && { table: true }),
  };
  const problem = contradictionIn(topic, spec, field);
  const shareWith = isDeadLetters || external !== undefined ? [] : topic.shareWith;
  return { ...topic, shareWith, config: problem ?? topic.config };
}

function contradictionIn(topic: DeclaredTopic, spec: Partial<TopicSpec>, field: string): Problem | undefined {
  const invalid = (message: string): Problem => new Problem("InvalidConfig", `${field} ${message}.`);
  if (
    (topic.formats ?? spec.schema ?? spec.keySchema) &&
    (topic.name === DEAD_LETTERS || topic.name === EVENTS)
  )
    return invalid(BUILT_IN_FORMAT);
  if (topic.table && (topic.name === DEAD_LETTERS || topic.name === EVENTS))
    return invalid("is built in, and is a stream; remove table");
  if (topic.serve && !topic.table)
    return invalid("is a stream, and only a table has rows; remove serve, or set table: true");
  if (topic.role === "external") {
    if (topic.name === DEAD_LETTERS || topic.name === EVENTS) return invalid(BUILT_IN);
    const extra = (
      [
        "partitions",
        "replicationFactor",
        "config",
        "shareWith",
        "adopt",
        "schema",
        "keySchema",
        "kafkaName",
        "deletionPolicy",
      ] as const
    ).find((it) => spec[it]);
    return extra && invalid(`is external, so Millrace never changes or shares it; remove ${extra}`);
  }
  const fault = faultInEncoding(topic.encoding, field, false);
  if (fault !== undefined) return new Problem("InvalidConfig", fault);
  if (topic.name !== DEAD_LETTERS) return undefined;
  if (topic.shareWith.length > 0)
    return invalid("holds records of every source, so it is never shared; remove shareWith");
  const compacted = !(topic.config instanceof Problem) && isCompacted(topic.config);
  return compacted
    ? invalid("takes records without keys, so it cannot be compacted; remove cleanup.policy")
    : undefined;
}

/** The things that a reconcile can depend on, and which of them a change to the ledger touches. */
import type { Change } from "../ledger/changes.ts";
import type { LedgerState } from "../ledger/state.ts";
import { topicKey, type TopicRef } from "../plan/definition.ts";
import { collisionKey } from "../protocol/internal-names.ts";

export const subject = {
  /** The ledger as a whole, which is read again after a failure. */
  ledger: "ledger",
  namespace: (name: string): string => `namespace ${name}`,
  topic: (ref: TopicRef): string => `topic ${topicKey(ref)}`,
  /** The pipeline that fills a topic. */
  pipeline: (ref: TopicRef): string => `pipeline ${topicKey(ref)}`,
  /** Who holds a Kafka name. */
  claim: (kafkaName: string): string => `claim ${collisionKey(kafkaName)}`,
  /** Whether a Namespace has any derived topic, and which topics it retains. */
  derivedTopics: (namespace: string): string => `derived ${namespace}`,
  /** What workers report of a pipeline. */
  progress: (pipeline: string): string => `progress ${pipeline}`,
  /** Whether a Namespace's ACLs fit the quota. */
  acls: (namespace: string): string => `acls ${namespace}`,
  /** Room that was made under a Kubernetes namespace's quotas. */
  quota: (kubernetesNamespace: string): string => `quota ${kubernetesNamespace}`,
  /** What the schema registry has said of one of its subjects. */
  schema: (name: string): string => `schema ${name}`,
  /** Which Namespace has which groups and transactional ids. */
  grantees: "grantees",
  /** Whether there are workers at all. */
  workers: "workers",
};

export function subjectsOf(change: Change, before: LedgerState): string[] {
  return [...entrySubjectsOf(change, before), ...roomMadeBy(change, before)];
}

function roomMadeBy(change: Change, before: LedgerState): string[] {
  const user = change.table === "user" && change.value === null && before.table("user").get(change.key);
  if (user) return [subject.quota(user.kubernetesNamespace)];
  if (change.table !== "namespace" && change.table !== "topic" && change.table !== "pipeline") return [];
  const previous = before.table(change.table).get(change.key);
  // A claim is taken back each time that Kafka refuses its topic, and must not wake its own resource.
  if (previous === undefined || previous.state === "claimed") return [];
  const frees = change.value === null || (change.value.state === "retained" && previous.state !== "retained");
  return frees ? [subject.quota(("owner" in previous ? previous.owner : previous).kubernetesNamespace)] : [];
}

function entrySubjectsOf(change: Change, before: LedgerState): string[] {
  switch (change.table) {
    case "namespace":
      return [subject.namespace(change.key), subject.grantees];
    case "release":
      return [subject.claim(change.key)];
    case "topic": {
      const previous = before.table("topic").get(change.key);
      const versions = [previous, change.value].filter((it) => !!it);
      const isNew = previous === undefined && change.value?.role === "derived";
      const isRetained = versions.some(({ state }) => state === "retained");
      return versions.flatMap((it) => [
        subject.topic(it),
        subject.claim(it.kafkaName),
        ...(isNew || isRetained ? [subject.derivedTopics(it.namespace)] : []),
      ]);
    }
    case "pipeline":
      return [change.value ?? before.table("pipeline").get(change.key)]
        .filter((it) => !!it)
        .map(subject.pipeline);
    case "refusal":
      return [before.table("refusal").get(change.key), change.value]
        .flatMap((it) => it?.topics ?? [])
        .map(subject.topic);
    default:
      return [];
  }
}

/** What to do about a declared topic, given what Kafka has under its name. */
import { sameRef } from "../../api/kinds.ts";
import { Problem } from "../../api/reasons.ts";
import type { DeclaredTopic } from "../../catalog/declared-topic.ts";
import { mayReach, type Right } from "../../catalog/installation.ts";
import { putTopic, remove, type Change } from "../../ledger/changes.ts";
import type { TopicEntry } from "../../ledger/entries.ts";
import type { LedgerState } from "../../ledger/state.ts";
import { topicKey } from "../../plan/definition.ts";
import type { Demand } from "../quotas.ts";
import { refusalOfClaim, refusalOfPrefix } from "./claim-checks.ts";
import { refuse, type Observed, type Refusal } from "./decision.ts";
import { lacksGrant } from "./grants.ts";

/** Nothing announces the creation of someone else's topic. */
const EXTERNAL_POLL_MS = 3000;

export interface ExistingTopic {
  id: string;
  partitions: number;
}

/** `follow`: read someone else's. `take`: manage one that exists. The entry of `create` is a claim, with no id yet. */
export type TopicDecision = Refusal | { action: "follow" | "take" | "create"; entry: TopicEntry };

export function decideTopic(
  topic: DeclaredTopic,
  existing: ExistingTopic | undefined,
  observed: Observed,
): TopicDecision {
  const { ledger, quotas } = observed;
  const decision = refusalOfTopic(topic, observed) ?? decideByName(topic, existing, observed);
  const demand = decision.action === "refuse" ? undefined : newDemandOf(topic, existing, ledger);
  const overQuota = demand && quotas.refusalOf(ledger, demand);
  return overQuota ? refuse(overQuota) : decision;
}

/** The part of `decideTopic` that holds whatever Kafka has. */
export function refusalOfTopic(
  topic: DeclaredTopic,
  { installation, ledger }: Observed,
): Refusal | undefined {
  if (topic.config instanceof Problem) return refuse(topic.config);
  const problem = refusalOfClaim({ topic, ledger, installation });
  return problem && refuse(problem, ...withdrawalOf(topic, ledger));
}

function decideByName(
  topic: DeclaredTopic,
  existing: ExistingTopic | undefined,
  { installation, ledger }: Observed,
): TopicDecision {
  const { kafkaName, owner, adopt } = topic;
  const found = ledger.topic(topic);
  if (topic.role === "external") {
    if (existing !== undefined) return { action: "follow", entry: entryFor(topic, found, existing) };
    const message = `The external topic ${kafkaName} is not in Kafka; create it, or correct the name.`;
    return refuse(new Problem("SourceNotFound", message, EXTERNAL_POLL_MS), ...withdrawalOf(topic, ledger));
  }
  // An offer is for the very topic that was released, and not for its name.
  const isOffered = existing !== undefined && ledger.table("release").get(kafkaName)?.id === existing.id;
  const reaching = isOffered ? undefined : refusalOfPrefix({ topic, ledger, installation });
  if (reaching !== undefined) return refuse(reaching);
  if (existing === undefined) {
    const configNames = Object.keys(topic.config).sort();
    return {
      action: "create",
      entry: { ...entryFor(topic, found), partitions: partitionsToCreate(topic), configNames },
    };
  }

  const recorded = found?.role === "external" ? undefined : found;
  const isOurs = recorded !== undefined && (recorded.id === undefined || recorded.id === existing.id);
  if (isOurs) return { action: "take", entry: entryFor(topic, recorded, existing) };
  const may = (right: Right): boolean => mayReach(installation, owner.kubernetesNamespace, kafkaName, right);
  if (adopt && may("Adopt") && (may("Delete") || topic.role !== "derived"))
    return {
      action: "take",
      entry: { ...entryFor(topic, recorded, existing), isGuarded: !may("Delete") || undefined },
    };
  if (recorded === undefined) return refuse(topicExists(kafkaName));
  return refuse(
    adopt
      ? lacksGrant("adopt", kafkaName, owner.kubernetesNamespace, may("Adopt") ? "Delete" : "Adopt")
      : topicRecreated(kafkaName),
    putTopic({ ...recorded, owner, state: "recreated" }),
  );
}

export const partitionsToCreate = (topic: DeclaredTopic): number =>
  topic.partitions ?? topic.initialPartitions;

export function demandOf(topic: DeclaredTopic, partitions: number): Demand {
  return {
    kubernetesNamespace: topic.owner.kubernetesNamespace,
    key: topicKey(topic),
    topics: 1,
    partitions,
  };
}

/** Nothing for a topic that the quotas count already, or never do. */
export function newDemandOf(
  topic: DeclaredTopic,
  existing: ExistingTopic | undefined,
  ledger: LedgerState,
): Demand | undefined {
  if (topic.role === "external") return undefined;
  if (existing === undefined) return demandOf(topic, partitionsToCreate(topic));
  const known = ledger.topic(topic);
  const isCounted =
    known?.id === existing.id &&
    known.role !== "external" &&
    known.owner.kubernetesNamespace === topic.owner.kubernetesNamespace;
  return isCounted ? undefined : demandOf(topic, existing.partitions);
}

/** An external topic that may no longer be reached stops being a source. */
function withdrawalOf(topic: DeclaredTopic, ledger: LedgerState): Change[] {
  const recorded = ledger.topic(topic);
  return recorded?.role === "external" && sameRef(recorded.owner, topic.owner)
    ? [remove("topic", topicKey(topic))]
    : [];
}

export function topicExists(kafkaName: string, retryAfterMs?: number): Problem {
  const message = `${kafkaName} exists, and Millrace did not make it; set adopt: true to take it over, or choose another name.`;
  return new Problem("TopicExists", message, retryAfterMs);
}

function topicRecreated(kafkaName: string): Problem {
  return new Problem(
    "TopicRecreated",
    `${kafkaName} was deleted and made again outside Millrace; set adopt: true to take over the new topic, ` +
      "or delete it and Millrace makes another. Then raise rebuild on what reads or fills it.",
  );
}

/** The entry for a topic that exists or, without `existing`, for one that is about to. */
function entryFor(
  topic: DeclaredTopic,
  recorded: TopicEntry | undefined,
  existing?: ExistingTopic,
): TopicEntry {
  const { namespace, name, kafkaName, owner, role, shareWith, table, planned, formats, deletionPolicy } =
    topic;
  const same = existing !== undefined && (recorded?.id ?? existing.id) === existing.id ? recorded : undefined;
  return {
    ...same,
    ...{ namespace, name, kafkaName, owner, role, shareWith, table, planned, formats, deletionPolicy },
    serve: topic.serve,
    schema: topic.encoding.schema,
    state: existing ? "active" : "claimed",
    id: existing?.id,
    // A broker may not have heard yet of partitions that were just added.
    partitions: Math.max(existing?.partitions ?? 0, same?.id === undefined ? 0 : same.partitions),
    configNames: same?.configNames ?? [],
    epoch: recorded?.epoch ?? 0,
  };
}

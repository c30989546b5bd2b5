/** Whether a resource may have a topic. Pure: each check is named for the fault that it finds. */
import { describeRef, sameRef } from "../../api/kinds.ts";
import { MAX_TOPIC_NAME_LENGTH } from "../../api/limits.ts";
import { Problem } from "../../api/reasons.ts";
import { whyUnwritable, type DeclaredTopic } from "../../catalog/declared-topic.ts";
import { mayReach, type Installation, type Right } from "../../catalog/installation.ts";
import type { TopicEntry } from "../../ledger/entries.ts";
import type { LedgerState } from "../../ledger/state.ts";
import { unreadableHolderOf, unreadableTopic } from "../../ledger/unreadable.ts";
import { describeTopic, topicKey } from "../../plan/definition.ts";
import { isInternalTopic } from "../../protocol/internal-names.ts";
import { hasOwnName, lacksGrant, mayErase, mayNotErase, namedAfter } from "./grants.ts";

interface Claim {
  topic: DeclaredTopic;
  ledger: LedgerState;
  installation: Installation;
}

type Check = (claim: Claim) => Problem | undefined;

const nameIsInvalid: Check = ({ topic: { kafkaName } }) =>
  kafkaName.length > MAX_TOPIC_NAME_LENGTH || kafkaName === "." || kafkaName === ".."
    ? new Problem(
        "InvalidConfig",
        `${kafkaName} cannot name a Kafka topic, whose limit is ${MAX_TOPIC_NAME_LENGTH} characters; rename it.`,
      )
    : undefined;

const reachesInternalTopic: Check = ({ topic: { kafkaName } }) =>
  isInternalTopic(kafkaName)
    ? new Problem(
        "NotAllowed",
        `${kafkaName} is a name of Kafka's own or of Millrace's, which no resource may use; choose another.`,
      )
    : undefined;

const entryIsUnreadable: Check = ({ topic, ledger }) =>
  unreadableTopic(ledger, topic) ?? unreadableHolderOf(ledger, topic.kafkaName);

const nameIsHeld: Check = ({ topic, ledger }) => {
  const holder = ledger.holderOf(topic.kafkaName);
  if (holder === undefined || (topicKey(holder) === topicKey(topic) && topic.role !== "external"))
    return undefined;
  const whose = `${describeTopic(holder)}, ${holder.state === "retained" ? "retained from" : "declared by"} ${describeRef(holder.owner)}`;
  if (topic.role === "external") {
    return new Problem(
      "NotAllowed",
      `${topic.kafkaName} is the topic ${whose}; read it by that name, with its shareWith.`,
    );
  }
  const clash = holder.kafkaName === topic.kafkaName ? "is" : `collides in Kafka with ${holder.kafkaName},`;
  return new Problem(
    "TopicConflict",
    `${topic.kafkaName} ${clash} the topic ${whose}; choose another name or a kafkaName, or have that give it up with deletionPolicy: Release.`,
  );
};

const declaredByAnother: Check = ({ topic, ledger }) => {
  const recorded = ledger.topic(topic);
  if (recorded === undefined) return undefined;
  // An external entry points at nothing of ours. Any other is the only record of a topic, and must not be overwritten.
  const repointed = recorded.kafkaName !== topic.kafkaName && recorded.role !== "external";
  if (!repointed && (recorded.state === "retained" || sameRef(recorded.owner, topic.owner))) return undefined;
  const fact = `${describeTopic(topic)} is already the topic ${recorded.kafkaName} of ${describeRef(recorded.owner)}`;
  return new Problem("TopicConflict", `${fact}; choose another name.`);
};

const reachesForeignTopic: Check = ({ topic, ledger, installation }) => {
  const [{ kafkaName, owner }, recorded] = [topic, ledger.topic(topic)];
  const lacking = (field: string, right: Right): Problem | undefined =>
    mayReach(installation, owner.kubernetesNamespace, kafkaName, right)
      ? undefined
      : lacksGrant(field, kafkaName, owner.kubernetesNamespace, right);
  if (topic.role === "external") return lacking("external", "Read");
  if (topic.isNamed && !hasOwnName(topic, installation)) return lacking("kafkaName", "Adopt");
  // A topic that this Namespace has made or kept is not foreign to it.
  return topic.adopt && (recorded === undefined || recorded.role === "external")
    ? lacking("adopt", "Adopt")
    : undefined;
};

const reachesAnotherPrefix: Check = ({ topic, ledger, installation }) => {
  const isOffered = topic.adopt && ledger.table("release").has(topic.kafkaName);
  return isOffered ? undefined : refusalOfPrefix({ topic, ledger, installation });
};

/** A name under another Namespace's standard prefix is only for a topic that was handed over. */
export const refusalOfPrefix: Check = ({ topic, ledger, installation }) => {
  const { kafkaName, namespace, isNamed } = topic;
  const other = isNamed ? namedAfter(kafkaName, "_", installation, ledger) : undefined;
  if (other === undefined || other === namespace || ledger.topic(topic)?.kafkaName === kafkaName)
    return undefined;
  return new Problem(
    "NotAllowed",
    `${kafkaName} has the prefix of the Namespace ${other}; choose another name, or adopt it once that Namespace has given it up with deletionPolicy: Release.`,
  );
};

const wouldErase: Check = ({ topic, ledger, installation }) => {
  const recorded = ledger.topic(topic);
  const isAdopting = topic.adopt && (recorded === undefined || recorded.role === "external");
  if (
    topic.role === "external" ||
    mayErase({ ...topic, isGuarded: isAdopting || recorded?.isGuarded }, installation)
  )
    return undefined;
  if (topic.fate === "Delete")
    return mayNotErase("deletionPolicy: Delete", topic, "give it Retain or Release");
  const isTaken = topic.role === "derived" && topic.adopt && recorded?.role !== "derived";
  return isTaken ? mayNotErase("Adopting it as a derived topic", topic, "choose a new name") : undefined;
};

const retainedFromAnother: Check = ({ topic, ledger }) => {
  const recorded = ledger.topic(topic);
  if (recorded === undefined || recorded.role === "external" || topic.adopt || isOwner(topic, recorded))
    return undefined;
  return new Problem(
    "TopicExists",
    `${topic.kafkaName} is retained from ${describeRef(recorded.owner)}; set adopt: true to take it over, or choose another name.`,
  );
};

const configBreaksTransactions: Check = ({ topic }) => {
  const why = topic.config instanceof Problem ? undefined : whyUnwritable(topic, topic.config);
  return why === undefined ? undefined : new Problem("InvalidConfig", why);
};

const checks = [
  nameIsInvalid,
  reachesInternalTopic,
  entryIsUnreadable,
  nameIsHeld,
  declaredByAnother,
  reachesForeignTopic,
  reachesAnotherPrefix,
  retainedFromAnother,
  wouldErase,
  configBreaksTransactions,
];

export function refusalOfClaim(claim: Claim): Problem | undefined {
  return checks.reduce<Problem | undefined>((found, check) => found ?? check(claim), undefined);
}

/** A Namespace keeps its own topics when it moves to another Kubernetes namespace. */
function isOwner({ owner }: DeclaredTopic, recorded: TopicEntry): boolean {
  return (
    sameRef(owner, recorded.owner) || (owner.kind === "Namespace" && recorded.owner.kind === "Namespace")
  );
}

/** What a Kubernetes namespace may do with names in Kafka. Pure. */
import { DNS_LABEL, type DeletionPolicy } from "../../api/fields.ts";
import { DEFAULT_NAMESPACE } from "../../api/namespace.ts";
import { Problem } from "../../api/reasons.ts";
import { standardPrefix } from "../../catalog/declare-namespace.ts";
import { mayReach, type Installation, type Right } from "../../catalog/installation.ts";
import type { TopicEntry } from "../../ledger/entries.ts";
import type { LedgerState } from "../../ledger/state.ts";

type Named = Pick<TopicEntry, "namespace" | "kafkaName" | "owner" | "isGuarded">;

/** The default Namespace's prefix is the start of every other's, so it makes no name anybody's own. */
export const hasOwnName = ({ namespace, kafkaName }: Named, installation: Installation): boolean =>
  namespace !== DEFAULT_NAMESPACE && kafkaName.startsWith(standardPrefix(installation, namespace));

export function mayErase(topic: Named, installation: Installation): boolean {
  const isOwn = hasOwnName(topic, installation) && !topic.isGuarded;
  return isOwn || mayReach(installation, topic.owner.kubernetesNamespace, topic.kafkaName, "Delete");
}

/** A topic that may not be erased is retained, as its resource's status has said. */
export function permittedPolicy(
  topic: TopicEntry,
  policy: DeletionPolicy,
  installation: Installation,
): DeletionPolicy {
  return policy === "Delete" && topic.role !== "external" && !mayErase(topic, installation)
    ? "Retain"
    : policy;
}

/**
 * The Namespace after which something is named: the installation's prefix, its name, and the separator. It need not exist yet,
 * unless there is no prefix to tell such names from any others.
 */
export function namedAfter(
  name: string,
  separator: "_" | ".",
  { topicPrefix }: Installation,
  ledger: LedgerState,
): string | undefined {
  const [label = "", rest] = name.startsWith(topicPrefix)
    ? name.slice(topicPrefix.length).split(separator)
    : [];
  const isReserved = topicPrefix !== "" || ledger.namespace(label) !== undefined;
  return rest !== undefined && DNS_LABEL.test(label) && isReserved ? label : undefined;
}

export function lacksGrant(
  field: string,
  target: string,
  kubernetesNamespace: string,
  right: Right,
): Problem {
  return new Problem(
    "NotAllowed",
    `${field} can reach other people's topics, and the Kubernetes namespace ${kubernetesNamespace} may not use it on ` +
      `"${target}"; remove it, or have the operator's setting foreignTopics allow it, with ${right}.`,
  );
}

export function mayNotErase(what: string, { kafkaName, owner }: Named, remedy: string): Problem {
  return new Problem(
    "NotAllowed",
    `${what} would erase records of ${kafkaName}, which the Kubernetes namespace ${owner.kubernetesNamespace} may not; ` +
      `${remedy}, or have the operator's setting foreignTopics allow Delete.`,
  );
}

/** Whether a Namespace may have its name and prefix, and which topics it then wants. */
import type { ResourceRef } from "../../api/kinds.ts";
import { DEFAULT_NAMESPACE, DETECTED_EVENTS } from "../../api/namespace.ts";
import { Problem } from "../../api/reasons.ts";
import { standardPrefix, type DeclaredNamespace } from "../../catalog/declare-namespace.ts";
import type { DeclaredTopic } from "../../catalog/declared-topic.ts";
import { mayReach } from "../../catalog/installation.ts";
import { admitsResource } from "../../catalog/resolver.ts";
import { putNamespace, type Change } from "../../ledger/changes.ts";
import type { TopicEntry } from "../../ledger/entries.ts";
import type { LedgerState } from "../../ledger/state.ts";
import { unreadableNamespace } from "../../ledger/unreadable.ts";
import { admittedAccess } from "./access.ts";
import { refuse, type Observed, type Refusal } from "./decision.ts";
import { lacksGrant } from "./grants.ts";

export type NamespaceDecision =
  | Refusal
  | {
      action: "claim";
      changes: Change[];
      /** It holds up nothing but that part of `access`. */
      problem: Problem | undefined;
    };

export function decideNamespace(
  { name, kubernetesNamespace }: ResourceRef,
  { spec, prefix, grants }: DeclaredNamespace,
  { installation, ledger, quotas }: Observed,
  isSignUp = false,
): NamespaceDecision {
  const unreadable = unreadableNamespace(ledger, name);
  if (unreadable !== undefined) return refuse(unreadable);
  const entry = ledger.namespace(name);
  const isHome = entry?.kubernetesNamespace === kubernetesNamespace;
  if (entry && !isHome && !(entry.state === "retained" && admitsResource(entry, kubernetesNamespace))) {
    const held = entry.state === "retained" ? "is retained for" : "belongs to";
    const message = `The Namespace ${name} ${held} the Kubernetes namespace ${entry.kubernetesNamespace}; choose another name.`;
    return refuse(new Problem("NamespaceConflict", message));
  }
  if (entry?.isClosed && isSignUp && ledger.topicsOf(name).length > 0) {
    const message = `The Namespace ${name} was deleted, and its topics are retained; choose another name.`;
    return refuse(new Problem("NamespaceConflict", message));
  }
  if (entry && entry.prefix !== prefix && ledger.topicsOf(name).length > 0) {
    const message = `The topics of ${name} have the prefix "${entry.prefix}", which cannot change; create the resource with that spec.prefix.`;
    return refuse(new Problem("InvalidConfig", message));
  }
  // The default Namespace's prefix is the start of every other's.
  const isStandard = prefix === standardPrefix(installation, name) && name !== DEFAULT_NAMESPACE;
  if (!isStandard && !mayReach(installation, kubernetesNamespace, prefix, "Adopt")) {
    const field = name === DEFAULT_NAMESPACE ? "The name default" : "spec.prefix";
    const lost = entry && isHome ? [putNamespace({ ...entry, state: "retained" })] : [];
    return refuse(lacksGrant(field, prefix, kubernetesNamespace, "Adopt"), ...lost);
  }
  const isNew = entry === undefined || entry.state === "retained";
  const overQuota = isNew
    ? quotas.refusalOf(ledger, { kubernetesNamespace, key: name, namespaces: 1 })
    : undefined;
  if (overQuota !== undefined) return refuse(overQuota);
  const { allowFrom = [] } = spec;
  const { access, problem } = admittedAccess({ name, kubernetesNamespace }, grants, installation, ledger);
  const claim = putNamespace({ name, prefix, kubernetesNamespace, allowFrom, access, state: "active" });
  return { action: "claim", changes: [claim], problem };
}

/** All but `detected_events`, which is derived. */
export function wantedTopics(
  ledger: LedgerState,
  { name }: ResourceRef,
  { topics, deadLetters, detectedEvents }: DeclaredNamespace,
): DeclaredTopic[] {
  const needsDeadLetters =
    deadLetters &&
    (detectedEvents ??
      ledger.topic(deadLetters) ??
      ledger.topicsOf(name).some(({ role }) => role === "derived"));
  return needsDeadLetters ? [...topics, deadLetters] : topics;
}

/** Those that the Namespace has, and no longer declares. Each goes by its own `deletionPolicy`, or else is retained. */
export function droppedTopics(
  ledger: LedgerState,
  ref: ResourceRef,
  declared: DeclaredNamespace,
): TopicEntry[] {
  const names = new Set(wantedTopics(ledger, ref, declared).map(({ name }) => name));
  if (declared.detectedEvents) names.add(DETECTED_EVENTS);
  return ledger
    .topicsOf(ref.name)
    .filter(
      ({ name, owner, state }) => owner.kind === "Namespace" && state !== "retained" && !names.has(name),
    );
}

/** An entry that cannot be read may be the only record of a topic or a run, so nothing may replace or bypass it. */
import { Problem } from "../api/reasons.ts";
import { topicKey, type TopicRef } from "../plan/definition.ts";
import { collisionKey } from "../protocol/internal-names.ts";
import type { LedgerState } from "./state.ts";

function problemWith(ledger: LedgerState, recordKey: string | undefined): Problem | undefined {
  const fault = ledger.unreadable.get(recordKey ?? "");
  if (fault === undefined) return undefined;
  return new Problem(
    "LedgerUnreadable",
    `The ledger's entry ${recordKey ?? ""} cannot be read: ${fault}; have the platform team write it again or ` +
      "remove it, and restart the operator.",
  );
}

export const unreadableNamespace = (ledger: LedgerState, name: string): Problem | undefined =>
  problemWith(ledger, `namespace/${name}`);

export const unreadableTopic = (ledger: LedgerState, ref: TopicRef): Problem | undefined =>
  problemWith(ledger, `topic/${topicKey(ref)}`);

export const unreadableUser = (ledger: LedgerState, namespace: string): Problem | undefined =>
  problemWith(
    ledger,
    ledger.unreadable.keys().find((key) => key.startsWith(`user/${namespace}/`)),
  );

/** Any of the entries that a derived topic stands on. */
export const unreadablePipeline = (ledger: LedgerState, ref: TopicRef): Problem | undefined =>
  unreadableNamespace(ledger, ref.namespace) ??
  unreadableTopic(ledger, ref) ??
  problemWith(ledger, `pipeline/${topicKey(ref)}`);

/** The Namespace's own entry, or that of any of its topics and pipelines. */
export const unreadableWithin = (ledger: LedgerState, namespace: string): Problem | undefined =>
  problemWith(
    ledger,
    ledger.unreadable
      .keys()
      .find((key) => /^(?:namespace|topic|pipeline)\/([^/]*)/.exec(key)?.[1] === namespace),
  );

/** An entry that may hold this Kafka name. */
export function unreadableHolderOf(ledger: LedgerState, kafkaName: string): Problem | undefined {
  const holds = (recordKey: string): boolean => {
    const [table, namespace = "", name = ""] = recordKey.split("/");
    const prefix = table === "topic" ? ledger.namespace(namespace)?.prefix : undefined;
    return prefix !== undefined && collisionKey(prefix + name) === collisionKey(kafkaName);
  };
  return problemWith(ledger, ledger.unreadable.keys().find(holds));
}

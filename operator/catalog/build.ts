import type { QuotaSettings } from "../api/quotas.ts";
import type { Entries, Table } from "../ledger/entries.ts";
import type { LedgerState } from "../ledger/state.ts";
import type { Catalog } from "../protocol/catalog.ts";
import { isLive } from "./resolver.ts";
import { servedOf } from "./served.ts";
import { allRunsOf } from "./side-runs.ts";

/** The same ledger always gives the same catalog, in the same order. */
export function buildCatalog(
  installation: string,
  ledger: LedgerState,
  ledgerOffset: number,
  quotas: QuotaSettings = {},
): Catalog {
  const sorted = <Name extends Table>(table: Name): Entries[Name][] =>
    [...ledger.table(table)].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, entry]) => entry);

  const topics = sorted("topic").filter((topic) => isLive(ledger, topic));
  return {
    installation,
    ledgerId: ledger.ledgerId,
    ledgerOffset,
    checkpointsId: ledger.checkpointsId,
    namespaces: sorted("namespace")
      .filter(({ state }) => state === "active")
      .map(({ name, prefix, kubernetesNamespace }) => ({ name, prefix, kubernetesNamespace })),
    topics: topics.map((topic) => ({
      namespace: topic.namespace,
      name: topic.name,
      kafkaName: topic.kafkaName,
      id: topic.id,
      partitions: topic.partitions,
      owner: topic.owner,
      external: topic.role === "external",
      materialized: topic.role === "derived",
      sources: (ledger.pipeline(topic)?.run.sources ?? []).flatMap(
        (source) => ledger.topic(source)?.kafkaName ?? [],
      ),
      served: servedOf(ledger, topic, quotas),
    })),
    pipelines: sorted("pipeline")
      .filter(({ state }) => state !== "retained")
      .flatMap((pipeline) => allRunsOf(ledger, pipeline)),
    invalid: sorted("refusal").flatMap(({ resource, topics }) =>
      topics.map(({ namespace, name, kafkaName, reason, message }) => ({
        resource,
        namespace,
        name,
        kafkaName,
        reason,
        message,
      })),
    ),
  };
}

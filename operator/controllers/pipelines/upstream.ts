/** What the pipelines that fill a resource's sources mean for it. */
import { describeRef, type Resource, type ResourceRef } from "../../api/kinds.ts";
import { Problem } from "../../api/reasons.ts";
import { isLive, type LiveTopic } from "../../catalog/resolver.ts";
import type { PipelineEntry } from "../../ledger/entries.ts";
import type { LedgerSession } from "../../ledger/session.ts";
import type { LedgerState } from "../../ledger/state.ts";
import { describeTopic } from "../../plan/definition.ts";
import { readyCondition } from "../../reconcile/status.ts";
import { cycleIn, type Wanted } from "./runs.ts";

const POLL_MS = 250;

export type FindResource = (ref: ResourceRef) => Resource | undefined;

/** Why a new run may not begin now. The answer holds only until the next await. */
export function obstacleTo(session: LedgerSession, wanted: Wanted, find: FindResource): Problem | undefined {
  return cycleIn(session, wanted) ?? sourcesUnsettled(session.state, wanted.sources, find);
}

/**
 * Why a run may not take its start offsets from these sources now. A rebuild raises its topic's epoch before it
 * empties it, so a run that began in between would pin the new epoch to the old records, and read both.
 */
export function sourcesUnsettled(
  ledger: LedgerState,
  sources: LiveTopic[],
  find: FindResource,
): Problem | undefined {
  for (const source of sources) {
    const [now, writer] = [ledger.topic(source), ledger.pipeline(source)];
    const name = describeTopic(source);
    if (writer && (writer.state === "rebuilding" || isAboutToRebuild(writer, find(writer.owner))))
      return new Problem("Pending", `Waiting for ${describeRef(writer.owner)} to rebuild ${name}.`, POLL_MS);
    if (!isLive(ledger, now) || now.id !== source.id || now.epoch !== source.epoch)
      return new Problem("Pending", `${name} has just changed.`, POLL_MS);
  }
  return undefined;
}

/** A rebuild that was refused may never come, so it holds nobody up. */
function isAboutToRebuild({ run }: PipelineEntry, resource: Resource | undefined): boolean {
  if (resource === undefined) return false;
  const { metadata, status } = resource;
  const spec = resource.spec as { rebuild?: number; ingest?: { rebuild?: number } } | undefined;
  const isUnderWay =
    status?.observedGeneration !== metadata.generation ||
    ["Pending", "KafkaUnavailable"].includes(readyCondition(status)?.reason ?? "");
  return isUnderWay && (spec?.rebuild ?? spec?.ingest?.rebuild ?? 0) > run.rebuild;
}

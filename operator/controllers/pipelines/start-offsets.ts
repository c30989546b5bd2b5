/** Where a run begins. The operator settles it, so that it cannot depend on when a worker first arrives. */
import { Problem } from "../../api/reasons.ts";
import type { LiveTopic } from "../../catalog/resolver.ts";
import type { TopicAdmin } from "../../kafka/admin/topic-admin.ts";
import { partitionsOf, type Cluster } from "../../kafka/cluster.ts";
import { requireOffsets } from "../../kafka/offsets.ts";
import type { Run } from "../../ledger/entries.ts";
import { isTable } from "../../plan/graph.ts";
import type { CheckpointTable } from "../../protocol/checkpoint.ts";
import { parseInstant } from "../../runtime/time.ts";
import { pin, type Wanted } from "./runs.ts";

const MAX_WAIT_MS = 60_000;
const STALE_POLL_MS = 1000;

/** A table is read from its start, whatever `startFrom` says. */
export function pinSources(
  cluster: Cluster,
  { sources, graph }: Wanted,
  startFrom: string,
): Promise<Run["sources"]> {
  const pinning = sources.map(async (source, stage) =>
    pin(source, await startOffsets(cluster, source, isTable(graph, stage) ? "Earliest" : startFrom)),
  );
  return Promise.all(pinning);
}

export async function startOffsets(
  cluster: Cluster,
  source: LiveTopic,
  startFrom: string,
): Promise<number[]> {
  const partitions = partitionsOf(source.kafkaName, source.partitions);
  if (startFrom === "Earliest") return requireOffsets(cluster, partitions, "start");
  // The ends are read first, so that a record which arrives between the two calls is not skipped.
  const ends = await requireOffsets(cluster, partitions, "committedEnd");
  const timeMs = parseInstant(startFrom);
  if (timeMs === undefined) return ends;
  const found = await requireOffsets(cluster, partitions, { timeMs });
  return ends.map((end, partition) => (found[partition] === -1 ? end : (found[partition] ?? end)));
}

/** The ledger learns only at a resync that a topic was made again, and a run that began before then would be void. */
export async function sourceIsStale(admin: TopicAdmin, sources: LiveTopic[]): Promise<Problem | undefined> {
  const found = await Promise.all(sources.map(({ kafkaName }) => admin.describe(kafkaName)));
  const stale = sources.find(({ id }, index) => found[index]?.id !== id);
  return (
    stale &&
    new Problem(
      "Pending",
      `${stale.kafkaName} was deleted or made again; waiting for its next resync.`,
      STALE_POLL_MS,
    )
  );
}

export function startIsAhead(startFrom: string, now: number): Problem | undefined {
  const waitMs = (parseInstant(startFrom) ?? now) - now;
  if (waitMs <= 0) return undefined;
  return new Problem("Pending", `Waiting until spec.startFrom, ${startFrom}.`, Math.min(waitMs, MAX_WAIT_MS));
}

/** A rebuild empties the topic, so it must not begin if it could not compute again what is there now. */
export async function rebuildWouldLoseRecords(
  cluster: Cluster,
  { run, checkpoints }: { run: Run; checkpoints: CheckpointTable },
  sources: LiveTopic[],
  { startFrom, rebuild }: Wanted["spec"],
): Promise<Problem | undefined> {
  if (
    startFrom === "Latest" ||
    (parseInstant(startFrom) ?? -Infinity) > (parseInstant(run.startFrom) ?? -Infinity)
  )
    return undefined;
  for (const [stage, pinned] of run.sources.entries()) {
    const source = sources.find(({ id, epoch }) => id === pinned.id && epoch === pinned.epoch);
    if (source === undefined) continue;
    const tasks = checkpoints.of(run.id, stage);
    const starts = await requireOffsets(cluster, partitionsOf(source.kafkaName, source.partitions), "start");
    const partition = starts.findIndex(
      (start, index) => start > (pinned.startOffsets[index] ?? 0) && (tasks.get(index)?.counters.in ?? 0) > 0,
    );
    if (partition < 0) continue;
    return new Problem(
      "SourceTruncated",
      `Partition ${partition} of ${source.kafkaName} has dropped records that the topic was computed from, so a rebuild ` +
        `would lose their results; ${rebuild > run.rebuild ? "lower spec.rebuild again" : "undo the edit"}, ` +
        "or accept that by setting spec.startFrom to a later time or Latest.",
    );
  }
  return undefined;
}

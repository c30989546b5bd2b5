/** Where a run begins. The operator settles it, so that it cannot depend on when a worker first arrives. */
import { Problem } from "../api/reasons.ts";
import type { LiveTopic } from "../catalog/resolver.ts";
import { partitionsOf, type Cluster } from "../kafka/cluster.ts";
import { requireOffsets } from "../kafka/offsets.ts";
import type { Run } from "../ledger/entries.ts";
import { parseInstant } from "../runtime/time.ts";
import type { Checkpoint } from "../stream/checkpoint.ts";

const MAX_WAIT_MS = 60_000;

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

export function startIsAhead(startFrom: string, now: number): Problem | undefined {
  const waitMs = (parseInstant(startFrom) ?? now) - now;
  if (waitMs <= 0) return undefined;
  return new Problem("Pending", `Waiting until spec.startFrom, ${startFrom}.`, Math.min(waitMs, MAX_WAIT_MS));
}

/** A rebuild empties the topic, so it must not begin if it could not compute again what is there now. */
export async function rebuildWouldLoseRecords(
  cluster: Cluster,
  last: { run: Run; tasks: ReadonlyMap<number, Checkpoint> },
  source: LiveTopic,
  startFrom: string,
): Promise<Problem | undefined> {
  const [pinned] = last.run.sources;
  const namesLaterPoint =
    startFrom === "Latest" ||
    (parseInstant(startFrom) ?? -Infinity) > (parseInstant(last.run.startFrom) ?? -Infinity);
  if (namesLaterPoint || pinned.id !== source.id || pinned.epoch !== source.epoch) return undefined;
  const starts = await requireOffsets(cluster, partitionsOf(source.kafkaName, source.partitions), "start");
  const partition = starts.findIndex(
    (start, index) =>
      start > (pinned.startOffsets[index] ?? 0) && (last.tasks.get(index)?.counters.in ?? 0) > 0,
  );
  if (partition < 0) return undefined;
  return new Problem(
    "SourceTruncated",
    `Partition ${partition} of ${source.kafkaName} has dropped records that the topic was computed from, so a rebuild ` +
      "would lose their results; lower spec.rebuild again, or accept that by setting spec.startFrom to a later time or Latest.",
  );
}

/** Clears away the runs that a pipeline has no more use for. They are in its entry until nothing of them is left. */
import type { Problem } from "../../api/reasons.ts";
import { discardedRunsOf } from "../../catalog/side-runs.ts";
import { putPipeline } from "../../ledger/changes.ts";
import type { Discarded, PipelineEntry, Replacement } from "../../ledger/entries.ts";
import type { LedgerSession } from "../../ledger/session.ts";
import { checkpointRecord, currentRunRecord, type CheckpointTable } from "../../protocol/checkpoint.ts";
import { crashesRecord } from "../../protocol/crashes.ts";
import { sideRunId } from "../../protocol/side-runs.ts";
import type { RecordContent } from "../../runtime/record.ts";
import type { Clock } from "../../runtime/time.ts";
import type { WorkerGroup } from "../progress/worker-group.ts";
import { topicsOf, type StateTopics } from "./state-topics.ts";

export interface DiscardDeps {
  workers: WorkerGroup;
  stateTopics: StateTopics;
  clock: Clock;
}

export function discarding(pipeline: PipelineEntry, ...runs: Discarded[]): PipelineEntry {
  const discarded = [...(pipeline.discarded ?? []), ...runs];
  return { ...pipeline, discarded: discarded.length > 0 ? discarded : undefined };
}

export function discardedDifference(kafkaName: string, { difference }: Replacement): Discarded[] {
  if (difference === undefined) return [];
  const topics = [difference.staging, ...topicsOf({ steps: [difference.step] })];
  return [{ id: sideRunId(kafkaName, "difference"), run: difference.run, topics }];
}

export function withoutReplacement(pipeline: PipelineEntry): PipelineEntry {
  const { kafkaName, replacement } = pipeline;
  if (replacement?.difference === undefined) return { ...pipeline, replacement: undefined };
  const next = {
    id: sideRunId(kafkaName, "next"),
    run: replacement.run.id,
    topics: topicsOf(replacement.run),
  };
  return discarding(
    { ...pipeline, replacement: undefined },
    next,
    ...discardedDifference(kafkaName, replacement),
  );
}

export function withoutReplay(pipeline: PipelineEntry): PipelineEntry {
  const { kafkaName, replay } = pipeline;
  if (replay === undefined) return pipeline;
  return discarding(
    { ...pipeline, replay: undefined },
    { id: sideRunId(kafkaName, "replay"), run: replay.run, topics: [] },
  );
}

export const withoutSideRuns = (pipeline: PipelineEntry): PipelineEntry =>
  withoutReplay(withoutReplacement(pipeline));

/** Returns nothing once the entry has no discarded run. A topic that went under a transaction would fail its neighbours. */
export async function clearDiscarded(
  deps: DiscardDeps,
  session: LedgerSession,
  pipeline: PipelineEntry,
): Promise<Problem | undefined> {
  if (pipeline.discarded === undefined) return undefined;
  const waiting = await deps.workers.awaitStop(...discardedRunsOf(pipeline));
  if (waiting !== undefined) return waiting;
  const erasures = await deleteDiscarded(deps, pipeline);
  if (session.state.pipeline(pipeline) === pipeline)
    await session.commit([putPipeline({ ...pipeline, discarded: undefined })], erasures);
  return undefined;
}

/** Deletes their topics, and gives what erases their checkpoints. They must have stopped. */
export async function deleteDiscarded(
  { workers, stateTopics, clock }: DiscardDeps,
  { kafkaName, discarded = [] }: PipelineEntry,
): Promise<RecordContent[]> {
  await stateTopics.deleteTopics(discarded.flatMap(({ topics }) => topics));
  const [table, now] = [await workers.checkpoints(), clock()];
  return discarded.flatMap(({ id, run }) => [
    ...checkpointErasures(table, { id: kafkaName, run }, now),
    ...(id === undefined ? [] : [currentRunRecord(id, null, now), ...crashErasures(table, id, now)]),
  ]);
}

export function checkpointErasures(
  table: CheckpointTable,
  run: { id: string; run: string },
  now: number,
): RecordContent[] {
  return table.tasksOf(run.run).map((task) => checkpointRecord(run, task, null, now));
}

export const crashErasures = (table: CheckpointTable, id: string, now: number): RecordContent[] =>
  table.crashesOf(id) === undefined ? [] : [crashesRecord(id, null, now)];

/** Carries out `spec.replay`. Each replay is a side run over the dead letters that no earlier one has read. */
import type { DerivedSpec } from "../../api/derived.ts";
import { DEAD_LETTERS } from "../../api/namespace.ts";
import { Problem } from "../../api/reasons.ts";
import { resolvePipeline } from "../../catalog/resolver.ts";
import { sideRunsOf } from "../../catalog/side-runs.ts";
import type { TopicAdmin } from "../../kafka/admin/topic-admin.ts";
import { partitionsOf } from "../../kafka/cluster.ts";
import { requireOffsets } from "../../kafka/offsets.ts";
import { putPipeline } from "../../ledger/changes.ts";
import type { PipelineEntry } from "../../ledger/entries.ts";
import type { LedgerSession } from "../../ledger/session.ts";
import { currentRunRecord, sumOfCounters } from "../../protocol/checkpoint.ts";
import { sideRunId } from "../../protocol/side-runs.ts";
import { isReplayRaised, refusalOfReplay } from "../decisions/replay.ts";
import type { Cuts } from "../progress/cuts.ts";
import { withoutReplay, type DiscardDeps } from "./discards.ts";
import { newRunId } from "./runs.ts";

export interface ReplayDeps extends DiscardDeps {
  admin: TopicAdmin;
  cuts: Cuts;
}

/** Call only while every task runs the entry's definition, or letters would fail again under the one before. */
export async function beginReplay(
  { admin, clock }: ReplayDeps,
  session: LedgerSession,
  pipeline: PipelineEntry,
  spec: DerivedSpec,
): Promise<Problem | undefined> {
  const { state } = session;
  const letters = resolvePipeline(state, pipeline).plan?.deadLetters;
  if (!isReplayRaised(pipeline, spec) || pipeline.replay || pipeline.discarded || !letters) return undefined;
  const refused = refusalOfReplay(state, pipeline);
  if (refused !== undefined) return refused;

  const partitions = partitionsOf(letters.kafkaName, letters.partitions);
  const until = await requireOffsets(admin.cluster, partitions, "highWatermark");
  const read = pipeline.run.replayed?.letters;
  const from = read?.id === letters.id ? read.until : [];
  const replay = { number: spec.replay ?? 0, run: newRunId(), lettersId: letters.id, from, until };
  if (state.pipeline(pipeline) === pipeline)
    await session.commit(
      [putPipeline({ ...pipeline, replay })],
      [currentRunRecord(sideRunId(pipeline.kafkaName, "replay"), replay.run, clock())],
    );
  return undefined;
}

/** Ends the replay that is under way once its letters have been through every stage. Until then, says how it stands. */
export async function advanceReplay(
  { cuts, workers }: ReplayDeps,
  session: LedgerSession,
  pipeline: PipelineEntry,
): Promise<Problem | undefined> {
  const [{ state }, { replay, run }] = [session, pipeline];
  if (replay === undefined || pipeline.state !== "running") return undefined;
  const { number, lettersId: id, until } = replay;
  const isGone = (state.topic({ namespace: pipeline.namespace, name: DEAD_LETTERS })?.id ?? id) !== id;
  const isThrough = (): Promise<boolean> =>
    cuts.passes([
      sideRunsOf(state, pipeline).replay,
      ...(run.steps ? [resolvePipeline(state, pipeline)] : []),
    ]);
  if (!isGone && !cuts.watch(session, pipeline, "replay", isThrough)) {
    const listed = sideRunsOf(state, pipeline).replay;
    const setback = listed?.plan && (await workers.setbackOf(listed, listed.plan));
    return setback && new Problem(setback.reason, `The replay cannot go on. ${setback.message}`);
  }

  const tasks = (await workers.checkpoints()).tasksOf(replay.run);
  const counters = sumOfCounters([run.replayed?.counters, ...tasks.map((task) => task.counters)]);
  const done = { ...pipeline, run: { ...run, replayed: { number, letters: { id, until }, counters } } };
  if (state.pipeline(pipeline) === pipeline) await session.commit([putPipeline(withoutReplay(done))]);
  return undefined;
}

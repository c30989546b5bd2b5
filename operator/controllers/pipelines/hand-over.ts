/**
 * Takes a new run from its start until it fills the topic. Each phase is in the ledger first, so a new leader resumes it.
 *
 * | phase     | old run | new run | difference | ends when                                               |
 * | --------- | ------- | ------- | ---------- | ------------------------------------------------------- |
 * | computing | runs    | runs    | compares   | the new run has caught up                               |
 * | stopping  | stops   | runs    | compares   | the new run has read all that the old one did           |
 * | writing   | stopped | stops   | writes     | the topic holds the new run's rows, which then goes on  |
 *
 * Nothing is written before `writing`, so until then it can go back. A stream has no difference: its old run catches up
 * and stops, and the new one starts.
 */
import { Problem } from "../../api/reasons.ts";
import { planOf, resolvePipeline } from "../../catalog/resolver.ts";
import { asReplaced, sideRunsOf } from "../../catalog/side-runs.ts";
import { putPipeline } from "../../ledger/changes.ts";
import type { PipelineEntry, Replacement } from "../../ledger/entries.ts";
import type { LedgerSession } from "../../ledger/session.ts";
import type { LedgerState } from "../../ledger/state.ts";
import { currentRunRecord } from "../../protocol/checkpoint.ts";
import { sideRunId } from "../../protocol/side-runs.ts";
import { patienceFor, SETTLING_MS, upstreamOf, type Cuts, type Route } from "../progress/cuts.ts";
import { crashErasures, discardedDifference, discarding, type DiscardDeps } from "./discards.ts";
import { topicsOf } from "./state-topics.ts";

/** What they hold back is in rows that they have written already. */
const AGGREGATES = ["window", "aggregate", "session"];
const STOP_PATIENCE_MS = 10_000;

export interface HandOverDeps extends DiscardDeps {
  cuts: Cuts;
}

type Replacing = PipelineEntry & { replacement: Replacement };

const isReplacing = (pipeline: PipelineEntry | undefined): pipeline is Replacing =>
  pipeline?.replacement !== undefined;

/** Whether its old run has been told to stop, so that the spec no longer has a say. */
export const isHandingOver = (pipeline: PipelineEntry | undefined): boolean =>
  isReplacing(pipeline) && pipeline.replacement.phase !== "computing";

/** Goes as far as it can without waiting. `mayBegin`: the spec still asks for this very run. */
export async function advanceHandOver(
  deps: HandOverDeps,
  session: LedgerSession,
  pipeline: PipelineEntry | undefined,
  mayBegin: boolean,
): Promise<void> {
  if (!isReplacing(pipeline) || pipeline.state !== "running") return;
  const [{ cuts, clock }, { state }] = [deps, session];
  const { phase, difference } = pipeline.replacement;
  if (phase === "computing" && !mayBegin) return;
  const isOver = { computing: hasCaughtUp, stopping: hasStopped, writing: hasWritten }[phase];
  const isLate = (): boolean =>
    phase === "stopping" &&
    clock() - pipeline.replacement.since > STOP_PATIENCE_MS + patienceFor(routeOf(state, pipeline));
  const outcome = cuts.watch(session, pipeline, phase, async () =>
    (await isOver(deps, state, pipeline)) ? "over" : isLate() && "late",
  );
  if (outcome === undefined) return;

  const enter = (phase: Replacement["phase"]): PipelineEntry => ({
    ...pipeline,
    replacement: { ...pipeline.replacement, phase, since: clock() },
  });
  if (phase === "computing") await session.commit([putPipeline(enter("stopping"))]);
  else if (outcome === "late") await session.commit([putPipeline(enter("computing"))]);
  else if (phase === "writing" || difference === undefined) await promote(deps, session, pipeline);
  // It retires the old run for any worker that is cut off from the catalog.
  else
    await session.commit(
      [putPipeline(enter("writing"))],
      [currentRunRecord(pipeline.kafkaName, null, clock())],
    );
  await advanceHandOver(deps, session, state.pipeline(pipeline), mayBegin);
}

/** How the resource stands while its entry has a new run. */
export async function outcomeOfReplacement(
  { workers }: HandOverDeps,
  ledger: LedgerState,
  pipeline: PipelineEntry,
): Promise<Problem | undefined> {
  if (!isReplacing(pipeline) || pipeline.state !== "running") return undefined;
  const { kafkaName, replacement } = pipeline;
  const { next, difference } = sideRunsOf(ledger, pipeline);
  const isWriting = replacement.phase === "writing";
  const plan = planOf(ledger, asReplaced(pipeline, replacement));
  let trouble = plan instanceof Problem && !isWriting ? plan : await lossIn(workers, replacement);
  for (const run of difference ? [next, difference] : [resolvePipeline(ledger, pipeline)])
    if (run?.plan !== undefined) trouble ??= await workers.setbackOf(run, run.plan);
  const fact = isHandingOver(pipeline)
    ? `A new run is taking ${kafkaName} over.`
    : `A new run is catching up beside the one that fills ${kafkaName}.`;
  return trouble ? new Problem(trouble.reason, `${fact} ${trouble.message}`) : new Problem("Replacing", fact);
}

async function lossIn(workers: HandOverDeps["workers"], { run }: Replacement): Promise<Problem | undefined> {
  const hasLost = (await workers.checkpoints()).tasksOf(run.id).some(({ counters }) => counters.lost > 0);
  const message =
    "A source dropped records before it had read them, so its rows are incomplete; undo the edit, " +
    "or accept that by setting spec.startFrom to a later time or Latest.";
  return hasLost ? new Problem("SourceTruncated", message) : undefined;
}

function routeOf(ledger: LedgerState, pipeline: Replacing): Route {
  const { next, difference } = sideRunsOf(ledger, pipeline);
  return difference ? [next, difference] : [];
}

async function hasCaughtUp(
  { cuts, workers, clock }: HandOverDeps,
  ledger: LedgerState,
  pipeline: Replacing,
): Promise<boolean> {
  const { run, definition, difference, since } = pipeline.replacement;
  // A source that is new, or is being computed again, may be far from whole.
  const fresh = run.sources.filter(
    ({ id, epoch }) => !pipeline.run.sources.some((it) => it.id === id && it.epoch === epoch),
  );
  if (difference === undefined) {
    const old = resolvePipeline(ledger, pipeline);
    return cuts.passes(old.plan ? [old] : []);
  }
  if (!(await cuts.passes([...upstreamOf(ledger, fresh), ...routeOf(ledger, pipeline)], SETTLING_MS)))
    return false;
  // Rows that wait for a silent partition come only once the new run has seen it silent for as long as the old one had.
  const holdsRows = (await workers.checkpoints())
    .tasksOf(run.id)
    .some(
      ({ stage, state }) =>
        state?.held !== undefined && !AGGREGATES.includes(run.stages?.[stage]?.kind ?? ""),
    );
  const isEarly = holdsRows && clock() - since < (definition.timing?.idleAfterMs ?? 0) + SETTLING_MS;
  return !isEarly && (await lossIn(workers, pipeline.replacement)) === undefined;
}

async function hasStopped(
  { cuts, workers }: HandOverDeps,
  ledger: LedgerState,
  pipeline: Replacing,
): Promise<boolean> {
  const { replay } = sideRunsOf(ledger, pipeline);
  const waiting = await workers.awaitStop(resolvePipeline(ledger, pipeline), ...(replay ? [replay] : []));
  if (waiting !== undefined || !(await cuts.passes(routeOf(ledger, pipeline)))) return false;
  return (await lossIn(workers, pipeline.replacement)) === undefined;
}

async function hasWritten(
  { cuts, workers }: HandOverDeps,
  ledger: LedgerState,
  pipeline: Replacing,
): Promise<boolean> {
  const { next, difference } = sideRunsOf(ledger, pipeline);
  return next !== undefined && (await workers.awaitStop(next)) === undefined && cuts.passes([difference]);
}

/** The difference has nothing more to write, so the new run need not wait for it to stop. */
async function promote(
  { workers, clock }: HandOverDeps,
  session: LedgerSession,
  pipeline: Replacing,
): Promise<void> {
  const { kafkaName, replacement, run, replay } = pipeline;
  const [table, now, next] = [await workers.checkpoints(), clock(), sideRunId(kafkaName, "next")];
  if (session.state.pipeline(pipeline) !== pipeline) return;
  const promoted = discarding(
    asReplaced(pipeline, replacement),
    { run: run.id, topics: topicsOf(run) },
    ...(replay ? [{ id: sideRunId(kafkaName, "replay"), run: replay.run, topics: [] }] : []),
    ...discardedDifference(kafkaName, replacement),
  );
  await session.commit(
    [putPipeline(promoted)],
    [
      ...[kafkaName, next].flatMap((id) => crashErasures(table, id, now)),
      currentRunRecord(next, null, now),
      currentRunRecord(kafkaName, replacement.run.id, now),
    ],
  );
}

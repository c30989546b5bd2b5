/** What a derived resource's status says of its runs. */
import type { StatusFields } from "../../api/status.ts";
import { formatsOf, holdsOf, resolveSource } from "../../catalog/resolver.ts";
import { asReplaced, sideRunsOf } from "../../catalog/side-runs.ts";
import { Problem } from "../../api/reasons.ts";
import type { PipelineEntry } from "../../ledger/entries.ts";
import type { LedgerState } from "../../ledger/state.ts";
import { sumOfCounters, type CheckpointTable } from "../../protocol/checkpoint.ts";
import type { Figures } from "../../protocol/figures.ts";
import { replayOf } from "../decisions/replay.ts";
import { fateOf, isVoid } from "../decisions/update.ts";
import { fingerprintOfRun } from "../pipelines/edits.ts";
import { isHandingOver } from "../pipelines/hand-over.ts";
import type { Services } from "../services.ts";

/** `figures` are those of the topic's own run. */
export async function runStatusOf(
  services: Services,
  ledger: LedgerState,
  pipeline: PipelineEntry,
  figures: Figures,
): Promise<StatusFields> {
  const checkpoints = await services.workers.checkpoints();
  return {
    ...figures,
    ...withReplays(checkpoints, pipeline, figures),
    run: pipeline.run.id,
    replacement: await replacementOf(services, ledger, pipeline, checkpoints),
    fingerprint: publishedFingerprint(ledger, pipeline),
  };
}

/** An edit that comes during a hand-over will meet the new run. */
export function publishedFingerprint(
  ledger: LedgerState,
  entry: PipelineEntry,
): NonNullable<StatusFields["fingerprint"]> {
  const pipeline = entry.replacement && isHandingOver(entry) ? asReplaced(entry, entry.replacement) : entry;
  const { generation, run, state } = pipeline;
  const sources = run.sources.map((pinned) => {
    const source = resolveSource(ledger, pinned, pipeline.namespace);
    const known = source instanceof Problem ? undefined : source;
    const { format, keyFormat, envelope } = (known && formatsOf(ledger, known)) ?? {};
    const [{ namespace, name }, holds] = [pinned, known && holdsOf(ledger, known)];
    return { namespace, name, holds, format, keyFormat, envelope, since: fateOf(ledger, pinned) };
  });
  return {
    ...fingerprintOfRun(pipeline),
    generation,
    rebuild: run.rebuild,
    replay: replayOf(pipeline),
    state: state === "rebuilding" ? "Rebuilding" : isVoid(ledger, pipeline) ? "Void" : undefined,
    sources,
  };
}

async function replacementOf(
  { lagReporter }: Services,
  ledger: LedgerState,
  pipeline: PipelineEntry,
  checkpoints: CheckpointTable,
): Promise<StatusFields["replacement"]> {
  const { replacement } = pipeline;
  if (replacement === undefined) return undefined;
  const { next, difference } = sideRunsOf(ledger, pipeline);
  const [own, compared] = await Promise.all([next, difference].map((it) => lagReporter.ofSideRun(it)));
  const { records, deadLetters, lag } = own?.figures ?? {};
  const tasks = checkpoints.tasksOf(difference?.run ?? "");
  return {
    run: replacement.run.id,
    phase: isHandingOver(pipeline) ? "HandingOver" : "CatchingUp",
    lag: compared?.figures.lag === undefined ? lag : (lag ?? 0) + compared.figures.lag,
    records,
    deadLetters,
    differences: difference && tasks.reduce((sum, { state }) => sum + (state?.notes?.differing ?? 0), 0),
  };
}

/** What replayed letters have given counts among the run's own figures. */
function withReplays(
  checkpoints: CheckpointTable,
  { run, replay }: PipelineEntry,
  { records, deadLetters = 0 }: Figures,
): Pick<StatusFields, "replay" | "records" | "deadLetters"> {
  if ((replay ?? run.replayed) === undefined) return {};
  const tasks = checkpoints.of(replay?.run ?? "");
  const sent = sumOfCounters([run.replayed?.counters, ...tasks.values().map(({ counters }) => counters)]);
  const { skipped: overtaken = 0 } = sumOfCounters(
    checkpoints.tasksOf(run.id).map(({ counters }) => counters),
  );
  const remaining = replay?.until.reduce(
    (sum, end, partition) =>
      sum + Math.max(0, end - (tasks.get(partition)?.position ?? replay.from[partition] ?? 0)),
    0,
  );
  return {
    replay: {
      completed: run.replayed?.number ?? 0,
      remaining,
      replayed: sent.in - overtaken,
      skipped: (sent.skipped ?? 0) + overtaken,
    },
    deadLetters: deadLetters + sent.dead,
    records: records && {
      ...records,
      out: records.out + sent.out,
      filtered: records.filtered + sent.dropped,
    },
  };
}

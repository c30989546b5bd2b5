/** The side runs that follow from a pipeline's entry, as the catalog lists them. */
import { DEAD_LETTERS } from "../api/namespace.ts";
import { Problem } from "../api/reasons.ts";
import type { Discarded, PipelineEntry, Replacement } from "../ledger/entries.ts";
import type { LedgerState } from "../ledger/state.ts";
import { DIFFERENCE_STAGES } from "../plan/difference.ts";
import type { CatalogPipeline, Plan } from "../protocol/catalog.ts";
import { SIDE_RUNS } from "../protocol/features.ts";
import { sideRunId, type SideRole } from "../protocol/side-runs.ts";
import { stricterOf } from "../protocol/topics.ts";
import { digest } from "../runtime/json.ts";
import { orders, pauseOf, planOf, resolvePipeline, resolveSink } from "./resolver.ts";

export type SideRuns = Partial<Record<SideRole, CatalogPipeline>>;
type Difference = NonNullable<Replacement["difference"]>;

/** The entry as it will be once its new run fills the topic. */
export function asReplaced(pipeline: PipelineEntry, replacement: Replacement): PipelineEntry {
  const { generation, definition, run, schemaIds, requires } = replacement;
  const gone = { replacement: undefined, replay: undefined, isFilling: undefined };
  return { ...pipeline, generation, definition, run, schemaIds, requires, ...gone };
}

export function sideRunsOf(ledger: LedgerState, pipeline: PipelineEntry): SideRuns {
  const { kafkaName, state, replacement, replay } = pipeline;
  const runs: SideRuns = {};
  const add = (role: SideRole, run: string, plan: Plan | Problem | string): void => {
    runs[role] = listing(pipeline, sideRunId(kafkaName, role), run, plan);
  };
  const unlessRunning = state === "running" ? undefined : state;
  if (replacement?.difference) {
    const { run, phase, difference } = replacement;
    const pause = phase === "writing" ? phase : unlessRunning;
    add("next", run.id, pause ?? nextPlan(ledger, asReplaced(pipeline, replacement), difference));
    add("difference", difference.run, unlessRunning ?? differencePlan(ledger, pipeline, difference));
  }
  if (replay) add("replay", replay.run, pauseOf(pipeline) ?? replayPlan(ledger, pipeline, replay));
  return runs;
}

/** Those that workers may still be running. */
export function discardedRunsOf(pipeline: PipelineEntry): CatalogPipeline[] {
  const listed = ({ id, run }: Discarded): CatalogPipeline[] =>
    id === undefined ? [] : [listing(pipeline, id, run, "discarded")];
  return pipeline.discarded?.flatMap(listed) ?? [];
}

/** The topic's own run first. */
export function allRunsOf(ledger: LedgerState, pipeline: PipelineEntry): CatalogPipeline[] {
  const sides = Object.values(sideRunsOf(ledger, pipeline));
  return [resolvePipeline(ledger, pipeline), ...sides, ...discardedRunsOf(pipeline)];
}

function listing(
  { owner: resource, generation }: PipelineEntry,
  id: string,
  run: string,
  plan: Plan | Problem | string,
): CatalogPipeline {
  const { plan: usual, stopped } = orders(plan);
  const requiring = usual && { ...usual, requires: [...(usual.requires ?? []), SIDE_RUNS] };
  const listed = { id, resource, generation, run, plan: requiring, stopped };
  return { ...listed, revision: digest(listed) };
}

/** What the table's topic would refuse must fail in the new run, which can make a dead letter of it. */
function nextPlan(ledger: LedgerState, next: PipelineEntry, { staging }: Difference): Plan | Problem {
  const plan = planOf(ledger, next);
  if (plan instanceof Problem) return plan;
  return { ...plan, output: { ...staging, limits: stricterOf(plan.output.limits, staging.limits) } };
}

/** It needs none of the query's sources, so nothing that befalls them can leave a hand-over half done. */
function differencePlan(
  ledger: LedgerState,
  pipeline: PipelineEntry,
  { staging, step, startOffsets }: Difference,
): Plan | Problem {
  const output = resolveSink(ledger, pipeline);
  if (output instanceof Problem) return output;
  const deadLetters = resolveSink(ledger, { namespace: pipeline.namespace, name: DEAD_LETTERS });
  if (deadLetters instanceof Problem) return deadLetters;
  if (output.id !== pipeline.replacement?.run.outputId)
    return new Problem("TopicRecreated", `${output.kafkaName} was deleted; raise spec.rebuild.`);
  return {
    definition: { sql: { query: "" }, onError: "Halt" },
    difference: { writes: pipeline.replacement.phase === "writing" },
    stages: DIFFERENCE_STAGES,
    sources: [
      { ...output, startOffsets },
      { ...staging, startOffsets: [] },
    ].map(({ kafkaName, id, partitions, startOffsets }) => ({ kafkaName, id, partitions, startOffsets })),
    steps: [step],
    output,
    deadLetters,
  };
}

function replayPlan(
  ledger: LedgerState,
  pipeline: PipelineEntry,
  { lettersId, from, until }: NonNullable<PipelineEntry["replay"]>,
): Plan | Problem | string {
  const plan = planOf(ledger, pipeline);
  if (plan instanceof Problem) return plan;
  const { stages, sources, steps, ...rest } = plan;
  const { kafkaName, id } = plan.deadLetters;
  if (id !== lettersId) return "the dead letters were deleted";
  return {
    ...rest,
    sources: [{ kafkaName, id, partitions: until.length, startOffsets: from }],
    replay: { run: pipeline.run.id, until, into: { stages, sources, steps } },
  };
}

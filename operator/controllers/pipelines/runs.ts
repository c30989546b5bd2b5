/** From a pipeline as it is wanted to what the ledger records of it. */
import { randomBytes } from "node:crypto";
import type { DerivedSpec } from "../../api/derived.ts";
import type { Problem } from "../../api/reasons.ts";
import type { LiveTopic } from "../../catalog/resolver.ts";
import type { Computation, PipelineEntry, Run } from "../../ledger/entries.ts";
import type { LedgerSession } from "../../ledger/session.ts";
import type { LedgerState } from "../../ledger/state.ts";
import { stagesToStore } from "../../plan/fingerprint.ts";
import type { Graph } from "../../plan/graph.ts";
import { requirementsOf } from "../../protocol/features.ts";
import { cycleThrough } from "../refusals.ts";

/** A pipeline as its resource now asks for it, with its topics in place. */
export interface Wanted extends Pick<PipelineEntry, "owner" | "generation" | "definition"> {
  spec: DerivedSpec;
  graph: Graph;
  sources: LiveTopic[];
  output: LiveTopic;
}

export const newRunId = (): string => randomBytes(9).toString("base64url");

export function pin(
  { namespace, name, id, epoch }: LiveTopic,
  startOffsets: number[],
): Run["sources"][number] {
  return { namespace, name, id, epoch, startOffsets };
}

/** Two edits can each pass this alone, so no await may come between it and the commit of the sources. */
export function cycleIn({ state }: LedgerSession, { output, sources }: Wanted): Problem | undefined {
  return sources.map((source) => cycleThrough(state, output, source)).find((it) => it !== undefined);
}

/** A run that begins now. `sources` are pinned where it is to start. */
export function newRun(
  ledger: LedgerState,
  { spec, graph, output }: Wanted,
  sources: Run["sources"],
  steps: Run["steps"],
  previous: PipelineEntry | undefined,
): Run {
  return {
    id: newRunId(),
    rebuild: Math.max(spec.rebuild, previous?.run.rebuild ?? 0),
    startFrom: spec.startFrom,
    sources,
    stages: stagesToStore(graph.stages),
    steps,
    outputId: output.id,
    checkpointsId: ledger.checkpointsId,
    // It has no dead letters yet.
    replayed: spec.replay ? { number: spec.replay } : undefined,
  };
}

export function computationOf({ generation, definition, output }: Wanted, run: Run): Computation {
  const schemaIds = definition.formats?.encoding && {
    value: output.registered?.value?.id,
    key: output.registered?.key?.id,
  };
  const requires = requirementsOf(definition, run.stages);
  return { generation, definition, run, schemaIds, requires: requires.length > 0 ? requires : undefined };
}

/** The part of an entry that follows the resource, whatever its run computes. */
export function standingOf({ owner, spec }: Wanted): Pick<PipelineEntry, "owner" | "state"> {
  return { owner, state: spec.suspend ? "suspended" : "running" };
}

/** For a run that has no side runs. */
export function entryFor(wanted: Wanted, run: Run): PipelineEntry {
  const { namespace, name, kafkaName } = wanted.output;
  return { namespace, name, kafkaName, ...standingOf(wanted), ...computationOf(wanted, run) };
}

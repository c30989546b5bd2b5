/** From a pipeline as it is wanted to what the ledger records of it. */
import { randomBytes } from "node:crypto";
import type { DerivedSpec } from "../../api/derived.ts";
import type { Problem } from "../../api/reasons.ts";
import type { LiveTopic } from "../../catalog/resolver.ts";
import type { PipelineEntry, Run } from "../../ledger/entries.ts";
import type { LedgerSession } from "../../ledger/session.ts";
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

export function entryFor(
  { owner, generation, definition, spec, output }: Wanted,
  run: PipelineEntry["run"],
): PipelineEntry {
  const { namespace, name, kafkaName } = output;
  const schemaIds = definition.formats?.encoding && {
    value: output.registered?.value?.id,
    key: output.registered?.key?.id,
  };
  const requires = requirementsOf(definition, run.stages);
  return {
    namespace,
    name,
    kafkaName,
    owner,
    generation,
    state: spec.suspend ? "suspended" : "running",
    definition,
    run,
    schemaIds,
    requires: requires.length > 0 ? requires : undefined,
  };
}

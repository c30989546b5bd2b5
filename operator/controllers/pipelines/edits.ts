import type { PipelineEntry } from "../../ledger/entries.ts";
import type { DeclaredPipeline } from "../../plan/declare-pipeline.ts";
import { areComparable, conflictBetween } from "../../plan/fingerprint.ts";
import { isStep } from "../../plan/graph.ts";
import { planDefinition } from "../../plan/planner.ts";
import { sameJson } from "../../runtime/json.ts";

/** The first part of an edit that the run's state cannot serve, if there is one. */
export function conflictWithState(
  { definition, run }: Pick<PipelineEntry, "definition" | "run">,
  edited: Pick<DeclaredPipeline, "definition" | "graph">,
): string | undefined {
  const { stages } = edited.graph;
  if (sameJson(definition, edited.definition) || !(definition.timing ?? stages.some(isStep)))
    return undefined;
  const [before, after] = [definition, edited.definition].map(({ relational }) => relational?.tables ?? []);
  if (sameJson(definition.sql, edited.definition.sql) && !sameJson(before, after))
    return "which sources are tables";
  if (run.stages !== undefined && areComparable(run.stages)) return conflictBetween(run.stages, stages);
  // Every edit in place has kept the fingerprints, so the last definition gives those that the run began with.
  const old = planDefinition(definition);
  return "error" in old ? "query" : conflictBetween(old.stages, stages);
}

import type { PipelineEntry } from "../../ledger/entries.ts";
import type { DeclaredPipeline } from "../../plan/declare-pipeline.ts";
import type { Definition } from "../../plan/definition.ts";
import { areComparable, conflictBetween } from "../../plan/fingerprint.ts";
import { isStep } from "../../plan/graph.ts";
import { planDefinition } from "../../plan/planner.ts";
import { digest, sameJson } from "../../runtime/json.ts";

/** The first part of an edit that the run's state cannot serve, if there is one. */
export function conflictWithState(
  { definition, run }: Pick<PipelineEntry, "definition" | "run">,
  edited: Pick<DeclaredPipeline, "definition" | "graph">,
): string | undefined {
  const { stages } = edited.graph;
  const ofFormats = conflictOfFormats(definition, edited.definition);
  if (ofFormats !== undefined) return ofFormats;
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

/** A topic's readers take all its records alike, and a key in another schema is another key. Only `schema` may change. */
function conflictOfFormats(
  { formats: before }: Definition,
  { formats: after }: Definition,
): string | undefined {
  const sourcesOf = (formats: typeof before): string[] =>
    Object.values(formats?.sources ?? {})
      .map(digest)
      .sort();
  if (!sameJson(sourcesOf(before), sourcesOf(after))) return "its sources' formats";
  if (!sameJson(before?.gives, after?.gives)) return "the formats that it writes";
  const hasSchema = [before, after].map((it) => it?.encoding?.schema !== undefined);
  if (hasSchema[0] !== hasSchema[1]) return "spec.topic.schema";
  return before?.encoding?.keySchema === after?.encoding?.keySchema ? undefined : "spec.topic.keySchema";
}

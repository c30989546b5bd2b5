/** Every kind of step. */
import type { Vertex } from "../../plan/graph.ts";
import type { PlannedStep } from "../../plan/steps.ts";
import { aggregate } from "./aggregate.ts";
import { asOf } from "./as-of.ts";
import { deduplicate } from "./deduplicate.ts";
import { difference } from "./difference.ts";
import { join } from "./join.ts";
import { lookup } from "./lookup.ts";
import { over } from "./over.ts";
import { result } from "./result.ts";
import { session } from "./session.ts";
import type { StepType } from "./step.ts";
import { tableJoin } from "./table-join.ts";
import { table } from "./table.ts";
import { top } from "./top.ts";
import { union } from "./union.ts";
import { window } from "./window.ts";

const STEP_TYPES: { [Plan in PlannedStep as Plan["kind"]]: StepType<Plan> } = {
  join,
  deduplicate,
  window,
  table,
  "table-join": tableJoin,
  lookup,
  "as-of": asOf,
  aggregate,
  session,
  top,
  over,
  union,
  result,
  difference,
};

export const typeOf = ({ kind }: PlannedStep): StepType<PlannedStep> => STEP_TYPES[kind];

/** The types of a run's steps. A run with a kind that this release lacks `requires` it, and never gets here. */
export function typesIn(stages: readonly Vertex[]): StepType<never>[] {
  return stages.flatMap(({ kind }) => (kind === "source" ? [] : STEP_TYPES[kind as PlannedStep["kind"]]));
}

/** Every kind of step. */
import type { Vertex } from "../../plan/graph.ts";
import type { PlannedStep } from "../../plan/steps.ts";
import { deduplicate } from "./deduplicate.ts";
import { join } from "./join.ts";
import type { StepType } from "./step.ts";
import { window } from "./window.ts";

const STEP_TYPES: { [Plan in PlannedStep as Plan["kind"]]: StepType<Plan> } = { join, deduplicate, window };

export const typeOf = ({ kind }: PlannedStep): StepType<PlannedStep> => STEP_TYPES[kind];

/** The types of a run's steps. A run with a kind that this release lacks `requires` it, and never gets here. */
export function typesIn(stages: readonly Vertex[]): StepType<never>[] {
  return stages.flatMap(({ kind }) => (kind === "source" ? [] : STEP_TYPES[kind as PlannedStep["kind"]]));
}

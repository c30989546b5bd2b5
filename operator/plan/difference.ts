/** The graph that compares a table's topic with the rows that a new run gives, for `updateStrategy: Replace`. */
import { fingerprintOf } from "./fingerprint.ts";
import type { Graph, Stage, Vertex } from "./graph.ts";

export interface PlannedDifference {
  kind: "difference";
  /** Until it is set, the step only takes note. */
  writes: boolean;
}

/** The table's topic, the staging topic, and the step. */
export const DIFFERENCE_STAGES: Vertex[] = [
  { kind: "source", inputs: [] },
  { kind: "source", inputs: [] },
  { kind: "difference", inputs: [0, 1] },
];

export function planDifference({ writes }: Pick<PlannedDifference, "writes">): Graph {
  const common = { filter: { unnests: [], tombstones: "Pass" as const }, fingerprint: fingerprintOf({}) };
  const source = (input: number): Stage => ({ kind: "source", input, fields: [], inputs: [], ...common });
  return {
    stages: [
      // What the topic has dropped is no longer among its rows.
      { ...source(0), mayLose: true } as Stage,
      source(1),
      { kind: "difference", writes, inputs: [0, 1], ...common },
    ],
    projection: {},
    width: 2,
    graceMs: undefined,
    onError: "Halt",
  };
}

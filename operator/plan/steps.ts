/** The kinds of step and, for those of a linear query, when it has one and what its state depends on. */
import type { Grouping, Query } from "../sql/query.ts";
import type {
  DeduplicateOperator,
  JoinOperator,
  Operator,
  SourceOperator,
} from "../sql/relational/relation.ts";
import type { Timing } from "./definition.ts";
import type { PlannedDifference } from "./difference.ts";

export type PlannedWindow = NonNullable<Timing["window"]> & { kind: "window"; grouping: Grouping };

type LinearStep = JoinOperator | DeduplicateOperator | PlannedWindow;
export type PlannedStep = LinearStep | PlannedDifference | Exclude<Operator, SourceOperator>;
export type StepKind = PlannedStep["kind"];

interface Planned<Step> {
  step: Step;
  /** What its state depends on, under the names by which a user knows those parts. */
  dependsOn: Record<string, unknown>;
}

type StepPlanner<Step> = (query: Query, timing: Timing) => Planned<Step> | undefined;

/** In the order that rows pass them. Released runs are numbered so: put no new kind between two that they have. */
export const STEP_PLANNERS: { [Step in LinearStep as Step["kind"]]: StepPlanner<Step> } = {
  join({ join, where, shape }, { join: bounds }) {
    if (!(join && bounds)) return undefined;
    const { keys, on } = join;
    const isInner = join.kind === "inner";
    // Dropping a right record early would turn a row that WHERE drops into a null row, or into another partner's.
    const sides: JoinOperator["sides"] = [
      { rows: [{ input: 0, source: 0 }], keys: keys[0], pushedDown: [where, isInner ? on : undefined] },
      {
        rows: [{ input: 1, source: 1 }],
        keys: keys[1],
        pushedDown: [isInner && bounds.match === "All" ? where : undefined, on],
      },
    ];
    return {
      step: { kind: "join", ...bounds, on, keepsUnmatched: !isInner, sides },
      dependsOn: { "spec.join": bounds, JOIN: shape.JOIN },
    };
  },

  deduplicate({ identity: by = [], shape }, { deduplicate }) {
    if (!deduplicate) return undefined;
    return {
      step: { kind: "deduplicate", ...deduplicate, by },
      dependsOn: { "spec.deduplicate": deduplicate, deduplicate: shape.deduplicate },
    };
  },

  window({ grouping, shape }, { window }) {
    if (!(grouping && window)) return undefined;
    return {
      step: { kind: "window", ...window, grouping },
      dependsOn: { "spec.window": window, "GROUP BY": shape["GROUP BY"], aggregates: shape.aggregates },
    };
  },
};

export const LINEAR_STEPS = Object.keys(STEP_PLANNERS) as LinearStep["kind"][];

export const STEP_KINDS: readonly StepKind[] = [
  ...LINEAR_STEPS,
  ...([
    "table",
    "table-join",
    "lookup",
    "as-of",
    "aggregate",
    "session",
    "top",
    "over",
    "union",
    "result",
    "difference",
  ] as const),
];

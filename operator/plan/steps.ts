/** The planner's part of each kind of step: when a query has one, and what its state depends on. */
import type { Expression } from "../sql/expression.ts";
import type { Grouping, Query } from "../sql/query.ts";
import type { Timing } from "./definition.ts";

export type PlannedJoin = NonNullable<Timing["join"]> & {
  kind: "join";
  on: Expression;
  /** A LEFT JOIN. */
  keepsUnmatched: boolean;
  sides: [left: JoinSide, right: JoinSide];
};

interface JoinSide {
  /** The terms that ON holds equal. They decide where records meet. */
  keys: Expression[];
  /** Conditions whose parts about this side alone can drop a record before the shuffle. */
  pushedDown: (Expression | undefined)[];
}

export type PlannedDeduplicate = NonNullable<Timing["deduplicate"]> & {
  kind: "deduplicate";
  by: Expression[];
};

export type PlannedWindow = NonNullable<Timing["window"]> & { kind: "window"; grouping: Grouping };

export type PlannedStep = PlannedJoin | PlannedDeduplicate | PlannedWindow;
export type StepKind = PlannedStep["kind"];

interface Planned<Step> {
  step: Step;
  /** What its state depends on, under the names by which a user knows those parts. */
  dependsOn: Record<string, unknown>;
}

type StepPlanner<Step> = (query: Query, timing: Timing) => Planned<Step> | undefined;

/** In the order that rows pass them. Released runs are numbered so: put no new kind between two that they have. */
export const STEP_PLANNERS: { [Step in PlannedStep as Step["kind"]]: StepPlanner<Step> } = {
  join({ join, where, shape }, { join: bounds }) {
    if (!(join && bounds)) return undefined;
    const { keys, on } = join;
    const isInner = join.kind === "inner";
    // Dropping a right record early would turn a row that WHERE drops into a null row, or into another partner's.
    const sides: PlannedJoin["sides"] = [
      { keys: keys[0], pushedDown: [where, isInner ? on : undefined] },
      { keys: keys[1], pushedDown: [isInner && bounds.match === "All" ? where : undefined, on] },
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

export const STEP_KINDS = Object.keys(STEP_PLANNERS) as StepKind[];

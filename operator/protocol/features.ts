/** What a plan may require of workers. Each tells its group which it has, and the first release has none. */
import type { Definition } from "../plan/definition.ts";
import type { Vertex } from "../plan/graph.ts";
import { STEP_KINDS } from "../plan/steps.ts";
import { FIRST_RELEASE_STEPS } from "./stages.ts";

/** A commit may fall among the rows that one record of a join gives. */
export const SPLIT_RECORDS = "split-records";

/** A shuffle may carry partials. */
export const PARTIALS = "partials";

/** It plans queries that are not linear, or that read tables. */
const RELATIONAL = "relational-queries";

/** It decodes and encodes other formats than plain JSON. */
const FORMATS = "formats";

/** It runs the side runs of `Replace` and of a replay. */
export const SIDE_RUNS = "side-runs";

export const FEATURES: readonly string[] = [
  SPLIT_RECORDS,
  PARTIALS,
  RELATIONAL,
  FORMATS,
  SIDE_RUNS,
  ...featuresFor(STEP_KINDS),
];

export function requirementsOf(
  { relational, formats }: Definition,
  stages: readonly Vertex[] = [],
): string[] {
  return [
    ...(relational ? [RELATIONAL] : []),
    ...(formats ? [FORMATS] : []),
    ...featuresFor(stages.map(({ kind }) => kind)),
  ];
}

/** Each kind of step that is newer than the first release is a feature. */
export function featuresFor(kinds: readonly string[]): string[] {
  const newer = new Set(kinds).difference(new Set(["source", ...FIRST_RELEASE_STEPS]));
  return Array.from(newer, (kind) => `${kind}-step`);
}

export function missingFeatures(requires: readonly string[] = [], offered: readonly string[] = []): string[] {
  return requires.filter((feature) => !offered.includes(feature));
}

/** Whether this release's workers have all that a plan requires. */
export const canRun = ({ requires }: { requires?: string[] }): boolean =>
  missingFeatures(requires, FEATURES).length === 0;

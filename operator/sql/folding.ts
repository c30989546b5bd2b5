/** Constants are computed with the query. One that fails refuses it, unless it stands where a record may never go. */
import { EvaluationError } from "./errors.ts";
import type { Value } from "./value.ts";

/** Of the innermost branch that is being built. */
let failures: EvaluationError[] | undefined;

/** Nothing if it fails inside a branch. It is then computed, and fails, for each record that takes the branch. */
export function fold(compute: () => Value): Value | undefined {
  try {
    return compute();
  } catch (error) {
    if (!(error instanceof EvaluationError)) throw error;
    fail(error);
    return undefined;
  }
}

export function fail(error: EvaluationError): void {
  if (failures === undefined || error.reason === "TooCostly") throw error;
  failures.push(error);
}

export interface Branch<Built> {
  built: Built;
  failure: EvaluationError | undefined;
}

export function branch<Built>(build: () => Built): Branch<Built> {
  const found: EvaluationError[] = [];
  return { built: collecting(found, build), failure: found[0] };
}

/** For a literal that is misspelt, which is a mistake wherever it stands. */
export const eagerly = <Built>(build: () => Built): Built => collecting(undefined, build);

function collecting<Built>(list: typeof failures, build: () => Built): Built {
  const outer = failures;
  failures = list;
  try {
    return build();
  } finally {
    failures = outer;
  }
}

/** CASE and COALESCE, whose failing constants count only if no record could get past them. */
import { EvaluationError } from "./errors.ts";
import { compileExpression } from "./evaluate.ts";
import type { Expression } from "./expression.ts";
import { fail, type Branch } from "./folding.ts";
import { expect, expression, keepingForm, unify } from "./operators.ts";
import { Frame } from "./row.ts";
import type { Value } from "./value.ts";

type Part = Branch<Expression>;

export function coalesce(parts: Part[]): Expression {
  const failure = parts.find((it) => it.failure)?.failure;
  if (failure && parts.find((it) => it.failure ?? constantOf(it.built) !== null)?.failure) fail(failure);
  const given = parts.map((it) => it.built);
  const { type, operands } = unify(given);
  const label = `COALESCE(${given.map((it) => it.label).join(", ")})`;
  return keepingForm(expression({ kind: "coalesce", operands }, type, label), given);
}

export function cases(arms: { when: Part; then: Part }[], otherwise: Part): Expression {
  const parts = [...arms.flatMap(({ when, then }) => [when, then]), otherwise];
  const failure = parts.find((it) => it.failure)?.failure;
  if (failure && !hasWayOut(arms, otherwise)) fail(failure);
  const given = [...arms.map(({ then }) => then.built), otherwise.built];
  const { type, operands: results } = unify(given);
  const operands = results.flatMap((result, index) => {
    const arm = arms[index];
    return arm === undefined ? [result] : [expect("boolean", arm.when.built), result];
  });
  return keepingForm(expression({ kind: "case", operands }, type, "CASE"), given);
}

function hasWayOut(arms: { when: Part; then: Part }[], otherwise: Part): boolean {
  for (const { when, then } of arms) {
    if (when.failure) return false;
    const holds = constantOf(expect("boolean", when.built));
    if (holds === true || (holds === undefined && !then.failure)) return !then.failure;
  }
  return !otherwise.failure;
}

/** Nothing if it depends on the record, or fails. */
function constantOf(given: Expression): Value | undefined {
  if (!isConstant(given)) return undefined;
  try {
    return compileExpression(given, new Frame([]))();
  } catch (error) {
    if (error instanceof EvaluationError && error.reason !== "TooCostly") return undefined;
    throw error;
  }
}

const isConstant = (it: Expression): boolean =>
  it.kind === "literal" || ("operands" in it && it.operands.every(isConstant));

/** What an aggregate takes of a row. It is found before the shuffle, so a row that fails there reaches no group. */
import { isArithmetic, isList } from "../../sql/aggregate-call.ts";
import { EvaluationError } from "../../sql/errors.ts";
import { compileCondition, compileExpression } from "../../sql/evaluate.ts";
import { toStored } from "../../sql/json/stored.ts";
import type { Aggregate } from "../../sql/query.ts";
import type { Frame } from "../../sql/row.ts";
import { Composite, describeType, isNumeric, type Value } from "../../sql/value.ts";

/** As `toStored` gives them: the value, and those that a list is ordered by. Null if the row is left out. */
export type Input = unknown[] | null;

export function compileInput(aggregate: Aggregate, frame: Frame): () => Input {
  const { name, argument, filter, order, label } = aggregate;
  const read = compileExpression(argument, frame);
  const holds = filter && compileCondition(filter, frame);
  const terms = isList(name) ? order.map(({ expression }) => compileExpression(expression, frame)) : [];
  const keepsNull = isList(name) && name !== "string_agg";
  const faultIn = checkFor(name);
  const checked = (value: Value, check: Check): unknown => {
    const fault = value === null ? undefined : check(value);
    if (fault !== undefined) throw new EvaluationError(`${label}: ${fault}`);
    return toStored(value);
  };
  return () => {
    if (holds && holds() !== true) return null;
    const value = read();
    if (value === null && !keepsNull) return null;
    return [checked(value, faultIn), ...terms.map((term) => checked(term(), hasOrder))];
  };
}

type Check = (value: NonNullable<Value>) => string | undefined;

const hasOrder: Check = (value) =>
  value instanceof Composite ? `${describeType(value)} has no order` : undefined;

function checkFor(name: Aggregate["name"]): Check {
  const needs =
    (fits: (value: Value) => boolean, verb: string, type: string): Check =>
    (value) =>
      fits(value)
        ? undefined
        : `cannot ${verb} ${describeType(value)}${typeof value === "string" || type === "text" ? `; cast it with ::${type}` : ""}`;
  if (isArithmetic(name) || name === "percentile_cont") return needs(isNumeric, "add up", "numeric");
  if (name === "string_agg") return needs((value) => typeof value === "string", "join", "text");
  if (name.startsWith("bool_")) return needs((value) => typeof value === "boolean", "combine", "boolean");
  return name === "count" || isList(name) ? () => undefined : hasOrder;
}

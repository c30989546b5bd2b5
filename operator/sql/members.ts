/** Steps into objects and arrays. */
import { EvaluationError, QueryError } from "./errors.ts";
import type { Expression } from "./expression.ts";
import { decodeValue } from "./json/decode.ts";
import { indexIn } from "./json/edit.ts";
import { toText } from "./json/encode.ts";
import { itemsOf, membersOf } from "./json/text.ts";
import { printed, trimmed } from "./numbers.ts";
import { asJson, expect, expression, keepingJsonb, strict } from "./operators.ts";
import { Composite, describeType, isNumeric, type Numeric, type Value } from "./value.ts";

/** `a.b` and `a -> 'b'`, where text names a member and a number an item. A fixed step into a field is left to the scanner. */
export function member(given: Expression, step: Expression): Expression {
  const operand = container(given);
  const label = labelOf(operand, step);
  const fixed = step.kind === "literal" ? step.value : null;
  const name = typeof fixed === "string" ? fixed : isNumeric(fixed) ? wholeIndex(fixed) : undefined;
  if (operand.kind === "field" && name !== undefined && (typeof name === "string" || name >= 0))
    return expression({ ...operand, path: [...operand.path, name] }, "any", label);
  return stepping(operand, step, (isArray, at) => (isArray ? isNumeric(at) : typeof at === "string"));
}

/** `a[step]`, where the container decides whether the step is an index or a name. */
export function subscript(operand: Expression, step: Expression): Expression {
  if (operand.type === "text[]" || operand.isArray) return arrayItem(operand, expect("numeric", step));
  const fixed = step.kind === "literal" ? step.value : undefined;
  const isPlain = typeof fixed === "string" ? Number.isNaN(indexIn(fixed)) : fixed !== undefined;
  return isPlain ? member(operand, step) : stepping(container(operand), step, () => true);
}

function container(given: Expression): Expression {
  const operand = asJson(given);
  if (operand.type === "any") return operand;
  const remedy = operand.type === "text[]" ? "take an item with [1]" : "cast it with ::jsonb first";
  throw new QueryError(`${operand.label} is ${operand.type}; ${remedy}`);
}

function labelOf({ label }: Expression, step: Expression): string {
  const name = step.kind === "literal" ? step.value : null;
  return typeof name === "string" ? `${label}.${name}` : `${label}[${step.label}]`;
}

function stepping(
  operand: Expression,
  step: Expression,
  fits: (isArray: boolean, step: Value) => boolean,
): Expression {
  const result = strict("any", labelOf(operand, step), [operand, step], (parent, at) => {
    if (!(parent instanceof Composite) || !fits(parent.isArray, at)) return null;
    const json = partOf(parent, at);
    return json === undefined ? null : decodeValue(json);
  });
  return keepingJsonb(result, [operand]);
}

function partOf({ json, isArray }: Composite, at: Value): Buffer | undefined {
  if (typeof at !== "string" && !isNumeric(at)) return undefined;
  if (!isArray) return membersOf(json).get(typeof at === "string" ? at : printed(trimmed(at)));
  const index = typeof at === "string" ? indexIn(at) : wholeIndex(at);
  return Number.isNaN(index) ? undefined : itemsOf(json).at(index);
}

function wholeIndex(number: Numeric): number {
  if (typeof number === "number") return number;
  const { units, scale } = trimmed(number);
  if (scale > 0) throw new EvaluationError("the index is not a whole number; round it with floor()");
  return Number(units);
}

/** An array of SQL's own counts from 1. */
function arrayItem(array: Expression, step: Expression): Expression {
  const type = array.type === "text[]" ? "text" : "any";
  return strict(type, labelOf(array, step), [array, step], (items, at) => {
    if (!isNumeric(at))
      throw new EvaluationError(`${describeType(at)} is not an index; cast it with ::integer`);
    const json = itemsOf((items as Composite).json)[wholeIndex(at) - 1];
    const item = json === undefined ? null : decodeValue(json);
    return item === null || type === "any" ? item : toText(item);
  });
}

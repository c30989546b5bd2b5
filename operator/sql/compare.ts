import { budget } from "./budget.ts";
import { EvaluationError } from "./errors.ts";
import { decodeValue } from "./json/decode.ts";
import { itemsOf, membersOf } from "./json/text.ts";
import { compareNumbers } from "./numbers.ts";
import { Interval } from "./time/interval.ts";
import { Bytes, Composite, describeType, Instant, isNumeric, type Value } from "./value.ts";

export type Comparison = "=" | "<>" | "<" | "<=" | ">" | ">=";

/** For each operator, whether it holds when the left side is less than, equal to and greater than the right. */
export const HOLDS: Record<Comparison, readonly [less: boolean, equal: boolean, greater: boolean]> = {
  "=": [false, true, false],
  "<>": [true, false, true],
  "<": [true, false, false],
  "<=": [true, true, false],
  ">": [false, false, true],
  ">=": [false, true, true],
};

export function isComparison(operator: string): operator is Comparison {
  return Object.hasOwn(HOLDS, operator);
}

export function compare(operator: Comparison, a: NonNullable<Value>, b: NonNullable<Value>): boolean {
  if ((operator === "=" || operator === "<>") && a instanceof Composite && b instanceof Composite) {
    return sameJson(a, b) === (operator === "=");
  }
  const sign = order(a, b);
  return HOLDS[operator][sign < 0 ? 0 : sign === 0 ? 1 : 2];
}

/** Negative if `a` comes first, and zero if the two are equal. */
export function order(a: NonNullable<Value>, b: NonNullable<Value>): number {
  const sign = orderOf(a, b);
  if (sign === undefined) throw mismatch("compare", a, b);
  return sign;
}

/** The error for two values that do not go together, with the cast that would mend it. */
export function mismatch(verb: string, a: Value, b: Value): EvaluationError {
  const other = typeof a === "string" ? b : typeof b === "string" ? a : null;
  let cast: string | undefined;
  if (isNumeric(other) || typeof other === "string") cast = "numeric";
  else if (typeof other === "boolean") cast = "boolean";
  else if (other instanceof Instant) cast = "timestamptz";
  else if (other instanceof Interval) cast = "interval";
  else if (other instanceof Bytes) cast = "bytea";
  const remedy = cast === undefined ? "" : `; cast the text with ::${cast}`;
  return new EvaluationError(`cannot ${verb} ${describeType(a)} and ${describeType(b)}${remedy}`);
}

function orderOf(a: Value, b: Value): number | undefined {
  if (typeof a === "string" && typeof b === "string") return compareText(a, b);
  if (isNumeric(a) && isNumeric(b)) return compareNumbers(a, b);
  if (typeof a === "boolean" && typeof b === "boolean") return Number(a) - Number(b);
  if (a instanceof Instant && b instanceof Instant) return a.ms - b.ms;
  if (a instanceof Interval && b instanceof Interval) return a.compare(b);
  if (a instanceof Bytes && b instanceof Bytes) return a.buffer.compare(b.buffer);
  return undefined;
}

/** By code point. JavaScript's own `<` goes by UTF-16 unit, and puts an emoji before U+FFFD. */
function compareText(a: string, b: string): number {
  let at = 0;
  while (at < a.length && a.charCodeAt(at) === b.charCodeAt(at)) at++;
  budget.spendWork(at * 2);
  return (a.codePointAt(at) ?? -1) - (b.codePointAt(at) ?? -1);
}

function sameJson(a: Value, b: Value): boolean {
  if (!(a instanceof Composite && b instanceof Composite)) return a === b || orderOf(a, b) === 0;
  if (a.isArray !== b.isArray) return false;
  const same = (json: Buffer, other: Buffer | undefined): boolean => {
    budget.spendWork(100);
    return other !== undefined && sameJson(decodeValue(json), decodeValue(other));
  };
  if (a.isArray) {
    const [left, right] = [itemsOf(a.json), itemsOf(b.json)];
    return left.length === right.length && left.every((json, at) => same(json, right[at]));
  }
  const [left, right] = [membersOf(a.json), membersOf(b.json)];
  return left.size === right.size && left.entries().every(([name, json]) => same(json, right.get(name)));
}

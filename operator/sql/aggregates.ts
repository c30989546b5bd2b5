/** What each aggregate remembers of a group, and how. */
import { compare } from "./compare.ts";
import { EvaluationError } from "./errors.ts";
import { add, divide } from "./numbers.ts";
import type { Aggregate } from "./query.ts";
import { Composite, describeType, isNumeric, type Numeric, type Value } from "./value.ts";

/** How many values it has taken, and their sum or their extreme. */
export interface Tally {
  count: number;
  value: Value;
}

/** A tally's value once it has taken one more. */
export function including({ name, label }: Aggregate, kept: Value, value: NonNullable<Value>): Value {
  try {
    return combine(name, kept, value);
  } catch (error) {
    throw error instanceof EvaluationError
      ? new EvaluationError(`${label}: ${error.message}`, error.reason)
      : error;
  }
}

function combine(name: Aggregate["name"], kept: Value, value: NonNullable<Value>): Value {
  if (name === "count") return null;
  if (name === "sum" || name === "avg") {
    if (isNumeric(value)) return kept === null ? value : add(kept as Numeric, value);
    const remedy = typeof value === "string" ? "; cast it with ::numeric" : "";
    throw new EvaluationError(`cannot add up ${describeType(value)}${remedy}`);
  }
  if (value instanceof Composite) throw new EvaluationError(`${describeType(value)} has no order`);
  return kept === null || compare(name === "min" ? "<" : ">", value, kept) ? value : kept;
}

export function resultOf({ name }: Aggregate, { count, value: kept }: Tally): Value {
  if (name === "count") return count;
  return name === "avg" && kept !== null ? divide(kept as Numeric, count) : kept;
}

/** What each aggregate remembers of a group, and how. */
import { order } from "./compare.ts";
import { EvaluationError } from "./errors.ts";
import { toText } from "./json/encode.ts";
import { add, divide } from "./numbers.ts";
import type { Aggregate } from "./query.ts";
import { Bytes, Composite, describeType, Instant, isNumeric, type Numeric, type Value } from "./value.ts";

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
  if (kept === null) return value;
  const sign = rankOf(value) - rankOf(kept) || order(value, kept);
  if (sign === 0) return isMoreExact(value, kept) ? value : kept;
  return sign < 0 === (name === "min") ? value : kept;
}

/** Types have an order too, `jsonb`'s, or else the first value to arrive would decide which others are refused. */
function rankOf(value: NonNullable<Value>): number {
  if (typeof value === "string") return 0;
  if (isNumeric(value)) return 1;
  if (typeof value === "boolean") return 2;
  return value instanceof Instant ? 3 : value instanceof Bytes ? 5 : 4;
}

/** Chooses between equal values that are written differently, such as 10.0 and 10. */
function isMoreExact(value: NonNullable<Value>, kept: NonNullable<Value>): boolean {
  if (value === kept) return false;
  const [a, b] = [toText(value), toText(kept)];
  return a.length === b.length ? a > b : a.length > b.length;
}

export function resultOf({ name }: Aggregate, { count, value: kept }: Tally): Value {
  if (name === "count") return count;
  return name === "avg" && kept !== null ? divide(kept as Numeric, count) : kept;
}

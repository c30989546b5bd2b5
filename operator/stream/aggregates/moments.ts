/** The aggregates that follow from a count and sums. They are exact, so a retraction leaves no trace. */
import { Decimal } from "../../runtime/decimal.ts";
import { squareRoot } from "../../sql/number/powers.ts";
import { divide, narrowed, toDecimal, withinLimit } from "../../sql/numbers.ts";
import type { Aggregate } from "../../sql/query.ts";
import type { Numeric, Value } from "../../sql/value.ts";

export interface Moments {
  count: number;
  /** Of booleans, the number that are true. */
  sum: Numeric;
  squares: Numeric;
  /** By scale above 0, the number of values. PostgreSQL's result has the greatest scale among those that are left. */
  scales: Record<string, number> | undefined;
}

/** Nothing here may fail, so the limit on digits is left to the result. */
function plus(a: Numeric, b: Numeric, weight: number): Numeric {
  const term = typeof b === "number" ? b * weight : NaN;
  const sum = typeof a === "number" && Number.isSafeInteger(term) ? a + term : NaN;
  if (Number.isSafeInteger(sum)) return sum;
  return narrowed(toDecimal(a).plus(weight === 1 ? toDecimal(b) : toDecimal(b).times(toDecimal(weight))));
}

function countScale(moments: Moments, scale: number, weight: number): void {
  const scales = (moments.scales ??= {});
  scales[scale] = (scales[scale] ?? 0) + weight;
  if (scales[scale] === 0) Reflect.deleteProperty(scales, scale);
}

export function changeMoments(moments: Moments, name: Aggregate["name"], value: Value, weight: number): void {
  moments.count += weight;
  if (name === "count") return;
  const number = typeof value === "boolean" ? Number(value) : (value as Numeric);
  moments.sum = plus(moments.sum, number, weight);
  if (name.startsWith("var_") || name.startsWith("stddev_"))
    moments.squares = plus(moments.squares, toDecimal(number).times(toDecimal(number)), weight);
  if (number instanceof Decimal && number.scale > 0) countScale(moments, number.scale, weight);
}

export function mergeMoments(into: Moments, { count, sum, squares, scales = {} }: Moments): void {
  into.count += count;
  into.sum = plus(into.sum, sum, 1);
  into.squares = plus(into.squares, squares, 1);
  for (const [scale, weight] of Object.entries(scales)) countScale(into, Number(scale), weight);
}

export function resultOfMoments(name: Aggregate["name"], moments: Moments): Value {
  const { count, scales = {} } = moments;
  if (name === "count") return count;
  if (count === 0) return null;
  if (name.startsWith("bool_")) return name === "bool_or" ? moments.sum !== 0 : moments.sum === count;
  // Keys that are whole numbers are listed in rising order.
  const scale = Number(Object.keys(scales).at(-1) ?? 0);
  const sum =
    typeof moments.sum === "number" ? moments.sum : narrowed(withinLimit(moments.sum.rounded(scale)));
  if (name === "sum" || name === "avg") return name === "sum" ? sum : divide(sum, count);

  const isSample = name.endsWith("_samp");
  if (isSample && count === 1) return null;
  const [n, total] = [toDecimal(count), toDecimal(sum)];
  const spread = n.times(toDecimal(moments.squares).rounded(2 * scale)).minus(total.times(total));
  if (spread.units === 0n) return 0;
  const variance = toDecimal(divide(spread, n.times(toDecimal(count - Number(isSample)))));
  return name.startsWith("var_") ? variance : squareRoot(variance, variance.scale);
}

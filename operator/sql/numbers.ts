import { Decimal, MAX_DIGITS } from "../runtime/decimal.ts";
import { EvaluationError } from "./errors.ts";
import type { Numeric } from "./value.ts";

const SMALL_INTEGER = /^-?\d{1,15}$/;
const TOO_LARGE = `a number has more than the limit of ${MAX_DIGITS} digits before or after its point`;

export function parseNumber(text: string): Numeric {
  if (SMALL_INTEGER.test(text)) return Number(text);
  const decimal = Decimal.parse(text);
  if (decimal === "malformed") throw new EvaluationError("the text is not a number");
  if (decimal === "too large") throw new EvaluationError(TOO_LARGE);
  return decimal;
}

export function toDecimal(value: Numeric): Decimal {
  return typeof value === "number" ? new Decimal(BigInt(value)) : value;
}

export function compareNumbers(a: Numeric, b: Numeric): number {
  return typeof a === "number" && typeof b === "number" ? a - b : toDecimal(a).compare(toDecimal(b));
}

export type Arithmetic = (a: Numeric, b: Numeric) => Numeric;

/** Uses the machine's arithmetic for as long as that is exact. */
function exact(
  fast: (a: number, b: number) => number,
  slow: (a: Decimal, b: Decimal) => Decimal,
): Arithmetic {
  return (a, b) => {
    const result = typeof a === "number" && typeof b === "number" ? fast(a, b) : NaN;
    return Number.isSafeInteger(result) ? result : withinLimit(slow(toDecimal(a), toDecimal(b)));
  };
}

function withinLimit(value: Decimal): Decimal {
  if (value.scale > MAX_DIGITS || value.wholeDigits > MAX_DIGITS) throw new EvaluationError(TOO_LARGE);
  return value;
}

function divisor(value: Decimal): Decimal {
  if (value.units === 0n) throw new EvaluationError("division by zero");
  return value;
}

export const add = exact(
  (a, b) => a + b,
  (a, b) => a.plus(b),
);

export const subtract = exact(
  (a, b) => a - b,
  (a, b) => a.minus(b),
);

export const multiply = exact(
  (a, b) => a * b,
  (a, b) => a.times(b),
);

export const remainder = exact(
  (a, b) => a % b,
  (a, b) => a.remainder(divisor(b)),
);

export const divideIntegers = exact(
  (a, b) => (a - (a % b)) / b,
  (a, b) => new Decimal(a.units / divisor(b).units),
);

export const divide: Arithmetic = (a, b) => withinLimit(toDecimal(a).dividedBy(divisor(toDecimal(b))));

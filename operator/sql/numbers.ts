import { abs, Decimal, MAX_DIGITS, ten } from "../runtime/decimal.ts";
import { budget } from "./budget.ts";
import { EvaluationError } from "./errors.ts";
import type { Numeric } from "./value.ts";

const SMALL_INTEGER = /^-?\d{1,15}$/;
/** Far inside the limit, and known to be without counting digits. */
const [LEAST_ORDINARY, MOST_ORDINARY] = [-(2n ** 62n), 2n ** 62n];
const SIZES = [20, 50, 100, 200, 300, 450, 600, 800, 1000, 1400, 1900].map((digits) => ({
  digits,
  least: ten(digits - 1),
}));
/** Units of work. */
const COST = { operation: 100, digit: 3, digitSquared: 0.008, parse: 250, parsedDigit: 4, zero: 40 };

export function tooManyDigits(): EvaluationError {
  return new EvaluationError(
    `a number has more than the limit of ${MAX_DIGITS} digits before or after its point`,
  );
}

export function parseNumber(text: string): Numeric {
  if (SMALL_INTEGER.test(text)) return Number(text);
  budget.spendWork(COST.parse + text.length * COST.parsedDigit);
  const decimal = Decimal.parse(text);
  if (decimal === "malformed") throw new EvaluationError("the text is not a number");
  if (decimal === "too large") throw tooManyDigits();
  // An exponent makes a long number of a short text.
  if (!isOrdinary(decimal)) budget.spendWork(Math.max(0, digitsOf(decimal) - text.length) * COST.parsedDigit);
  return decimal;
}

export const isOrdinary = ({ units }: Decimal): boolean => units < MOST_ORDINARY && units > LEAST_ORDINARY;

/** From below, and without printing the number, which is what takes the time. */
function digitsOf(value: Decimal): number {
  if (isOrdinary(value)) return 0;
  const size = abs(value.units);
  return SIZES.findLast(({ least }) => size >= least)?.digits ?? 0;
}

/** Charges for printing the number so many times. Every operation does that at least once, to count digits. */
export function spendOnDigits(value: Decimal, times = 1): void {
  const digits = Math.max(digitsOf(value), value.scale / 3);
  budget.spendWork(times * (COST.operation + digits * (COST.digit + digits * COST.digitSquared)));
}

export function printed(value: Numeric): string {
  if (typeof value !== "number") spendOnDigits(value);
  return value.toString();
}

/** Without trailing zeros. */
export function trimmed(value: Numeric): Decimal {
  const decimal = toDecimal(value);
  const result = decimal.trimmed();
  budget.spendWork((decimal.scale - result.scale) * (COST.zero + digitsOf(decimal) / 4));
  return result;
}

export function toDecimal(value: Numeric): Decimal {
  return typeof value === "number" ? new Decimal(BigInt(value)) : value;
}

export function compareNumbers(a: Numeric, b: Numeric): number {
  if (typeof a === "number" && typeof b === "number") return a - b;
  const [left, right] = [toDecimal(a), toDecimal(b)];
  budget.spendWork(COST.operation + Math.abs(left.scale - right.scale) * COST.digit);
  return left.compare(right);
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

export function withinLimit(value: Decimal): Decimal {
  spendOnDigits(value);
  if (value.scale > MAX_DIGITS || (!isOrdinary(value) && value.wholeDigits > MAX_DIGITS))
    throw tooManyDigits();
  return value;
}

/** A whole number that fits the machine's arithmetic goes back to it. */
export function narrowed(value: Decimal): Numeric {
  const number = value.scale === 0 ? Number(value.units) : NaN;
  return Number.isSafeInteger(number) ? number : value;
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

export const divide: Arithmetic = (a, b) => {
  const [left, right] = [toDecimal(a), divisor(toDecimal(b))];
  spendOnDigits(left, 3);
  spendOnDigits(right, 3);
  return withinLimit(left.dividedBy(right));
};

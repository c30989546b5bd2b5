/** Roots and powers of exact numbers, to the scale that PostgreSQL's `numeric` gives them. */
import { abs, Decimal, MAX_DIGITS, roundedQuotient, ten } from "../../runtime/decimal.ts";
import { budget } from "../budget.ts";
import { EvaluationError } from "../errors.ts";
import { spendOnDigits, tooManyDigits, trimmed, withinLimit } from "../numbers.ts";

const SIGNIFICANT_DIGITS = 16;
export const GUARD_DIGITS = 20;
/** A whole power that would have more digits before rounding goes by logarithms. */
const MAX_EXACT_DIGITS = 10_000;
export const LOG10_E = 0.434294481903252;
const ONE = new Decimal(1n);

export function squareRoot(value: Decimal, scale = scaleFor(value.weight * 2 + 1, value)): Decimal {
  if (value.units < 0n) throw new EvaluationError("a negative number has no square root");
  spendOnDigits(value, 9);
  const square = value.units * ten(2 * (scale + 1) - value.scale);
  return new Decimal(wholeRoot(square), scale + 1).rounded(scale);
}

export function power(base: Decimal, exponent: Decimal): Decimal {
  const { units: count, scale: fractionDigits } = trimmed(exponent);
  spendOnDigits(base, 5);
  const whole = fractionDigits === 0;
  if (base.units === 0n) {
    if (count < 0n) throw new EvaluationError("zero has no negative power");
    return new Decimal(count === 0n ? 1n : 0n).rounded(
      whole ? scaleFor(0, base, exponent) : SIGNIFICANT_DIGITS,
    );
  }
  if (base.units < 0n && !whole) throw new EvaluationError("a negative number has no fractional power");
  const digits = Math.max(base.scale, base.wholeDigits + base.scale);
  const exactDigits = digits * Number(abs(count));
  if (whole && exactDigits <= MAX_EXACT_DIGITS) {
    budget.spendWork(exactDigits * 5);
    return withinLimit(wholePower(base, exponent, count));
  }
  const magnitude = powerByLogarithm(new Decimal(abs(base.units), base.scale), exponent);
  return withinLimit(base.units < 0n && count % 2n !== 0n ? magnitude.negated() : magnitude);
}

/** The scale of a result near 10^`magnitude`. */
export function scaleFor(magnitude: number, ...operands: Decimal[]): number {
  const scales = operands.map((it) => it.scale);
  return Math.min(MAX_DIGITS, Math.max(SIGNIFICANT_DIGITS - Math.trunc(magnitude), ...scales));
}

/** From the first four digits in base 10,000 only, as PostgreSQL has it. The error can decide a scale. */
function log10(value: Decimal): number {
  let exponent = (value.weight - 3) * 4;
  const shift = -exponent - value.scale;
  let leading = shift < 0 ? abs(value.units) / ten(-shift) : abs(value.units) * ten(shift);
  for (; leading % 10_000n === 0n; exponent += 4) leading /= 10_000n;
  return Math.log10(Number(leading)) + exponent;
}

function wholePower(base: Decimal, exponent: Decimal, count: bigint): Decimal {
  const scale = scaleFor(Number(count) * log10(base), base, exponent);
  const [units, unit] = [base.units ** abs(count), ten(base.scale) ** abs(count)];
  const [dividend, divisor] = count < 0n ? [unit, units] : [units, unit];
  return new Decimal(roundedQuotient(dividend * ten(scale), divisor), scale);
}

function powerByLogarithm(base: Decimal, exponent: Decimal): Decimal {
  const magnitude = estimateMagnitude(base, exponent);
  if (magnitude > MAX_DIGITS + 1) throw tooManyDigits();
  if (magnitude < -MAX_DIGITS - 2) return new Decimal(0n, MAX_DIGITS);
  const scale = scaleFor(magnitude, base, exponent);
  const working =
    scale + Math.max(0, Math.ceil(magnitude)) + Math.max(0, exponent.wholeDigits) + GUARD_DIGITS;
  const one = ten(working);
  const product = (logarithm(base, one) * exponent.units) / ten(exponent.scale);
  return new Decimal(exponential(product, one), working).rounded(scale);
}

/** PostgreSQL sizes the result by a logarithm of eight digits, so its rounding decides the scale of 100 ^ 0.5. */
function estimateMagnitude(base: Decimal, exponent: Decimal): number {
  if (base.compare(ONE) === 0) return 0;
  const scale = 8 - weightOfLogarithm(base);
  const rough = new Decimal(logarithm(base, ten(scale + GUARD_DIGITS)), scale + GUARD_DIGITS).rounded(scale);
  return Number(rough.times(exponent).rounded(scale).toString()) * LOG10_E;
}

/** About the place of the first digit of the natural logarithm. */
export function weightOfLogarithm(value: Decimal): number {
  const offset = value.minus(ONE);
  if (offset.units === 0n) return 0;
  const nearOne = abs(offset.units) * 10n <= ten(offset.scale);
  return nearOne ? offset.wholeDigits - 1 : Math.trunc(Math.log10(Math.abs(log10(value) * Math.LN10)));
}

/** The natural logarithm, in fixed point where `one` stands for 1. */
export function logarithm(value: Decimal, one: bigint): bigint {
  const doublings = BigInt(Math.round(log10(value) * Math.log2(10)));
  const reduced = ((value.units * one) << -doublings) / ten(value.scale);
  return logarithmNearOne(reduced, one) + doublings * logarithmNearOne(2n * one, one);
}

/** The units of work for one term of a series in fixed point. */
function costOfTerm(one: bigint): number {
  const words = one.toString(16).length / 16;
  return 200 + words * (25 + 1.3 * words);
}

function logarithmNearOne(value: bigint, one: bigint): bigint {
  const ratio = ((value - one) * one) / (value + one);
  const square = (ratio * ratio) / one;
  let sum = 0n;
  const cost = costOfTerm(one);
  for (let term = ratio, odd = 1n; term !== 0n; term = (term * square) / one, odd += 2n) {
    budget.spendWork(cost);
    sum += term / odd;
  }
  return 2n * sum;
}

export function exponential(value: bigint, one: bigint): bigint {
  const ln2 = logarithmNearOne(2n * one, one);
  const rest = value % ln2;
  let sum = 0n;
  const cost = costOfTerm(one);
  for (let term = one, index = 1n; term !== 0n; term = (term * rest) / (one * index++)) {
    budget.spendWork(cost);
    sum += term;
  }
  return sum << (value / ln2);
}

/** Newton's method, from above. */
function wholeRoot(square: bigint): bigint {
  if (square === 0n) return 0n;
  let root = 1n << BigInt(square.toString(16).length * 2);
  for (;;) {
    const next = (root + square / root) >> 1n;
    if (next >= root) return root;
    root = next;
  }
}

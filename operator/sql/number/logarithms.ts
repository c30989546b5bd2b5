/** Logarithms and `exp`. Those of floats are worked out in whole numbers too: `Math`'s last digit varies by machine. */
import { abs, Decimal, MAX_DIGITS, roundedQuotient, ten } from "../../runtime/decimal.ts";
import { EvaluationError } from "../errors.ts";
import { printed, spendOnDigits, tooManyDigits, withinLimit } from "../numbers.ts";
import type { Numeric } from "../value.ts";
import { exactly, fromDouble, outOfRange } from "./float.ts";
import { exponential, GUARD_DIGITS, logarithm, LOG10_E, scaleFor, weightOfLogarithm } from "./powers.ts";

export const TEN = new Decimal(10n);
/** Enough for the 17 digits of a double, after the logarithm of one near 1 has lost 16. */
const FLOAT_DIGITS = 60;
/** No double is further from 1 than e to this power. */
const MAX_FLOAT_LOGARITHM = 750;

function positive(value: Decimal): Decimal {
  if (value.units <= 0n)
    throw new EvaluationError("only a number above zero has a logarithm; test for that with CASE");
  spendOnDigits(value, 5);
  return value;
}

export function naturalLogarithm(value: Decimal): Decimal {
  const scale = scaleFor(weightOfLogarithm(positive(value)), value);
  return new Decimal(logarithm(value, ten(scale + GUARD_DIGITS)), scale + GUARD_DIGITS).rounded(scale);
}

export function logarithmTo(base: Decimal, value: Decimal): Decimal {
  const [below, above] = [weightOfLogarithm(positive(base)), weightOfLogarithm(positive(value))];
  const scale = scaleFor(above - below, base, value);
  const one = ten(scale + GUARD_DIGITS + 2 * Math.max(0, -below));
  const divisor = logarithm(base, one);
  if (divisor === 0n) throw new EvaluationError("division by zero");
  return withinLimit(new Decimal(roundedQuotient(logarithm(value, one) * ten(scale), divisor), scale));
}

export function exp(value: Decimal): Decimal {
  const magnitude = Number(printed(value)) * LOG10_E;
  if (magnitude > MAX_DIGITS + 1) throw tooManyDigits();
  if (magnitude < -MAX_DIGITS - 2) return new Decimal(0n, MAX_DIGITS);
  const scale = scaleFor(magnitude, value);
  const working = scale + Math.max(0, Math.ceil(magnitude)) + GUARD_DIGITS;
  const result = exponential(value.rounded(working).units, ten(working));
  return withinLimit(new Decimal(result, working).rounded(scale));
}

export function floatLogarithm(double: number, base?: Decimal): Numeric {
  const one = ten(FLOAT_DIGITS);
  const natural = logarithm(positive(exactly(double)), one);
  return fromDouble(nearest(base ? (natural * one) / logarithm(base, one) : natural, -FLOAT_DIGITS));
}

export function floatExp(double: number): Numeric {
  return fromDouble(exponentialAsDouble(exactly(double).rounded(FLOAT_DIGITS).units), false);
}

export function floatPower(base: number, exponent: number): Numeric {
  if (base === 0 && exponent < 0) throw new EvaluationError("zero has no negative power");
  if (base < 0 && !Number.isInteger(exponent))
    throw new EvaluationError("a negative number has no fractional power");
  if (base === 0) return Number(exponent === 0);
  // A product can lie halfway between two doubles, where only the exact one rounds rightly.
  if (
    Number.isInteger(exponent) &&
    exponent >= 0 &&
    exponent <= 64 &&
    Math.abs(Math.log2(Math.abs(base))) < 64
  ) {
    const { units, scale } = exactly(base);
    spendOnDigits(new Decimal(units, scale), exponent * 4);
    return fromDouble(nearest(units ** BigInt(exponent), -scale * exponent), false);
  }
  const { units, scale } = exactly(exponent);
  const product = (logarithm(exactly(Math.abs(base)), ten(FLOAT_DIGITS)) * units) / ten(scale);
  return fromDouble((base < 0 && exponent % 2 !== 0 ? -1 : 1) * exponentialAsDouble(product), false);
}

function exponentialAsDouble(value: bigint): number {
  const one = ten(FLOAT_DIGITS);
  if (abs(value) > BigInt(MAX_FLOAT_LOGARITHM) * one) throw outOfRange();
  const ln10 = logarithm(TEN, one);
  return nearest(exponential(value % ln10, one), Number(value / ln10) - FLOAT_DIGITS);
}

const nearest = (units: bigint, exponent: number): number => Number(`${units}e${exponent}`);

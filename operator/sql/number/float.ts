/**
 * `float8`. Its value is the shortest decimal that reads back as the same double, so it compares, groups and is stored as
 * any number is. Only the expression's type says that it is a float.
 */
import { abs, Decimal, ten } from "../../runtime/decimal.ts";
import { budget } from "../budget.ts";
import { EvaluationError } from "../errors.ts";
import { narrowed, parseNumber, printed, spendOnDigits, trimmed } from "../numbers.ts";
import type { Numeric } from "../value.ts";

/** The digits that a float keeps as `numeric`, and below which it is written without an exponent. */
const DIGITS = 15;
const LITERAL = /^[+-]?(\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?$/i;

export const outOfRange = (): EvaluationError =>
  new EvaluationError("the number does not fit float8; calculate with ::numeric");

/** `mayBeZero` says whether the true result can be 0. If not, a 0 has underflowed. */
export function fromDouble(double: number, mayBeZero = true): Numeric {
  if (!Number.isFinite(double) || (double === 0 && !mayBeZero)) throw outOfRange();
  return Number.isSafeInteger(double) ? double + 0 : parseNumber(shortest(double));
}

/** JavaScript may pick digits that lie halfway to the next double, as 1e23 does. PostgreSQL never does. */
function shortest(double: number): string {
  const text = String(double);
  if (Math.abs(double) < 2 ** 53) return text;
  budget.spendWork(2000);
  const isInside = (digits: string): boolean => {
    const { units } = Decimal.parse(digits) as Decimal;
    return [2n * units - 1n, 2n * units + 1n].every((twice) => Number(`${twice * 5n}e-1`) === double);
  };
  if (isInside(text)) return text;
  return [15, 16].map((count) => double.toPrecision(count)).find(isInside) ?? double.toPrecision(17);
}

export function toDouble(value: Numeric): number {
  if (typeof value === "number") return value + 0;
  const double = Number(printed(value));
  if (!Number.isFinite(double) || (double === 0 && value.units !== 0n)) throw outOfRange();
  return double;
}

export function parseFloat8(text: string): Numeric | undefined {
  budget.spendWork(100 + text.length * 4);
  const digits = LITERAL.exec(text)?.[1];
  return digits === undefined ? undefined : fromDouble(Number(text), !/[1-9]/.test(digits));
}

/** Every digit of the double. */
export function exactly(double: number): Decimal {
  let scale = 0;
  for (; !Number.isInteger(double); scale++) double *= 2;
  const value = new Decimal(BigInt(double) * 5n ** BigInt(scale), scale);
  spendOnDigits(value);
  return value;
}

export function roundHalfEven(double: number): number {
  const rounded = Math.round(double);
  return rounded - double === 0.5 && rounded % 2 !== 0 ? rounded - 1 : rounded;
}

export function floatToInteger(value: Numeric): Numeric {
  return narrowed(exactly(roundHalfEven(toDouble(value))));
}

export function floatToNumeric(value: Numeric): Numeric {
  const exact = exactly(toDouble(value));
  const dropped = exact.wholeDigits + exact.scale - DIGITS;
  if (dropped <= 0) return value;
  const isTieToEven = abs(exact.units) % (2n * ten(dropped)) === 5n * ten(dropped - 1);
  const scale = exact.scale - dropped;
  return narrowed(trimmed(isTieToEven ? exact.truncated(scale) : exact.rounded(scale)));
}

export function printFloat(value: Numeric): string {
  const text = printed(value);
  if (typeof value === "number" && Math.abs(value) < 10 ** DIGITS) return text;
  const { units, wholeDigits } = trimmed(value);
  const exponent = wholeDigits - 1;
  if (exponent >= -4 && exponent < DIGITS) return text;
  const digits = String(abs(units)).replace(/0+$/, "");
  return (units < 0n ? "-" : "") + digits.replace(/^.(?=.)/, "$&.") + exponentText(exponent);
}

export const exponentText = (exponent: number): string =>
  `e${exponent < 0 ? "-" : "+"}${String(Math.abs(exponent)).padStart(2, "0")}`;

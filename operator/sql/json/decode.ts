/** From valid JSON text to SQL values. */
import { Decimal } from "../../runtime/decimal.ts";
import { budget } from "../budget.ts";
import { parseNumber, toDecimal } from "../numbers.ts";
import { Composite, type Numeric, type Value } from "../value.ts";
import { decodeString } from "./text.ts";
import { MINUS, OPEN_ARRAY, OPEN_OBJECT, POINT, QUOTE, ZERO } from "./tokens.ts";

/** Decimals of up to 15 digits become distinct doubles, in the same order. */
export const DOUBLE_DIGITS = 15;

const POWERS_OF_TEN = Float64Array.from({ length: DOUBLE_DIGITS + 1 }, (_, power) => Number(`1e${power}`));

/** Units of work. */
const COST = { view: 40, string: 100, byte: 0.08, largeByte: 0.35, otherByte: 0.4, shrunkByte: 2.5 };
/** V8 maps fresh memory for each string from this size on. */
const LARGE_BYTES = 128 * 1024;

/** A number that its record spells in another way than it prints, such as `1e2`. */
export class SpeltNumber extends Decimal {
  readonly spelling: string;

  constructor({ units, scale }: Decimal, spelling: string) {
    super(units, scale);
    this.spelling = spelling;
  }
}

export function decodeValue(bytes: Buffer, start = 0, end = bytes.length): Value {
  switch (bytes[start]) {
    case QUOTE:
      return decodeText(bytes, start, end);
    case OPEN_OBJECT:
    case OPEN_ARRAY:
      budget.spendWork(COST.view);
      return new Composite(bytes.subarray(start, end));
    case 0x74:
      return true;
    case 0x66:
      return false;
    case 0x6e:
      return null;
    default:
      return decodeShortNumber(bytes, start, end) ?? decodeNumber(bytes.toString("latin1", start, end));
  }
}

function decodeText(bytes: Buffer, start: number, end: number): string {
  const length = end - start - 2;
  budget.spendWork(COST.string + length * (length < LARGE_BYTES ? COST.byte : COST.largeByte));
  const text = decodeString(bytes, start, end);
  // Only ASCII without escapes is a plain copy. The more that the text has shrunk, the further it was from that.
  if (text.length < length)
    budget.spendWork(length * COST.otherByte + (length - text.length) * COST.shrunkByte);
  return text;
}

/** The usual number, read with no string made. */
export function decodeShortNumber(bytes: Buffer, start: number, end: number): Numeric | undefined {
  const negative = bytes[start] === MINUS;
  const first = negative ? start + 1 : start;
  if (end - first > DOUBLE_DIGITS) return undefined;
  let units = 0;
  let scale = 0;
  for (let at = first; at < end; at++) {
    const digit = (bytes[at] ?? 0) - ZERO;
    if (digit >>> 0 < 10) units = units * 10 + digit;
    else if (digit === POINT - ZERO) scale = end - at - 1;
    else return undefined;
  }
  if (negative && units === 0) return undefined;
  if (negative) units = -units;
  return scale === 0 ? units : new Decimal(BigInt(units), scale);
}

function decodeNumber(text: string): Numeric {
  const number = parseNumber(text);
  return /[eE]|^-[0.]+$/.test(text) ? new SpeltNumber(toDecimal(number), text) : number;
}

/** A short number as a double that compares exactly as the number does. NaN for any other text. */
export function comparableDouble(bytes: Buffer, start: number, end: number): number {
  const negative = bytes[start] === MINUS;
  const first = negative ? start + 1 : start;
  if (end - first > DOUBLE_DIGITS) return NaN;
  let units = 0;
  let scale = 0;
  for (let at = first; at < end; at++) {
    const digit = (bytes[at] ?? 0) - ZERO;
    if (digit >>> 0 < 10) units = units * 10 + digit;
    else if (digit === POINT - ZERO) scale = end - at - 1;
    else return NaN;
  }
  return (negative ? -units : units) / (POWERS_OF_TEN[scale] ?? NaN);
}

/** What the encoders take from a row. Each value is JSON text that the scanner has found valid, so a number has all its digits. */
import type { ByteWriter } from "../runtime/bytes.ts";
import { Decimal, MAX_DIGITS, ten } from "../runtime/decimal.ts";
import { budget } from "../sql/budget.ts";
import { EvaluationError } from "../sql/errors.ts";
import { decodeString, itemsOf, membersOf } from "../sql/json/text.ts";
import { BACKSLASH, OPEN_ARRAY, OPEN_OBJECT, QUOTE } from "../sql/json/tokens.ts";
import { MAX_DECODED, type Integer } from "./decoding.ts";

const MAX_NAME_LENGTH = 100;
const MAX_PATH_STEPS = 16;
/** Units of work. An error is dear for its stack trace. */
const COST = { value: 200, number: 400, digit: 30, failure: 20_000, rethrow: 4000 };

export const NULL = Buffer.from("null");

export type JsonKind = "null" | "a boolean" | "a number" | "text" | "an array" | "an object";

const KINDS: Partial<Record<number, JsonKind>> = {
  [QUOTE]: "text",
  [OPEN_ARRAY]: "an array",
  [OPEN_OBJECT]: "an object",
  0x66: "a boolean",
  0x6e: "null",
  0x74: "a boolean",
};

export const kindOf = (json: Buffer): JsonKind => KINDS[json[0] ?? 0] ?? "a number";

/** A value that its schema has no room for. The message follows the field's name, and never quotes the value. */
export class Misfit extends Error {
  readonly path: string[] = [];

  constructor(fact: string) {
    super(fact);
    budget.spendWork(COST.failure);
  }

  /** `part` is `value` or `key`. */
  toFault(part: string, field: string): EvaluationError {
    const name = this.path.length === 0 ? `the ${part}` : this.path.slice(-MAX_PATH_STEPS).join(".");
    return new EvaluationError(`${name} does not fit ${field}: ${this.message}`, "SchemaMismatch");
  }
}

/** Call in each `catch` that an error may pass on its way up. */
export const noteRethrow = (): void => budget.noteWork(COST.rethrow);

/** Names the member in any `Misfit` of the work. */
export function within(name: string, work: () => void): void {
  try {
    budget.spendWork(COST.value);
    work();
  } catch (error) {
    noteRethrow();
    if (error instanceof Misfit) error.path.unshift(name.slice(0, MAX_NAME_LENGTH).toWellFormed());
    throw error;
  }
}

export function refuseMember(name: string, fact: string): void {
  within(name, () => {
    throw new Misfit(fact);
  });
}

/** A schema's names and defaults can make a record of any size from a short row. */
export function requireRoom(out: ByteWriter, more: number): void {
  budget.spendWork(more);
  if (out.length + more > MAX_DECODED.bytes)
    throw new EvaluationError(`it encodes to more than the limit of ${MAX_DECODED.bytes} bytes`, "TooCostly");
}

export function expectKind(json: Buffer, wanted: JsonKind): Buffer {
  if (kindOf(json) === wanted) return json;
  throw new Misfit(`it is ${kindOf(json)}, where ${wanted} is needed`);
}

export const membersIn = (json: Buffer): Map<string, Buffer> => membersOf(expectKind(json, "an object"));
export const itemsIn = (json: Buffer): Buffer[] => itemsOf(expectKind(json, "an array"));
export const booleanIn = (json: Buffer): boolean => expectKind(json, "a boolean")[0] === 0x74;

export function textIn(json: Buffer): string {
  budget.spendWork(COST.value + 4 * json.length);
  return decodeString(expectKind(json, "text"), 0, json.length);
}

export function utf8Of(text: string): Buffer {
  if (!text.isWellFormed()) throw new Misfit("it has a lone surrogate, which UTF-8 cannot hold");
  return Buffer.from(text);
}

export const utf8In = (json: Buffer): Buffer =>
  expectKind(json, "text").includes(BACKSLASH) ? utf8Of(textIn(json)) : json.subarray(1, -1);

/** From base64, or from the hex in which a query writes `bytea`. */
export function bytesIn(json: Buffer): Buffer {
  const text = textIn(json);
  const [digits, encoding] = text.startsWith("\\x")
    ? [text.slice(2), "hex" as const]
    : [text, "base64" as const];
  const bytes = Buffer.from(digits, encoding);
  if (bytes.toString(encoding) !== digits) throw new Misfit("it is not base64");
  return bytes;
}

/** Call before arithmetic on a number of so many digits. */
export const spendOnDigits = (digits: number): void => budget.spendWork(COST.digit * Math.abs(digits));

export function decimalIn(json: Buffer): Decimal {
  const text = expectKind(json, "a number").toString("latin1");
  const exponent = Math.abs(Number(/e(.*)/i.exec(text)?.[1] ?? 0));
  budget.spendWork(COST.number);
  spendOnDigits(text.length + Math.min(exponent || 0, MAX_DIGITS));
  const number = Decimal.parse(text);
  if (typeof number === "string") throw new Misfit("it has too many digits");
  return number;
}

/** In units of 10^-`scale`. Nothing is rounded. */
export function unitsIn(json: Buffer, scale: number): bigint {
  const { units, scale: own } = decimalIn(json);
  spendOnDigits(scale);
  if (own <= scale) return units * ten(scale - own);
  if (units % ten(own - scale) === 0n) return units / ten(own - scale);
  if (scale === 0) throw new Misfit("it is no whole number; round it with round(…)");
  throw new Misfit(`it has more than ${scale} decimal places; round it with round(…, ${scale})`);
}

export function withinBits(value: bigint, bits: number, isSigned = true): bigint {
  if ((isSigned ? BigInt.asIntN(bits, value) : BigInt.asUintN(bits, value)) === value) return value;
  throw new Misfit(`it is out of the range of ${isSigned ? "a signed" : "an unsigned"} ${bits}-bit integer`);
}

export function floatIn(json: Buffer, bits: 32 | 64): number {
  budget.spendWork(COST.number + 4 * json.length);
  const text = json.toString("latin1");
  if (/^"(NaN|-?Infinity)"$/.test(text)) return Number(text.slice(1, -1));
  expectKind(json, "a number");
  const value = bits === 32 ? Math.fround(Number(text)) : Number(text);
  if (!Number.isFinite(value)) throw new Misfit(`it is out of the range of a ${bits}-bit float`);
  return value;
}

export function writeVarint(out: ByteWriter, value: Integer): void {
  let rest = value;
  if (typeof rest === "bigint") for (; rest >= 2n ** 31n; rest >>= 7n) out.byte(Number(rest & 127n) | 128);
  for (rest = Number(rest); rest > 127; rest >>>= 7) out.byte(rest | 128);
  out.byte(rest);
}

export const writeZigzag = (out: ByteWriter, value: bigint): void =>
  writeVarint(out, value < 0n ? -2n * value - 1n : 2n * value);

export function writeFloat(out: ByteWriter, value: number, bits: 32 | 64): void {
  out.reserve(8);
  out.length = out.bytes[bits === 32 ? "writeFloatLE" : "writeDoubleLE"](value, out.length);
}

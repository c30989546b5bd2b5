/**
 * Values as texts of one byte to a character that sort as the values do, and of which none begins with another.
 * Stored keys depend on them.
 */
import { budget } from "./budget.ts";
import { EvaluationError } from "./errors.ts";
import { toDecimal } from "./numbers.ts";
import type { SortTerm } from "./query.ts";
import { Interval } from "./time/interval.ts";
import { Bytes, describeType, Instant, isNumeric, type Value } from "./value.ts";

const EXPONENT_BIAS = 0x8000;

export function sortKeyOf(value: Value, { descending, nullsFirst }: Omit<SortTerm, "expression">): string {
  if (value === null) return nullsFirst ? "\x00" : "\xff";
  return descending ? reversed(ascending(value)) : ascending(value);
}

/** Types are in `jsonb`'s order. */
function ascending(value: NonNullable<Value>): string {
  if (typeof value === "string") return `\x01${bytesKey(Buffer.from(value))}`;
  if (isNumeric(value)) {
    const { units, scale } = typeof value === "number" ? { units: value, scale: 0 } : toDecimal(value);
    return `\x02${numberKey(units, scale)}`;
  }
  if (typeof value === "boolean") return value ? "\x03\x01" : "\x03\x00";
  if (value instanceof Instant) return `\x04${numberKey(value.ms)}`;
  if (value instanceof Interval) return `\x05${numberKey(value.span)}`;
  if (value instanceof Bytes) return `\x06${bytesKey(value.buffer)}`;
  throw new EvaluationError(`${describeType(value)} has no order`);
}

export function numberKey(units: number | bigint, scale = 0): string {
  const digits = String(units < 0 ? -units : units);
  if (digits === "0") return "\x02";
  budget.spendWork(100 + digits.length * 4);
  const exponent = digits.length - scale + EXPONENT_BIAS;
  let end = digits.length;
  while (digits[end - 1] === "0") end--;
  const size = `${String.fromCharCode(exponent >> 8, exponent & 0xff)}${digits.slice(0, end)}\x00`;
  return units < 0 ? `\x01${reversed(size)}` : `\x03${size}`;
}

export function bytesKey(bytes: Buffer): string {
  budget.noteWork(100 + bytes.length * 2);
  return `${bytes.toString("latin1").replaceAll("\x00", "\x00\xff")}\x00\x00`;
}

export function reversed(key: string): string {
  const bytes = Buffer.from(key, "latin1");
  for (let at = 0; at < bytes.length; at++) bytes[at] = ~(bytes[at] ?? 0);
  return bytes.toString("latin1");
}

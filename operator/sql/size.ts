import { budget } from "./budget.ts";
import { EvaluationError } from "./errors.ts";
import { Bytes, Composite, type Value } from "./value.ts";

/** The longest value that a function builds: UTF-16 units of text, or bytes of anything else. */
export const MAX_RESULT_LENGTH = 4 * 1024 * 1024;

/** Call with the length that a result has come to. */
export function requireRoom(length: number): void {
  if (length > MAX_RESULT_LENGTH) {
    throw new EvaluationError(`the result is longer than the limit of ${MAX_RESULT_LENGTH}`);
  }
}

/** Call before building, with the length that the result would have. */
export function makeRoom(length: number): void {
  requireRoom(length);
  budget.spendWork(Math.max(0, length) / 5);
}

/** About the bytes that a value takes, or 0 if its type is never large. */
export function lengthOf(value: Value): number {
  if (typeof value === "string") return value.length;
  if (typeof value !== "object" || value === null) return 0;
  return value instanceof Composite ? value.json.length : value instanceof Bytes ? value.buffer.length : 0;
}

export function joinWithinLimit(parts: readonly string[], separator = ""): string {
  budget.spendWork(parts.length * 10);
  const length = parts.reduce((sum, part) => sum + part.length + separator.length, -separator.length);
  if (parts.length > 1) makeRoom(length);
  else requireRoom(length);
  return parts.join(separator);
}

import { sameBytes } from "../runtime/bytes.ts";
import { budget } from "./budget.ts";
import { HOLDS, type Comparison } from "./compare.ts";
import type { Expression } from "./expression.ts";
import { comparableDouble } from "./json/decode.ts";
import { CLEAN } from "./json/scanner.ts";
import { QUOTE } from "./json/tokens.ts";
import type { Frame } from "./row.ts";
import { isNumeric } from "./value.ts";

const MAX_UNCHARGED_BYTES = 64;

/**
 * The usual comparison, a field with a literal, made on the record's bytes with no value built. Whatever
 * is unusual about a record, such as an escape or a long number, goes to `general`.
 */
export function compareInPlace(
  operator: Comparison,
  [left, right]: readonly [Expression, Expression],
  frame: Frame,
  general: () => boolean | null,
): (() => boolean | null) | undefined {
  const swapped = left.kind === "literal";
  const [field, literal] = swapped ? [right, left] : [left, right];
  if (field.kind !== "field" || literal.kind !== "literal") return undefined;

  const document = frame.row(field.input)[field.part];
  const { scanner, span } = document;
  const slot = scanner.want(field.path);
  const [before, equal, after] = HOLDS[operator];
  const [less, greater] = swapped ? [after, before] : [before, after];

  if (typeof literal.value === "string" && less === greater && literal.value.isWellFormed()) {
    const expected = Buffer.from(literal.value);
    const holds = (): boolean | null => {
      if (document.find(slot) !== CLEAN) return general();
      const start = scanner.starts[slot] ?? 0;
      if (span.bytes[start] !== QUOTE) return general();
      return sameBytes(span.bytes, start + 1, (scanner.ends[slot] ?? 0) - 1, expected) === equal;
    };
    if (expected.length <= MAX_UNCHARGED_BYTES) return holds;
    return () => {
      const result = holds();
      const length = (scanner.ends[slot] ?? 0) - (scanner.starts[slot] ?? 0) - 2;
      if (result !== null && length === expected.length) budget.noteWork(length);
      return result;
    };
  }

  if (!isNumeric(literal.value)) return undefined;
  const digits = Buffer.from(literal.value.toString());
  const limit = comparableDouble(digits, 0, digits.length);
  if (Number.isNaN(limit)) return undefined;
  return () => {
    if (document.find(slot) !== CLEAN) return general();
    const value = comparableDouble(span.bytes, scanner.starts[slot] ?? 0, scanner.ends[slot] ?? 0);
    return value < limit ? less : value > limit ? greater : value === limit ? equal : general();
  };
}

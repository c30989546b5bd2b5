import { EvaluationError } from "./errors.ts";
import { conjunctsOf, type Expression } from "./expression.ts";
import { comparableDouble } from "./json/decode.ts";
import { CLEAN } from "./json/scanner.ts";
import { QUOTE } from "./json/tokens.ts";
import type { Frame } from "./row.ts";
import { isNumeric, type Value } from "./value.ts";

const SHORT_TEXT = 6;

/** A condition is false, and cannot fail, wherever `read` gives a value that is not among `values`. */
export interface Guard {
  /** The same for guards on one row whose `read` is the same. */
  field: string;
  /** The value's own member that `read` looks at or into, unless it reads something else. */
  member: string | undefined;
  values: Set<string | number>;
  /** Nothing if the field is missing, of another type, or unusually spelt. */
  read: () => string | number | undefined;
}

/** From the first part of the condition that is `field = literal` or `field IN (literals)`. */
export function compileGuard(condition: Expression | undefined, frame: Frame): Guard | undefined {
  for (const part of conjunctsOf(condition)) {
    const choices = (part.kind === "or" ? part.operands : [part]).map((it) => guardOf(it, frame));
    const [first] = choices;
    if (first !== undefined && choices.every((it) => it?.field === first.field))
      return { ...first, values: new Set(choices.flatMap((it) => [...(it?.values ?? [])])) };
  }
  return undefined;
}

function guardOf(equality: Expression, frame: Frame): Guard | undefined {
  if (equality.kind !== "compare" || equality.operator !== "=") return undefined;
  const field = equality.operands.find((it) => it.kind === "field");
  const value = comparableOf(equality.operands.find((it) => it.kind === "literal")?.value ?? null);
  if (field === undefined || value === undefined) return undefined;

  const document = frame.row(field.input)[field.part];
  const { scanner, span } = document;
  const slot = scanner.want(field.path);
  const read = (): string | number | undefined => {
    try {
      if (document.find(slot) !== CLEAN) return undefined;
    } catch (error) {
      if (error instanceof EvaluationError) return undefined;
      throw error;
    }
    const start = scanner.starts[slot] ?? 0;
    const end = scanner.ends[slot] ?? 0;
    if (typeof value === "number") return orNothing(comparableDouble(span.bytes, start, end));
    return span.bytes[start] === QUOTE ? textIn(span.bytes, start + 1, end - 1) : undefined;
  };
  const [step] = field.path;
  const member = field.part === "value" && typeof step === "string" ? step : undefined;
  return { field: `${field.part} ${slot} ${typeof value}`, member, values: new Set([value]), read };
}

/** A short code, as most such fields hold, is quicker to spell than to hand to Node. */
function textIn(bytes: Buffer, start: number, end: number): string {
  let text = "";
  for (let at = start; at < end; at++) {
    const byte = bytes[at] ?? 0;
    if (byte > 127 || end - start > SHORT_TEXT) return bytes.toString("utf8", start, end);
    text += String.fromCharCode(byte);
  }
  return text;
}

function comparableOf(value: Value): string | number | undefined {
  if (typeof value === "string") return value;
  if (!isNumeric(value)) return undefined;
  const digits = Buffer.from(value.toString());
  return orNothing(comparableDouble(digits, 0, digits.length));
}

const orNothing = (number: number): number | undefined => (Number.isNaN(number) ? undefined : number);

import { Decimal, MAX_DIGITS } from "../runtime/decimal.ts";
import { parseInstant } from "../runtime/time.ts";
import { EvaluationError, QueryError } from "./errors.ts";
import { decodeValue } from "./json/decode.ts";
import { toText } from "./json/encode.ts";
import { JsonScanner } from "./json/scanner.ts";
import { parseNumber, toDecimal } from "./numbers.ts";
import { describeType, Instant, isNumeric, type Numeric, type SqlType, type Value } from "./value.ts";

export interface Cast {
  type: SqlType;
  apply: (value: NonNullable<Value>) => Value;
}

const WHOLE_NUMBER = /^[+-]?\d+$/;
const TRUE = /^(t|tr|tru|true|y|ye|yes|on|1)$/i;
const FALSE = /^(f|fa|fal|fals|false|n|no|of|off|0)$/i;

/** The cast to a type, by the name that PostgreSQL's parser gives it. */
export function castTo(name: string, modifiers: readonly number[]): Cast {
  if (name === "numeric") return { type: "numeric", apply: toNumeric(modifiers) };
  if (name === "varchar" && modifiers.length === 1) return { type: "text", apply: toVarchar(modifiers[0]) };
  const cast = modifiers.length === 0 ? plainCast(name) : undefined;
  if (cast !== undefined) return cast;
  if (name.startsWith("float")) throw new QueryError("floating point is not exact; cast to numeric instead");
  throw new QueryError(
    "this type is not supported; cast to text, numeric, smallint, integer, bigint, boolean, timestamptz or jsonb",
  );
}

function plainCast(name: string): Cast | undefined {
  switch (name) {
    case "text":
    case "varchar":
      return { type: "text", apply: toText };
    case "int2":
      return { type: "integer", apply: toInteger("smallint", 16) };
    case "int4":
      return { type: "integer", apply: toInteger("integer", 32) };
    case "int8":
      return { type: "integer", apply: toInteger("bigint", 64) };
    case "bool":
      return { type: "boolean", apply: toBoolean };
    case "timestamptz":
      return { type: "timestamp", apply: toInstant };
    case "json":
    case "jsonb":
      return { type: "any", apply: toJson() };
    default:
      return undefined;
  }
}

function cannotCast(value: Value, type: string): EvaluationError {
  return new EvaluationError(
    typeof value === "string"
      ? `the text is not a valid ${type}`
      : `cannot cast ${describeType(value)} to ${type}`,
  );
}

function toNumeric([precision, scale = 0]: readonly number[]): Cast["apply"] {
  if (
    precision !== undefined &&
    (precision < 1 || precision > MAX_DIGITS || scale < 0 || scale > precision)
  ) {
    throw new QueryError(`write numeric(precision, scale) with 0 <= scale <= precision <= ${MAX_DIGITS}`);
  }
  return (value) => {
    const number = typeof value === "string" ? parseNumber(value.trim()) : value;
    if (!isNumeric(number)) throw cannotCast(value, "numeric");
    if (precision === undefined) return number;
    const rounded = toDecimal(number).rounded(scale);
    if (rounded.wholeDigits <= precision - scale) return rounded;
    throw new EvaluationError(`the number does not fit numeric(${precision}, ${scale})`);
  };
}

function toInteger(name: string, bits: number): Cast["apply"] {
  return (value): Numeric => {
    let number: Value = value;
    if (typeof value === "boolean") number = Number(value);
    else if (typeof value === "string" && WHOLE_NUMBER.test(value.trim())) number = parseNumber(value.trim());
    if (!isNumeric(number)) throw cannotCast(value, name);
    const { units } = toDecimal(number).rounded(0);
    if (BigInt.asIntN(bits, units) !== units) throw new EvaluationError(`the number does not fit ${name}`);
    return Number.isSafeInteger(Number(units)) ? Number(units) : new Decimal(units);
  };
}

function toVarchar(length: number | undefined): Cast["apply"] {
  return (value) => Array.from(toText(value)).slice(0, length).join("");
}

function toBoolean(value: NonNullable<Value>): boolean {
  if (typeof value === "boolean") return value;
  if (typeof value === "number") return value !== 0;
  if (typeof value === "string" && TRUE.test(value.trim())) return true;
  if (typeof value === "string" && FALSE.test(value.trim())) return false;
  throw cannotCast(value, "boolean");
}

function toInstant(value: NonNullable<Value>): Instant {
  if (value instanceof Instant) return value;
  const ms = typeof value === "string" ? parseInstant(value.trim()) : undefined;
  if (ms === undefined) throw cannotCast(value, "timestamptz");
  return new Instant(ms);
}

/** Parses text as JSON. Anything else is JSON already. */
function toJson(): Cast["apply"] {
  const scanner = new JsonScanner();
  return (value) => {
    if (typeof value !== "string") return value;
    const json = Buffer.from(value);
    const fault = scanner.scan(json, 0, json.length);
    if (fault !== undefined) throw new EvaluationError(`the text is not JSON: ${fault}`);
    return decodeValue(json, scanner.starts[0], scanner.ends[0]);
  };
}

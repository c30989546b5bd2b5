import { Decimal, MAX_DIGITS } from "../runtime/decimal.ts";
import { parseBytes } from "./bytea.ts";
import { EvaluationError, QueryError } from "./errors.ts";
import { parseTextArray } from "./json/array-literal.ts";
import { decodeValue } from "./json/decode.ts";
import { toText } from "./json/encode.ts";
import { JsonScanner } from "./json/scanner.ts";
import { spendOnCharacters, spendOnEncoding, trim } from "./letters.ts";
import { parseNumber, spendOnDigits, toDecimal } from "./numbers.ts";
import { convertTime, parseTime } from "./time/calendar.ts";
import { Interval } from "./time/interval.ts";
import { parseInterval } from "./time/parse-interval.ts";
import {
  Bytes,
  Composite,
  describeType,
  Instant,
  isNumeric,
  type Numeric,
  type SqlType,
  type TimeKind,
  type Value,
} from "./value.ts";

export interface Cast {
  type: SqlType;
  apply: (value: NonNullable<Value>) => Value;
}

const WHOLE_NUMBER = /^[+-]?\d+$/;
const TRUE = /^(t|tr|tru|true|y|ye|yes|on|1)$/i;
const FALSE = /^(f|fa|fal|fals|false|n|no|of|off|0)$/i;
/** The unit of `interval '1' day`, by the bit that the parser gives it. */
const INTERVAL_FIELDS: Record<number, string> = {
  2: "month",
  4: "year",
  8: "day",
  1024: "hour",
  2048: "minute",
  4096: "second",
};

/** The cast to a type, by the name that PostgreSQL's parser gives it. */
export function castTo(name: string, modifiers: readonly number[]): Cast {
  if (name === "numeric") return { type: "numeric", apply: toNumeric(modifiers) };
  if (name === "varchar" && modifiers.length === 1) return { type: "text", apply: toVarchar(modifiers[0]) };
  if (name === "interval" && modifiers.length > 0) return { type: "interval", apply: toCountOf(modifiers) };
  const cast = modifiers.length === 0 ? plainCast(name) : undefined;
  if (cast !== undefined) return cast;
  if (name.startsWith("float")) throw new QueryError("floating point is not exact; cast to numeric instead");
  throw new QueryError(
    "this type is not supported; cast to text, numeric, smallint, integer, bigint, boolean, timestamptz, timestamp, date, interval, bytea, text[] or jsonb",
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
    case "timestamp":
      return { type: "timestamp", apply: (value) => toInstant(value, name) };
    case "date":
      return { type: "date", apply: (value) => toInstant(value, name) };
    case "interval":
      return { type: "interval", apply: toInterval };
    case "bytea":
      return { type: "bytea", apply: toBytes };
    case "text[]":
      return { type: "any", apply: toTextArray };
    case "json":
    case "jsonb":
      return { type: "any", apply: toJson };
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
    const number = typeof value === "string" ? parseNumber(trim(value)) : value;
    if (!isNumeric(number)) throw cannotCast(value, "numeric");
    if (precision === undefined) return number;
    const rounded = toDecimal(number).rounded(scale);
    spendOnDigits(rounded);
    if (rounded.wholeDigits <= precision - scale) return rounded;
    throw new EvaluationError(`the number does not fit numeric(${precision}, ${scale})`);
  };
}

function toInteger(name: string, bits: number): Cast["apply"] {
  return (value): Numeric => {
    let number: Value = value;
    if (typeof value === "boolean") number = Number(value);
    else if (typeof value === "string" && WHOLE_NUMBER.test(trim(value))) number = parseNumber(trim(value));
    if (!isNumeric(number)) throw cannotCast(value, name);
    const { units } = toDecimal(number).rounded(0);
    if (BigInt.asIntN(bits, units) !== units) throw new EvaluationError(`the number does not fit ${name}`);
    return Number.isSafeInteger(Number(units)) ? Number(units) : new Decimal(units);
  };
}

function toVarchar(length: number | undefined): Cast["apply"] {
  return (value) => {
    const text = toText(value);
    spendOnCharacters(text);
    return Array.from(text).slice(0, length).join("");
  };
}

function toBoolean(value: NonNullable<Value>): boolean {
  if (typeof value === "boolean") return value;
  if (typeof value === "number") return value !== 0;
  if (typeof value === "string" && TRUE.test(trim(value))) return true;
  if (typeof value === "string" && FALSE.test(trim(value))) return false;
  throw cannotCast(value, "boolean");
}

export function toInstant(value: NonNullable<Value>, kind: TimeKind): Instant {
  if (value instanceof Instant) return convertTime(value, kind);
  if (isNumeric(value)) {
    throw new EvaluationError("a number is not a time; read seconds since 1970 with to_timestamp()");
  }
  const time = typeof value === "string" ? parseTime(value, kind) : undefined;
  if (time === undefined) throw cannotCast(value, kind);
  return time;
}

function toInterval(value: NonNullable<Value>): Interval {
  const interval = typeof value === "string" ? parseInterval(value) : value;
  if (interval instanceof Interval) return interval;
  throw cannotCast(value, "interval");
}

function toCountOf([field = 0, precision]: readonly number[]): Cast["apply"] {
  const unit = INTERVAL_FIELDS[field];
  const remedy = "write the units inside the quotes, as in interval '1 day 2 hours'";
  if (unit === undefined || precision !== undefined) throw new QueryError(remedy);
  return (value) => {
    if (typeof value === "string" && WHOLE_NUMBER.test(trim(value))) return toInterval(`${value} ${unit}`);
    throw new EvaluationError(remedy);
  };
}

function toBytes(value: NonNullable<Value>): Bytes {
  if (value instanceof Bytes) return value;
  if (typeof value === "string") return new Bytes(parseBytes(value));
  throw cannotCast(value, "bytea");
}

function toTextArray(value: NonNullable<Value>): Composite {
  if (value instanceof Composite && value.isArray) return value;
  if (typeof value === "string") return parseTextArray(value);
  throw cannotCast(value, "text[]");
}

const scanner = new JsonScanner();

/** Parses text as JSON. Anything else is JSON already. */
export function toJson(value: NonNullable<Value>): Value {
  if (typeof value !== "string") return value;
  spendOnEncoding(value, 2);
  const json = Buffer.from(value);
  const fault = scanner.scan(json, 0, json.length);
  if (fault !== undefined) throw new EvaluationError(`the text is not JSON: ${fault}`);
  return decodeValue(json, scanner.starts[0], scanner.ends[0]);
}

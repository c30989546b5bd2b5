import { Decimal, MAX_DIGITS } from "../runtime/decimal.ts";
import { FROM_SECONDS, TIMES_A_UNIT } from "./advice.ts";
import { budget } from "./budget.ts";
import { parseBytes } from "./bytea.ts";
import { EvaluationError, QueryError } from "./errors.ts";
import { parseTextArray, printTextArray } from "./json/array-literal.ts";
import { decodeValue } from "./json/decode.ts";
import { toText } from "./json/encode.ts";
import { JsonScanner } from "./json/scanner.ts";
import { sliceCharacters, spendOnCharacters, spendOnEncoding, trim } from "./letters.ts";
import {
  floatToInteger,
  floatToNumeric,
  fromDouble,
  parseFloat8,
  printFloat,
  toDouble,
} from "./number/float.ts";
import { parseNumber, spendOnDigits, toDecimal } from "./numbers.ts";
import { convertTime } from "./time/calendar.ts";
import { Interval } from "./time/interval.ts";
import { parseInterval } from "./time/parse-interval.ts";
import { parseTime } from "./time/spellings.ts";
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
  /** For a cast that cuts text short. */
  fitsWhole?: (text: string) => boolean;
}

const WHOLE_NUMBER = /^[+-]?\d+$/;
const RADIX = /^([+-]?)(0x(?:_?[\da-f])+|0o(?:_?[0-7])+|0b(?:_?[01])+)$/i;
const UUID = /^(?:(?:[\da-f]{4}-?){7}[\da-f]{4}|\{(?:[\da-f]{4}-?){7}[\da-f]{4}\})$/i;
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

const integer = (name: string, bits: number): Cast => ({ type: "integer", apply: toInteger(name, bits) });
const time = (kind: TimeKind): Cast => ({
  type: kind === "date" ? kind : "timestamp",
  apply: (value) => toInstant(value, kind),
});

/** By the name that PostgreSQL's parser gives the type. */
export const CASTS = new Map<string, (modifiers: readonly number[]) => Cast | undefined>([
  ["text", plain({ type: "text", apply: toText })],
  ["varchar", ([length, extra]) => (extra === undefined ? varchar(length) : undefined)],
  ["numeric", (modifiers) => ({ type: "numeric", apply: toNumeric(modifiers) })],
  ["int2", plain(integer("smallint", 16))],
  ["int4", plain(integer("integer", 32))],
  ["int8", plain(integer("bigint", 64))],
  ["float8", plain({ type: "float8", apply: toFloat })],
  ["bool", plain({ type: "boolean", apply: toBoolean })],
  ["timestamptz", plain(time("timestamptz"))],
  ["timestamp", plain(time("timestamp"))],
  ["date", plain(time("date"))],
  ["interval", (fields) => ({ type: "interval", apply: fields.length > 0 ? toCountOf(fields) : toInterval })],
  ["bytea", plain({ type: "bytea", apply: toBytes })],
  ["uuid", plain({ type: "uuid", apply: toUuid })],
  ["text[]", plain({ type: "any", apply: toTextArray })],
  ["json", plain({ type: "any", apply: toJson })],
  ["jsonb", plain({ type: "any", apply: toJson })],
]);

function plain(cast: Cast): (modifiers: readonly number[]) => Cast | undefined {
  return (modifiers) => (modifiers.length === 0 ? cast : undefined);
}

const OTHER_NAMES = new Map(
  Object.entries({
    ...{
      smallint: "int2",
      int: "int4",
      integer: "int4",
      bigint: "int8",
      decimal: "numeric",
      boolean: "bool",
    },
    ...{ float: "float8", "double precision": "float8", "character varying": "varchar" },
    ...{ "timestamp with time zone": "timestamptz", "timestamp without time zone": "timestamp" },
  }),
);

export function castTo(name: string, modifiers: readonly number[]): Cast {
  const cast = CASTS.get(name)?.(modifiers);
  if (cast !== undefined) return cast;
  if (/^(float4|real|double)$/.test(name))
    throw new QueryError("the only float is float8; cast to that, or to numeric");
  throw new QueryError(
    "this type is not supported; cast to text, numeric, smallint, integer, bigint, float8, boolean, timestamptz, timestamp, date, interval, bytea, uuid, text[] or jsonb",
  );
}

/** The cast to a type as a user spells it, such as `double precision` or `numeric(5, 2)`. */
export function castNamed(spelling: string): Cast {
  const words = spelling.trim().toLowerCase().replace(/\s+/g, " ");
  const [, name = "", sizes] = /^([^(]*?) ?(?:\(( ?\d+ ?(?:, ?\d+ ?)?)\))?$/.exec(words) ?? [];
  const modifiers = sizes?.split(",").map(Number) ?? [];
  return castTo(name === "interval" && sizes ? "" : (OTHER_NAMES.get(name) ?? name), modifiers);
}

/** What comes before a cast from a type that its values do not show. */
export const CONVERSIONS: Partial<Record<SqlType, Partial<Record<SqlType, Cast["apply"]>>>> = {
  float8: {
    text: (value) => printFloat(value as Numeric),
    numeric: (value) => floatToNumeric(value as Numeric),
    integer: (value) => floatToInteger(value as Numeric),
  },
  uuid: { bytea: (value) => new Bytes(Buffer.from((value as string).replaceAll("-", ""), "hex")) },
  "text[]": { text: (value) => printTextArray(value as Composite) },
};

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
    const number = typeof value === "string" ? parseNumber(plainDigits(value)) : value;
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
    else if (typeof value === "string") {
      const digits = plainDigits(value);
      if (WHOLE_NUMBER.test(digits)) number = parseNumber(digits);
    }
    if (!isNumeric(number)) throw cannotCast(value, name);
    const { units } = toDecimal(number).rounded(0);
    if (BigInt.asIntN(bits, units) !== units) throw new EvaluationError(`the number does not fit ${name}`);
    return Number.isSafeInteger(Number(units)) ? Number(units) : new Decimal(units);
  };
}

function varchar(length: number | undefined): Cast {
  if (length === undefined) return { type: "text", apply: toText };
  const apply = (value: NonNullable<Value>): string => {
    const text = toText(value);
    spendOnCharacters(text);
    return Array.from(text).slice(0, length).join("");
  };
  return { type: "text", apply, fitsWhole: (text) => !/[^ ]/.test(sliceCharacters(text, length)) };
}

function toFloat(value: NonNullable<Value>): Numeric {
  if (isNumeric(value)) return fromDouble(toDouble(value));
  const float = typeof value === "string" ? parseFloat8(trim(value)) : undefined;
  if (float === undefined) throw cannotCast(value, "float8");
  return float;
}

function toUuid(value: NonNullable<Value>): string {
  budget.spendWork(400);
  const text = value instanceof Bytes && value.buffer.length === 16 ? value.buffer.toString("hex") : value;
  if (typeof text !== "string" || !UUID.test(text)) throw cannotCast(value, "uuid");
  const digits = text.replace(/[{}-]/g, "").toLowerCase();
  return digits.replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}

/** PostgreSQL reads `1_000` and `0x1F` too. */
function plainDigits(given: string): string {
  const text = trim(given);
  if (text.length > MAX_DIGITS || !/[_xob]/i.test(text)) return text;
  budget.spendWork(300 + text.length * 20);
  const [, sign = "", digits] = RADIX.exec(text) ?? [];
  if (digits !== undefined) return sign + BigInt(digits.replaceAll("_", "")).toString();
  return text.replace(/(?<=\d)_(?=\d)/g, "");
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
    throw new EvaluationError(`a number is not a time; ${FROM_SECONDS}`);
  }
  const instant = typeof value === "string" ? parseTime(value, kind) : undefined;
  if (instant === undefined) throw cannotCast(value, kind);
  return instant;
}

function toInterval(value: NonNullable<Value>): Interval {
  const interval = typeof value === "string" ? parseInterval(value) : value;
  if (interval instanceof Interval) return interval;
  if (isNumeric(value)) throw new EvaluationError(`a number is not an interval; ${TIMES_A_UNIT}`);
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

/** What an argument may be: before any record is seen, and then as a value. */
import { rememberLast } from "../budget.ts";
import { castTo, toInstant, toJson } from "../casts.ts";
import { EvaluationError } from "../errors.ts";
import type { Expression } from "../expression.ts";
import { parseTextArray, textsOf } from "../json/array-literal.ts";
import { toDouble } from "../number/float.ts";
import { narrowed, trimmed } from "../numbers.ts";
import { asText } from "../operators.ts";
import { Interval } from "../time/interval.ts";
import { looksLikeTime } from "../time/spellings.ts";
import {
  Bytes,
  Composite,
  describeType,
  Instant,
  isNumeric,
  type Numeric,
  type SqlType,
  type Value,
} from "../value.ts";

type Present = NonNullable<Value>;

export interface Parameter<Read = unknown> {
  /** The type, as a message names it. */
  type: string;
  fits: (operand: Expression) => boolean;
  /** Chooses among definitions, when the operands' types did not. */
  accepts: (value: Present) => boolean;
  read: (value: Present) => Read;
  /** For a literal, which is read once, with the query. Without this, `read` does it. */
  readLiteral?: (value: Present) => unknown;
  /** What a quoted literal means here. Without this it is text. */
  parse?: (text: string) => Value;
  optional?: true;
  /** It takes all the remaining arguments. */
  many?: true;
  /** NULL here does not make the result NULL. */
  nullable?: true;
}

export function optional<Read>(parameter: Parameter<Read>): Parameter<Read | undefined> {
  return { ...parameter, optional: true };
}

export function nullable<Read>(parameter: Parameter<Read>): Parameter<Read | null> {
  return {
    ...parameter,
    nullable: true,
    read: (value: Value) => (value === null ? null : parameter.read(value)),
  };
}

/** The last parameter, which `apply` gets as a list. */
export function many<Read>(parameter: Parameter<Read>): Parameter<Read[]> {
  return { ...(parameter as Parameter<never>), many: true };
}

const typed =
  (...types: SqlType[]) =>
  (operand: Expression): boolean =>
    operand.type === "any" || types.includes(operand.type);

/** For a type that JSON lacks, which a field therefore never has. */
const computed =
  (type: SqlType) =>
  (operand: Expression): boolean =>
    operand.kind !== "field" && typed(type)(operand);

function parameter<Read extends Present>(
  type: string,
  cast: string,
  fits: Parameter["fits"],
  accepts: (value: Present) => value is Read,
): Parameter<Read> {
  const read = (value: Present): Read => {
    if (accepts(value)) return value;
    const remedy = typeof value === "string" ? `; cast it with ::${cast}` : "";
    throw new EvaluationError(`${describeType(value)} is not ${type}${remedy}`);
  };
  return { type, fits, accepts, read, parse: castTo(cast, []).apply };
}

export const ANY: Parameter<Present> = {
  type: "anything",
  fits: () => true,
  accepts: () => true,
  read: (it) => it,
};

export const TEXT: Parameter<string> = {
  type: "text",
  fits: typed("text"),
  accepts: (value) => typeof value === "string",
  read: asText,
};

/** Text that has a meaning of its own. A literal is read once, with the query; of a field the last is kept. */
export function textAs<Read>(read: (text: string) => Read): Parameter<Read> {
  const readAgain = rememberLast(read);
  return { ...TEXT, read: (value) => readAgain(asText(value)), readLiteral: (value) => read(asText(value)) };
}

export const NUMBER = parameter("a number", "numeric", typed("integer", "numeric"), isNumeric);

/** Where PostgreSQL takes a float, and the result does not depend on which it is. */
export const REAL: Parameter<Numeric> = { ...NUMBER, fits: typed("integer", "numeric", "float8") };

export const FLOAT: Parameter<number> = { ...REAL, read: (value) => toDouble(NUMBER.read(value)) };

export const BOOLEAN = parameter(
  "a boolean",
  "bool",
  typed("boolean"),
  (value) => typeof value === "boolean",
);

export const INTEGER: Parameter<number> = {
  ...NUMBER,
  type: "a whole number",
  read: (value) => {
    const given = NUMBER.read(value);
    const number = typeof given === "number" ? given : narrowed(trimmed(given));
    if (typeof number === "number" && Math.abs(number) < 2 ** 31) return number;
    throw new EvaluationError("the number is not whole, or does not fit integer");
  },
};

/** JSON has no times, so where only a time can stand a field's text is read as one. */
export const TIME: Parameter<Instant> = {
  type: "a time",
  fits: typed("timestamp", "date"),
  accepts: (value) => value instanceof Instant || (typeof value === "string" && looksLikeTime(value)),
  read: (value) => (value instanceof Instant ? value : toInstant(value, "timestamptz")),
  parse: (text) => toInstant(text, "timestamptz"),
};

export const DATE = parameter(
  "a date",
  "date",
  computed("date"),
  (value): value is Instant => value instanceof Instant && value.kind === "date",
);

export const INTERVAL = parameter(
  "an interval",
  "interval",
  computed("interval"),
  (value) => value instanceof Interval,
);

export const BYTES = parameter("bytea", "bytea", computed("bytea"), (value) => value instanceof Bytes);

export const JSONB: Parameter<Present> = {
  ...ANY,
  type: "jsonb",
  fits: (it) => it.kind === "text" || it.type === "any",
  parse: toJson,
};

export const CONTAINER: Parameter<Composite> = {
  ...parameter("an object or array", "jsonb", JSONB.fits, (value) => value instanceof Composite),
  type: JSONB.type,
};

export const ARRAY: Parameter<Composite> = {
  ...parameter(
    "an array",
    "jsonb",
    JSONB.fits,
    (value): value is Composite => value instanceof Composite && value.isArray,
  ),
  type: JSONB.type,
};

export const ITEMS: Parameter<Composite> = {
  ...ARRAY,
  type: "text[]",
  fits: typed("text[]"),
  parse: parseTextArray,
};

export const TEXTS: Parameter<(string | null)[]> = { ...ITEMS, read: (value) => textsOf(ARRAY.read(value)) };

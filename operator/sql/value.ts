import { Decimal } from "../runtime/decimal.ts";
import { formatInstant } from "../runtime/time.ts";
import { OPEN_ARRAY } from "./json/tokens.ts";
import { Interval } from "./time/interval.ts";

/** An exact number. A `number` is always a safe integer. */
export type Numeric = number | Decimal;

/** A JSON object or array, still as text. It may point into a record, and is then valid only for that record. */
export class Composite {
  readonly json: Buffer;

  constructor(json: Buffer) {
    this.json = json;
  }

  get isArray(): boolean {
    return this.json[0] === OPEN_ARRAY;
  }
}

export type TimeKind = "timestamptz" | "timestamp" | "date";

/** A time. A `timestamp` has no zone and a `date` no hour; both count their milliseconds as if in UTC. */
export class Instant {
  readonly ms: number;
  readonly kind: TimeKind;

  constructor(ms: number, kind: TimeKind = "timestamptz") {
    this.ms = ms;
    this.kind = kind;
  }

  toString(): string {
    const text = formatInstant(this.ms);
    return this.kind === "timestamptz" ? text : text.slice(0, this.kind === "date" ? 10 : -1);
  }
}

/** PostgreSQL's `bytea`. It never points into a record. */
export class Bytes {
  readonly buffer: Buffer;

  constructor(buffer: Buffer) {
    this.buffer = buffer;
  }

  toString(): string {
    return `\\x${this.buffer.toString("hex")}`;
  }
}

/** SQL's NULL, JSON's null and a missing field are all `null`. */
export type Value = null | boolean | string | Numeric | Instant | Interval | Bytes | Composite;

/** What is known of an expression before any record is seen. A field is `any`. */
export type SqlType =
  | "any"
  | "boolean"
  | "integer"
  | "numeric"
  | "text"
  | "timestamp"
  | "date"
  | "interval"
  | "bytea"
  // No value shows these: a float is a number, a uuid its text in lower case, and a text[] a JSON array.
  | "float8"
  | "uuid"
  | "text[]";

export function isNumeric(value: Value): value is Numeric {
  return typeof value === "number" || value instanceof Decimal;
}

/** The type of a value, as a message names it. */
export function describeType(value: Value): string {
  if (value === null) return "null";
  if (typeof value === "string") return "text";
  if (typeof value === "boolean") return "a boolean";
  if (value instanceof Instant) return value.kind === "date" ? "a date" : "a timestamp";
  if (value instanceof Interval) return "an interval";
  if (value instanceof Bytes) return "bytea";
  if (value instanceof Composite) return value.isArray ? "an array" : "an object";
  return "a number";
}

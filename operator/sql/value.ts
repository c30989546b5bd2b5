import { Decimal } from "../runtime/decimal.ts";
import { OPEN_ARRAY } from "./json/tokens.ts";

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

export class Instant {
  readonly ms: number;

  constructor(ms: number) {
    this.ms = ms;
  }

  toString(): string {
    return new Date(this.ms).toISOString();
  }
}

/** SQL's NULL, JSON's null and a missing field are all `null`. */
export type Value = null | boolean | string | Numeric | Instant | Composite;

/** What is known of an expression before any record is seen. A field is `any`. */
export type SqlType = "any" | "boolean" | "integer" | "numeric" | "text" | "timestamp";

export function isNumeric(value: Value): value is Numeric {
  return typeof value === "number" || value instanceof Decimal;
}

/** The type of a value, as a message names it. */
export function describeType(value: Value): string {
  if (value === null) return "null";
  if (typeof value === "string") return "text";
  if (typeof value === "boolean") return "a boolean";
  if (value instanceof Instant) return "a timestamp";
  if (value instanceof Composite) return value.isArray ? "an array" : "an object";
  return "a number";
}

/**
 * Values as state stores them. This is a stored format: a tag never changes its meaning. Null, booleans and
 * safe integers are themselves, and anything else is a string whose first letter says what follows.
 */
import { Decimal } from "../../runtime/decimal.ts";
import { Interval } from "../time/interval.ts";
import { Bytes, Composite, Instant, type Value } from "../value.ts";
import { decodeShortNumber } from "./decode.ts";
import { QUOTE } from "./tokens.ts";

const DECIMAL_TAG = "d".charCodeAt(0);
const TIME_TAGS = { timestamptz: "t", timestamp: "l", date: "c" };

export function toStored(value: Value): unknown {
  if (typeof value === "string") return `s${value}`;
  if (value === null || typeof value !== "object") return value;
  if (value instanceof Decimal) return `d${value.toString()}`;
  if (value instanceof Instant) return `${TIME_TAGS[value.kind]}${value.ms}`;
  if (value instanceof Interval) return `i${value.months},${value.days},${value.ms}`;
  if (value instanceof Bytes) return `b${value.buffer.toString("base64")}`;
  return `j${value.json.toString()}`;
}

export function fromStored(data: unknown): Value {
  if (data === null || typeof data === "boolean" || typeof data === "number") return data;
  const value = typeof data === "string" ? fromTagged(data.charAt(0), data.slice(1)) : undefined;
  if (value === undefined) throw new TypeError("A stored value is in no known format.");
  return value;
}

/** `fromStored`, of JSON text. The usual number makes no string. */
export function decodeStored(bytes: Buffer, start: number, end: number): Value {
  const isDecimal = bytes[start] === QUOTE && bytes[start + 1] === DECIMAL_TAG;
  return (
    (isDecimal ? decodeShortNumber(bytes, start + 2, end - 1) : decodeShortNumber(bytes, start, end)) ??
    fromStored(JSON.parse(bytes.toString("utf8", start, end)))
  );
}

function fromTagged(tag: string, text: string): Value | undefined {
  switch (tag) {
    case "s":
      return text;
    case "d": {
      const point = text.indexOf(".");
      return new Decimal(BigInt(text.replace(".", "")), point < 0 ? 0 : text.length - point - 1);
    }
    case "t":
      return new Instant(Number(text));
    case "l":
      return new Instant(Number(text), "timestamp");
    case "c":
      return new Instant(Number(text), "date");
    case "i": {
      const [months = 0, days = 0, ms = 0] = text.split(",").map(Number);
      return new Interval(months, days, ms);
    }
    case "b":
      return new Bytes(Buffer.from(text, "base64"));
    case "j":
      return new Composite(Buffer.from(text));
    default:
      return undefined;
  }
}

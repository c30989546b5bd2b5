import { Decimal } from "../../runtime/decimal.ts";
import { printed, trimmed } from "../numbers.ts";
import { Interval } from "../time/interval.ts";
import { Composite, Instant, type Value } from "../value.ts";
import { decodeValue } from "./decode.ts";
import { quoted, toText } from "./encode.ts";
import { itemsOf, membersOf } from "./text.ts";

/** JSON that is the same text for equal values, however they were spelt. Stored keys depend on it. */
export function canonicalJson(value: Value): string {
  if (value instanceof Decimal) return printed(trimmed(value));
  if (value instanceof Composite) return canonicalComposite(value);
  if (value === null || typeof value === "number" || typeof value === "boolean") return JSON.stringify(value);
  return quoted(toText(value));
}

/** The same, also for values that are equal and yet written differently, such as a date and its midnight. */
export function identityOf(value: Value): string {
  if (value instanceof Instant) return toText(new Instant(value.ms));
  return value instanceof Interval ? `${value.span}ms` : canonicalJson(value);
}

function canonicalComposite({ json, isArray }: Composite): string {
  const nested = (part: Buffer): string => canonicalJson(decodeValue(part));
  if (isArray) return `[${itemsOf(json).map(nested).join(",")}]`;
  const members = [...membersOf(json)].sort(([a], [b]) => (a < b ? -1 : 1));
  return `{${members.map(([name, part]) => `${quoted(name)}:${nested(part)}`).join(",")}}`;
}

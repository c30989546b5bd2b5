/** From SQL values to JSON text. */
import { ByteWriter } from "../../runtime/bytes.ts";
import { Decimal } from "../../runtime/decimal.ts";
import { budget } from "../budget.ts";
import { spendOnEncoding } from "../letters.ts";
import { printed } from "../numbers.ts";
import { Bytes, Composite, isNumeric, type Value } from "../value.ts";
import { decodeValue } from "./decode.ts";
import { copyCompact, itemsOf, membersOf } from "./text.ts";

export function writeJson(out: ByteWriter, value: Value): void {
  if (value instanceof Composite) copyCompact(out, value.json);
  else if (typeof value === "string") out.text(quoted(value));
  else if (value === null) out.text("null");
  else if (typeof value === "boolean" || isNumeric(value)) out.text(toText(value));
  else out.text(quoted(toText(value)));
}

/** The text as a JSON string. */
export function quoted(text: string): string {
  spendOnEncoding(text, 1);
  const json = JSON.stringify(text);
  budget.spendWork(60 + (json.length - text.length) * 2);
  return json;
}

/** The value as text: a string is itself, and an object or array is its JSON. */
export function toText(value: NonNullable<Value>): string {
  if (typeof value !== "object") return String(value);
  if (value instanceof Decimal) return printed(value);
  if (!(value instanceof Composite)) {
    budget.spendWork(value instanceof Bytes ? value.buffer.length : 600);
    return String(value);
  }
  const out = new ByteWriter(value.json.length);
  copyCompact(out, value.json);
  return out.view().toString();
}

/** As `concat` and `format` write a value: a boolean is `t` or `f`. */
export function toOutputText(value: NonNullable<Value>): string {
  return typeof value === "boolean" ? (value ? "t" : "f") : toText(value);
}

/** Like `toText`, but the same however the input spelt its escapes and exponents, so that equal keys meet. */
export function toKeyText(value: NonNullable<Value>): string {
  return value instanceof Composite ? respell(value) : toText(value);
}

function respell(value: Value): string {
  if (value === null) return "null";
  if (!(value instanceof Composite)) return typeof value === "string" ? quoted(value) : toText(value);
  const nested = (json: Buffer): string => respell(decodeValue(json));
  if (value.isArray) return `[${itemsOf(value.json).map(nested).join(",")}]`;
  const members = [...membersOf(value.json)].map(([name, json]) => `${quoted(name)}:${nested(json)}`);
  return `{${members.join(",")}}`;
}

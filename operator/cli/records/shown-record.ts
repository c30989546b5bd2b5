/** Records from Kafka, which may hold any bytes, as text and as JSON. */
import { isUtf8 } from "node:buffer";
import { decodeHeaders, type Header, type RecordContent } from "../../runtime/record.ts";
import { MAX_INSTANT_MS } from "../../runtime/time.ts";
import { QUOTE } from "../../sql/json/tokens.ts";
import { oneLine } from "../terminal.ts";
import { compactJson } from "./json-entries.ts";
import type { Decoded } from "./viewer.ts";

export function showTime(ms: number): string {
  return ms < 0 ? "-" : ms > MAX_INSTANT_MS ? String(ms) : new Date(ms).toISOString();
}

export function showBytes(bytes: Buffer | null): string {
  if (bytes === null) return "null";
  if (!isUtf8(bytes)) return `base64:${bytes.toString("base64")}`;
  return bytes.length === 0 ? '""' : (compactJson(bytes) ?? oneLine(bytes.toString()));
}

/** A string has no quotes, as in any other key. */
export function shownKey({ key }: RecordContent, decoded: Decoded): Buffer | null {
  return decoded.key?.[0] === QUOTE
    ? Buffer.from(JSON.parse(decoded.key.toString()) as string)
    : (decoded.key ?? key.view());
}

export function showHeaders(headers: Header[]): string {
  return headers.map(([name, value]) => `${showBytes(name)}=${showBytes(value)}`).join(",");
}

/** One line that loses nothing but JSON's white space, and that `preview --records` reads. */
export function recordJson(record: RecordContent, extra: object, decoded: Decoded = {}): string {
  const textOf = (bytes: Buffer | null): string | null | { base64: string } =>
    bytes && (isUtf8(bytes) ? bytes.toString() : { base64: bytes.toString("base64") });
  const headers = decodeHeaders(record.headers).map((header) => header.map(textOf));
  const [keyBase64, valueBase64] = (["key", "value"] as const).map(
    (part) => decoded[part] && record[part].view()?.toString("base64"),
  );
  const key = textOf(shownKey(record, decoded));
  const head = JSON.stringify({ ...extra, key, keyBase64, time: record.timestamp, headers, valueBase64 });
  return `${head.slice(0, -1)},${valueMember(decoded.value ?? record.value.view())}}`;
}

function valueMember(bytes: Buffer | null): string {
  if (bytes === null) return '"value":null';
  if (!isUtf8(bytes)) return `"valueBase64":"${bytes.toString("base64")}"`;
  const json = compactJson(bytes);
  // As a value, JSON's null would pass for a tombstone.
  return json === undefined || json === "null"
    ? `"valueText":${JSON.stringify(bytes.toString())}`
    : `"value":${json}`;
}

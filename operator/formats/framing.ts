/** How a record names its schema: by a zero and an id before its bytes, or by a one and a GUID in a header. */
import type { Part } from "../api/formats.ts";
import type { Span } from "../runtime/bytes.ts";
import { decodeHeaders, encodeHeaders } from "../runtime/record.ts";
import { UUID } from "./logical-types.ts";

export const PREFIX_BYTES = 5;
const GUID_BYTES = 16;
const HEADERS = { key: Buffer.from("__key_schema_id"), value: Buffer.from("__value_schema_id") };

export type SchemaId = number | string;

export const describeId = (id: SchemaId): string => `${typeof id === "number" ? "id" : "GUID"} ${id}`;

export const hasPrefix = ({ bytes, start, length }: Span): boolean =>
  length >= PREFIX_BYTES && bytes[start] === 0;

/** The id in the prefix that starts there. `readUInt32BE` spends longer on its checks. */
export function idAt(bytes: Buffer, start: number): number {
  let id = 0;
  for (let at = start + 1; at < start + PREFIX_BYTES; at++) id = (id << 8) | (bytes[at] ?? 0);
  return id >>> 0;
}

/** `rest` says which message a Protobuf record is. */
export function idInHeaders(headers: Span, part: Part): { id: SchemaId; rest: Buffer } | undefined {
  if (headers.length <= HEADERS[part].length) return undefined;
  const given = decodeHeaders(headers).findLast(([name]) => name.equals(HEADERS[part]))?.[1];
  if (given?.[0] === 0 && given.length >= PREFIX_BYTES)
    return { id: given.readUInt32BE(1), rest: given.subarray(PREFIX_BYTES) };
  if (given?.[0] !== 1 || given.length <= GUID_BYTES) return undefined;
  return { id: UUID.toJson(given, 1, 1 + GUID_BYTES).slice(1, -1), rest: given.subarray(1 + GUID_BYTES) };
}

/** Left on a record of another format, such a header would make a deserializer misread it. */
export function withoutIdOf(headers: Span, part: Part): Span {
  return encodeHeaders(decodeHeaders(headers).filter(([name]) => !name.equals(HEADERS[part])));
}

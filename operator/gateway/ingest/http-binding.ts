/** CloudEvents' HTTP binding: the ways in which a request can carry events, each turned into the JSON format. */
import { isUtf8 } from "node:buffer";
import type { IncomingHttpHeaders } from "node:http";
import { skipSpace } from "../../sql/json/tokens.ts";
import { asUtf8, mediaTypeOf, type MediaType } from "../http/media-type.ts";
import { abridged, Refusal } from "../http/refusal.ts";
import { expectEnd, JsonFault, skipValue } from "./json-walk.ts";
import type { Expected } from "./read-events.ts";

export const STRUCTURED = "application/cloudevents+json";
export const BATCH = "application/cloudevents-batch+json";
export const JSON_TYPE = "application/json";

const PREFIX = "ce-";
const NOT_IN_HEADERS = ["data", "data_base64", "datacontenttype"];
const AS_DATA = ',"data":';
const IS_JSON = /[/+]json$/;
const IS_TEXT = /^text\/|[/+]xml$/;

export interface Mode {
  type: MediaType;
  expects: Expected;
  isBinary: boolean;
}

export function modeOf(headers: IncomingHttpHeaders): Mode {
  const type = mediaTypeOf(headers["content-type"]);
  if (type.essence === STRUCTURED) return { type, expects: "event", isBinary: false };
  if (type.essence === BATCH) return { type, expects: "batch", isBinary: false };
  const isOtherFormat = type.essence.startsWith("application/cloudevents");
  if (!isOtherFormat && (headers["ce-specversion"] ?? headers["ce-id"]) !== undefined)
    return { type, expects: "event", isBinary: true };
  if (type.essence === JSON_TYPE) return { type, expects: "either", isBinary: false };
  const found =
    type.essence === "" ? "There is no Content-Type" : `${abridged(type.essence)} is not supported`;
  throw new Refusal(
    415,
    `${found}; send ${STRUCTURED}, ${BATCH} or ${JSON_TYPE}, or put the attributes in ce- headers.`,
  );
}

/** The request's events in the JSON format, as UTF-8. */
export function structuredForm({ type, isBinary }: Mode, headers: IncomingHttpHeaders, body: Buffer): Buffer {
  if (!isBinary) return asUtf8(body, type);
  const attributes = Object.entries(headers)
    .filter(([name]) => name.startsWith(PREFIX))
    .map(([header, value]) => attributeOf(header.slice(PREFIX.length), String(value)));
  const [member, data] = body.length === 0 ? ["", body] : dataOf(body, type);
  // Text is stored as UTF-8, so another charset would no longer be true of it.
  const isRecoded = member === AS_DATA && !/^utf-?8$/.test(type.charset ?? "utf-8");
  if (type.essence !== "")
    attributes.push([
      "datacontenttype",
      isRecoded ? type.withoutCharset : (headers["content-type"] ?? "").replaceAll("\t", " "),
    ]);
  const head = `{${attributes.map((pair) => pair.map((it) => JSON.stringify(it)).join(":")).join()}`;
  return Buffer.concat([Buffer.from(head + member), data, Buffer.from("}")]);
}

const invalid = (field: string, message: string): Refusal =>
  new Refusal(400, `In event 0, ${field} ${message}. Nothing was written.`, { event: 0, field });

/** A header's value may be quoted, and is percent-encoded UTF-8. Many clients encode nothing, so a lone % stays. */
function attributeOf(name: string, header: string): [string, string] {
  if (NOT_IN_HEADERS.includes(name))
    throw invalid(name, "cannot be a header; use the body and its Content-Type");
  const unquoted = /^".*"$/.test(header) ? header.slice(1, -1).replace(/\\(.)/g, "$1") : header;
  const decoded = unquoted.replace(/%([\da-f]{2})/gi, (_, hex: string) =>
    String.fromCharCode(parseInt(hex, 16)),
  );
  const bytes = Buffer.from(decoded, "latin1");
  if (isUtf8(bytes)) return [name, bytes.toString()];
  if (decoded === unquoted) return [name, unquoted];
  throw invalid(abridged(name), "is not percent-encoded UTF-8; correct its header");
}

function dataOf(body: Buffer, type: MediaType): [member: string, value: Buffer] {
  if (IS_JSON.test(type.essence)) return [AS_DATA, jsonValue(asUtf8(body, type))];
  const text = IS_TEXT.test(type.essence) ? asUtf8(body, type) : undefined;
  if (text !== undefined && isUtf8(text)) return [AS_DATA, Buffer.from(JSON.stringify(text.toString()))];
  return [',"data_base64":', Buffer.from(`"${body.toString("base64")}"`)];
}

/** It must be one whole value by itself, or it could close `data` and go on to set attributes. */
function jsonValue(text: Buffer): Buffer {
  try {
    const start = skipSpace(text, 0);
    const end = skipValue(text, start, 1);
    expectEnd(text, end);
    return text.subarray(start, end);
  } catch (error) {
    throw error instanceof JsonFault ? invalid("data", error.message) : error;
  }
}

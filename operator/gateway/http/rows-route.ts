import { isUtf8 } from "node:buffer";
import { crc32 } from "node:zlib";
import * as z from "zod";
import { jsonIn } from "../../formats/data-type.ts";
import { budget } from "../../sql/budget.ts";
import { EvaluationError } from "../../sql/errors.ts";
import { canonicalJson } from "../../sql/json/canonical.ts";
import { decodeValue } from "../../sql/json/decode.ts";
import { OPEN_ARRAY } from "../../sql/json/tokens.ts";
import { MAX_REPLY_BYTES, ROWS_PER_PAGE } from "../limits.ts";
import {
  decodeRow,
  idOfKey,
  MAX_PLAIN_KEY_BYTES,
  rangeOf,
  ROWS,
  type CopyStore,
  type KeyRange,
} from "../rows/copy-store.ts";
import { parsed, Refusal } from "./refusal.ts";
import { ageOf, once, type Route, type RouteDeps } from "./route.ts";
import {
  freshParameter,
  SERVED_REFUSALS,
  servedTopicOf,
  tenantHeader,
  tenantParameter,
  topicParameter,
} from "./tenant.ts";

const LIMIT = `must be a whole number from 1 to ${ROWS_PER_PAGE.most}`;

const query = z.strictObject({
  ...tenantParameter,
  key: once.optional().describe("A row's key, as text."),
  prefix: once.optional().describe("A JSON array: the first values of keys that are arrays."),
  limit: z.coerce
    .number({ error: LIMIT })
    .int({ error: LIMIT })
    .min(1, { error: LIMIT })
    .max(ROWS_PER_PAGE.most, { error: LIMIT })
    .default(ROWS_PER_PAGE.usual)
    .describe("The most rows in the page."),
  cursor: once.optional().describe("The `next` of the page before."),
  ...freshParameter,
});

const page = z.object({
  rows: z.array(
    z.object({
      key: z.union([z.string(), z.object({ base64: z.string() })]),
      value: z.unknown(),
      error: z
        .string()
        .optional()
        .describe("Why the key's last record cannot be read. Its value is then null."),
    }),
  ),
  next: z.string().nullable().describe("The cursor of the next page, if there is one."),
  offsets: z.array(z.int()).describe("By partition, the offset up to which the copy has read."),
});

export function rowsRoute(deps: RouteDeps): Route {
  return {
    method: "GET",
    url: "/api/topics/:topic/rows",
    operationId: "getRows",
    summary: "Read a served table's rows, by key or in the order of their keys' bytes",
    params: topicParameter,
    query,
    headers: tenantHeader,
    answers: { 200: { means: "A page of rows. The header `Age` says how old the copy may be.", body: page } },
    refusals: SERVED_REFUSALS,
    async handle(call) {
      const asked = parsed(query, call.query, "the query");
      const { key, prefix, cursor, limit } = asked;
      if (key !== undefined && (prefix ?? cursor) !== undefined)
        throw new Refusal(400, "A key names one row; leave out prefix and cursor.", { field: "key" });
      const copy = deps.tables.copyOf(await servedTopicOf(deps, call, asked));
      const scope = `${copy.topic.id} ${prefix ?? ""}`;
      const { rows, last } =
        key === undefined
          ? pageOf(copy.store, rangesOf(prefix), placeOf(cursor, scope), limit)
          : rowOf(copy.store, key);
      const next = JSON.stringify(last ? cursorOf(last, scope) : null);
      const body = `{"rows":[${rows.join(",")}],"next":${next},"offsets":[${copy.offsets.join(",")}]}`;
      return {
        status: 200,
        headers: { "content-type": "application/json; charset=utf-8", ...ageOf(copy) },
        body,
      };
    },
  };
}

interface Page {
  /** As JSON. Parsing their values would round their numbers. */
  rows: string[];
  /** Where the page ends, if more may follow. */
  last?: Buffer;
}

function rowJson(stored: Buffer): string {
  const { key, value, error } = decodeRow(stored);
  const shown = JSON.stringify(isUtf8(key) ? key.toString() : { base64: key.toString("base64") });
  return `{"key":${shown},"value":${value?.toString() ?? `null,"error":${JSON.stringify(error)}`}}`;
}

function rowOf({ db }: CopyStore, key: string): Page {
  const find = (text: string | undefined): Buffer | undefined =>
    text === undefined ? undefined : db.get(Buffer.concat([ROWS, idOfKey(Buffer.from(text))]));
  const stored = find(key) ?? find(asArrayKey(key));
  return { rows: stored ? [rowJson(stored)] : [] };
}

function pageOf({ db }: CopyStore, ranges: KeyRange[], after: Buffer | undefined, limit: number): Page {
  const rows: string[] = [];
  let [bytes, last] = [0, after];
  for (const { start, end } of ranges) {
    const first = after && after.compare(start) >= 0 ? Buffer.concat([after, Buffer.of(0)]) : start;
    for (const { key, value } of first.compare(end) < 0 ? db.getRange({ start: first, end }) : []) {
      if (rows.length === limit || ((bytes += value.length) > MAX_REPLY_BYTES && rows.length > 0))
        return { rows, last };
      rows.push(rowJson(value));
      last = key;
    }
  }
  return { rows };
}

/** A JSON array, as Millrace spells the keys that it makes. */
function asArrayKey(text: string): string | undefined {
  const json = jsonIn(Buffer.from(text));
  if (json?.[0] !== OPEN_ARRAY) return undefined;
  try {
    budget.renew();
    return canonicalJson(decodeValue(json));
  } catch (error) {
    if (error instanceof EvaluationError) return undefined;
    throw error;
  }
}

/** In order. */
function rangesOf(prefix: string | undefined): KeyRange[] {
  if (prefix === undefined) return [rangeOf(ROWS)];
  const open = asArrayKey(prefix)?.slice(0, -1);
  if (open === undefined || Buffer.byteLength(open) >= MAX_PLAIN_KEY_BYTES) {
    const detail = `In the query, prefix must be a JSON array of up to ${MAX_PLAIN_KEY_BYTES} bytes, such as ["DE"].`;
    throw new Refusal(400, detail, { field: "prefix" });
  }
  // The values must be whole: [1] is no prefix of [10].
  return (open === "[" ? [open] : [`${open},`, `${open}]`]).map((start) => rangeOf(ROWS, Buffer.from(start)));
}

/** It has a checksum over the topic and the prefix too, so that it serves no other listing. */
function cursorOf(last: Buffer, scope: string): string {
  const sum = Buffer.alloc(4);
  sum.writeUInt32BE(crc32(last, crc32(scope)));
  return Buffer.concat([sum, last]).toString("base64url");
}

function placeOf(cursor: string | undefined, scope: string): Buffer | undefined {
  if (cursor === undefined) return undefined;
  const last = Buffer.from(cursor, "base64url").subarray(4);
  if (last.length <= 2 * MAX_PLAIN_KEY_BYTES && cursorOf(last, scope) === cursor) return last;
  const detail =
    "The cursor is not one for this topic and prefix; give the last page's next as it came, or begin again.";
  throw new Refusal(400, detail, { field: "cursor" });
}

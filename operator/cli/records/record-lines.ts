/** Records as lines of JSON, for `millrace preview`. */
import * as z from "zod";
import {
  decodeHeaders,
  encodeHeaders,
  type RecordContent,
  type RecordCursor,
  type SourceRecord,
} from "../../runtime/record.ts";
import { budget } from "../../sql/budget.ts";
import { membersOf } from "../../sql/json/text.ts";
import { nearest } from "../../runtime/suggest.ts";
import { compactJson, entriesOf, validJson, type Entry } from "./json-entries.ts";

const bytes = z.union(
  [
    z.string().transform((text) => Buffer.from(text)),
    z.strictObject({ base64: z.base64() }).transform(({ base64 }) => Buffer.from(base64, "base64")),
  ],
  "write text",
);

const recordLine = z.strictObject({
  key: bytes.nullish(),
  value: z.unknown().optional(),
  time: z.int("write milliseconds since 1970").optional(),
  headers: z.array(z.tuple([bytes, bytes.nullable()]), "write a list of [name, value] pairs").optional(),
  // As `tail -o json` writes them.
  valueText: z.string().optional(),
  valueBase64: z.base64().optional(),
  partition: z.int().optional(),
  offset: z.int().optional(),
});

/** The file as partition 0 of a topic. A record without a time has time 0, so that a preview is repeatable. */
export class FileRecords implements RecordCursor {
  readonly path: string;
  readonly size: number;
  /** The line of each record so far, by offset. */
  readonly lines: number[] = [];
  bytesRead = 0;
  readonly #start: number;
  readonly #entries: Iterator<Entry>;
  readonly #enveloped: boolean;

  constructor(path: string, file: Buffer, enveloped: boolean) {
    this.path = path;
    this.size = file.length;
    this.#start = file.byteOffset;
    this.#entries = entriesOf(path, file);
    this.#enveloped = enveloped;
  }

  next(record: SourceRecord): boolean {
    const entry = this.#entries.next();
    if (entry.done) {
      this.bytesRead = this.size;
      return false;
    }
    const { line, text } = entry.value;
    this.bytesRead = text.byteOffset - this.#start;
    record.offset = this.lines.push(line) - 1;
    record.timestamp = 0;
    if (this.#enveloped) this.#unwrap(text, record);
    else record.value.wrap(text);
    return true;
  }

  #unwrap(text: Buffer, record: SourceRecord): void {
    const json = validJson(text) ?? this.#refuse("it is not JSON");
    const parsed = recordLine.safeParse(JSON.parse(json.toString()));
    if (!parsed.success) this.#refuse(explain(parsed.error.issues[0] as z.core.$ZodIssue));
    const { key = null, value, valueText, valueBase64, time = 0, headers = [] } = parsed.data;
    if ([value, valueText, valueBase64].filter((it) => it !== undefined).length !== 1)
      this.#refuse("give one value, or null for a tombstone");
    if (valueText !== undefined) record.value.wrap(Buffer.from(valueText));
    else if (valueBase64 !== undefined) record.value.wrap(Buffer.from(valueBase64, "base64"));
    else
      record.value.wrap(value === null ? null : (budget.waived(() => membersOf(json)).get("value") ?? null));
    record.key.wrap(key);
    record.headers.wrap(encodeHeaders(headers).view());
    record.timestamp = time;
  }

  #refuse(fault: string): never {
    throw new Error(
      `${this.path}, line ${this.lines.at(-1) ?? 0}: ${fault}; with --records, a line is {"key","value","time","headers"}.`,
    );
  }
}

function explain(issue: z.core.$ZodIssue): string {
  if (issue.code !== "unrecognized_keys") return [...issue.path, issue.message].join(": ");
  const [stray = ""] = issue.keys;
  const guess = nearest(stray, Object.keys(recordLine.shape));
  return `there is no field ${stray}${guess === undefined ? "" : ` (did you mean ${guess}?)`}`;
}

/** A value on one line. A tombstone is `null`, and bytes that are not JSON become a string. */
export function formatValue({ value }: RecordContent): string {
  const bytes = value.view();
  return (bytes && compactJson(bytes)) ?? JSON.stringify(bytes?.toString() ?? null);
}

/** A record on one line, after the members of `extra`. */
export function formatRecord(record: RecordContent, extra: object = {}): string {
  const headers = decodeHeaders(record.headers).map(([name, value]) => [
    name.toString(),
    value?.toString() ?? null,
  ]);
  const head = JSON.stringify({ ...extra, key: record.key.view()?.toString() ?? null }).slice(0, -1);
  return `${head},"value":${formatValue(record)},"time":${record.timestamp},"headers":${JSON.stringify(headers)}}`;
}

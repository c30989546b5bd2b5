/** Records as lines of JSON, for `millrace preview`. */
import { isUtf8 } from "node:buffer";
import * as z from "zod";
import { hasPrefix } from "../../formats/framing.ts";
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
  key: z.unknown().optional(),
  value: z.unknown().optional(),
  time: z.int("write milliseconds since 1970").optional(),
  headers: z.array(z.tuple([bytes, bytes.nullable()]), "write a list of [name, value] pairs").optional(),
  // As `tail -o json` writes them.
  keyBase64: z.base64().optional(),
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
  readonly isDecoded = { key: false, value: false };
  readonly #takesSamples: { key: boolean; value: boolean };
  #last: Entry | undefined;
  #isUnread = false;
  readonly #start: number;
  readonly #entries: Iterator<Entry>;
  readonly #enveloped: boolean;

  /** `takesSamples`: a part that is not given as bytes is what its topic's format decodes to. */
  constructor(path: string, file: Buffer, enveloped: boolean, takesSamples = { key: false, value: false }) {
    this.#takesSamples = takesSamples;
    this.path = path;
    this.size = file.length;
    this.#start = file.byteOffset;
    this.#entries = entriesOf(path, file);
    this.#enveloped = enveloped;
  }

  next(record: SourceRecord): boolean {
    if (!this.#isUnread) this.#last = this.#entries.next().value as Entry | undefined;
    this.#isUnread = false;
    if (this.#last === undefined) {
      this.bytesRead = this.size;
      return false;
    }
    const { line, text } = this.#last;
    this.bytesRead = text.byteOffset - this.#start;
    record.offset = this.lines.push(line) - 1;
    record.timestamp = 0;
    Object.assign(this.isDecoded, this.#takesSamples);
    if (this.#enveloped) this.#unwrap(text, record);
    else record.value.wrap(text);
    return true;
  }

  unread(): void {
    this.#isUnread = true;
    this.lines.pop();
  }

  #unwrap(text: Buffer, record: SourceRecord): void {
    const json = validJson(text) ?? this.#refuse("it is not JSON");
    const parsed = recordLine.safeParse(JSON.parse(json.toString()));
    if (!parsed.success) this.#refuse(explain(parsed.error.issues[0] as z.core.$ZodIssue));
    const { key = null, keyBase64, value, valueText, valueBase64, time = 0, headers = [] } = parsed.data;
    // Beside its bytes, `tail` writes what they decode to.
    if ([valueBase64 ?? value, valueText].filter((it) => it !== undefined).length !== 1)
      this.#refuse("give one value, or null for a tombstone");
    const member = (name: string): Buffer | null => budget.waived(() => membersOf(json)).get(name) ?? null;
    if (valueText !== undefined) record.value.wrap(Buffer.from(valueText));
    else if (valueBase64 !== undefined) record.value.wrap(Buffer.from(valueBase64, "base64"));
    else record.value.wrap(value === null ? null : member("value"));
    const asBytes = keyBase64 === undefined ? bytes.safeParse(key).data : Buffer.from(keyBase64, "base64");
    record.key.wrap(
      asBytes ?? (key === null ? null : Buffer.from(compactJson(member("key") as Buffer) ?? "")),
    );
    if ((valueBase64 ?? valueText) !== undefined) this.isDecoded.value = false;
    if (keyBase64 !== undefined || (asBytes && typeof key !== "string")) this.isDecoded.key = false;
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

/** A record on one line, after the members of `extra`. Bytes that are no text come in base64 too. */
export function formatRecord(record: RecordContent, extra: object = {}): string {
  const headers = decodeHeaders(record.headers).map(([name, value]) => [
    name.toString(),
    value?.toString() ?? null,
  ]);
  const [keyBase64, valueBase64] = [record.key, record.value].map((part) => {
    const given = part.view();
    return given && (hasPrefix(part) || !isUtf8(given)) ? given.toString("base64") : undefined;
  });
  const key = record.key.view()?.toString() ?? null;
  const head = JSON.stringify({ ...extra, key, keyBase64, valueBase64 }).slice(0, -1);
  return `${head},"value":${formatValue(record)},"time":${record.timestamp},"headers":${JSON.stringify(headers)}}`;
}

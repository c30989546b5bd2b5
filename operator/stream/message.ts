/** The records of a shuffle topic. Most carry source records whole, so that any stage can write a dead letter. */
import { ByteReader, ByteWriter, Span } from "../runtime/bytes.ts";
import { NewerFormatError } from "../runtime/format.ts";
import { RecordContent, type SourceRecord } from "../runtime/record.ts";
import { MAX_INSTANT_MS } from "../runtime/time.ts";
import type { Row } from "../sql/row.ts";

/** The second is a partial: a count of rows, and what a combiner has made of them. Rows keep the first. */
const [ROWS, PARTIAL] = [1, 2];
/** What follows a decoded record. Its partition is then written as a negative number, with these in the low bits. */
const [ORIGINAL, ENVELOPE] = [1, 2];
const PARTS = ["key", "value", "headers"] as const;
const NO_ID = new Span();
export const NO_HEADERS = Buffer.of(0);

export interface Envelope {
  /** Which of the step's inputs it comes from. */
  side: number;
  /** The partition of the task that sent it. */
  sender: number;
  /** The row's event time. */
  time: number;
  /** The sender's output watermark: it sends no earlier time from here on, or -Infinity. */
  watermark: number;
}

export class MessageWriter {
  readonly #record = new RecordContent();
  readonly #out = new ByteWriter();

  /** Returns where to write the body. With `combined`, that is a partial of so many rows. */
  begin(envelope: Envelope, combined = 0): ByteWriter {
    const out = this.#out;
    out.reset();
    const { side, sender, time, watermark } = envelope;
    out.byte(combined > 0 ? PARTIAL : ROWS);
    out.byte(side);
    out.varint(sender);
    out.varint(time);
    out.byte(Number(Number.isFinite(watermark)));
    if (Number.isFinite(watermark)) out.varint(time - watermark);
    if (combined > 0) out.varint(combined);
    return out;
  }

  /** `id` is null for a row that meets no other. The record is valid until the next `begin`. */
  finish(id: Span | null, now: number): RecordContent {
    this.#record.key = id ?? NO_ID;
    this.#out.span(this.#record.value);
    this.#record.timestamp = now;
    return this.#record;
  }
}

export function writeRows(out: ByteWriter, rows: readonly Row[]): void {
  for (const { record, keepsOriginal } of rows) {
    const extras =
      (record.hasOriginal && keepsOriginal ? ORIGINAL : 0) | (record.envelope.isNull ? 0 : ENVELOPE);
    out.varint(record.offset);
    out.varint(extras === 0 ? record.partition : ~(4 * record.partition + extras));
    // A varint is exact only so far, and any timestamp past the year 9999 is refused alike.
    out.varint(Math.max(-2, Math.min(record.timestamp, MAX_INSTANT_MS + 1)));
    out.sized(record.key);
    out.sized(record.value);
    out.sized(record.headers);
    if (extras & ORIGINAL) for (const part of PARTS) out.sized(record.original[part]);
    if (extras & ENVELOPE) out.sized(record.envelope);
  }
}

/** The message that a task is handling. */
export class Message implements Envelope {
  id: Span | null = null;
  side = 0;
  sender = 0;
  time = 0;
  watermark = -Infinity;
  /** The number of rows in a partial, or else 0. */
  combined = 0;
  /** Its rows, for `loadRow`, or its partial. */
  readonly body = new Span();

  decode({ key, value }: SourceRecord): void {
    reader.bytes = value.bytes;
    reader.position = value.start + 2;
    const version = value.bytes[value.start] ?? 0;
    if (version !== ROWS && version !== PARTIAL)
      throw new NewerFormatError("shuffle record", version, PARTIAL);
    this.id = key.isNull ? null : key;
    this.side = value.bytes[value.start + 1] ?? 0;
    this.sender = reader.varint();
    this.time = reader.varint();
    this.watermark = value.bytes[reader.position++] === 1 ? this.time - reader.varint() : -Infinity;
    this.combined = version === PARTIAL ? reader.varint() : 0;
    this.body.set(value.bytes, reader.position, value.end);
  }
}

const reader = new ByteReader();

/** Points a row at one of a message's body, and returns where the next begins. */
export function loadRow(row: Row, body: Span, start = body.start): number {
  const { record } = row;
  reader.bytes = body.bytes;
  reader.position = start;
  record.offset = reader.varint();
  const place = reader.varint();
  const extras = place < 0 ? ~place & 3 : 0;
  record.partition = place < 0 ? ~place >> 2 : place;
  record.timestamp = reader.varint();
  reader.sized(record.key);
  reader.sized(record.value);
  reader.sized(record.headers);
  record.hasOriginal = (extras & ORIGINAL) !== 0;
  if (record.hasOriginal) for (const part of PARTS) reader.sized(record.original[part]);
  if (extras & ENVELOPE) reader.sized(record.envelope);
  else if (!record.envelope.isNull) record.envelope.wrap(null);
  row.reset();
  return reader.position;
}

/** Returns where the last one ends. */
export function loadRows(rows: readonly Row[], body: Span, start = body.start): number {
  for (const row of rows) start = loadRow(row, body, start);
  return start;
}

/** Makes every field of the row NULL. */
export function clearRow(row: Row): void {
  const { record } = row;
  record.offset = record.timestamp = -1;
  record.key.wrap(null);
  record.value.wrap(null);
  record.headers.wrap(NO_HEADERS);
  record.envelope.wrap(null);
  record.hasOriginal = false;
  row.reset();
}

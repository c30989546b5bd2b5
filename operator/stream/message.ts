/** The records of a shuffle topic. Each carries source records whole, so that any stage can write a dead letter. */
import { ByteReader, ByteWriter, Span } from "../runtime/bytes.ts";
import { NewerFormatError } from "../runtime/format.ts";
import { RecordContent, type SourceRecord } from "../runtime/record.ts";
import { MAX_INSTANT_MS } from "../runtime/time.ts";
import type { Row } from "../sql/row.ts";

const VERSION = 1;
const NO_ID = new Span();
const NO_HEADERS = Buffer.of(0);

export interface Envelope {
  /** 1 for a join's right side, else 0. */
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

  /** `id` is null for a row that meets no other. The record is valid until the next call. */
  encode(id: Span | null, envelope: Envelope, rows: readonly Row[], now: number): RecordContent {
    const out = this.#out;
    out.reset();
    const { side, sender, time, watermark } = envelope;
    out.byte(VERSION);
    out.byte(side);
    out.varint(sender);
    out.varint(time);
    out.byte(Number(Number.isFinite(watermark)));
    if (Number.isFinite(watermark)) out.varint(time - watermark);
    for (const { record } of rows) {
      out.varint(record.offset);
      out.varint(record.partition);
      // A varint is exact only so far, and any timestamp past the year 9999 is refused alike.
      out.varint(Math.max(-2, Math.min(record.timestamp, MAX_INSTANT_MS + 1)));
      out.sized(record.key);
      out.sized(record.value);
      out.sized(record.headers);
    }
    this.#record.key = id ?? NO_ID;
    this.#record.value.set(out.bytes, 0, out.length);
    this.#record.timestamp = now;
    return this.#record;
  }
}

/** The message that a task is handling. */
export class Message implements Envelope {
  id: Span | null = null;
  side = 0;
  sender = 0;
  time = 0;
  watermark = -Infinity;
  /** Its rows, for `loadRow`. */
  readonly body = new Span();

  decode({ key, value }: SourceRecord): void {
    reader.bytes = value.bytes;
    reader.position = value.start + 2;
    const version = value.bytes[value.start] ?? 0;
    if (version !== VERSION) throw new NewerFormatError("shuffle record", version, VERSION);
    this.id = key.isNull ? null : key;
    this.side = value.bytes[value.start + 1] ?? 0;
    this.sender = reader.varint();
    this.time = reader.varint();
    this.watermark = value.bytes[reader.position++] === 1 ? this.time - reader.varint() : -Infinity;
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
  record.partition = reader.varint();
  record.timestamp = reader.varint();
  reader.sized(record.key);
  reader.sized(record.value);
  reader.sized(record.headers);
  row.reset();
  return reader.position;
}

export function loadRows(rows: readonly Row[], body: Span): void {
  let { start } = body;
  for (const row of rows) start = loadRow(row, body, start);
}

/** Makes every field of the row NULL. */
export function clearRow(row: Row): void {
  const { record } = row;
  record.offset = record.timestamp = -1;
  record.key.wrap(null);
  record.value.wrap(null);
  record.headers.wrap(NO_HEADERS);
  row.reset();
}

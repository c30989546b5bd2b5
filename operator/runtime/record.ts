import { ByteReader, ByteWriter, Span } from "./bytes.ts";

/** What a Kafka record carries. The spans are valid until their source moves to the next record. */
export class RecordContent {
  key = new Span();
  value = new Span();
  /** In Kafka's own encoding, so that a pipeline copies them without reading them. */
  headers = Span.of(Buffer.of(0));
  /** Milliseconds since 1970, or -1 for none. */
  timestamp = -1;
}

/** In bytes, without the framing that a batch adds. */
export const sizeOf = ({ key, value, headers }: RecordContent): number =>
  key.length + value.length + headers.length;

/** A record, and where it was read. */
export class SourceRecord extends RecordContent {
  partition = 0;
  offset = -1;
  /** Whether it has been decoded, and `original` has it as it was read. */
  hasOriginal = false;
  /** Of a change event, all but its row, as JSON. */
  readonly envelope = new Span();
  #original: RecordContent | undefined;

  get original(): RecordContent {
    return (this.#original ??= new RecordContent());
  }
}

/** Records at consecutive offsets, still packed as their producer packed them, which another topic could take as they are. */
export interface WholeBatch {
  bytes: Buffer;
  firstOffset: number;
  count: number;
  /** Its size, compressed or not, whichever is more. */
  maxBytes: number;
  /** The least and the greatest timestamp. */
  oldest: number;
  newest: number;
  hasNullKey: boolean;
}

export interface BatchTaker {
  /** Asked first, since making a `WholeBatch` means reading every record of it. */
  wants(firstOffset: number): boolean;
  /** Returns true if nobody needs the batch's records any more. */
  take(batch: WholeBatch): boolean;
}

/** Moves `record` along a run of records. */
export interface RecordCursor {
  /** Returns false at the end. */
  next(record: SourceRecord): boolean;
  /** Between two batches, shows the next if it is worth copying whole. Returns true if `next` will skip it. */
  offerBatch?(taker: BatchTaker): boolean;
  /** Makes `next` give the last record again. Needed only where the records are read in slices. */
  unread?(): void;
  /** Where the records end, if more may follow them. */
  readonly nextOffset?: number;
  /** The parts of the last record that are samples in JSON, whatever its topic's format. */
  readonly isDecoded?: { key: boolean; value: boolean };
}

export type Header = readonly [name: Buffer, value: Buffer | null];

export function decodeHeaders(encoded: Span): Header[] {
  const reader = new ByteReader(encoded.bytes, encoded.start);
  const span = new Span();
  const headers: Header[] = [];
  for (let left = reader.varint(); left > 0 && reader.position < encoded.end; left--) {
    headers.push([reader.sized(span).view() ?? Buffer.alloc(0), reader.sized(span).view()]);
  }
  return headers;
}

export function encodeHeaders(headers: readonly Header[]): Span {
  const writer = new ByteWriter();
  writer.varint(headers.length);
  for (const [name, value] of headers) {
    writer.sized(Span.of(name));
    writer.sized(Span.of(value));
  }
  return Span.of(writer.view());
}

/** A record of one of Millrace's own topics: a text key, and JSON or a tombstone. */
export function jsonRecord(key: string, value: object | null, timestamp: number): RecordContent {
  const record = new RecordContent();
  record.key = Span.of(Buffer.from(key));
  record.value = Span.of(value === null ? null : Buffer.from(JSON.stringify(value)));
  record.timestamp = timestamp;
  return record;
}

import { crc32c } from "@node-rs/crc32";
import {
  copyBytes,
  putSized,
  putVarint,
  varintSize,
  type ByteWriter,
  type Span,
} from "../../runtime/bytes.ts";
import type { RecordContent, WholeBatch } from "../../runtime/record.ts";
import type { TopicPartition } from "../cluster.ts";
import * as layout from "./batch-layout.ts";
import { compress, ZSTD } from "./compression.ts";

export interface Producer {
  producerId: bigint;
  producerEpoch: number;
}

/** Batches close at this size, or at the topic's limit if that is lower. */
export const TARGET_BATCH_BYTES = 512 * 1024;

/** Less is not worth setting a compressor up for. */
const LEAST_COMPRESSED_BYTES = 16 * 1024;

const NO_PRODUCER: Producer = { producerId: -1n, producerEpoch: -1 };

const sizedLength = (span: Span): number => (span.isNull ? 1 : varintSize(span.length) + span.length);

function bodySize(record: RecordContent, timestampDelta: number, offsetDelta: number): number {
  const deltas = varintSize(timestampDelta) + varintSize(offsetDelta);
  return 1 + deltas + sizedLength(record.key) + sizedLength(record.value) + record.headers.length;
}

/** The size of a batch of this record alone, which is what Kafka holds against `max.message.bytes`. */
export function sizeAlone(record: RecordContent): number {
  const body = bodySize(record, 0, 0);
  return layout.RECORDS + varintSize(body) + body;
}

/** One record batch. A copy stays compressed as it was. */
export class Batch implements TopicPartition {
  readonly topic: string;
  readonly partition: number;
  count = 0;
  /** Whether to compress the records that are added. `size` takes no account of that. */
  compresses = false;
  readonly buffer: ByteWriter;
  #baseTimestamp = 0;
  #maxTimestamp = -1;
  #codec = 0;

  /** `buffer` must have the capacity for a header. */
  constructor({ topic, partition }: TopicPartition, buffer: ByteWriter) {
    this.topic = topic;
    this.partition = partition;
    this.buffer = buffer;
    this.buffer.length = layout.RECORDS;
  }

  get size(): number {
    return this.buffer.length;
  }

  /** Adds the record, unless that would take a batch with other records past `maxBytes`. */
  add(record: RecordContent, maxBytes: number): boolean {
    const out = this.buffer;
    if (this.count === 0) this.#baseTimestamp = record.timestamp;
    const timestampDelta = record.timestamp - this.#baseTimestamp;
    const body = bodySize(record, timestampDelta, this.count);
    const size = varintSize(body) + body;
    if (this.count > 0 && out.length + size > maxBytes) return false;
    out.reserve(size);
    const { bytes } = out;
    const { headers } = record;
    let at = putVarint(bytes, out.length, body);
    bytes[at] = 0;
    at = putVarint(bytes, putVarint(bytes, at + 1, timestampDelta), this.count++);
    at = putSized(bytes, putSized(bytes, at, record.key), record.value);
    copyBytes(headers.bytes, headers.start, headers.end, bytes, at);
    out.length += size;
    if (record.timestamp > this.#maxTimestamp) this.#maxTimestamp = record.timestamp;
    return true;
  }

  /** Fills an empty batch, which then takes nothing more. */
  copy({ bytes, count, newest }: WholeBatch): void {
    this.buffer.copy(bytes, layout.RECORDS);
    this.count = count;
    this.#baseTimestamp = layout.readInt64(bytes, layout.BASE_TIMESTAMP);
    this.#maxTimestamp = newest;
    this.#codec = bytes.readInt16BE(layout.ATTRIBUTES) & layout.CODEC_MASK;
  }

  /** Writes the header, and returns the finished batch as part of this producer's transaction. */
  seal(producer: Producer, sequence: number): Buffer {
    return this.#seal(layout.TRANSACTIONAL, producer, sequence);
  }

  /** The same, outside any transaction. Kafka cannot recognise such a batch if it is sent twice. */
  sealPlain(): Buffer {
    return this.#seal(0, NO_PRODUCER, -1);
  }

  #seal(attributes: number, { producerId, producerEpoch }: Producer, sequence: number): Buffer {
    const packed = this.#compressed();
    const bytes = packed ?? this.buffer.view();
    bytes.writeBigInt64BE(0n, layout.BASE_OFFSET);
    bytes.writeInt32BE(bytes.length - layout.LEADER_EPOCH, layout.LENGTH);
    bytes.writeInt32BE(-1, layout.LEADER_EPOCH);
    bytes.writeInt8(layout.FORMAT, layout.MAGIC);
    bytes.writeInt16BE(attributes | (packed ? ZSTD : this.#codec), layout.ATTRIBUTES);
    bytes.writeInt32BE(this.count - 1, layout.LAST_OFFSET_DELTA);
    bytes.writeBigInt64BE(BigInt(this.#baseTimestamp), layout.BASE_TIMESTAMP);
    bytes.writeBigInt64BE(BigInt(this.#maxTimestamp), layout.MAX_TIMESTAMP);
    bytes.writeBigInt64BE(producerId, layout.PRODUCER_ID);
    bytes.writeInt16BE(producerEpoch, layout.PRODUCER_EPOCH);
    bytes.writeInt32BE(sequence, layout.BASE_SEQUENCE);
    bytes.writeInt32BE(this.count, layout.RECORD_COUNT);
    bytes.writeUInt32BE(crc32c(bytes.subarray(layout.ATTRIBUTES)), layout.CRC);
    return bytes;
  }

  #compressed(): Buffer | undefined {
    if (!this.compresses || this.size < LEAST_COMPRESSED_BYTES) return undefined;
    const plain = this.buffer.view();
    const packed = Buffer.concat([
      plain.subarray(0, layout.RECORDS),
      compress(plain.subarray(layout.RECORDS)),
    ]);
    return packed.length < plain.length ? packed : undefined;
  }
}

import { crc32c } from "@node-rs/crc32";
import { ByteReader } from "../../runtime/bytes.ts";
import { describeError } from "../../runtime/log.ts";
import { SourceRecord, type BatchTaker, type RecordCursor, type WholeBatch } from "../../runtime/record.ts";
import { slice } from "../../runtime/slice.ts";
import { readInt64 } from "./batch-layout.ts";
import { TARGET_BATCH_BYTES } from "./batch-writer.ts";
import { decompress } from "./compression.ts";
import * as layout from "./batch-layout.ts";

export interface AbortedTransaction {
  producerId: number;
  firstOffset: number;
}

export class UnreadableBatchError extends Error {
  constructor(offset: number, fault: string) {
    super(`The batch at offset ${offset} cannot be read: ${fault}.`);
  }
}

/** Beyond this a timestamp is summed as a BigInt, or one wild record would blur its neighbours'. */
const EXACT_TIMESTAMP = 2 ** 51;
/** A request holds one batch for each partition, so smaller ones are quicker to merge than to copy. */
const LEAST_WHOLE_BYTES = 64 * 1024;

/** The committed records of one partition's share of a fetch. They stay where they are in its buffer. */
export class BatchReader implements RecordCursor {
  readonly fromOffset: number;
  /** Where the next fetch starts. Markers and compacted gaps move it too. */
  readonly nextOffset: number;
  /** The bytes of the whole batches. A fetch may stop in the middle of one. */
  readonly size: number;

  readonly #bytes: Buffer;
  /** Latest first. */
  readonly #aborted: AbortedTransaction[];
  readonly #aborting = new Set<number>();
  readonly #reader = new ByteReader();
  #batch: Buffer;
  #nextBatch = 0;
  #recordsLeft = 0;
  #lastRecordAt = 0;
  #baseOffset = 0;
  #baseTimestamp = 0;
  #appendTime: number | undefined = undefined;

  constructor(bytes: Buffer, aborted: AbortedTransaction[], fromOffset: number) {
    this.#bytes = this.#batch = bytes;
    this.fromOffset = fromOffset;
    this.#aborted = aborted.toSorted((a, b) => b.firstOffset - a.firstOffset);
    let at = 0;
    let nextOffset = fromOffset;
    while (at + layout.MAGIC < bytes.length) {
      const end = at + layout.LEADER_EPOCH + bytes.readInt32BE(at + layout.LENGTH);
      if (bytes[at + layout.MAGIC] !== layout.FORMAT || end < at + layout.RECORDS) {
        // The batches before it are delivered first. The next fetch then starts here, and fails.
        if (at > 0) break;
        throw new UnreadableBatchError(fromOffset, "it is damaged, or in a format older than Kafka 0.11");
      }
      if (end > bytes.length) break;
      nextOffset = Math.max(nextOffset, lastOffsetOf(bytes, at) + 1);
      at = end;
    }
    this.size = at;
    this.nextOffset = nextOffset;
  }

  next(record: SourceRecord): boolean {
    do {
      if (this.#recordsLeft <= 0 && !this.#findRecords()) return false;
      this.#recordsLeft--;
      this.#lastRecordAt = this.#reader.position;
      this.#readRecord(record);
    } while (record.offset < this.fromOffset);
    return true;
  }

  unread(): void {
    this.#recordsLeft++;
    this.#reader.position = this.#lastRecordAt;
  }

  /** The size of the batch that is open, unpacked. */
  get openBytes(): number {
    return this.#reader.bytes.length;
  }

  offerBatch(taker: BatchTaker): boolean {
    if (this.#recordsLeft > 0 || !this.#findRecords() || !taker.wants(this.#baseOffset)) return false;
    const whole = this.#survey();
    this.#reader.position = 0;
    if (whole === undefined || !taker.take(whole)) return false;
    this.#recordsLeft = 0;
    return true;
  }

  /** Returns nothing for a batch that Kafka has changed since it was produced: compacted, or stamped with its own time. */
  #survey(): WholeBatch | undefined {
    const [bytes, firstOffset, count] = [this.#batch, this.#baseOffset, this.#recordsLeft];
    const maxBytes = Math.max(bytes.length, layout.RECORDS + this.#reader.bytes.length);
    if (maxBytes < LEAST_WHOLE_BYTES || maxBytes > TARGET_BATCH_BYTES) return undefined;
    const flags = bytes.readInt16BE(layout.ATTRIBUTES) & ~(layout.CODEC_MASK | layout.TRANSACTIONAL);
    const isExact =
      Number.isSafeInteger(this.#baseTimestamp) && Number.isSafeInteger(Math.abs(firstOffset) + count);
    if (flags !== 0 || !isExact) return undefined;
    const whole = {
      bytes,
      firstOffset,
      count,
      maxBytes,
      oldest: Infinity,
      newest: -Infinity,
      hasNullKey: false,
    };
    const record = new SourceRecord();
    for (let index = 0; index < count; index++) {
      this.#readRecord(record);
      if (record.offset !== firstOffset + index) return undefined;
      if (record.timestamp < whole.oldest) whole.oldest = record.timestamp;
      if (record.timestamp > whole.newest) whole.newest = record.timestamp;
      if (record.key.isNull) whole.hasNullKey = true;
    }
    return this.#reader.position === this.#reader.bytes.length ? whole : undefined;
  }

  /** Opens the next batch that has committed records, if there is one. */
  #findRecords(): boolean {
    while (this.#recordsLeft <= 0) {
      if (this.#nextBatch >= this.size) return false;
      this.#openBatch();
    }
    return true;
  }

  #readRecord(record: SourceRecord): void {
    const reader = this.#reader;
    const end = reader.varint() + reader.position;
    const deltaAt = ++reader.position;
    const delta = reader.varint();
    const exact = Math.abs(delta) < EXACT_TIMESTAMP;
    record.timestamp =
      this.#appendTime ?? (exact ? this.#baseTimestamp + delta : this.#wideTimestamp(deltaAt));
    record.offset = this.#baseOffset + reader.varint();
    reader.sized(record.key);
    reader.sized(record.value);
    if (reader.position >= end || end > reader.bytes.length) {
      throw new UnreadableBatchError(this.#baseOffset, "a record is longer than its batch");
    }
    record.headers.set(reader.bytes, reader.position, end);
    reader.position = end;
  }

  #wideTimestamp(deltaAt: number): number {
    const groups = this.#reader.bytes.subarray(deltaAt, this.#reader.position);
    const zigzag = groups.reduceRight((sum, byte) => (sum << 7n) | BigInt(byte & 127), 0n);
    return Number(this.#batch.readBigInt64BE(layout.BASE_TIMESTAMP) + ((zigzag >> 1n) ^ -(zigzag & 1n)));
  }

  #openBatch(): void {
    const start = this.#nextBatch;
    this.#nextBatch += layout.LEADER_EPOCH + this.#bytes.readInt32BE(start + layout.LENGTH);
    const batch = (this.#batch = this.#bytes.subarray(start, this.#nextBatch));
    this.#baseOffset = readInt64(batch, layout.BASE_OFFSET);
    if (crc32c(batch.subarray(layout.ATTRIBUTES)) !== batch.readUInt32BE(layout.CRC)) {
      throw new UnreadableBatchError(this.#baseOffset, "its checksum is wrong");
    }
    const attributes = batch.readInt16BE(layout.ATTRIBUTES);
    const count = batch.readInt32BE(layout.RECORD_COUNT);
    if (!this.#isCommittedData(batch, attributes) || count === 0) return;

    this.#recordsLeft = count;
    this.#baseTimestamp = readInt64(batch, layout.BASE_TIMESTAMP);
    this.#appendTime =
      attributes & layout.LOG_APPEND_TIME ? readInt64(batch, layout.MAX_TIMESTAMP) : undefined;
    const codec = attributes & layout.CODEC_MASK;
    const records = batch.subarray(layout.RECORDS);
    try {
      this.#reader.bytes = codec === 0 ? records : decompress(codec, records);
      this.#reader.position = 0;
      slice.spend(this.openBytes);
    } catch (error) {
      throw new UnreadableBatchError(this.#baseOffset, `it does not unpack (${describeError(error)})`);
    }
  }

  /** The batch's attributes tell a marker from data. A record's key does not: data may have any key. */
  #isCommittedData(batch: Buffer, attributes: number): boolean {
    if (!(attributes & (layout.TRANSACTIONAL | layout.CONTROL))) return true;
    const lastOffset = lastOffsetOf(batch, 0);
    for (let it = this.#aborted.at(-1); it && it.firstOffset <= lastOffset; it = this.#aborted.at(-1)) {
      this.#aborting.add(it.producerId);
      this.#aborted.pop();
    }
    const producerId = readInt64(batch, layout.PRODUCER_ID);
    if (!(attributes & layout.CONTROL)) return !this.#aborting.has(producerId);
    // A producer has one transaction at a time, so its next marker is the one that ends the aborted one.
    this.#aborting.delete(producerId);
    return false;
  }
}

function lastOffsetOf(bytes: Buffer, batchAt: number): number {
  return (
    readInt64(bytes, batchAt + layout.BASE_OFFSET) + bytes.readInt32BE(batchAt + layout.LAST_OFFSET_DELTA)
  );
}

import assert from "node:assert/strict";
import { crc32c } from "@node-rs/crc32";
import { compressionsAlgorithms } from "@platformatic/kafka";
import { BatchReader } from "../../../operator/kafka/records/batch-reader.ts";
import { Batch } from "../../../operator/kafka/records/batch-writer.ts";
import { ByteWriter } from "../../../operator/runtime/bytes.ts";
import {
  decodeHeaders,
  encodeHeaders,
  jsonRecord,
  SourceRecord,
  type WholeBatch,
} from "../../../operator/runtime/record.ts";

const HEADER_BYTES = 61;

function plainBatch(padding: number): Buffer {
  const batch = new Batch({ topic: "t", partition: 0 }, new ByteWriter());
  for (let n = 0; n < 5; n++) {
    const record = jsonRecord(
      `key ${n}`,
      n === 3 ? null : { n, text: "abc".repeat(n * padding) },
      1e12 + n * 999,
    );
    record.headers = encodeHeaders([[Buffer.from("h"), n % 2 ? null : Buffer.from("value")]]);
    batch.add(record, Infinity);
  }
  return batch.seal({ producerId: 5n, producerEpoch: 0 }, 0);
}

const PLAIN = plainBatch(9);
export const RECORDS = PLAIN.subarray(HEADER_BYTES);

export const CODECS = { gzip: 1, snappy: 2, lz4: 3, zstd: 4 };
export const pack = (codec: string, bytes: Buffer): Buffer =>
  compressionsAlgorithms[codec].compressSync(bytes);

export function javaSnappy(...blocks: Buffer[]): Buffer {
  const sized = blocks.flatMap((block) => [
    Buffer.from(Uint32Array.of(block.length).buffer).reverse(),
    block,
  ]);
  return Buffer.concat([Buffer.from("82534e41505059000000000100000001", "hex"), ...sized]);
}

/** Gives a batch the length and the checksum that let it past the first checks. */
export function repaired(bytes: Buffer): Buffer {
  if (bytes.length < HEADER_BYTES) return bytes;
  bytes.writeInt32BE(bytes.length - 12, 8);
  bytes.writeUInt32BE(crc32c(bytes.subarray(21)), 17);
  return bytes;
}

export function batchOf(codec: number, packed: Buffer): Buffer {
  const bytes = Buffer.concat([PLAIN.subarray(0, HEADER_BYTES), packed]);
  bytes[22] |= codec;
  return repaired(bytes);
}

export const BATCHES = [
  PLAIN,
  ...Object.entries(CODECS).map(([name, codec]) => batchOf(codec, pack(name, RECORDS))),
  batchOf(
    CODECS.snappy,
    javaSnappy(pack("snappy", RECORDS.subarray(0, 50)), pack("snappy", RECORDS.subarray(50))),
  ),
  // Large enough to be copied whole.
  batchOf(CODECS.zstd, pack("zstd", plainBatch(3300).subarray(HEADER_BYTES))),
];

/** A batch that is offered whole must give a copy with just the records that it was said to have. */
function checkCopy(whole: WholeBatch): boolean {
  const copy = new Batch({ topic: "t", partition: 0 }, new ByteWriter());
  copy.copy(whole);
  const [reader, record] = [new BatchReader(copy.sealPlain(), [], 0), new SourceRecord()];
  let count = 0;
  for (; reader.next(record); count++)
    assert(record.offset === count && record.timestamp >= whole.oldest && record.timestamp <= whole.newest);
  assert.equal(count, whole.count);
  return false;
}

/** Returns the number of records. */
export function readAll(bytes: Buffer): number {
  const [reader, record] = [new BatchReader(bytes, [], 0), new SourceRecord()];
  reader.offerBatch({ wants: () => true, take: checkCopy });
  let count = 0;
  for (; reader.next(record); count++) decodeHeaders(record.headers);
  return count;
}

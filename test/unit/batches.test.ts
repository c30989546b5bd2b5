import { createCipheriv } from "node:crypto";
import { crc32c } from "@node-rs/crc32";
import { murmur2, Reader, readRecordsBatch } from "@platformatic/kafka";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { BatchReader, UnreadableBatchError } from "../../operator/kafka/records/batch-reader.ts";
import { Batch, sizeAlone } from "../../operator/kafka/records/batch-writer.ts";
import { Outbox } from "../../operator/kafka/records/outbox.ts";
import { ByteWriter, Span } from "../../operator/runtime/bytes.ts";
import { RecordContent, SourceRecord } from "../../operator/runtime/record.ts";
import { partitionForKey } from "../../operator/stream/murmur2.ts";

const PRODUCER = { producerId: 5n, producerEpoch: 0 };
const ZEROS = Buffer.alloc(16);
const buffers = fc.uint8Array({ maxLength: 200 }).map((it) => Buffer.from(it));
const records = fc.record({
  key: fc.option(buffers),
  value: fc.option(buffers),
  timestamp: fc.integer({ min: -1, max: 2.5e14 }),
});

const contentOf = ({ key = null, value, timestamp = 0 }) =>
  Object.assign(new RecordContent(), { key: Span.of(key), value: Span.of(value), timestamp });

function readAll(bytes: Buffer, from = 0) {
  const reader = new BatchReader(bytes, [], from);
  const read = [];
  for (const it = new SourceRecord(); reader.next(it);)
    read.push({ key: it.key.view(), value: it.value.view(), timestamp: it.timestamp });
  return { read, nextOffset: reader.nextOffset };
}

function sealed(list, baseOffset = 0) {
  const batch = new Batch({ topic: "t", partition: 0 }, new ByteWriter());
  for (const record of list) batch.add(contentOf(record), Infinity);
  const bytes = batch.seal(PRODUCER, 0);
  bytes.writeBigInt64BE(BigInt(baseOffset));
  return bytes;
}

test("a batch reads back as written, by our reader and by another's", async () => {
  const property = fc.property(fc.array(records, { minLength: 1, maxLength: 80 }), (list) => {
    const bytes = sealed(list);
    expect(readAll(bytes)).toEqual({ read: list, nextOffset: list.length });
    const theirs = readRecordsBatch(Reader.from(bytes));
    expect(theirs.records.map((it) => Number(theirs.firstTimestamp + it.timestampDelta))).toEqual(
      list.map((it) => it.timestamp),
    );
    expect(sealed([list[0]]).length).toBe(sizeAlone(contentOf(list[0])));
  });
  await fc.assert(property, { seed: 1, numRuns: 200 });
});

test.each([
  ["a large batch is compressed", 2000, () => Buffer.from("much the same"), true],
  ["a small one is not", 20, () => Buffer.from("much the same"), false],
  [
    "nor one that would grow",
    1,
    () => createCipheriv("aes-128-ctr", ZEROS, ZEROS).update(Buffer.alloc(50_000)),
    false,
  ],
])("when asked, %s, and reads back each time that it is sealed", (_, count, valueOf, shrinks) => {
  const outbox = new Outbox();
  const list = Array.from({ length: count }, () => ({ key: null, value: valueOf(), timestamp: 0 }));
  for (const record of list) outbox.topic("t").write(0, contentOf(record), true);
  const [batch] = outbox.take();
  for (const sequence of [0, 7]) {
    const bytes = batch.seal(PRODUCER, sequence);
    expect(Math.sign(batch.size - bytes.length)).toBe(Number(shrinks));
    expect(readAll(bytes).read).toEqual(list);
  }
});

test("an outbox keeps every batch within the topic's limit, and each partition's order", () => {
  const outbox = new Outbox();
  const values = Array.from({ length: 500 }, (_, index) => Buffer.from(String(index).repeat(index % 40)));
  values.forEach((value, index) => outbox.topic("t", 300).write(index % 2, contentOf({ value })));
  const batches = outbox.take();
  expect(Math.max(...batches.map(({ size }) => size))).toBeLessThanOrEqual(300);
  const read = batches
    .filter(({ partition }) => partition === 1)
    .flatMap((batch) => readAll(batch.seal(PRODUCER, 0)).read);
  expect(read.map(({ value }) => value)).toEqual(values.filter((_, index) => index % 2 === 1));
  expect(outbox.take()).toEqual([]);
});

test("a writer that its outbox has let go of never adds to a batch that was taken", () => {
  const outbox = new Outbox();
  const writer = outbox.topic("t");
  outbox.keepOnly(new Set());
  for (const text of ["a", "b"]) {
    writer.write(0, contentOf({ value: Buffer.from(text) }));
    const read = outbox.take().flatMap((batch) => readAll(batch.seal(PRODUCER, 0)).read);
    expect(read.map(({ value }) => String(value))).toEqual([text]);
  }
});

test("a fetch may start inside one batch and end inside another", () => {
  const list = ["a", "b", "c"].map((it) => ({ value: Buffer.from(it) }));
  const { read, nextOffset } = readAll(
    Buffer.concat([sealed(list, 10), sealed(list, 13).subarray(0, 70)]),
    11,
  );
  expect([read.map(({ value }) => String(value)), nextOffset]).toEqual([["b", "c"], 13]);
});

test("a timestamp in nanoseconds does not blur the others in its batch", () => {
  const [base, wanted] = [1767225600000000001n, 1767225600123n];
  const zigzag = 2n * (base - wanted) - 1n;
  const delta = [...Array(9).keys()].map(
    (at) => Number((zigzag >> BigInt(7 * at)) & 127n) | (at < 8 ? 128 : 0),
  );
  // A placeholder of the same size as a record with that delta, and no key or value.
  const bytes = sealed([{ value: Buffer.alloc(8) }]);
  bytes.set([0, ...delta, 0, 1, 1, 0], 62);
  bytes.writeBigInt64BE(base, 27);
  bytes.writeUInt32BE(crc32c(bytes.subarray(21)), 17);
  expect(readAll(bytes).read).toEqual([{ key: null, value: null, timestamp: Number(wanted) }]);
});

test("damage is refused by the checksum, and never crashes the reader where the checksum is right", async () => {
  const whole = sealed(await fc.sample(records, { seed: 1, numRuns: 5 }));
  const property = fc.property(
    fc.integer({ min: 21, max: whole.length - 1 }),
    fc.integer({ min: 1, max: 255 }),
    (at, flip) => {
      const bytes = Buffer.from(whole);
      bytes[at] ^= flip;
      expect(() => readAll(bytes)).toThrow("its checksum is wrong");
      bytes.writeUInt32BE(crc32c(bytes.subarray(21)), 17);
      try {
        readAll(bytes);
      } catch (error) {
        expect(error).toBeInstanceOf(UnreadableBatchError);
      }
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 3000 });
});

test("keys go where the Java producer puts them", async () => {
  expect(partitionForKey(Span.of(Buffer.from("354afe16-939a-4ea8-8e17-8bb0840b6886")), 10)).toBe(4);
  expect(partitionForKey(Span.of(Buffer.from("100:48069")), 12)).toBe(9);
  const property = fc.property(
    buffers,
    (key) => partitionForKey(Span.of(key), 1009) === (murmur2(key) & 0x7fffffff) % 1009,
  );
  await fc.assert(property, { seed: 1, numRuns: 1000 });
});

import { gzipSync } from "node:zlib";
import { crc32c } from "@node-rs/crc32";
import { expect, test } from "vitest";
import * as layout from "../../operator/kafka/records/batch-layout.ts";
import { BatchReader } from "../../operator/kafka/records/batch-reader.ts";
import { Batch } from "../../operator/kafka/records/batch-writer.ts";
import { Outbox } from "../../operator/kafka/records/outbox.ts";
import { noCounts } from "../../operator/protocol/checkpoint.ts";
import { ByteWriter, Span } from "../../operator/runtime/bytes.ts";
import { RecordContent, SourceRecord } from "../../operator/runtime/record.ts";
import { Row } from "../../operator/sql/row.ts";
import { Pipeline } from "../../operator/stream/pipeline.ts";
import { runSlice } from "../../operator/stream/runner.ts";
import { declareOrThrow, NOW } from "../support/offline.ts";
import { pick, seededRandom } from "../support/random.ts";

const ODDITIES = [
  { key: null },
  { value: null },
  { timestamp: -1 },
  { timestamp: 5 },
  { timestamp: NOW + 50 },
  { timestamp: NOW + 1e7 },
];
const SPECS = [
  {},
  {},
  {},
  { onError: "Halt" },
  { tombstones: "Drop" },
  { filter: "n > 1" },
  { select: "n" },
  { key: "n" },
  { deleteWhen: "n = 1" },
];
const LIMITS = [
  {},
  {},
  { compacted: true },
  { maxMessageBytes: 70_000 },
  { maxMessageBytes: 900 },
  { maxAheadMs: 1000, maxBehindMs: 1e6 },
];

function batchAt(random, offset: number, count: number): Buffer {
  const batch = new Batch({ topic: "t", partition: 0 }, new ByteWriter());
  const odd = random(2) === 0 ? random(count) : -1;
  for (let index = 0; index < count; index++) {
    const usual = {
      key: `k${index}`,
      value: `{"n":${random(4)},"p":"${"x".repeat(random(1200))}"}`,
      timestamp: NOW - random(999),
    };
    const { key, value, timestamp } = { ...usual, ...(index === odd && pick(random, ODDITIES)) };
    const [keySpan, valueSpan] = [key, value].map((it) => Span.of(it && Buffer.from(it)));
    // As compaction leaves it.
    if (index === odd && index > 0 && random(4) === 0) batch.count++;
    batch.add(Object.assign(new RecordContent(), { key: keySpan, value: valueSpan, timestamp }), Infinity);
  }
  const plain = batch.sealPlain();
  const attributes = pick(random, [0, 0, 0, 1, 1, layout.LOG_APPEND_TIME]);
  const records = plain.subarray(layout.RECORDS);
  const bytes = Buffer.concat([
    plain.subarray(0, layout.RECORDS),
    attributes === 1 ? gzipSync(records) : records,
  ]);
  bytes.writeBigInt64BE(BigInt(offset));
  bytes.writeInt32BE(bytes.length - layout.LEADER_EPOCH, layout.LENGTH);
  bytes.writeInt16BE(attributes, layout.ATTRIBUTES);
  bytes.writeInt32BE(count, layout.RECORD_COUNT);
  bytes.writeUInt32BE(crc32c(bytes.subarray(layout.ATTRIBUTES)), layout.CRC);
  return bytes;
}

function recordsOf(batch: Batch, { maxMessageBytes }) {
  const bytes = batch.sealPlain();
  expect(bytes.length).toBeLessThanOrEqual(maxMessageBytes);
  const [reader, read] = [new BatchReader(bytes, [], 0), []];
  for (const it = new SourceRecord(); reader.next(it);)
    read.push(
      `${batch.partition} ${it.key.view()} ${it.value.length} ${it.timestamp} ${it.offset === read.length}`,
    );
  return read;
}

function run(fetched: Buffer, readers, copies: boolean) {
  const [row, outbox] = [new Row(), new Outbox()];
  let copied = 0;
  const rejected = [];
  const tasks = readers.map(({ spec, limits, position, partitions }, index) => {
    const writer = outbox.topic(`out${index}`, limits.maxMessageBytes);
    const sink = {
      write: (partition, record) => writer.write(partition, record),
      copy: copies ? (partition, batch) => (copied++, writer.copy(partition, batch)) : undefined,
      reject: ({ reason, record }) => rejected.push(`${index} ${reason} ${record.offset}`),
    };
    const [topics, output] = [[{ kafkaName: "t", partitions: 2 }], { partitions, limits }];
    const { graph } = declareOrThrow(spec);
    const pipeline = new Pipeline({ resource: "test", graph, topics, output }, () => row, sink);
    return pipeline.sourceTask(0, 1, { position, counters: noCounts() });
  });
  const records = new BatchReader(fetched, [], Math.min(...readers.map(({ position }) => position)));
  while (
    runSlice(
      records,
      row,
      tasks,
      () => NOW,
      () => false,
    )
  );
  const batches = outbox.take().toSorted((a, b) => a.partition - b.partition);
  const written = readers.map(({ limits }, index) =>
    batches.filter(({ topic }) => topic === `out${index}`).flatMap((batch) => recordsOf(batch, limits)),
  );
  return {
    copied,
    outcome: { written, rejected, saved: tasks.map((task) => [task.save(), task.context.halt?.message]) },
  };
}

test("copying whole batches gives just what copying each record gives", () => {
  let copied = 0;
  for (let seed = 0; seed < 120; seed++) {
    const random = seededRandom(seed);
    const fetched = Buffer.concat(
      [0, 200, 400, 600].map((offset) => batchAt(random, offset, pick(random, [3, 115, 140]))),
    );
    const readers = Array.from({ length: 1 + random(3) }, () => ({
      spec: pick(random, SPECS),
      limits: { maxMessageBytes: 1e6, compacted: false, ...pick(random, LIMITS) },
      position: pick(random, [0, 0, 2, 200]),
      partitions: pick(random, [2, 2, 2, 3]),
    }));
    const whole = run(fetched, readers, true);
    expect(whole.outcome, `seed ${seed}`).toEqual(run(fetched, readers, false).outcome);
    copied += whole.copied;
  }
  expect(copied).toBeGreaterThan(40);
});

test("a batch whose offsets are too large to count exactly is not offered whole", () => {
  const isOffered = (offset) =>
    new BatchReader(batchAt(seededRandom(1), offset, 140), [], 0).offerBatch({
      wants: () => true,
      take: () => true,
    });
  expect([0, 2 ** 60].map(isOffered)).toEqual([true, false]);
});

test("a batch that no task wants is not surveyed, and its records are still read", () => {
  const reader = new BatchReader(batchAt(seededRandom(1), 0, 140), [], 0);
  const taken = [];
  expect(reader.offerBatch({ wants: () => false, take: (batch) => taken.push(batch) > 0 })).toBe(false);
  let count = 0;
  while (reader.next(new SourceRecord())) count++;
  expect({ taken, count }).toEqual({ taken: [], count: 140 });
});

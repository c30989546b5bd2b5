import * as fc from "fast-check";
import { expect, test } from "vitest";
import { BufferPool } from "../../operator/kafka/records/buffer-pool.ts";
import { readReplies } from "../support/replies.ts";

const framed = (body: Buffer) =>
  Buffer.concat([Buffer.from(body.length.toString(16).padStart(8, "0"), "hex"), body]);

test("replies come out whole, however the socket cuts them", async () => {
  const sizes = fc.oneof(fc.nat(9), fc.integer({ min: 16_370, max: 16_390 }), fc.nat(70_000));
  const property = fc.property(
    fc.array(sizes, { maxLength: 8 }),
    fc.array(sizes, { minLength: 1 }),
    (lengths, reads) => {
      const bodies = lengths.map((length, index) => Buffer.alloc(length, `reply ${index}`));
      const { replies, failure } = readReplies(
        Buffer.concat(bodies.map(framed)),
        reads.map((it) => it + 1),
      );
      expect([replies.map(String), failure]).toEqual([bodies.map(String), undefined]);
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 100 });
});

test.each([
  ["15030300020250", "it expects TLS"],
  [Buffer.from("HTTP/1.1 400").toString("hex"), "it does not speak Kafka's protocol"],
  ["ffffffff", "it does not speak Kafka's protocol"],
])("%s is refused before anything is allocated for it", (hex, message) => {
  expect(readReplies(Buffer.from(hex, "hex"), [2])).toMatchObject({
    allocatedBytes: 0,
    failure: { message },
  });
});

test("a buffer that several parts give back is lent to one borrower only", () => {
  const buffers = new BufferPool();
  const lent = buffers.lend(100_000);
  for (const part of [lent.subarray(10), lent.subarray(20), Buffer.alloc(100_000)]) buffers.takeBack(part);
  expect([buffers.lend(90_000), buffers.lend(90_000)].map(({ buffer }) => buffer === lent.buffer)).toEqual([
    true,
    false,
  ]);
});

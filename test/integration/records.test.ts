/** Records that break stream processors, through a real worker. */
import { expect, onTestFinished, test } from "vitest";
import { addresses } from "../../operator/cli/flag-values.ts";
import { Cluster } from "../../operator/kafka/cluster.ts";
import { fetchFrom } from "../../operator/kafka/consumer/fetch.ts";
import { headersOf } from "../support/kafka-clients.ts";
import { condition, edited, subscription } from "../support/resources.ts";
import { useWorld } from "../support/use-world.ts";

const world = useWorld(["all"]);
const COMPACTED = { config: { "cleanup.policy": "compact" } };

test("copied numbers keep their text, and names their case", async () => {
  const { input, output } = await world.pipeline("exact", { select: "id, p, userId" });
  await world.kafka.produce(input, '{"id":228930314431312345,"p":10.0,"userId":1,"userid":2}');
  expect(await world.kafka.values(output, 1)).toEqual(['{"id":228930314431312345,"p":10.0,"userId":1}']);
});

test("a copy keeps null and empty values, keys, timestamps, partitions and every header", async () => {
  const { input, output } = await world.pipeline("copy", {}, { partitions: 3 });
  await world.kafka.produce(
    input,
    { key: "null", value: null, partition: 2, timestamp: "1000" },
    { key: "", value: "", partition: 2, timestamp: "5" },
    { key: null, value: "not json", partition: 1 },
  );
  await world.kafka.kcat(
    ["-P", "-t", input, "-p", "0", ...["h=1", "constructor=x", "h=2", "none"].flatMap((it) => ["-H", it])],
    "v\n",
  );

  const copied = await world.kafka.received(output, 4);
  const withoutOffsets = (records) => records.map((record) => ({ ...record, offset: 0 }));
  expect(withoutOffsets(copied)).toEqual(withoutOffsets(await world.kafka.consume(input)));
  expect(copied).toMatchObject([
    {
      headers: [
        ["h", "1"],
        ["constructor", "x"],
        ["h", "2"],
        ["none", null],
      ],
    },
    { key: null },
    { value: null, time: 1000 },
    { key: "", value: "", time: 5 },
  ]);
});

test("a missing key field is a null key, and a dead letter if the output is compacted", async () => {
  const plain = await world.pipeline("nokey", { key: "id" });
  const compacted = await world.pipeline("nokey-compacted", {
    key: "id",
    tombstones: "Drop",
    topic: COMPACTED,
  });
  for (const { input } of [plain, compacted])
    await world.kafka.produce(input, { key: "old", value: "{}" }, '{"id":1}');
  expect(await world.kafka.received(plain.output, 2)).toMatchObject([{ key: null }, { key: "1" }]);
  expect(await world.kafka.received(compacted.output, 1)).toMatchObject([{ key: "1" }]);
  expect((await world.kafka.received(compacted.dead, 1)).map(headersOf)).toMatchObject([
    { "millrace-reason": "NullKey" },
  ]);
});

test("records that are not JSON become dead letters, whole, and the rest go on", async () => {
  const { sub, input, output, dead } = await world.pipeline("broken", { filter: "n > 0" });
  await world.kafka.produce(
    input,
    '{"n":1}',
    { key: "k", value: "{oops", headers: { trace: "7" } },
    '{"n":2}',
    '{"n":3,}',
  );
  await world.untilStatus(sub, { lag: 0, deadLetters: 2 });
  expect(await world.kafka.values(output, 2)).toEqual(['{"n":1}', '{"n":2}']);
  const letters = await world.kafka.consume(dead);
  expect(letters).toMatchObject([{ key: "k", value: "{oops" }, { value: '{"n":3,}' }]);
  expect(headersOf(letters[0])).toEqual({
    trace: "7",
    "millrace-resource": "Subscription millrace/broken",
    "millrace-replayable": "0",
    "millrace-timestamp": String((await world.kafka.consume(input))[1].time),
    "millrace-reason": "InvalidJson",
    "millrace-error": "the value is not JSON: it goes wrong at byte 2",
    "millrace-topic": input,
    "millrace-partition": "0",
    "millrace-offset": "1",
    "millrace-run": expect.stringMatching(/^[\w-]{12}$/),
  });
});

test("new keys land where the Java producer would put them", async () => {
  for (const [key, partitions, partition] of [
    ["354afe16-939a-4ea8-8e17-8bb0840b6886", 10, 4],
    ["100:48069", 12, 9],
  ]) {
    const { input, output } = await world.pipeline(`murmur${partitions}`, {
      key: "k",
      topic: { partitions },
    });
    await world.kafka.produce(input, JSON.stringify({ k: key }));
    expect(await world.kafka.received(output, 1)).toMatchObject([{ key, partition }]);
  }
});

test("batches in every codec are read, from Java and from librdkafka", async () => {
  const { input, output } = await world.pipeline("codecs", { select: "id" });
  const sent = [];
  for (const codec of ["gzip", "snappy", "lz4", "zstd"]) {
    for (const client of ["java", "librdkafka"]) {
      // Enough for several of snappy's and lz4's blocks.
      const ids = Array.from({ length: 300 }, (_, index) => `${client} ${codec} ${index}`);
      const lines = ids.map((id) => `${JSON.stringify({ id, padding: "x".repeat(500) })}\n`).join("");
      const java = ["--topic", input, "--compression-codec", codec, "--batch-size", "500000"];
      if (client === "java") await world.kafka.tool("ConsoleProducer", java, lines);
      else await world.kafka.kcat(["-P", "-t", input, "-z", codec, "-X", "linger.ms=200"], lines);
      sent.push(...ids.map((id) => JSON.stringify({ id })));
    }
  }
  expect(await world.kafka.values(output, sent.length)).toEqual(sent);
  // Any one of them uncompressed would be larger than this.
  const sizes = await world.kafka.tool("LogDirsCommand", ["--describe", "--topic-list", input]);
  expect(Number(/"size":(\d+)/.exec(sizes)[1])).toBeLessThan(300 * 500);
});

test("nothing of an aborted transaction is delivered, whatever its keys look like", async () => {
  const { sub, input: topic, output } = await world.pipeline("aborted");
  const producers = await Promise.all(
    ["a", "b"].map((id) =>
      world.kafka.producer({ transactionalId: topic + id, maxInFlightRequests: 1, idempotent: true }),
    ),
  );
  const send = (transaction, value, key = Buffer.alloc(4)) =>
    transaction.send({ topic, messages: [{ key, value }, { value }] });

  const [a, b] = [await producers[0].transaction(), await producers[1].transaction()];
  await send(a, "aborted a");
  await send(b, "aborted b");
  await world.kafka.produce(topic, "plain");
  await send(a, "aborted a", Buffer.of(0, 0, 0, 1));
  await a.abort();
  const kept = await producers[0].transaction();
  await send(kept, "committed");
  await send(b, "aborted b");
  await kept.commit();
  await b.abort();
  await Promise.all(producers.map((producer) => producer.disconnect()));
  await world.kafka.produce(topic, "last");

  await expect.poll(() => world.kafka.values(output)).toContain("last");
  expect(await world.kafka.values(output, 4)).toEqual(["plain", "committed", "committed", "last"]);
  await world.untilStatus(sub, { lag: 0 });
});

test.each(["DeadLetter", "Halt"])("when retention passes the saved offset, %s says so", async (onError) => {
  const { sub, input, output, dead } = await world.pipeline(`lost-${onError.toLowerCase()}`, { onError });
  await world.kafka.produce(input, "0", "1");
  await world.kafka.received(output, 2);
  await world.kube.applyUntil(edited(sub, { suspend: true }), "Suspended");
  await world.kafka.produce(input, "2", "3", "4", "5");
  await world.kafka.deleteRecords(input, 5);

  if (onError === "Halt") {
    expect(await world.kube.applyUntil(sub, "SourceTruncated")).toContain(
      "dropped 3 records, offsets 2 to 4",
    );
    await world.untilWitnessDelivers();
    expect(await world.kafka.values(output)).toEqual(["0", "1"]);
  }
  await world.kube.applyReady(edited(sub, { onError: "DeadLetter" }));
  await world.untilStatus(sub, { lostRecords: 3, lag: 0 });
  expect(await world.kafka.values(output, 3)).toEqual(["0", "1", "5"]);
  expect((await world.kafka.consume(dead)).map(headersOf)).toMatchObject([
    { "millrace-reason": "SourceTruncated", "millrace-offset": "2" },
  ]);
});

test("JSON gives the same result however it is spelt", async () => {
  const { input, output } = await world.pipeline("spelling", {
    filter: "s = 'é' AND n = 100",
    select: "o",
    key: "s",
  });
  const spellings = [
    '{"s":"é","n":100,"o":{"a":[1]}}',
    '{\r\n  "s" : "é",\n\t"n" : 100,\n  "o": {\n "a": [ 1 ] }\n}\n',
    '\uFEFF{"s":"é","n":100,"o":{"a":[1]}}',
    '{"\\u0073":"\\u00e9","n":1e2,"o":{"a":[1]}}',
    '{"s":"x","n":1,"o":2,"s":"é","n":100,"o":{"a":[1]}}',
  ];
  await world.kafka.produce(input, ...spellings);
  expect(await world.kafka.received(output, 5)).toMatchObject(
    spellings.map(() => ({ key: "é", value: '{"o":{"a":[1]}}' })),
  );
});

test("an output that is too large is a dead letter, and one too large for that keeps its coordinates", async () => {
  const topic = { config: { "max.message.bytes": 1000 } };
  const { input, output, dead } = await world.pipeline(
    "large",
    { topic },
    { config: { "max.message.bytes": 4_000_000 } },
  );
  // 930 bytes fill a batch to the last byte. The small ones must be split over several batches.
  const [largest, small] = ["x".repeat(930), Array(20).fill("s".repeat(200))];
  await world.kafka.produce(input, largest, `${largest}x`, "x".repeat(3_000_000), ...small);
  expect(await world.kafka.values(output, 21)).toEqual([largest, ...small]);
  const letters = await world.kafka.consume(dead);
  expect(letters.map(({ value }) => value)).toEqual([`${largest}x`, null]);
  expect(letters.map(headersOf)).toMatchObject(
    ["1", "2"].map((offset) => ({ "millrace-reason": "RecordTooLarge", "millrace-offset": offset })),
  );
});

test("a record stamped a year ahead is a dead letter only where Kafka would refuse it", async () => {
  const lenient = { config: { "message.timestamp.after.max.ms": "9223372036854775807" } };
  const { input, output, dead } = await world.pipeline("future", {}, lenient);
  await world.kube.applyReady(
    subscription("lenient", { namespace: "future", source: { topic: "in" }, topic: lenient }),
  );
  const time = Date.now() + 365 * 86_400_000;
  await world.kafka.produce(input, "before", { value: "ahead", timestamp: String(time) }, "after");
  expect(await world.kafka.values(output, 2)).toEqual(["before", "after"]);
  expect((await world.kafka.consume(dead)).map(headersOf)).toMatchObject([
    { "millrace-reason": "InvalidTimestamp" },
  ]);
  expect(await world.kafka.received(world.topic("future", "lenient"), 3)).toMatchObject([
    {},
    { value: "ahead", time },
    {},
  ]);
});

test("offsets are exported to a group, whose loss repeats and skips nothing", async () => {
  const { sub, input, output } = await world.pipeline("mirror");
  const group = world.internal(output);
  await world.kafka.produce(input, "1", "2");
  await expect.poll(() => world.kafka.committedOffsets(group, input)).toEqual([2]);

  await world.processes.get("all").stop();
  await world.kafka.admin((admin) => admin.deleteGroups([group]));
  await world.kafka.produce(input, "3");
  await world.launch("all");
  await expect.poll(() => world.kafka.committedOffsets(group, input)).toEqual([3]);
  expect(await world.kafka.values(output, 3)).toEqual(["1", "2", "3"]);
  expect(condition(await world.kube.until(sub)).status).toBe("True");
});

test("a fetch answers for every partition, even with one topic's on both sides of another's", async () => {
  const { input, output } = await world.pipeline("interleaved", {}, { partitions: 2 });
  const cluster = new Cluster({ bootstrap: addresses(world.kafka.bootstrap), clientId: "test" });
  onTestFinished(() => cluster.connections.close());
  await cluster.describe([input, output]);
  const targets = [
    [input, 1],
    [output, 0],
    [input, 0],
  ].map(([topic, partition]) => ({ topic, topicId: cluster.known(topic).id, partition, offset: 0 }));
  const fetch = () => fetchFrom(cluster, cluster.brokers[0], "fetch", targets, 0);
  await expect.poll(fetch).toMatchObject(targets.map(() => ({ committedEnd: 0 })));
});

test("a copy of large compressed batches stays compressed, in order among small ones", async () => {
  const { input, output } = await world.pipeline("whole");
  for (const codec of ["gzip", "snappy", "lz4", "zstd"]) {
    const lines = Array.from({ length: 300 }, (_, index) => `${codec} ${index} ${"x".repeat(1000)}\n`).join(
      "",
    );
    await world.kafka.kcat(["-P", "-t", input, "-z", codec, "-H", "h=1", "-X", "linger.ms=2000"], lines);
    await world.kafka.produce(input, codec);
  }
  const withoutOffsets = (records) => records.map((record) => ({ ...record, offset: 0 }));
  expect(withoutOffsets(await world.kafka.received(output, 1204))).toEqual(
    withoutOffsets(await world.kafka.consume(input)),
  );
  // Any one of them uncompressed would be larger than this.
  const sizes = await world.kafka.tool("LogDirsCommand", ["--describe", "--topic-list", output]);
  expect(Number(/"size":(\d+)/.exec(sizes)[1])).toBeLessThan(300 * 1000);
});

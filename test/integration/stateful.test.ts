import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { headersOf } from "../support/kafka-clients.ts";
import { eventually } from "../support/kube-api.ts";
import { condition, edited, materializedTopic, namespace } from "../support/resources.ts";
import { useWorld } from "../support/use-world.ts";

const world = useWorld(["all"]);

const HOUR = 3_600_000;
const START = Math.floor(Date.now() / HOUR) * HOUR - 30 * HOUR;
const QUICK = { grace: "0s", idleAfter: "500ms" };

const at = (ms, value, partition = 0) => ({
  partition,
  timestamp: String(START + ms),
  value: JSON.stringify(value),
});
const range = (count) => Array.from({ length: count }, (_, index) => index);
const rowsIn = async (topic, count) => (await world.kafka.values(topic, count)).map((it) => JSON.parse(it));
const stateTopicsOf = async (output) =>
  (await world.kafka.topics()).filter((it) => it.includes(`.state.${output}.`)).sort();

/** A Namespace with the topics `a` and `b`, which is applied, and a MaterializedTopic that fills `out`, which is not. */
async function scene(name, spec, [a, b] = [1, 1]) {
  const topics = [
    { name: "a", partitions: a },
    { name: "b", partitions: b },
  ];
  await world.kube.applyReady(namespace(name, { ingest: { enabled: false }, topics }));
  const names = Object.fromEntries(
    ["a", "b", "out", "dead_letters"].map((it) => [it, world.topic(name, it)]),
  );
  return {
    ...names,
    mt: materializedTopic(name, { namespace: name, ...spec, topic: { name: "out", ...spec.topic } }),
  };
}

describe.concurrent("side by side on one worker", () => {
  test("a window's backlog is added up before the shuffle, and a record that comes after the silence is late by itself", async ({
    expect,
  }) => {
    const [groups, each] = [1000, 20];
    const query = "SELECT g, count(*) AS n, sum(v) AS total FROM a GROUP BY g";
    const window = { size: "1s", emit: "Final" };
    const { a, out, dead_letters, mt } = await scene("partials", { query, window, ...QUICK });
    await world.kafka.produce(
      a,
      ...range(groups * each).map((n) => at(0, { g: Math.floor(n / each), v: 0.5 })),
    );
    await world.kube.applyReady(mt);
    expect((await rowsIn(out, groups)).sort((a, b) => a.g - b.g)).toEqual(
      range(groups).map((g) => ({ g, n: each, total: each / 2 })),
    );
    const shuffle = (await stateTopicsOf(out)).find((it) => it.endsWith("-shuffle"));
    expect((await world.kafka.endOffsets(shuffle))[0]).toBeLessThan(2 * groups);

    await world.kafka.produce(a, at(1, { g: 1, v: 1 }), at(2, { g: 1, v: 2 }));
    expect(await rowsIn(dead_letters, 2)).toEqual([
      { g: 1, v: 1 },
      { g: 1, v: 2 },
    ]);
  });

  test("sources of 2 and 3 partitions, placed differently, give every pair once, also across Namespaces", async ({
    expect,
  }) => {
    const other = namespace("pairs-other", {
      ingest: { enabled: false },
      topics: [{ name: "b", partitions: 3, shareWith: ["pairs"] }],
    });
    const { a, out, mt } = await scene(
      "pairs",
      { query: 'SELECT a.id, b.n FROM a JOIN "pairs-other".b ON a.id = b.id', join: { after: "1m" } },
      [2, 1],
    );
    await world.kube.applyReady(other, mt);
    await world.kafka.produce(
      a,
      ...range(200).map((id) => ({ ...at(id, { id }, id % 2), key: `k${id}`, headers: { h: "1" } })),
    );
    await world.kafka.produce(
      world.topic("pairs-other", "b"),
      ...range(400).map((n) => at(200 + n, { id: n % 200, n }, (n * 7) % 3)),
    );
    await world.kafka.received(out, 400);
    await world.untilStatus(mt, { lag: 0, deadLetters: 0 });
    const records = await world.kafka.consume(out);
    const rows = records.map(({ partition, key, time, headers, value }) => ({
      partition,
      key,
      time,
      headers,
      ...JSON.parse(value),
    }));
    expect(rows.sort((x, y) => x.n - y.n)).toEqual(
      range(400).map((n) => ({
        partition: n % 2,
        key: `k${n % 200}`,
        time: START + (n % 200),
        headers: [["h", "1"]],
        id: n % 200,
        n,
      })),
    );
  });

  test("First emits once no earlier partner can come, and a null row only when its window has closed", async ({
    expect,
  }) => {
    const query = "SELECT a.id, b.n FROM a LEFT JOIN b ON a.id = b.id";
    const { a, b, out, mt } = await scene(
      "first",
      { query, join: { after: "1h", match: "First" }, grace: "0s", idleAfter: "Never" },
      [1, 2],
    );
    await world.kube.applyReady(mt);
    await world.kafka.produce(a, at(0, { id: 1 }), at(0, { id: 2 }));
    await world.kafka.produce(b, at(20, { id: 1, n: "later" }), at(30, {}));
    await expect
      .poll(() => world.processes.get("all").metric("millrace_pipeline_records_null_key_total", out))
      .toBe(1);
    await world.drain(out);
    expect(await world.kafka.values(out)).toEqual([]);
    await world.kafka.produce(b, at(10, { id: 1, n: "earlier" }, 1), at(30, {}, 1));
    expect(await rowsIn(out, 1)).toEqual([{ id: 1, n: "earlier" }]);
    await world.kafka.produce(b, at(HOUR + 1, {}, 0), at(HOUR + 1, {}, 1));
    expect(await rowsIn(out, 2)).toEqual([
      { id: 1, n: "earlier" },
      { id: 2, n: null },
    ]);
  });

  test("a lone record's window closes with no further input, and a record for it is then late", async ({
    expect,
  }) => {
    const spec = { query: "SELECT sum(n) AS n FROM a", window: { size: "2s", emit: "Final" }, ...QUICK };
    const { a, out, dead_letters, mt } = await scene("lone", spec, [3, 1]);
    await world.kube.applyReady(mt);
    await world.kafka.produce(a, at(0, { n: 0.1 }), at(1, { n: 0.2 }), {
      ...at(0, { n: 9 }),
      timestamp: String(Date.now() + HOUR / 2),
    });
    expect(await rowsIn(out, 1)).toEqual([{ n: 0.3 }]);
    await world.kafka.produce(a, { ...at(2, { n: 5 }, 2), key: "k" });
    const [letter] = await world.kafka.received(dead_letters, 1);
    expect({ ...letter, ...headersOf(letter) }).toMatchObject({
      key: "k",
      value: '{"n":5}',
      "millrace-reason": "Late",
      "millrace-topic": a,
      "millrace-partition": "2",
      "millrace-offset": "0",
    });
  });

  test("a partition with an hour's backlog is not late beside a current one", async ({ expect }) => {
    const spec = {
      query: "SELECT count(*) AS n FROM a GROUP BY g",
      window: { size: "1h" },
      grace: "0s",
      idleAfter: "1ms",
      topic: { partitions: 1 },
    };
    const { a, out, mt } = await scene("backlog", spec, [2, 1]);
    const pad = "x".repeat(200);
    for (const part of range(10))
      await world.kafka.produce(a, ...range(3000).map((n) => at((part * 3000 + n) * 100, { g: 1, pad })));
    await world.kafka.produce(a, at(2 * HOUR, { g: 2 }, 1));
    await world.kube.applyReady(mt);
    await expect
      .poll(() => world.kafka.values(out, 2))
      .toEqual(expect.arrayContaining(['{"n":30000}', '{"n":1}']));
    await world.untilStatus(mt, { lag: 0, deadLetters: 0 });
    expect(await world.kafka.overrides(out)).toEqual({ "cleanup.policy": "compact" });
  });

  test("a meter over detected_events, both starting on a day's backlog, gives the batch result", async ({
    expect,
  }) => {
    const ns = namespace("meter", {
      ingest: { enabled: false },
      topics: [{ name: "events", partitions: 3 }],
    });
    await world.kube.applyReady(ns);
    const events = range(24_000).map((id) => ({
      id,
      source: "s",
      subject: `u${id % 5}`,
      time: new Date(START + id * 3600).toISOString(),
      data: { tokens: id % 7 },
    }));
    for (const partition of range(3)) {
      const own = events.filter(({ id }) => id % 3 === partition || id % 11 === partition);
      for (const part of range(4))
        await world.kafka.produce(
          world.topic("meter", "events"),
          ...own.slice(part * 3000, part * 3000 + 3000).map((it) => at(it.id * 3600, it, partition)),
        );
    }
    const query =
      "SELECT subject, window_start, sum(data.tokens) AS tokens FROM detected_events GROUP BY subject";
    const meters = [undefined, { detected_events: "time" }].map((eventTime, index) =>
      materializedTopic(`m${index}`, {
        namespace: "meter",
        query,
        window: { size: "1h" },
        eventTime,
        idleAfter: "500ms",
      }),
    );
    await world.kube.apply(...meters);
    await world.kube.applyReady(edited(ns, { ingest: { enabled: true } }), ...meters);

    const groups = Object.groupBy(
      events,
      ({ id, subject }) => `["${subject}","${new Date(START + Math.floor(id / 1000) * HOUR).toISOString()}"]`,
    );
    const expected = Object.fromEntries(
      Object.entries(groups).map(([key, list]) => [key, list.reduce((sum, it) => sum + it.data.tokens, 0)]),
    );
    for (const meter of meters) {
      const latest = async () =>
        Object.fromEntries(
          (await world.kafka.received(world.topic("meter", meter.metadata.name), 1)).map(({ key, value }) => [
            key,
            JSON.parse(value).tokens,
          ]),
        );
      await expect.poll(latest).toEqual(expected);
      await world.untilStatus(meter, { lag: 0, deadLetters: 0 });
    }
    expect(await world.kafka.values(world.topic("meter", "detected_events"), events.length)).toHaveLength(
      events.length,
    );
  });

  test("an update that halts is written once the spec allows it", async ({ expect }) => {
    const spec = {
      query: "SELECT 10 / sum(n) AS r FROM a",
      window: { size: "1h" },
      idleAfter: "Never",
      onError: "Halt",
    };
    const { a, out, mt } = await scene("halts", spec);
    await world.kube.applyReady(mt);
    await world.kafka.produce(a, at(0, { n: 0 }));
    expect(condition(await world.kube.until(mt, "Halted")).message).toContain("division by zero");
    await world.kube.applyReady(edited(mt, { query: "SELECT sum(n) AS r FROM a HAVING sum(n) < 5" }));
    expect(await world.kafka.values(out, 1)).toEqual(['{"r":0}']);
    await world.kafka.produce(a, at(1, { n: 5 }));
    expect(await world.kafka.values(out, 2)).toEqual(['{"r":0}', null]);
  });

  test("state outlives an edit that it can serve and a retained deletion, and goes with a rebuild or Delete", async ({
    expect,
  }) => {
    const spec = { query: "SELECT sum(n) AS n FROM a", window: { size: "1h" }, idleAfter: "Never" };
    const { a, out, mt } = await scene("edits", spec);
    const last = async () => (await world.kafka.values(out, 1)).at(-1);
    await world.kube.applyReady(mt);
    await world.kafka.produce(a, at(0, { n: 1 }));
    await expect.poll(last).toBe('{"n":1}');
    await world.kube.delete(mt);
    await world.kube.applyReady(edited(mt, { query: "SELECT sum(n) AS total FROM a WHERE n > 0" }));
    const counting = edited(mt, { query: "SELECT count(*) AS n FROM a" });
    expect(await world.kube.applyUntil(counting, "RebuildRequired")).toContain("the edit of aggregates");
    await world.kafka.produce(a, at(1, { n: 7 }));
    await expect.poll(last).toBe('{"total":8}');

    const before = await stateTopicsOf(out);
    expect(before).toEqual([
      expect.stringMatching(/window-changelog$/),
      expect.stringMatching(/window-shuffle$/),
    ]);
    await expect.poll(() => world.kafka.values(before[1])).toEqual([]);
    await world.kafka.deleteTopic(before[0]);
    await world.kube.apply(mt);
    await expect.poll(async () => condition(await world.kube.reconcileNow(mt)).reason).toBe("TopicRecreated");
    await world.kube.applyReady(edited(counting, { rebuild: 1, deletionPolicy: "Delete" }));
    await expect.poll(last).toBe('{"n":2}');
    expect((await stateTopicsOf(out)).map((it) => before.includes(it))).toEqual([false, false]);
    await world.kube.delete(mt);
    await expect.poll(() => stateTopicsOf(out)).toEqual([]);
  });

  test("detected_events follows its Namespace's spec, and remembers across a pause", async ({ expect }) => {
    const ns = namespace("detect", { topics: [{ name: "detected_events", partitions: 1 }] });
    const [events, detected] = [world.topic("detect", "events"), world.topic("detect", "detected_events")];
    const event = (id, ms) => at(ms, { source: "s", id, ms });
    await world.kube.applyReady(ns);
    await world.kafka.produce(events, event("a", 0));
    await world.kafka.received(detected, 1);
    await world.kube.applyReady(edited(ns, { topics: [], ingest: { enabled: false } }));
    await world.kube.applyReady(edited(ns, { ingest: { deduplicateWithin: "1h" } }));
    await world.kafka.produce(events, event("a", 1), event("a", HOUR + 1));
    expect((await rowsIn(detected, 2)).map(({ ms }) => ms)).toEqual([0, HOUR + 1]);
    const { status } = await world.kube.get(ns);
    expect(status.topics.map(({ name, partitions }) => `${name} ${partitions}`)).toEqual([
      "events 3",
      "dead_letters 1",
      "detected_events 1",
    ]);
  });
});

test("a partition that is added behind the operator's back holds time until a task reads it", async () => {
  const spec = {
    query: "SELECT sum(n) AS n FROM a",
    window: { size: "1s", emit: "Final" },
    grace: "0s",
    idleAfter: "Never",
  };
  const { a, out, mt } = await scene("outgrown", spec);
  await world.kube.applyReady(mt);
  await world.processes.get("all").stop();
  await world.kafka.admin((admin) => admin.createPartitions({ topicPartitions: [{ topic: a, count: 2 }] }));
  // A send that the new partition refuses is repeated whole, which would write the other partition's records twice.
  await expect.poll(() => world.kafka.endOffsets(a)).toEqual([0, 0]);
  await world.kafka.produce(a, at(0, { n: 1 }), at(5000, {}));
  await world.kafka.produce(a, at(1, { n: 2 }, 1), at(5000, {}, 1));
  expect(await world.kafka.endOffsets(a)).toEqual([2, 2]);

  const worker = await (await world.launch("worker")).untilReady();
  await expect.poll(() => worker.metric("millrace_pipeline_records_in_total", out)).toBe(2);
  const exported = () => world.kafka.committedOffsets(world.internal(out), a);
  await expect.poll(exported).toEqual([2, -1]);
  await expect.poll(() => worker.metric("millrace_pipeline_lag", out)).toBe(0);
  await worker.stop();
  await world.launch("all");
  expect(await rowsIn(out, 1)).toEqual([{ n: 3 }]);
});

test("expired state gives its disk back", async () => {
  const spec = {
    query: "SELECT a.id FROM a JOIN b ON a.id = b.id",
    join: { after: "1m" },
    grace: "0s",
    idleAfter: "Never",
  };
  const { a, b, mt } = await scene("expiry", spec);
  const folder = join(world.folder, "all-state");
  const bytesOnDisk = () =>
    readdirSync(folder, { recursive: true }).reduce(
      (sum, file) => sum + statSync(join(folder, file)).size,
      0,
    );
  await world.kube.applyReady(mt);
  const before = await eventually(bytesOnDisk);
  for (const part of range(20))
    await world.kafka.produce(
      a,
      ...range(900).map((n) => at(0, { id: part * 900 + n, pad: "x".repeat(1000) })),
    );
  await expect.poll(bytesOnDisk).toBeGreaterThan(before + 18e6);
  await world.kafka.produce(b, at(HOUR, {}));
  await expect.poll(bytesOnDisk).toBeLessThan(before + 2e6);
});

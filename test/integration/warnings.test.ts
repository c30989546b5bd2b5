import { describe, expect, test } from "vitest";
import { jsonLines, millrace } from "../support/command-line.ts";
import { condition, edited, materializedTopic, namespace } from "../support/resources.ts";
import { useWorld } from "../support/use-world.ts";

const world = useWorld(["all"], { flags: { "resync-interval": "500ms" } });

const DAY = 86_400_000;
const run = (...args) =>
  millrace([...args, "--kubeconfig", world.kubernetes.kubeconfig()], {
    env: { KAFKA_BOOTSTRAP: world.kafka.bootstrap },
  });
const statusOf = async (resource) => (await world.kube.get(resource)).status;
const warningsOf = async (resource) => (await statusOf(resource)).warnings ?? [];
const retentionOf = async (tenant, topic) =>
  (await world.kafka.overrides(world.topic(tenant, topic)))["retention.ms"];

const tenant = (name, ...topics) =>
  namespace(name, { ingest: { enabled: false }, topics: topics.map((it) => ({ partitions: 1, ...it })) });
const query = (name, query, more = {}) =>
  materializedTopic(name, { namespace: name.split("-")[0], query, ...more });
const send = (name, topic, values, more = {}) =>
  world.kafka.produce(
    world.topic(name, topic),
    ...values.map((it) => ({ value: JSON.stringify(it), ...more })),
  );

describe("warnings", () => {
  test("one leaves Ready alone, makes one Event, shows in status, and can be silenced", async () => {
    const typo = query("once", "SELECT totl FROM a");
    await world.kube.applyReady(tenant("once", { name: "a" }), typo);
    await send("once", "a", [{ total: 1 }]);
    const message =
      "None of the first records of once.a has the field totl, so it is NULL; did you mean total?";
    await expect.poll(() => warningsOf(typo)).toEqual([{ reason: "FieldNeverSeen", message }]);
    expect(condition(await world.kube.get(typo)).status).toBe("True");
    expect(await run("status", "once")).toMatchObject({
      code: 0,
      stdout: expect.stringContaining(`MaterializedTopic millrace/once: Warning FieldNeverSeen: ${message}`),
    });

    await send("once", "a", [{ total: 2 }]);
    await world.kube.applyReady(edited(typo, { query: "SELECT totl, total FROM a" }));
    await expect.poll(() => statusOf(typo)).toMatchObject({ records: { out: 2 } });
    await world.resyncs(2);
    const events = (await world.kube.eventsOf(typo)).filter(({ reason }) => reason === "FieldNeverSeen");
    expect(events).toMatchObject([{ type: "Warning", message }]);

    await world.kube.applyReady(edited(typo, { ignoreWarnings: ["FieldNeverSeen"] }));
    expect(await warningsOf(typo)).toEqual([]);
    await world.kube.applyReady(typo);
    await expect.poll(() => warningsOf(typo)).toHaveLength(1);
    await send("once", "a", [{ totl: 3 }]);
    await expect.poll(() => warningsOf(typo)).toEqual([]);
  });

  test("a new derived topic keeps records as long as its sources do, if that beats the broker", async () => {
    const keeping = (name, ms, more = {}) => ({ name, config: { "retention.ms": ms, ...more } });
    const sources = [keeping("ever", -1), keeping("month", 30 * DAY), keeping("hour", 3_600_000)];
    const copies = [
      ...["ever", "month", "hour", "table"].map((it) => query(`keep-${it}`, `SELECT * FROM "${it}"`)),
      query("keep-chain", "SELECT * FROM keep_month"),
      query("keep-both", "SELECT h.k FROM hour h JOIN month m ON h.k = m.k", { join: { after: "1s" } }),
      query("keep-named", "SELECT * FROM ever", { topic: { config: { "retention.ms": DAY } } }),
    ];
    await world.kube.applyReady(
      tenant("keep", ...sources, keeping("table", -1, { "cleanup.policy": "compact" })),
      ...copies,
    );
    const lastYear = Date.now() - 365 * DAY;
    await send("keep", "ever", [{ k: 1 }], { timestamp: String(lastYear) });
    const [forEver, , , , , , named] = copies;
    await expect
      .poll(() => warningsOf(named))
      .toMatchObject([
        {
          reason: "RetentionTooShort",
          message: expect.stringContaining("keep.keep_named keeps records for 1d"),
        },
      ]);
    await expect.poll(() => statusOf(forEver)).toMatchObject({ records: { out: 1 } });
    expect(await warningsOf(forEver)).toEqual([]);

    await world.resyncs(2);
    const month = String(30 * DAY);
    const retentions = await Promise.all(
      copies.map((it) => retentionOf("keep", it.metadata.name.replace("-", "_"))),
    );
    expect(retentions).toEqual(["-1", month, undefined, undefined, month, month, String(DAY)]);

    await world.kube.applyReady(edited(named, { topic: { config: { "retention.ms": -1 } }, rebuild: 1 }));
    await expect.poll(() => statusOf(named)).toMatchObject({ records: { out: 1 } });
    expect(await warningsOf(named)).toEqual([]);
  });

  test("an external source's retention is passed on too", async () => {
    const external = `${world.installation}-archive`;
    const configEntries = [{ name: "retention.ms", value: "-1" }];
    await world.kafka.admin((admin) =>
      admin.createTopics({ topics: [{ topic: external, configEntries }], waitForLeaders: false }),
    );
    const topics = [{ name: "old", external }];
    await world.kube.applyReady(
      namespace("far", { ingest: { enabled: false }, topics }),
      query("far", "SELECT * FROM old"),
    );
    expect(await retentionOf("far", "far")).toBe("-1");
  });

  test("a new Namespace keeps its events for as long as it deduplicates, and a longer window warns", async () => {
    const meter = (name, size) =>
      query(name, "SELECT count(*) AS n FROM detected_events", { window: { size } });
    const [ns, month, quarter] = [
      namespace("meters"),
      meter("meters-month", "30d"),
      meter("meters-quarter", "90d"),
    ];
    await world.kube.applyReady(ns, month, quarter);
    for (const topic of ["events", "detected_events"])
      expect(await retentionOf("meters", topic)).toBe(String(32 * DAY));
    expect(await warningsOf(month)).toEqual([]);
    const [{ reason, message }] = await warningsOf(quarter);
    expect([reason, message]).toEqual([
      "WindowOutlastsSource",
      expect.stringContaining("A window is 90d long and meters.detected_events keeps records for 32d"),
    ]);
    const config = { "retention.ms": /config to (\d+) or more/.exec(message)[1] };
    await world.kube.applyReady(edited(ns, { topics: [{ name: "detected_events", config }] }));
    await expect.poll(() => warningsOf(quarter)).toEqual([]);
  });

  test("event times in seconds warn, with an expression that works", async () => {
    const sums = query("unit", "SELECT window_start, count(*) AS n FROM a", {
      window: { size: "1m" },
      eventTime: { a: "t" },
    });
    await world.kube.applyReady(tenant("unit", { name: "a" }), sums);
    await send("unit", "a", [{ t: 1767225600 }]);
    await expect.poll(() => warningsOf(sums)).toMatchObject([{ reason: "EventTimeInSeconds" }]);
    const [, expression] = /spec.eventTime.a to (.*) and raise/.exec((await warningsOf(sums))[0].message);
    await world.kube.applyReady(edited(sums, { eventTime: { a: expression }, rebuild: 1 }));
    await expect.poll(() => statusOf(sums)).toMatchObject({ lag: 0, records: { out: 1 } });
    expect(await warningsOf(sums)).toEqual([]);
    const { stdout } = await run("tail", "unit.unit", "-o", "json");
    expect(jsonLines(stdout).map(({ value }) => value)).toEqual([
      { window_start: "2026-01-01T00:00:00.000Z", n: 1 },
    ]);
  });

  test("dead letters name their run, so those from before a rebuild can be told apart", async () => {
    const failing = query("runs", "SELECT n + 1 AS m FROM a");
    await world.kube.applyReady(tenant("runs", { name: "a" }), failing);
    await send("runs", "a", [{ n: "x" }]);
    const { run: first } = await world.untilStatus(failing, { deadLetters: 1 });
    await world.kube.applyReady(edited(failing, { rebuild: 1 }));
    const { run: second } = await world.untilStatus(failing, { deadLetters: 1 });
    expect(second).not.toBe(first);
    const { groups } = JSON.parse((await run("dead-letters", "runs", "-o", "json")).stdout);
    expect(groups).toMatchObject([
      { count: 2, ofEarlierRuns: 1, samples: [{ run: first }, { run: second }] },
    ]);
    expect((await run("dead-letters", "runs")).stdout).toContain(", 1 of an earlier run");
  });
});

test("a watermark that follows the clock writes no status", async () => {
  const idle = query("idle", "SELECT count(*) AS n FROM a", {
    window: { size: "4m", advance: "200ms" },
    grace: "0s",
    idleAfter: "100ms",
  });
  await world.kube.applyReady(tenant("idle", { name: "a" }), idle);
  await send("idle", "a", [{}]);
  await expect
    .poll(() => statusOf(idle))
    .toSatisfy(
      ({ lag, records, watermark }) =>
        lag === 0 && records.out === 1200 && watermark?.time && !watermark.heldBy,
    );
  await world.resyncs(1);
  const checkpoints = async () => (await world.kafka.endOffsets(world.internal("checkpoints")))[0];
  const [before, committed] = [await world.kube.get(idle), await checkpoints()];
  // Each window that closes is a commit with a later watermark.
  await expect.poll(checkpoints).toBeGreaterThan(committed + 6);
  await world.resyncs(3);
  expect((await world.kube.get(idle)).metadata.resourceVersion).toBe(before.metadata.resourceVersion);
});

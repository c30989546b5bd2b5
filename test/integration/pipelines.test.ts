import kafkajs from "kafkajs";
import { expect, test } from "vitest";
import { aclsOf } from "../stack/rights.ts";
import { condition, edited, materializedTopic, namespace, subscription } from "../support/resources.ts";
import { useWorld } from "../support/use-world.ts";

const world = useWorld(["operator", "worker"]);

test("a pipeline is Ready only while there is a worker, which stops cleanly on SIGTERM", async () => {
  const { sub, input, output } = await world.pipeline("idle");
  const worker = world.processes.get("worker");
  await worker.stop();
  expect(await worker.exited).toBe(0);
  const { groups } = await world.kafka.admin((admin) => admin.describeGroups([world.internal("@fleet")]));
  expect(groups[0].members).toEqual([]);
  expect(condition(await world.kube.until(sub, "NoWorker"), "Reconciling").status).toBe("True");

  await world.kafka.produce(input, "meanwhile");
  await world.launch("worker");
  await world.kube.until(sub);
  expect(await world.kafka.values(output, 1)).toEqual(["meanwhile"]);
});

test("startFrom picks the first record of a run", async () => {
  // Or the broker would delete these old records whenever it next looked.
  const config = { "retention.ms": "-1" };
  const { ns, input } = world.pair("start", {}, { config });
  await world.kube.applyReady(ns);
  const stamped = (value, time) => ({ value, timestamp: String(Date.parse(time)) });
  await world.kafka.produce(
    input,
    stamped("old", "2026-01-01T00:00:00Z"),
    stamped("recent", "2026-01-03T00:00:00Z"),
  );
  const starts = {
    earliest: "Earliest",
    latest: "Latest",
    timed: "2026-01-02T12:00:00+02:00",
    beyond: "2026-01-04T00:00:00Z",
  };
  const reader = (name, startFrom) =>
    subscription(name, { namespace: "start", source: { topic: "in" }, startFrom, topic: { config } });
  await world.kube.applyReady(...Object.entries(starts).map(([name, startFrom]) => reader(name, startFrom)));
  await world.kafka.produce(input, "new");

  const expected = {
    earliest: ["old", "recent", "new"],
    latest: ["new"],
    timed: ["recent", "new"],
    beyond: ["new"],
  };
  for (const [name, values] of Object.entries(expected)) {
    expect(await world.kafka.values(world.topic("start", name), values.length)).toEqual(values);
  }
  expect(
    await world.kube.applyUntil(reader("no-such-day", "2026-02-30T00:00:00Z"), "InvalidConfig"),
  ).toContain("no such time");
  expect(await world.kube.applyUntil(reader("ahead", "2999-01-01T00:00:00Z"), "Pending")).toContain(
    "Waiting until",
  );
});

test("a suspended pipeline writes nothing, shows its lag, and misses nothing", async () => {
  const { sub, input, output } = await world.pipeline("paused");
  await world.kube.applyUntil(edited(sub, { suspend: true }), "Suspended");
  await world.kafka.produce(input, "1", "2");
  const { conditions } = await world.untilStatus(sub, { lag: 2 });
  expect(conditions.slice(0, 3).map(({ status }) => status)).toEqual(["False", "False", "False"]);
  await world.untilWitnessDelivers();
  expect(await world.kafka.values(output)).toEqual([]);
  await world.kube.applyReady(sub);
  expect(await world.kafka.values(output, 2)).toEqual(["1", "2"]);
});

test("an edit applies from the current offsets, and after an invalid one the old query runs on", async () => {
  const { sub, input, output } = await world.pipeline("edits", { select: "a" });
  const send = async (count) => {
    await world.kafka.produce(input, '{"a":1,"b":2}');
    return world.kafka.values(output, count);
  };
  await send(1);
  await world.kube.applyReady(edited(sub, { select: "b" }));
  await send(2);
  expect(await world.kube.applyUntil(edited(sub, { select: "b,," }), "InvalidQuery")).toContain(
    "spec.select, line 1, column 3",
  );
  expect(await send(3)).toEqual(['{"a":1}', '{"b":2}', '{"b":2}']);
  expect((await world.kube.get(sub)).status.topic.kafkaName).toBe(output);
});

test("Halt stops every partition of one pipeline before the record, and an edit resumes it", async () => {
  const { sub, input, output, dead } = await world.pipeline(
    "halts",
    { filter: "n > 0", onError: "Halt" },
    { partitions: 2 },
  );
  await world.kube.applyReady(subscription("neighbour", { namespace: "halts", source: { topic: "in" } }));
  await world.kafka.produce(input, '{"n":1}', '{"n":"2"}', '{"n":3}');
  expect(condition(await world.kube.until(sub, "Halted"), "Stalled").message).toContain(
    `before offset 1 of ${input}, partition 0`,
  );

  await world.kafka.produce(input, { value: '{"n":4}', partition: 1 });
  await world.kafka.received(world.topic("halts", "neighbour"), 4);
  await world.untilStatus(sub, { lag: 3 });
  expect(await world.kafka.values(output)).toEqual(['{"n":1}']);

  await world.kube.applyReady(edited(sub, { filter: "n::numeric > 0" }));
  expect(await world.kafka.values(output, 4)).toEqual(['{"n":1}', '{"n":"2"}', '{"n":3}', '{"n":4}']);
  expect(await world.kafka.values(dead)).toEqual([]);
});

test("many readers of one topic each get their slice, from one fetch", async () => {
  const { ns, input } = world.pair("fan");
  const readers = [...Array(20).keys()].map((n) =>
    subscription(`fan${n}`, { namespace: "fan", source: { topic: "in" }, filter: `n = ${n}` }),
  );
  await world.kube.applyReady(ns, ...readers);
  const values = [...Array(400).keys()].map((id) =>
    JSON.stringify({ id, n: id % 20, padding: "x".repeat(1000) }),
  );
  const worker = world.processes.get("worker");
  const before = await worker.metric("millrace_fetched_bytes_total");
  await world.kafka.produce(input, ...values);

  for (const n of readers.keys()) {
    expect(await world.kafka.values(world.topic("fan", `fan${n}`), 20)).toEqual(
      values.filter((_, id) => id % 20 === n),
    );
  }
  const fetches = ((await worker.metric("millrace_fetched_bytes_total")) - before) / values.join("").length;
  expect(Math.round(fetches)).toBe(1);
  const counted = (name) =>
    worker.metric(`millrace_pipeline_records_${name}_total`, `"${world.topic("fan", "fan7")}"`);
  await expect
    .poll(() => Promise.all(["in", "out", "dropped", "dead"].map(counted)))
    .toEqual([400, 20, 380, 0]);
  expect(await worker.get("/metrics")).toContain(
    `millrace_pipeline_lag{pipeline="${world.topic("fan", "fan7")}"} 0`,
  );
});

test("pipelines that Kafka denies are set aside, and catch up once mended, while their neighbour runs", async () => {
  const { input, output } = await world.pipeline("denied");
  const denied = [...Array(25).keys()].map((n) =>
    subscription(`no.${n}`, { namespace: "denied", source: { topic: "in" } }),
  );
  await world.kube.applyReady(...denied);
  const prefix = world.topic("denied", "no.");
  const [allow] = aclsOf("millrace", [
    [kafkajs.AclResourceTypes.TOPIC, prefix, kafkajs.AclOperationTypes.WRITE],
  ]);
  const acl = [{ ...allow, permissionType: kafkajs.AclPermissionTypes.DENY }];
  await world.kafka.admin((admin) => admin.createAcls({ acl }));
  await expect.poll(() => world.kafka.acls("User:millrace")).toContain(`WRITE ${prefix}`);
  await world.kafka.produce(input, "1", "2");
  for (const manifest of denied)
    expect(condition(await world.kube.until(manifest, "KafkaDenied")).message).toContain(prefix);
  await world.kafka.produce(input, "3");
  expect(await world.kafka.values(output, 3)).toEqual(["1", "2", "3"]);

  await world.kafka.admin((admin) => admin.deleteAcls({ filters: acl }));
  for (const [n, manifest] of denied.entries()) {
    expect(await world.kafka.values(prefix + n, 3)).toEqual(["1", "2", "3"]);
    await world.kube.until(manifest);
  }
});

test("another Namespace reads a topic only while it is shared, and keeps what it has", async () => {
  const { ns, input } = world.pair("publisher");
  const shared = edited(ns, { topics: [{ name: "in", shareWith: ["reader"] }] });
  const readers = [
    subscription("by-sub", { namespace: "reader", source: { namespace: "publisher", topic: "in" } }),
    materializedTopic("by-query", { namespace: "reader", query: "SELECT * FROM publisher.in" }),
  ];
  const outputs = ["by_sub", "by_query"].map((name) => world.topic("reader", name));
  await world.kube.applyReady(ns, namespace("reader"));
  await world.kafka.produce(input, "1");
  for (const reader of readers)
    expect(await world.kube.applyUntil(reader, "NotShared")).toContain("add reader to its shareWith");
  expect(await world.kafka.topics()).not.toContain(outputs[0]);

  await world.kube.applyReady(shared);
  for (const output of outputs) await world.kafka.received(output, 1);
  // Withdrawal binds a reader whose own spec is broken, and whose old query would otherwise run on.
  await world.kube.applyUntil(edited(readers[0], { filter: "(" }), "InvalidQuery");
  await world.kube.applyReady(ns);
  await world.kube.until(readers[1], "NotShared");
  await world.kube.applyReady(subscription("witness", { namespace: "publisher", source: { topic: "in" } }));
  await world.kafka.produce(input, "2");
  await world.kafka.received(world.topic("publisher", "witness"), 2);
  for (const output of outputs) expect(await world.kafka.values(output)).toEqual(["1"]);

  await world.kube.applyReady(shared);
  for (const output of outputs) expect(await world.kafka.values(output, 2)).toEqual(["1", "2"]);
});

test("a compacted copy takes deletions from tombstones and from deleteWhen", async () => {
  const spec = {
    select: "n",
    filter: "n > 0",
    deleteWhen: "op = 'd'",
    topic: { config: { "cleanup.policy": "compact" } },
  };
  const { ns, sub, input, output } = world.pair("deletes", spec);
  await world.kube.apply(ns);
  await world.kube.applyUntil(sub, "InvalidConfig");
  await world.kube.applyReady(edited(sub, { tombstones: "Forward" }));
  await world.kafka.produce(
    input,
    { key: "a", value: '{"n":1}' },
    { key: "a", value: '{"op":"d"}' },
    { key: "b", value: null },
  );
  expect(await world.kafka.received(output, 3)).toMatchObject([
    { value: '{"n":1}' },
    { key: "a", value: null },
    { key: "b", value: null },
  ]);
});

test("a partition added to the source is read from its beginning, even with startFrom: Latest", async () => {
  const { ns, sub, input, output } = await world.pipeline("grows", { startFrom: "Latest" });
  await world.kube.applyUntil(edited(sub, { suspend: true }), "Suspended");
  await world.kube.applyReady(edited(ns, { topics: [{ name: "in", partitions: 3 }] }));
  await world.kafka.produce(input, { value: "new", partition: 2 });
  await world.kube.applyReady(sub);
  expect(await world.kafka.values(output, 1)).toEqual(["new"]);
  expect((await world.kube.get(sub)).status.topic.partitions).toBe(1);
});

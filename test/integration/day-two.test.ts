import { expect, test } from "vitest";
import { condition, edited, materializedTopic, namespace, subscription } from "../support/resources.ts";
import { useWorld } from "../support/use-world.ts";

const world = useWorld(["all"], { flags: { "resync-interval": "300ms" } });

test("converged, suspended and stalled resources go through ten resyncs with no write", async () => {
  const config = {
    "retention.ms": 604800000,
    "segment.ms": "604800000",
    "delete.retention.ms": "6.048e+08",
    preallocate: false,
    "unclean.leader.election.enable": true,
    "cleanup.policy": ["compact", "delete"],
    "max.compaction.lag.ms": "9223372036854775807",
    "min.cleanable.dirty.ratio": "0.50",
  };
  const { ns, sub, input, output } = world.pair("quiet", {}, { config });
  await world.kube.applyReady(
    edited(ns, { access: [{ principal: `User:${world.installation}`, role: "Read" }] }),
    sub,
  );
  await world.kube.applyUntil(
    subscription("asleep", { namespace: "quiet", source: { topic: "in" }, suspend: true }),
    "Suspended",
  );
  await world.kube.applyUntil(
    namespace("refused", { topics: [{ name: "t", config: { "retention.ms": "abc" } }] }),
    "InvalidConfig",
  );
  expect(await world.kafka.overrides(input)).toEqual({
    ...{
      "retention.ms": "604800000",
      "segment.ms": "604800000",
      "delete.retention.ms": "604800000",
      preallocate: "false",
    },
    ...{ "unclean.leader.election.enable": "true", "cleanup.policy": "compact,delete" },
    ...{ "max.compaction.lag.ms": "9223372036854775807", "min.cleanable.dirty.ratio": "0.5" },
  });

  const millrace = world.processes.get("all");
  const changing = [
    "Produce",
    "IncrementalAlterConfigs",
    "CreatePartitions",
    "CreateAcls",
    "DeleteAcls",
    "OffsetCommit",
  ];
  const writes = async () => ({
    kubernetes: await world.kube.writeCount(),
    logs: await Promise.all(
      [world.internal("ledger"), world.internal("checkpoints"), output].map((it) =>
        world.kafka.endOffsets(it),
      ),
    ),
    requests: await Promise.all(
      changing.map((api) => millrace.metric("millrace_kafka_request_duration_seconds_count", `api="${api}"`)),
    ),
  });
  await world.resyncs(4);
  const [before, reconciles] = [await writes(), await millrace.metric("millrace_reconciles_total")];
  await world.resyncs(10);
  expect(await writes()).toEqual(before);
  expect(before.kubernetes * before.requests[0] * before.requests[3]).toBeGreaterThan(0);
  expect(await millrace.metric("millrace_reconciles_total")).toBeGreaterThan(reconciles + 10);
});

test("drifted configs are repaired, dropped ones removed, and other people's left alone", async () => {
  const { ns, input } = world.pair("drift", {}, { config: { "retention.ms": 1000, "segment.ms": 600000 } });
  await world.kube.applyReady(ns);
  await world.kafka.setOverrides(input, { "retention.ms": "5", "flush.ms": "77" });
  await expect
    .poll(() => world.kafka.overrides(input))
    .toEqual({ "retention.ms": "1000", "segment.ms": "600000", "flush.ms": "77" });
  await world.kube.applyReady(edited(ns, { topics: [{ name: "in", config: { "retention.ms": 2000 } }] }));
  expect(await world.kafka.overrides(input)).toEqual({ "retention.ms": "2000", "flush.ms": "77" });
});

test("partitions grow, and never shrink", async () => {
  const { sub, input, output } = await world.pipeline("wider", { key: "k" });
  await world.kube.applyReady(edited(sub, { topic: { name: "out", partitions: 12 } }));
  const message = await world.kube.applyUntil(
    edited(sub, { topic: { name: "out", partitions: 2 } }),
    "PartitionsCannotShrink",
  );
  expect(message).toBe(
    `${output} has 12 partitions, and Kafka cannot remove any; set partitions to 12 or more.`,
  );
  await world.kafka.produce(input, '{"k":"100:48069"}');
  expect(await world.kafka.received(output, 1)).toMatchObject([{ partition: 9 }]);
});

test("a rebuild computes the same topic again, stops its readers, and is not undone by a revert", async () => {
  const { sub, input, output } = await world.pipeline("rebuilt", {
    select: "a",
    topic: { config: { "cleanup.policy": "compact" } },
  });
  const downstream = materializedTopic("downstream", { namespace: "rebuilt", query: "SELECT * FROM out" });
  await world.kube.applyReady(downstream);
  await world.kafka.produce(input, { key: "k", value: '{"a":1,"b":2}' });
  await world.kafka.received(world.topic("rebuilt", "downstream"), 1);
  const { id } = (await world.kube.get(sub)).status.topic;

  await world.kube.applyReady(edited(sub, { select: "b", rebuild: 1 }));
  const records = await world.kafka.received(output, 1);
  expect(records).toMatchObject([{ value: '{"b":2}' }]);
  expect(records[0].offset).toBeGreaterThan(0);
  expect((await world.kube.get(sub)).status.topic.id).toBe(id);
  expect(await world.kafka.overrides(output)).toEqual({ "cleanup.policy": "compact" });

  await world.kube.until(downstream, "RebuildRequired");
  await world.untilWitnessDelivers();
  expect(await world.kafka.values(world.topic("rebuilt", "downstream"))).toEqual(['{"a":1}']);
  await world.kube.applyReady(edited(downstream, { rebuild: 1 }));
  expect(await world.kafka.values(world.topic("rebuilt", "downstream"), 1)).toEqual(['{"b":2}']);

  for (const rebuild of [0, 1]) await world.kube.applyReady(edited(sub, { select: "b", rebuild }));
  await world.untilWitnessDelivers();
  expect(await world.kafka.consume(output)).toEqual(records);
});

test("a rebuild that could not bring the results back is refused, unless startFrom accepts that", async () => {
  const { sub, input, output } = await world.pipeline("partial");
  await world.kafka.produce(input, "1", "2");
  await world.kafka.received(output, 2);
  await world.kafka.deleteRecords(input, 1);
  await world.kube.applyUntil(edited(sub, { rebuild: 1 }), "SourceTruncated");
  await world.kafka.produce(input, "3");
  expect(await world.kafka.values(output, 3)).toEqual(["1", "2", "3"]);
  await world.kube.applyReady(edited(sub, { rebuild: 1, startFrom: "2020-01-01T00:00:00Z" }));
  expect(await world.kafka.values(output, 2)).toEqual(["2", "3"]);
});

test("another source needs a rebuild, and until then the old query runs on", async () => {
  const { ns, sub, input, output } = await world.pipeline("moved");
  await world.kube.applyReady(edited(ns, { topics: [{ name: "in" }, { name: "other" }] }));
  await world.kafka.produce(world.topic("moved", "other"), "other");
  await world.kube.applyUntil(edited(sub, { source: { topic: "other" } }), "RebuildRequired");
  await world.kafka.produce(input, "old");
  expect(await world.kafka.values(output, 1)).toEqual(["old"]);
  await world.kube.applyReady(edited(sub, { source: { topic: "other" }, rebuild: 1 }));
  expect(await world.kafka.values(output, 1)).toEqual(["other"]);
});

test("after Retain the same resource resumes, and after Delete it starts afresh", async () => {
  const { sub, input, output } = await world.pipeline("again");
  await world.kafka.produce(input, "1");
  await world.kafka.received(output, 1);
  const { id } = (await world.kube.get(sub)).status.topic;
  await world.kube.delete(sub);
  await world.kafka.produce(input, "2");
  await world.untilWitnessDelivers();
  expect(await world.kafka.values(output)).toEqual(["1"]);
  await world.kube.applyReady(edited(sub, { deletionPolicy: "Delete" }));
  expect(await world.kafka.values(output, 2)).toEqual(["1", "2"]);

  await world.kube.delete(sub);
  expect(await world.kafka.topics()).not.toContain(output);
  expect(await world.kafka.committedOffsets(world.internal(output), input)).toEqual([-1]);
  await world.kube.applyReady(sub);
  expect(await world.kafka.values(output, 2)).toEqual(["1", "2"]);
  expect((await world.kube.get(sub)).status.topic.id).not.toBe(id);
});

test("a topic that is no longer listed is retained, and another Namespace's reader holds up no deletion", async () => {
  const topics = [{ name: "kept" }, { name: "read", shareWith: ["*"] }];
  const owner = namespace("leaving", { topics, deletionPolicy: "Delete" });
  const reader = subscription("outsider", {
    namespace: "default",
    source: { namespace: "leaving", topic: "read" },
  });
  await world.kube.applyReady(owner, reader);
  await world.kafka.produce(world.topic("leaving", "kept"), "data");
  await world.kube.applyReady(edited(owner, { topics: [topics[1]] }));
  await world.resyncs(1);
  expect(await world.kafka.values(world.topic("leaving", "kept"))).toEqual(["data"]);
  await world.kube.applyReady(owner);

  await world.kube.delete(owner);
  expect(
    (await world.kafka.topics()).filter((topic) => topic.startsWith(world.topic("leaving", ""))),
  ).toEqual([]);
  expect(condition(await world.kube.until(reader, "SourceNotFound"), "Reconciling").status).toBe("True");
});

test("deleting a Kubernetes namespace finishes, with resources in it that depend on each other", async () => {
  world.kubernetes.startControllers();
  await world.kube.addKubernetesNamespaces("doomed");
  const { ns, sub, output } = world.pair("doomed");
  const inside = (manifest) => ({ ...manifest, metadata: { ...manifest.metadata, namespace: "doomed" } });
  await world.kube.applyReady(inside(edited(ns, { deletionPolicy: "Delete" })), inside(sub));
  await world.kubernetes.kubectl(["delete", "namespace", "doomed", "--timeout=120s"]);
  expect(await world.kafka.topics()).not.toContain(output);
});

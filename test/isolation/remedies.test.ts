/** Remedies that only a cluster can show to work. Those of a feature with a test file of its own are followed there. */
import { describe, test } from "vitest";
import { condition, edited, materializedTopic, namespace, subscription } from "../support/resources.ts";
import { useWorld } from "../support/use-world.ts";

const world = useWorld(["operator", "worker"]);
const messageOf = async (manifest, reason) => condition(await world.kube.until(manifest, reason)).message;

describe.concurrent("a status's remedy works", () => {
  test("for a Namespace whose deletion waits", async ({ expect }) => {
    const waiting = async (name) => {
      const { ns, sub, input } = await world.pipeline(name);
      await world.kube.applyReady(edited(ns, { deletionPolicy: "Delete" }));
      const gone = world.kube.delete(ns);
      expect(await messageOf(ns, "InUse")).toContain("delete them, or set deletionPolicy: Retain");
      return { ns, sub, input, gone };
    };
    const [emptied, kept] = [await waiting("emptied"), await waiting("kept")];
    await world.kube.delete(emptied.sub);
    await world.kube.patch(kept.ns, { spec: { deletionPolicy: "Retain" } });
    await Promise.all([emptied.gone, kept.gone]);
    const topics = await world.kafka.topics();
    expect([emptied, kept].map(({ input }) => topics.includes(input))).toEqual([false, true]);
  });

  test("for fewer partitions, and more replicas than brokers", async ({ expect }) => {
    const sized = (topic) =>
      namespace("sized", { ingest: { enabled: false }, topics: [{ name: "t", ...topic }] });
    await world.kube.applyReady(sized({ partitions: 4 }));
    const message = await world.kube.applyUntil(sized({ partitions: 2 }), "PartitionsCannotShrink");
    const partitions = Number(/set partitions to (\d+)/.exec(message)[1]);
    await world.kube.applyReady(sized({ partitions }));
    expect(
      await world.kube.applyUntil(sized({ partitions, replicationFactor: 2 }), "KafkaUnavailable"),
    ).toContain("lower replicationFactor");
    await world.kube.applyReady(sized({ partitions, replicationFactor: 1 }));
  });

  test("for a config that Kafka refuses", async ({ expect }) => {
    const { ns } = world.pair("typo", {}, { config: { "retention.msec": 5 } });
    expect(await world.kube.applyUntil(ns, "InvalidConfig")).toContain("Correct the spec");
    await world.kube.applyReady(world.pair("typo", {}, { config: { "retention.ms": 5 } }).ns);
  });

  test("for a Namespace that comes back with another prefix", async ({ expect }) => {
    const named = (spec) =>
      namespace("back", { ingest: { enabled: false }, topics: [{ name: "t" }], ...spec });
    await world.kube.applyReady(named());
    await world.kube.delete(named());
    const message = await world.kube.applyUntil(named({ prefix: `${world.prefix}other.` }), "InvalidConfig");
    expect(message).toContain("create the resource with that spec.prefix");
    await world.kube.delete(named());
    await world.kube.applyReady(named({ prefix: /the prefix "(.*)"/.exec(message)[1] }));
  });

  test("for a topic that another resource has retained", async ({ expect }) => {
    const { sub, input, output } = await world.pipeline("heirs");
    await world.kafka.produce(input, "1");
    await world.kafka.received(output, 1);
    await world.kube.delete(sub);
    const heir = (topic) => subscription("heir", { ...sub.spec, topic: { ...sub.spec.topic, ...topic } });
    expect(await world.kube.applyUntil(heir(), "TopicExists")).toContain("set adopt: true to take it over");
    await world.kube.applyReady(heir({ adopt: true }));
    await world.kafka.produce(input, "2");
    expect(await world.kafka.values(output, 2)).toEqual(["1", "2"]);
  });

  test("for a rebuild that is refused, and an edit that needs one", async ({ expect }) => {
    const { ns, sub, input, output } = await world.pipeline("undone");
    await world.kube.applyReady(edited(ns, { topics: [{ name: "in" }, { name: "other" }] }));
    await world.kafka.produce(input, "1", "2");
    await world.kafka.received(output, 2);
    await world.kafka.deleteRecords(input, 1);
    expect(await world.kube.applyUntil(edited(sub, { rebuild: 1 }), "SourceTruncated")).toContain(
      "lower spec.rebuild again",
    );
    await world.kube.applyReady(edited(sub, { rebuild: 0 }));
    expect(
      await world.kube.applyUntil(edited(sub, { source: { topic: "other" } }), "RebuildRequired"),
    ).toContain("undo the edit");
    await world.kube.applyReady(sub);
    expect(await world.kafka.values(output, 2)).toEqual(["1", "2"]);
  });

  test("for a source that was made again by hand", async ({ expect }) => {
    const { ns, sub, input, output } = await world.pipeline("remade");
    await world.remakeTopic(input);
    await world.kube.reconcileNow(ns);
    expect(await messageOf(ns, "TopicRecreated")).toContain(
      "delete it and Millrace makes another. Then raise rebuild",
    );
    await world.kafka.deleteTopic(input);
    await world.kube.reconcileNow(ns);
    await world.kube.until(ns);
    await world.kube.applyReady(edited(sub, { rebuild: 1 }));
    await world.kafka.produce(input, "new");
    expect(await world.kafka.values(output, 1)).toEqual(["new"]);
  });

  async function deduplicating(name) {
    const { ns, input, output } = world.pair(name);
    const once = materializedTopic(name, {
      namespace: name,
      query: 'SELECT * FROM "in"',
      topic: { name: "out" },
      deduplicate: { by: ["id"], within: "1h" },
    });
    await world.kube.applyReady(ns, once);
    await world.kafka.produce(input, '{"id":1}', '{"id":1}');
    await world.kafka.received(output, 1);
    const { plan } = (await world.kube.catalog()).pipelines.find(({ id }) => id === output);
    return { once, input, output, step: plan.steps[0] };
  }

  test("for a shuffle whose records were deleted unread", async ({ expect }) => {
    const { once, input, output, step } = await deduplicating("unread");
    await world.kube.applyUntil(edited(once, { suspend: true }), "Suspended");
    await world.kafka.produce(step.shuffle.kafkaName, "in place of a row on its way");
    await world.kafka.deleteRecords(step.shuffle.kafkaName, -1);
    expect(await world.kube.applyUntil(once, "SourceTruncated")).toContain(
      "shuffle topics before they were read; raise spec.rebuild",
    );
    await world.kube.applyReady(edited(once, { rebuild: 1 }));
    await world.kafka.produce(input, '{"id":1}', '{"id":2}');
    expect((await world.kafka.values(output, 2)).sort()).toEqual(['{"id":1}', '{"id":2}']);
  });

  test.for(["changelog", "shuffle"])("for a run whose %s was deleted", async (kind, { expect }) => {
    const { once, input, output, step } = await deduplicating(`lost-${kind}`);
    await world.kafka.deleteTopic(step[kind].kafkaName);
    await world.kube.reconcileNow(once);
    expect(await messageOf(once, "TopicRecreated")).toContain("raise spec.rebuild");
    await world.kube.applyReady(edited(once, { rebuild: 1 }));
    await world.kafka.produce(input, '{"id":1}', '{"id":2}');
    expect((await world.kafka.values(output, 2)).sort()).toEqual(['{"id":1}', '{"id":2}']);
  });
});

import { expect, test } from "vitest";
import { condition, edited, materializedTopic, namespace, subscription } from "../support/resources.ts";
import { useWorld } from "../support/use-world.ts";

// A resync of an hour shows that what waits is woken, rather than found again later.
const world = useWorld(["all"], { flags: { "resync-interval": "1h" } });

const ORDERS = ["012", "021", "102", "120", "201", "210"];

test("the default Namespace has the installation's own prefix", async () => {
  const { status } = await world.kube.until(namespace("default"));
  expect(status.topics).toEqual(
    Object.entries({ events: 3, dead_letters: 1, detected_events: 3 }).map(([name, partitions]) => ({
      name,
      kafkaName: world.prefix + name,
      id: expect.any(String),
      partitions,
    })),
  );
  expect(
    await world.kafka.tool("TopicCommand", ["--describe", "--topic", `${world.prefix}events`]),
  ).toContain(status.topics[0].id);
});

test.each(ORDERS.flatMap((order) => ["Retain", "Delete"].map((policy) => [order, policy])))(
  "applying and deleting in the order %s finishes, with %s",
  async (order, deletionPolicy) => {
    const name = `order${order}${deletionPolicy.toLowerCase()}`;
    const { ns, sub, input } = world.pair(name, { deletionPolicy });
    const chained = materializedTopic(name, {
      namespace: name,
      query: "SELECT n + 1 AS n FROM out",
      deletionPolicy,
    });
    const manifests = [...order].map((index) => [edited(ns, { deletionPolicy }), sub, chained][index]);
    for (const manifest of manifests) {
      await world.kube.apply(manifest);
      await expect
        .poll(async () => condition(await world.kube.get(manifest), "Stalled")?.status)
        .toBe("False");
    }
    for (const manifest of manifests) await world.kube.until(manifest);
    await world.kafka.produce(input, '{"n":1}');
    expect(await world.kafka.values(world.topic(name, name), 1)).toEqual(['{"n":2}']);

    for (const manifest of manifests) {
      await world.kube.startDeleting(manifest);
      const waits =
        manifest.kind === "Namespace" && deletionPolicy === "Delete" && manifest !== manifests.at(-1);
      await (waits ? world.kube.until(manifest, "InUse") : world.kube.untilGone(manifest));
    }
    await world.kube.untilGone(ns);
    const left = (await world.kafka.topics()).filter((topic) => topic.startsWith(world.topic(name, "")));
    expect(left).toHaveLength(deletionPolicy === "Retain" ? 4 : 0);
  },
);

test("one refused topic among a hundred shows the broker's message, and stops no other", async () => {
  const topics = [...Array(100).keys()].map((n) => ({
    name: `t${n}`,
    partitions: 1,
    config: { "retention.ms": n === 57 ? "abc" : 1000 },
  }));
  const many = namespace("many", { topics, ingest: { enabled: false } });
  const message = await world.kube.applyUntil(many, "InvalidConfig");
  expect(message).toContain(
    `${world.topic("many", "t57")}: Invalid value abc for configuration retention.ms`,
  );
  expect((await world.kube.get(many)).status.topics).toHaveLength(99);
  expect(
    (await world.kafka.topics()).filter((topic) => topic.startsWith(world.topic("many", ""))),
  ).toHaveLength(99);
  await world.kube.applyReady(subscription("of-many", { namespace: "many", source: { topic: "t58" } }));
  expect((await world.kube.catalog()).invalid).toMatchObject([
    { namespace: "many", name: "t57", reason: "InvalidConfig" },
  ]);

  await world.kube.applyReady(edited(many, { topics: topics.with(57, { name: "t57" }) }));
  await expect.poll(async () => (await world.kube.catalog()).invalid).toEqual([]);
});

test("a field that the query does not use is refused", async () => {
  const joined = materializedTopic("joined", {
    namespace: "default",
    query: "SELECT * FROM events",
    join: { after: "1m" },
  });
  expect(await world.kube.applyUntil(joined, "InvalidConfig")).toContain("spec.join");
});

test("the catalog lists what exists, inherits no labels, and is written again when edited or deleted", async () => {
  const labels = { "app.kubernetes.io/instance": "argo-app" };
  const annotations = {
    "argocd.argoproj.io/tracking-id": "argo-app:millrace.dev/Subscription:millrace/listed",
  };
  const { ns, sub, input, output } = world.pair("listed");
  await world.kube.applyReady(
    ...[ns, sub].map((it) => ({ ...it, metadata: { ...it.metadata, labels, annotations } })),
  );
  const catalog = await world.kube.catalog();
  expect(catalog).toMatchObject({ version: 1, ledgerOffset: expect.any(Number) });
  expect(catalog.topics.filter((it) => it.namespace === "listed")).toMatchObject([
    { name: "dead_letters", partitions: 1 },
    { kafkaName: input, materialized: false, sources: [] },
    {
      kafkaName: output,
      materialized: true,
      sources: [input],
      owner: { kind: "Subscription", name: "listed" },
    },
  ]);
  await expect.poll(() => world.kube.eventsOf(sub)).not.toEqual([]);
  expect(await world.kubernetes.kubectl(["get", "configmaps,events,leases", "-o", "json"])).not.toContain(
    "argo-app",
  );

  const path = "/api/v1/namespaces/millrace/configmaps/millrace-catalog";
  const patch = (body) => world.kube.call("PATCH", path, body, "application/merge-patch+json");
  const vandals = [
    () =>
      patch({ data: { "catalog.json": JSON.stringify({ ...catalog, ledgerOffset: 1e9, pipelines: [] }) } }),
    () => patch({ metadata: { labels: null }, data: { "catalog.json": "{" } }),
    () => world.kube.call("DELETE", path),
  ];
  for (const vandalize of vandals) {
    await vandalize();
    await expect.poll(async () => (await world.kube.catalog()).pipelines).toEqual(catalog.pipelines);
  }
});

test("Events mark transitions only, and the annotation repairs drift now", async () => {
  const manifest = namespace("noted", { topics: [{ name: "t", config: { "retention.ms": 1000 } }] });
  const topic = world.topic("noted", "t");
  await world.kube.applyReady(manifest);
  await world.kube.reconcileNow(manifest);
  await world.kube.applyUntil(
    edited(manifest, { topics: [{ name: "t", partitions: 1 }] }),
    "PartitionsCannotShrink",
  );
  await world.kube.reconcileNow(manifest);
  await world.kube.reconcileNow(manifest);
  const events = await world.kube.eventsOf(manifest);
  expect(events.map(({ type, reason }) => `${type} ${reason}`)).toEqual([
    "Normal Ready",
    "Warning PartitionsCannotShrink",
  ]);

  await world.kube.applyReady(manifest);
  await world.kafka.setOverrides(topic, { "retention.ms": "5" });
  await expect.poll(() => world.kafka.overrides(topic)).toEqual({ "retention.ms": "5" });
  await world.kube.reconcileNow(manifest);
  await expect.poll(() => world.kafka.overrides(topic)).toEqual({ "retention.ms": "1000" });
});

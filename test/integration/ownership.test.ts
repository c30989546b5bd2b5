import { beforeAll, expect, test } from "vitest";
import { condition, edited, materializedTopic, namespace, subscription } from "../support/resources.ts";
import { useWorld } from "../support/use-world.ts";

const flags = {
  "resync-interval": "1h",
  "foreign-topics": "[{prefix: legacy., kubernetesNamespaces: [trusted]}]",
};
const world = useWorld(["all"], { flags });

beforeAll(() => world.kube.addKubernetesNamespaces("trusted", "tenant"));

const [TRUSTED, TENANT] = [{ namespace: "trusted" }, { namespace: "tenant" }];
const idOf = async (manifest) => (await world.kube.get(manifest)).status.topic.id;

test("of two resources that claim one topic the first wins, and the loser can neither delete nor inherit it", async () => {
  const { sub, input, output } = await world.pipeline("contest");
  const loser = materializedTopic("loser", {
    namespace: "contest",
    query: 'SELECT 1 AS x FROM "in"',
    topic: { name: "out" },
    deletionPolicy: "Delete",
  });
  await world.kafka.produce(input, "1");
  const id = await idOf(sub);
  expect(await world.kube.applyUntil(loser, "TopicConflict")).toContain("Subscription millrace/contest");
  await world.kube.delete(loser);
  await world.kafka.produce(input, "2");
  await world.kafka.received(output, 2);

  await world.kube.applyUntil(loser, "TopicConflict");
  await world.kube.delete(sub);
  expect(condition(await world.kube.until(loser, "TopicExists")).message).toContain("adopt: true");
  await world.kube.delete(loser);
  expect(await world.kafka.values(output)).toEqual(["1", "2"]);

  const renamed = subscription("renamed", { ...sub.spec, topic: { name: "out", adopt: true } });
  await world.kube.applyReady(renamed);
  await world.kafka.produce(input, "3");
  expect(await world.kafka.values(output, 3)).toEqual(["1", "2", "3"]);
  expect(await idOf(renamed)).toBe(id);
});

test("a Namespace's name has one home, and moves only where allowFrom says", async () => {
  const [first, second] = [
    namespace("home", {}, TENANT),
    namespace("home", { deletionPolicy: "Delete" }, TRUSTED),
  ];
  await world.kube.applyReady(first);
  const { topics } = (await world.kube.get(first)).status;
  expect(await world.kube.applyUntil(second, "NamespaceConflict")).toContain("tenant");
  await world.kube.delete(second, first);
  expect(await world.kube.applyUntil(second, "NamespaceConflict")).toContain("retained");

  await world.kube.applyReady(edited(first, { allowFrom: ["trusted"] }));
  await world.kube.delete(first);
  expect((await world.kube.until(second)).status.topics).toEqual(topics);
});

test("a resource joins a Namespace from elsewhere only while allowFrom names its place", async () => {
  const { ns, sub } = world.pair("guarded");
  const guest = subscription("guest", sub.spec, TENANT);
  await world.kube.applyReady(ns);
  expect(await world.kube.applyUntil(guest, "NotAllowed")).toContain("add tenant to allowFrom");
  await world.kube.applyReady(edited(ns, { allowFrom: ["tenant"] }));
  await world.kube.until(guest);
  await world.kube.applyReady(edited(ns, { topics: [{ name: "in" }] }));
  await world.kube.until(guest, "NotAllowed");
  const listed = async () =>
    (await world.kube.catalog()).pipelines.find(({ resource }) => resource.name === "guest");
  await expect.poll(listed).toMatchObject({ stopped: "NotAllowed" });

  // A guest who has been shown out can no longer destroy anything in the Namespace.
  await world.kube.applyUntil(edited(guest, { deletionPolicy: "Delete" }), "NotAllowed");
  await world.kube.delete(guest);
  expect(await world.kafka.topics()).toContain(world.topic("guarded", "out"));
});

test("names that Kafka takes for the same conflict, in one Namespace or across two", async () => {
  const message = await world.kube.applyUntil(
    namespace("dots", { topics: [{ name: "a.b" }, { name: "a_b" }] }),
    "TopicConflict",
  );
  expect(message).toContain(
    `${world.topic("dots", "a_b")} collides in Kafka with ${world.topic("dots", "a.b")}`,
  );
  const nested = subscription("dots-events", { namespace: "default", source: { topic: "events" } });
  expect(await world.kube.applyUntil(nested, "TopicConflict")).toContain("Namespace millrace/dots");
});

test("no spec reaches an internal topic, or another Namespace's", async () => {
  const { input } = await world.pipeline("private");
  const targets = [
    "__consumer_offsets",
    world.internal("ledger"),
    world.internal("ledger").replaceAll(".", "_"),
  ];
  const before = await world.kafka.overrides(world.internal("ledger"));
  for (const [index, target] of [...targets, input].entries()) {
    const adopting = {
      prefix: "",
      ingest: { enabled: false },
      topics: [{ name: target, adopt: true, config: { "retention.ms": 1 } }],
    };
    const manifests = [
      namespace(`adopts${index}`, adopting),
      namespace(`reads${index}`, { topics: [{ name: "t", external: target }] }),
    ];
    await world.kube.applyUntil(
      edited(manifests[0], { deletionPolicy: "Delete" }),
      target === input ? "TopicConflict" : "NotAllowed",
    );
    await world.kube.applyUntil(edited(manifests[1], { deletionPolicy: "Delete" }), "NotAllowed");
    await world.kube.delete(...manifests);
  }
  expect(await world.kafka.topics()).toEqual(expect.arrayContaining([targets[0], targets[1], input]));
  expect(await world.kafka.overrides(world.internal("ledger"))).toEqual(before);
  expect(await world.kafka.overrides(input)).toEqual({});
});

test("an existing topic is taken over only on request, and only where foreignTopics allows", async () => {
  const [prefix, topic] = [`legacy.${world.installation}.`, `legacy.${world.installation}.t`];
  await world.kafka.createTopic(topic, { numPartitions: 5 });
  await world.kafka.produce(topic, "theirs");
  const asking = (place, adopt) =>
    namespace("heir", { prefix, topics: [{ name: "t", adopt }], deletionPolicy: "Delete" }, place);
  expect(await world.kube.applyUntil(asking(TENANT, true), "NotAllowed")).toContain("foreignTopics");
  await world.kube.applyUntil(asking(TRUSTED, false), "TopicExists");
  await world.kube.delete(asking(TENANT), asking(TRUSTED));
  expect(await world.kafka.values(topic)).toEqual(["theirs"]);

  await world.kube.applyReady(asking(TRUSTED, true));
  expect((await world.kube.get(asking(TRUSTED))).status.topics[0]).toMatchObject({
    kafkaName: topic,
    partitions: 5,
  });
  await world.kafka.createTopic(world.topic("squat", "t"));
  await world.kube.applyUntil(
    namespace("squat", { topics: [{ name: "t", adopt: true }] }, TENANT),
    "NotAllowed",
  );
});

test("an external topic is read once it exists, and is never created, changed or deleted", async () => {
  const external = `legacy.${world.installation}.customers`;
  const spec = { topics: [{ name: "in", external }], deletionPolicy: "Delete" };
  const [ns, sub] = [
    namespace("cdc", spec, TRUSTED),
    subscription("cdc", { namespace: "cdc", source: { topic: "in" } }, TRUSTED),
  ];
  await world.kube.applyUntil(namespace("nosy", spec, TENANT), "NotAllowed");
  await world.kube.apply(sub);
  await world.kube.applyUntil(ns, "SourceNotFound");
  expect(await world.kafka.topics()).not.toContain(external);

  await world.kafka.createTopic(external);
  await world.kafka.produce(external, "row");
  await world.kube.until(sub);
  expect(await world.kafka.values(world.topic("cdc", "cdc"), 1)).toEqual(["row"]);
  await world.kube.applyUntil(
    edited(ns, { topics: [{ name: "in", external, shareWith: ["*"] }] }),
    "InvalidConfig",
  );
  await world.kube.delete(sub, ns);
  expect(await world.kafka.values(external)).toEqual(["row"]);
});

test("a loop of derived topics is a Cycle, whether it is new or made by an edit", async () => {
  const step = (name, from, rebuild = 0) =>
    materializedTopic(name, { namespace: "default", query: `SELECT * FROM ${from}`, rebuild });
  const loop = [step("ca", "cb"), step("cb", "cc"), step("cc", "ca"), step("itself", "itself")];
  await world.kube.apply(...loop);
  for (const manifest of loop) await world.kube.until(manifest, "Cycle");
  await world.kube.applyReady(step("cc", "events"));
  await world.kube.until(loop[0]);
  expect(await world.kube.applyUntil(step("cc", "ca", 1), "Cycle")).toContain(
    "default.cc reads default.ca reads default.cb reads default.cc",
  );
});

test("a source that is made again by hand is never read from the old offset", async () => {
  const { ns, sub, input, output } = await world.pipeline("remade");
  await world.kafka.produce(input, "old");
  await world.kafka.received(output, 1);
  await world.remakeTopic(input);
  await world.kafka.produce(input, "new 0", "new 1");
  await world.kube.reconcileNow(ns);
  expect(condition(await world.kube.until(ns, "TopicRecreated")).message).toContain("adopt: true");
  await world.kube.until(sub, "TopicRecreated");

  await world.kube.applyReady(edited(ns, { topics: [{ name: "in", adopt: true }] }));
  await expect
    .poll(async () => condition(await world.kube.get(sub)).message)
    .toContain("not the topic that this run began with");
  await world.untilWitnessDelivers();
  expect(await world.kafka.values(output)).toEqual(["old"]);
  await world.kube.applyReady(edited(sub, { rebuild: 1 }));
  expect(await world.kafka.values(output, 2)).toEqual(["new 0", "new 1"]);
});

test("an owned topic that is made again by hand is neither emptied nor deleted", async () => {
  const { sub, output } = await world.pipeline("usurped", { deletionPolicy: "Delete" });
  await world.remakeTopic(output);
  await world.kafka.produce(output, "someone else's");
  await world.kube.applyUntil(edited(sub, { rebuild: 1 }), "TopicRecreated");
  await world.kube.delete(sub);
  await world.untilWitnessDelivers();
  expect(await world.kafka.values(output)).toEqual(["someone else's"]);
});

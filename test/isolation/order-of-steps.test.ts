/** Steps that lose or repeat records if they come in the wrong order. */
import kafkajs from "kafkajs";
import { expect, onTestFinished, test } from "vitest";
import { aclsOf } from "../stack/rights.ts";
import { condition, edited, materializedTopic, namespace, subscription } from "../support/resources.ts";
import { useWorld } from "../support/use-world.ts";

const world = useWorld(["all"], { flags: { "resync-interval": "2s" } });

const stateTopicsOf = async (output: string) =>
  (await world.kafka.topics()).filter((it) => it.startsWith(world.internal(`state.${output}.`)));

test("one apply that rebuilds a topic and, before it, its reader gives each row once, 50 times over", async () => {
  const pairs = Array.from({ length: 10 }, (_, index) => ({
    writer: subscription(`w${index}`, { namespace: "race", source: { topic: "in" } }),
    reader: materializedTopic(`r${index}`, { namespace: "race", query: `SELECT * FROM w${index}` }),
    output: world.topic("race", `r${index}`),
  }));
  const { ns, input } = world.pair("race");
  await world.kube.applyReady(ns, ...pairs.flatMap(({ writer, reader }) => [writer, reader]));
  const rows = ["0"];
  await world.kafka.produce(input, ...rows);

  for (let rebuild = 1; rebuild <= 5; rebuild++) {
    const raised = pairs.map(({ reader, writer }) => [reader, writer].map((it) => edited(it, { rebuild })));
    await Promise.all(raised.map((pair) => world.kube.applyReady(...pair)));
    // A repeat would come before this row.
    rows.push(String(rebuild));
    await world.kafka.produce(input, String(rebuild));
    for (const { reader, output } of pairs) {
      await world.kube.until(reader);
      expect(await world.kafka.values(output, rows.length)).toEqual(rows);
    }
  }
});

test("a rebuild whose state topics Kafka refuses erases nothing, and the old query runs on", async () => {
  const { ns, input } = world.pair("denied");
  const query = materializedTopic("denied", { namespace: "denied", query: 'SELECT * FROM "in"' });
  const output = world.topic("denied", "denied");
  await world.kube.applyReady(ns, query);
  await world.kafka.produce(input, '{"k":1}', '{"k":1}');
  await world.kafka.received(output, 2);

  const { AclResourceTypes, AclOperationTypes, AclPermissionTypes } = kafkajs;
  const [allow] = aclsOf("millrace", [
    [AclResourceTypes.TOPIC, world.internal(`state.${output}.`), AclOperationTypes.CREATE],
  ]);
  const deny = { ...allow, permissionType: AclPermissionTypes.DENY };
  await world.kafka.admin((admin) => admin.createAcls({ acl: [deny] }));
  const stateful = edited(query, { deduplicate: { by: ["k"], within: "1h" }, rebuild: 1 });
  await world.kube.applyUntil(stateful, "KafkaDenied");
  expect(await world.kafka.values(output)).toHaveLength(2);
  await world.kafka.produce(input, '{"k":2}');
  expect(await world.kafka.values(output, 3)).toHaveLength(3);

  await world.kafka.admin((admin) => admin.deleteAcls({ filters: [deny] }));
  await world.kube.until(stateful);
  expect(await world.kafka.values(output, 2)).toEqual(['{"k":1}', '{"k":2}']);
  await world.kube.applyReady(edited(stateful, { rebuild: 2 }));
  await expect.poll(() => stateTopicsOf(output)).toHaveLength(2);
});

test("of two edits that together make a loop, one gets Cycle and keeps its records", async () => {
  const step = (name, from, rebuild = 0) =>
    materializedTopic(name, { namespace: "loop", query: `SELECT * FROM "${from}"`, rebuild });
  const { ns, input } = world.pair("loop");
  await world.kube.applyReady(ns, step("la", "in"), step("lb", "in"));
  await world.kafka.produce(input, "1");

  const edits = [step("la", "lb", 1), step("lb", "la", 1)];
  await Promise.all(edits.map((it) => world.kube.apply(it)));
  const reasons = async () =>
    (await Promise.all(edits.map((it) => world.kube.get(it)))).map((it) => condition(it).reason).sort();
  await expect.poll(reasons).toEqual(["Cycle", expect.stringMatching(/^(Ready|SourceStalled)$/)]);
  await world.kafka.produce(input, "2");
  for (const name of ["la", "lb"])
    expect(await world.kafka.values(world.topic("loop", name), 2)).toEqual(["1", "2"]);
});

test("a deletion whose spec cannot be read stops the pipeline, removes the ACLs and keeps the topics", async () => {
  // As after a rollback that left the newer CRDs in place.
  for (const plural of ["subscriptions", "kafkanamespaces"]) {
    const path = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/deletionPolicy/enum/-";
    await world.kube.call(
      "PATCH",
      `/apis/apiextensions.k8s.io/v1/customresourcedefinitions/${plural}.millrace.dev`,
      [{ op: "add", path, value: "Shred" }],
      "application/json-patch+json",
    );
  }
  const { ns, sub, input, output } = world.pair("broken");
  const principal = `User:${world.installation}`;
  const granting = edited(ns, { access: [{ principal, role: "Read" }] });
  await world.kube.applyReady(granting, sub);
  await world.kafka.produce(input, "1");
  await world.kafka.received(output, 1);
  const breakAndDelete = async (manifest) => {
    const broken = edited(manifest, { deletionPolicy: "Shred" });
    await expect.poll(() => world.kube.applyUntil(broken, "InvalidConfig")).toContain("deletionPolicy");
    await world.kube.delete(broken);
  };

  await breakAndDelete(sub);
  expect(await world.kafka.acls(principal)).not.toContain(`READ ${output}`);
  await expect
    .poll(async () => (await world.kube.catalog()).pipelines.map(({ id }) => id))
    .not.toContain(output);
  await breakAndDelete(granting);
  expect(await world.kafka.acls(principal)).toEqual([]);

  await world.kafka.produce(input, "2");
  await world.untilWitnessDelivers();
  expect(await world.kafka.values(output)).toEqual(["1"]);
  await world.kube.applyReady(granting, sub);
  expect(await world.kafka.values(output, 2)).toEqual(["1", "2"]);
});

test("a derived topic that takes over somebody else's records adds to them", async () => {
  const { ns, sub, input, output } = world.pair("heir", { topic: { adopt: true } });
  await world.kafka.createTopic(output);
  await world.kafka.produce(output, "theirs");
  await world.kube.applyReady(ns, sub);
  await world.kafka.produce(input, "ours");
  expect(await world.kafka.values(output, 2)).toEqual(["theirs", "ours"]);
});

test.each([
  ["the ledger", ["ledger"]],
  ["the ledger and the checkpoints", ["ledger", "checkpoints"]],
])("with %s lost, an adopted topic gets no second copy, and both remedies work", async (_, lost) => {
  const name = `lost${lost.length}`;
  const { ns, sub, input, output } = await world.pipeline(name, { rebuild: 3 });
  const other = subscription(`${name}-kept`, { ...sub.spec, topic: { name: "kept" } });
  const kept = world.topic(name, "kept");
  await world.kube.applyReady(other);
  await world.kafka.produce(input, "1");
  for (const topic of [output, kept]) {
    await world.kafka.received(topic, 1);
    await expect.poll(() => world.kafka.committedOffsets(world.internal(topic), input)).toEqual([1]);
  }
  await world.processes.get("all").stop();
  for (const topic of lost) await world.kafka.deleteTopic(world.internal(topic));
  await world.launch("all");
  onTestFinished(() => world.kube.delete(sub, other));

  const topics = ["in", "dead_letters"].map((name) => ({ name, adopt: true }));
  await world.kube.applyReady(namespace(name, { ...ns.spec, topics }));
  const [adopting, keeping] = [sub, other].map((it) =>
    edited(it, { topic: { ...it.spec["topic"], adopt: true } }),
  );
  await world.kube.apply(adopting, keeping);
  await expect
    .poll(async () => condition(await world.kube.get(adopting)), { timeout: 30_000 })
    .toMatchObject({ reason: "RebuildRequired", message: expect.stringContaining("rebuild above 3") });
  await world.kube.until(keeping, "RebuildRequired");

  await world.kube.applyReady(edited(adopting, { rebuild: 4 }), edited(keeping, { startFrom: "Latest" }));
  await world.kafka.produce(input, "2");
  for (const topic of [output, kept]) expect(await world.kafka.values(topic, 2)).toEqual(["1", "2"]);
});

/** Losing Kubernetes, or sharing Kafka with another installation. */
import { expect, inject, onTestFinished, test } from "vitest";
import { edited, materializedTopic, namespace } from "../support/resources.ts";
import { useWorld } from "../support/use-world.ts";
import { World } from "../support/world.ts";

const flags = { "resync-interval": "300ms" };
const world = useWorld(["all"], { flags });

async function anotherCluster(overrides) {
  const other = await new World().start(inject("shared"), { flags });
  onTestFinished(() => other.stop());
  await (await other.launch("all", "all", { "topic-prefix": world.prefix, ...overrides })).untilReady();
  return other;
}

test("a second installation on the same Kafka, even with the same prefix, leaves the first alone", async () => {
  const { ns, sub, input, output } = world.pair("twice", { deletionPolicy: "Delete" });
  const principal = `User:${world.installation}`;
  const granting = edited(ns, { deletionPolicy: "Delete", access: [{ principal, role: "Read" }] });
  await world.kube.applyReady(granting, sub);
  const acls = await world.kafka.acls(principal);

  const other = await anotherCluster({ "default-namespace": "false" });
  await other.kube.applyUntil(granting, "TopicExists");
  await other.kube.applyUntil(sub, "SourceNotFound");
  await other.kube.delete(sub, granting);
  expect(await other.kube.get(namespace("default"))).toBeUndefined();
  expect(await world.kafka.acls(principal)).toEqual(acls);
  await world.kafka.produce(input, "1");
  expect(await world.kafka.values(output, 1)).toEqual(["1"]);
});

test("losing the checkpoint topic stops pipelines, rather than repeating their records", async () => {
  const { sub, input, output } = await world.pipeline("amnesia");
  await world.kafka.produce(input, "1");
  await world.kafka.received(output, 1);
  await world.kafka.deleteTopic(world.internal("checkpoints"));
  await world.kube.until(sub, "RebuildRequired");
  await world.untilWitnessDelivers();
  expect(await world.kafka.values(output)).toEqual(["1"]);
  await world.kube.applyReady(edited(sub, { rebuild: 1 }));
  expect(await world.kafka.values(output, 1)).toEqual(["1"]);
  await world.kube.until(namespace("default"), "RebuildRequired");
  await world.kube.applyReady(namespace("default", { ingest: { rebuild: 1 } }));
});

test("with every Kubernetes object lost, nothing is deleted, and the same manifests resume", async () => {
  const { ns, sub, input, output } = world.pair("restored", { deletionPolicy: "Delete" });
  const chained = materializedTopic("chained", {
    namespace: "restored",
    query: "SELECT * FROM out",
    deletionPolicy: "Delete",
  });
  const manifests = [chained, sub, edited(ns, { deletionPolicy: "Delete" })];
  const last = world.topic("restored", "chained");
  await world.kube.applyReady(...manifests);
  await world.kafka.produce(input, "1");
  await world.kafka.received(last, 1);
  const { topic } = (await world.kube.get(sub)).status;
  const ours = async () => (await world.kafka.topics()).filter((it) => it.startsWith(world.prefix)).sort();
  const topics = await ours();
  await world.processes.get("all").stop("SIGKILL");
  await world.kafka.produce(input, "2");

  const fresh = await anotherCluster({ installation: world.installation });
  await fresh.kube.until(namespace("default"));
  await fresh.resyncs(3);
  expect(await ours()).toEqual(topics);

  await fresh.kube.applyReady(...manifests);
  await world.kafka.produce(input, "3");
  for (const name of [last, output]) expect(await world.kafka.values(name, 3)).toEqual(["1", "2", "3"]);
  expect((await fresh.kube.get(sub)).status.topic).toEqual(topic);
});

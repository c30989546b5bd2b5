/** Topics that Kafka refuses, or on which it would refuse a transaction. */
import { expect, onTestFinished, test } from "vitest";
import { address } from "../../operator/cli/flag-values.ts";
import { createAcls, type Acl } from "../../operator/kafka/admin/acls.ts";
import { TopicAdmin } from "../../operator/kafka/admin/topic-admin.ts";
import { Cluster } from "../../operator/kafka/cluster.ts";
import { condition, edited, namespace } from "../support/resources.ts";
import { useWorld } from "../support/use-world.ts";

const world = useWorld(["all"], { flags: { "resync-interval": "1s" } });

const NO_SKEW = { "message.timestamp.before.max.ms": "0", "message.timestamp.after.max.ms": "0" };

function connect(): Cluster {
  const cluster = new Cluster({ bootstrap: [address(world.kafka.bootstrap)], clientId: "test" });
  onTestFinished(() => cluster.connections.close());
  return cluster;
}

test("two topics of 6,000 partitions do not fail one of 3 that is asked for at the same moment", async () => {
  const admin = new TopicAdmin(connect());
  // The controller adds up a request's partitions first. The replicas then keep it from really making 12,000 logs.
  const large = { partitions: 6000, replicationFactor: 5, config: {} };
  for (const ask of [admin.validate, admin.create]) {
    const results = await Promise.all([
      ask({ ...large, name: world.topic("large", "a") }),
      ask({ name: world.topic("small", "a"), partitions: 3, config: {} }),
      ask({ ...large, name: world.topic("large", "b") }),
    ]);
    const ownFault = { code: "INVALID_REPLICATION_FACTOR" };
    expect(results).toMatchObject([ownFault, { id: expect.any(String) }, ownFault]);
  }
  await expect.poll(() => world.kafka.replicas(world.topic("small", "a"))).toHaveLength(3);
});

test("an ACL that Kafka refuses is that ACL's failure alone", async () => {
  const principal = `User:${world.installation}`;
  const name = world.topic("acl", "a");
  const acl: Acl = { resource: "Topic", name, prefixed: false, principal, host: "*", operation: "Read" };
  const results = await createAcls(connect(), [{ ...acl, principal: "no type" }, acl]);
  expect(results).toMatchObject([{ code: expect.any(String) }, undefined]);
  await expect.poll(() => world.kafka.acls(principal)).toEqual([`READ ${name}`]);
});

test.for([
  ["tiny", { "max.message.bytes": "50" }],
  ["small", { "max.message.bytes": "100" }],
  ["punctual", NO_SKEW],
] as const)("a spec for %s records is InvalidConfig, and never reaches Kafka", async ([name, config]) => {
  const { ns, sub, input, output, dead } = world.pair(name, { filter: "a > 0" });
  const naming = (topic) => new RegExp(`${Object.keys(config)[0]}.* ${topic};`);
  const strict = edited(ns, {
    topics: [
      { name: "in", partitions: 1 },
      { name: "dead_letters", config },
    ],
  });
  expect(await world.kube.applyUntil(strict, "InvalidConfig")).toMatch(naming(dead));
  expect(await world.kube.applyUntil(sub, "InvalidConfig")).toMatch(naming(dead));
  await world.kube.applyReady(ns, sub);

  const edit = edited(sub, { topic: { name: "out", config } });
  expect(await world.kube.applyUntil(edit, "InvalidConfig")).toMatch(naming(output));
  await world.kube.applyUntil(strict, "InvalidConfig");
  await world.kafka.produce(input, "not JSON", '{"a":1}');
  expect(await world.kafka.values(output, 1)).toEqual(['{"a":1}']);
  expect(await world.kafka.values(dead, 1)).toEqual(["not JSON"]);
});

test("a topic that no worker writes may have those settings", async () => {
  await world.kube.applyReady(namespace("plain", { topics: [{ name: "t", config: NO_SKEW }] }));
  expect(await world.kafka.overrides(world.topic("plain", "t"))).toEqual(NO_SKEW);
});

test("the same settings behind the operator's back stop the pipeline until they are mended", async () => {
  const { ns, sub, input, output, dead } = await world.pipeline("behind", { filter: "a > 0" });
  const messageOf = async (it) => condition(await world.kube.until(it, "InvalidConfig")).message;
  const listed = async () => (await world.kube.catalog()).pipelines.find(({ id }) => id === output);

  await world.kafka.setOverrides(output, { "max.message.bytes": "100" });
  expect(await messageOf(sub)).toMatch(new RegExp(`max.message.bytes at 100.* ${output};`));
  await expect.poll(listed).toMatchObject({ stopped: "InvalidConfig" });
  await world.kafka.produce(input, "not JSON", '{"a":1}');
  await world.kube.applyReady(edited(sub, { topic: { name: "out", config: { "max.message.bytes": 1000 } } }));
  expect(await world.kafka.values(output, 1)).toEqual(['{"a":1}']);

  const before = await world.kafka.overrides(dead);
  await world.kafka.setOverrides(dead, { ...before, ...NO_SKEW });
  for (const it of [ns, sub])
    expect(await messageOf(it)).toMatch(new RegExp(`message.timestamp.before.max.ms at 0.* ${dead};`));
  await expect.poll(listed).toMatchObject({ stopped: "InvalidConfig" });
  await world.kafka.produce(input, "nor this");
  await world.kafka.setOverrides(dead, before);
  await world.kube.until(sub);
  expect(await world.kafka.values(dead, 2)).toEqual(["not JSON", "nor this"]);
});

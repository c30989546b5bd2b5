/** Three brokers, which stop, start and trade partitions. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import kafkajs from "kafkajs";
import { expect, onTestFinished, test } from "vitest";
import { REASONS } from "../../operator/api/reasons.ts";
import { addresses } from "../../operator/cli/flag-values.ts";
import { Cluster } from "../../operator/kafka/cluster.ts";
import { Leaders } from "../../operator/kafka/leaders.ts";
import { requireOffsets } from "../../operator/kafka/offsets.ts";
import { Appender } from "../../operator/kafka/producer/appender.ts";
import { ProducerPool } from "../../operator/kafka/producer/producer-pool.ts";
import { Outbox } from "../../operator/kafka/records/outbox.ts";
import { jsonRecord } from "../../operator/runtime/record.ts";
import { aclsOf } from "../stack/rights.ts";
import { eventually } from "../support/kube-api.ts";
import { condition, edited, namespace } from "../support/resources.ts";
import { useWorld } from "../support/use-world.ts";

const world = useWorld(["all"], {
  kafka: { brokers: 3, properties: { "default.replication.factor": "3" } },
  flags: { "resync-interval": "500ms" },
});

const numbers = (from, to) => Array.from({ length: to - from }, (_, index) => String(from + index));

test("a change of replicationFactor is carried out by reassignment", async () => {
  const withFactor = (replicationFactor) =>
    namespace("replicas", { topics: [{ name: "t", partitions: 3, replicationFactor }] });
  const topic = world.topic("replicas", "t");
  await world.kube.applyReady(withFactor(1));
  await world.kafka.produce(topic, "kept");
  for (const factor of [3, 2]) {
    await world.kube.applyReady(withFactor(factor));
    await expect
      .poll(async () => (await world.kafka.replicas(topic)).map((it) => new Set(it).size))
      .toEqual([factor, factor, factor]);
  }
  expect(await world.kafka.values(topic)).toEqual(["kept"]);
  expect(await world.kube.applyUntil(withFactor(4), "KafkaUnavailable")).toContain("needs 4 brokers");
  await world.kube.applyReady(withFactor(2));
});

test("Kafka's own tool moves a derived topic to another broker while it is being filled", async () => {
  const { input, output: topic } = await world.pipeline("moving", { topic: { replicationFactor: 1 } });
  const target = ((await world.kafka.replicas(topic))[0][0] + 1) % 3;
  const plan = join(world.folder, "plan.json");
  writeFileSync(
    plan,
    JSON.stringify({ version: 1, partitions: [{ topic, partition: 0, replicas: [target] }] }),
  );

  const producer = await world.kafka.producer();
  let [sent, moved] = [0, false];
  const filling = (async () => {
    for (let after = 0; after < 20; after += Number(moved)) {
      await producer.send({ topic: input, messages: numbers(sent, (sent += 5)).map((value) => ({ value })) });
    }
  })();
  try {
    await world.kafka.tool("reassign.ReassignPartitionsCommand", [
      "--reassignment-json-file",
      plan,
      "--execute",
    ]);
    await expect.poll(() => world.kafka.replicas(topic)).toEqual([[target]]);
  } finally {
    moved = true;
    await filling.finally(() => producer.disconnect());
  }
  expect(await world.kafka.values(topic, sent)).toEqual(numbers(0, sent));
});

test("a topic that waits for a frozen replica holds up no other topic's appends to the same leader", async () => {
  const cluster = new Cluster({ bootstrap: addresses(world.kafka.bootstrap), clientId: "test" });
  onTestFinished(() => cluster.connections.close());
  const appender = new Appender(new Leaders(cluster));
  const appendingTo = async (kafkaName, replicas) => {
    await world.kafka.createTopic(kafkaName, { replicaAssignment: [{ partition: 0, replicas }] });
    const { id } = await eventually(async () => {
      await requireOffsets(cluster, [{ topic: kafkaName, partition: 0 }], "start");
      return cluster.known(kafkaName);
    });
    return () => appender.append({ kafkaName, id }, [jsonRecord("k", {}, Date.now())], () => 0, 1000);
  };
  const [stuck, free] = [await appendingTo("stuck", [0, 1]), await appendingTo("free", [0])];

  world.ownKafka.brokers[1].signal("SIGSTOP");
  let isWaiting = true;
  const waiting = stuck().finally(() => (isWaiting = false));
  try {
    for (let round = 0; round < 3; round++) await free();
    expect(isWaiting).toBe(true);
  } finally {
    world.ownKafka.brokers[1].signal("SIGCONT");
  }
  await waiting;
});

test("with a broker down the rest goes on, foreign ACLs and quotas stay, and nothing is ever Stalled", async () => {
  const acl = aclsOf("stranger", [
    [kafkajs.AclResourceTypes.TOPIC, "unrelated", kafkajs.AclOperationTypes.READ],
  ]);
  const quota = ["--entity-type", "users", "--entity-name", "stranger"];
  await world.kafka.admin((admin) => admin.createAcls({ acl }));
  await world.kafka.configTool(["--alter", "--add-config", "producer_byte_rate=1024", ...quota]);
  const fragile = await world.pipeline("fragile", { topic: { replicationFactor: 1 } });
  const sturdy = await world.pipeline("sturdy");
  const [[down]] = await world.kafka.replicas(fragile.output);
  await world.kafka.createTopic("unrelated", { replicaAssignment: [{ partition: 0, replicas: [down] }] });

  await world.ownKafka.brokers[down].stop();
  await world.kube.applyReady(namespace("meanwhile", { access: [{ principal: "User:app", role: "Read" }] }));
  for (const { input } of [fragile, sturdy]) await world.kafka.kcat(["-P", "-t", input], "1\n2\n");
  expect(await world.kafka.values(sturdy.output, 2)).toEqual(["1", "2"]);
  expect(condition(await world.kube.until(fragile.sub, "KafkaUnavailable")).message).toContain(
    fragile.output,
  );

  await world.ownKafka.start();
  await world.kube.until(fragile.sub);
  expect(await world.kafka.values(fragile.output, 2)).toEqual(["1", "2"]);
  const state = (await world.kafka.topics()).filter((it) => it.includes(`.state.${world.prefix}meanwhile`));
  const replicas = await Promise.all(state.map((it) => world.kafka.replicas(it)));
  expect(replicas.map(([first]) => first.length)).toEqual([3, 3]);
  expect(await world.kafka.acls("User:stranger")).toEqual(["READ unrelated"]);
  expect(await world.kafka.configTool(["--describe", ...quota])).toContain("producer_byte_rate=1024");
});

test.each(["commit", "abort"])(
  "the %s reaches a partition that had no leader at the time",
  async (outcome) => {
    const topic = `leaderless-${outcome}`;
    await world.kafka.createTopic(topic, { replicaAssignment: [{ partition: 0, replicas: [2] }] });
    const cluster = new Cluster({ bootstrap: addresses(world.kafka.bootstrap), clientId: "test" });
    onTestFinished(() => cluster.connections.close());
    const producers = new ProducerPool(cluster, topic, { debug: () => undefined });
    const write = async (key) => {
      const [producer, outbox] = [await producers.current(), new Outbox()];
      outbox.topic(topic).write(0, jsonRecord(key, {}, Date.now()));
      await cluster.describe([topic]);
      await producer.send(outbox.take());
      return producer;
    };

    const first = await write("first");
    const stopping = world.ownKafka.brokers[2].stop();
    await expect.poll(async () => (await cluster.describe([topic]))[0].partitions[0].leader).toBe(-1);
    if (outcome === "commit") await eventually(() => first.commit());
    producers.retire();
    await producers.sweep();
    await stopping;
    await world.ownKafka.start();

    await eventually(() => requireOffsets(cluster, [{ topic, partition: 0 }], "start"));
    await (await write("second")).commit();
    const keys = () =>
      producers
        .sweep()
        .then(() => world.kafka.consume(topic))
        .then((all) => all.map(({ key }) => key));
    await expect.poll(keys).toEqual(outcome === "commit" ? ["first", "second"] : ["second"]);
  },
);

test("with Kafka down a deletion waits and says so in an Event, and finishes when Kafka is back", async () => {
  const { ns, sub, output } = await world.pipeline("blackout", { deletionPolicy: "Delete" });
  await Promise.all(world.ownKafka.brokers.map((broker) => broker.stop("SIGKILL")));
  await world.kube.startDeleting(sub);
  await expect
    .poll(async () => (await world.kube.eventsOf(sub)).at(-1))
    .toMatchObject({
      reason: "KafkaUnavailable",
      message: expect.stringContaining("The deletion is waiting"),
    });
  await world.kube.until(ns, "KafkaUnavailable");
  // The two share a name.
  expect(new Set((await world.kube.eventsOf(sub)).map((it) => it.involvedObject.kind))).toEqual(
    new Set([sub.kind]),
  );

  await world.ownKafka.start();
  await world.kube.untilGone(sub);
  await world.kube.applyReady(edited(ns, { topics: [{ name: "in" }, { name: "later" }] }));
  await expect.poll(() => world.kafka.topics()).not.toContain(output);
  expect((await reasonsSeen()).filter((reason) => REASONS[reason].phase === "stalled")).toEqual([]);
});

/** Every transition so far has left an Event. */
async function reasonsSeen() {
  return (await world.kube.call("GET", "/api/v1/namespaces/millrace/events")).items.map(
    ({ reason }) => reason,
  );
}

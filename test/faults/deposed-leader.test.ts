/** Leaders that lose their place at the worst moment, on three real brokers. */
import { join } from "node:path";
import { alterPartitionReassignmentsV0, describeQuorumV2 } from "@platformatic/kafka";
import { initProducerIdV4, listOffsetsV7 } from "@platformatic/kafka";
import { afterAll, beforeAll, expect, inject, onTestFinished, test } from "vitest";
import { addresses } from "../../operator/cli/flag-values.ts";
import { Cluster, type TopicMetadata } from "../../operator/kafka/cluster.ts";
import { LogReader } from "../../operator/kafka/consumer/log-reader.ts";
import { requireOffsets } from "../../operator/kafka/offsets.ts";
import { ProducerPool } from "../../operator/kafka/producer/producer-pool.ts";
import { Outbox } from "../../operator/kafka/records/outbox.ts";
import { jsonRecord } from "../../operator/runtime/record.ts";
import { erase } from "../stack/daemon.ts";
import { LocalKafka } from "../stack/kafka.ts";
import { KafkaClients } from "../support/kafka-clients.ts";
import { eventually } from "../support/kube-api.ts";

const NODES = [0, 1, 2];
/** As a replica's id, it gets the end of a follower's log too. */
const DEBUGGING = -2;
const NEVER = new AbortController().signal;

const folder = join(inject("shared").folder, "deposed-leader");
const kafka = new LocalKafka(folder, {
  brokers: 3,
  partitionable: true,
  properties: { "unclean.leader.election.interval.ms": "500", "auto.leader.rebalance.enable": "false" },
});

beforeAll(() => kafka.start());
afterAll(() => erase(folder).finally(() => kafka.quorum.stop()));

const addressOf = (node: number) => kafka.bootstrap().split(",")[node];
const clientsOf = (node: number) => new KafkaClients(addressOf(node), "");
const write = (node: number, topic: string, ...keys: string[]) =>
  clientsOf(node).kcat(["-P", "-K:", "-t", topic], keys.map((key) => `${key}:1\n`).join(""));

/** A client that asks this node first. */
function clusterAt(node: number): Cluster {
  const cluster = new Cluster({ bootstrap: addresses(addressOf(node)), clientId: "test" });
  onTestFinished(() => cluster.connections.close());
  return cluster;
}

async function create(topic: string, replicas: number[], configEntries = []): Promise<void> {
  await clientsOf(replicas[0]).createTopic(topic, {
    replicaAssignment: [{ partition: 0, replicas }],
    configEntries,
  });
}

const described = async (cluster: Cluster, topic: string) =>
  (await cluster.describe([topic]))[0] as TopicMetadata;
const untilPartition = (cluster: Cluster, topic: string, expected: object) =>
  expect.poll(async () => (await described(cluster, topic)).partitions[0]).toMatchObject(expected);

async function follow(cluster: Cluster, topic: string) {
  const keys: string[] = [];
  const { id } = await described(cluster, topic);
  return { keys, reader: new LogReader(cluster, topic, id, (key) => keys.push(key)) };
}

/** The nodes, with the active controller last. Harming the others holds up no election. */
async function nodesByRank(): Promise<number[]> {
  const asked = [{ topicName: "__cluster_metadata", partitions: [{ partitionIndex: 0 }] }];
  const { topics } = await clusterAt(0).callAny("admin", describeQuorumV2.api, asked);
  const [{ leaderId }] = topics[0].partitions;
  return [...NODES.filter((it) => it !== leaderId), leaderId];
}

test("a batch that a deposed leader refused, and that lives on, is not committed with the transaction before", async () => {
  const [topic, partition] = ["in-doubt", 0];
  const ranked = await nodesByRank();
  const cluster = clusterAt(ranked[2]);
  // The transaction must stay open however slow the machine is.
  const call = cluster.connections.call.bind(cluster.connections);
  cluster.connections.call = (broker, lane, api, ...args) =>
    call(broker, lane, api, ...(api === initProducerIdV4.api ? args.with(1, 120_000) : args));
  const producers = new ProducerPool(cluster, topic, { debug: () => undefined });
  const producer = await eventually(() => producers.current());
  const { nodeId: old } = await cluster.withCoordinator("transaction", producer.id, async (it) => it);
  const [slow, heir] = ranked.filter((it) => it !== old);
  const admin = clusterAt(old);
  const assign = (replicas) =>
    admin.callAny("admin", alterPartitionReassignmentsV0.api, 30_000, true, [
      { name: topic, partitions: [{ partitionIndex: partition, replicas }] },
    ]);
  const batchOf = (key) => {
    const outbox = new Outbox();
    outbox.topic(topic).write(partition, jsonRecord(key, {}, Date.now()));
    return outbox.take();
  };
  const logEndAt = async (node) => {
    const asked = [
      { name: topic, partitions: [{ partitionIndex: 0, currentLeaderEpoch: -1, timestamp: -1n }] },
    ];
    const [address] = addresses(addressOf(node));
    const { topics } = await call(address, "quick", listOffsetsV7.api, DEBUGGING, 0, asked);
    return Number(topics[0].partitions[0].offset);
  };
  const endOf = async (place) => (await requireOffsets(cluster, [{ topic, partition }], place))[0];

  await create(topic, [old, heir, slow]);
  await untilPartition(cluster, topic, { leader: old });
  await producer.send(batchOf("committed"));
  await producer.commit();
  const doubtful = batchOf("aborted");
  await producer.enrol(doubtful);

  kafka.brokers[slow].signal("SIGSTOP");
  const refusal = producer.produce(doubtful).catch((error) => error.code);
  try {
    await expect.poll(() => logEndAt(heir)).toBe(3);
    await assign([heir, slow]);
    expect(await refusal).toBe("NOT_LEADER_OR_FOLLOWER");
  } finally {
    kafka.brokers[slow].signal("SIGCONT");
  }

  // Without a leader, the partition misses the abort's marker.
  await assign([heir]);
  await untilPartition(admin, topic, { replicas: [heir] });
  const stopping = kafka.brokers[heir].stop();
  await untilPartition(admin, topic, { leader: -1 });
  producers.retire();
  await producers.sweep();
  await stopping;
  await kafka.start();
  expect([await eventually(() => endOf("committedEnd")), await endOf("highWatermark")]).toEqual([2, 3]);

  await expect.poll(() => producers.sweep().then(() => endOf("committedEnd"))).toBeGreaterThan(3);
  expect((await clientsOf(old).consume(topic)).map(({ key }) => key)).toEqual(["committed"]);
});

test("catching up never stops at the high watermark of a leader that has not heard that it is deposed", async () => {
  const topic = "stale";
  const [old, heir, other] = await nodesByRank();
  await create(topic, [old, heir, other]);
  await write(old, topic, "before");
  const misled = clusterAt(old);
  const { keys, reader } = await follow(misled, topic);

  kafka.quorum.cutOff(old);
  onTestFinished(() => kafka.quorum.mend());
  await untilPartition(clusterAt(heir), topic, { leader: heir });
  await write(heir, topic, "after");
  await untilPartition(misled, topic, { leader: old });
  expect(await requireOffsets(misled, [{ topic, partition: 0 }], "highWatermark")).toEqual([1]);

  await expect(reader.catchUp(NEVER)).rejects.toMatchObject({ code: "REQUEST_TIMED_OUT" });
  // It finds the new leader while the old one still claims the place.
  await reader.catchUp(NEVER);
  expect(keys).toEqual(["before", "after"]);
  // Whichever broker it asks next, it is not led back.
  for (const broker of misled.brokers)
    expect(await misled.describeWithout(broker, [topic])).toMatchObject([{ partitions: [{ leader: heir }] }]);
});

test("after an unclean election, a reader goes back for the entries that took the place of lost ones", async () => {
  const topic = "truncated";
  await kafka.start();
  const [old, heir, other] = await nodesByRank();
  await create(topic, [old, heir], [{ name: "unclean.leader.election.enable", value: "true" }]);
  const cluster = clusterAt(other);
  await untilPartition(cluster, topic, { leader: old, isr: [old, heir] });
  await write(old, topic, "kept");
  const [early, late] = [await follow(cluster, topic), await follow(cluster, topic)];

  kafka.brokers[heir].signal("SIGSTOP");
  await untilPartition(cluster, topic, { isr: [old] });
  await write(old, topic, "lost", "lost", "lost");
  for (const { reader } of [early, late]) await reader.refresh(NEVER);
  await kafka.brokers[old].stop("SIGKILL");
  kafka.brokers[heir].signal("SIGCONT");
  await untilPartition(cluster, topic, { leader: heir });

  // One finds the log shorter than what it has read, and the other finds it grown past that again.
  await write(heir, topic, "a");
  await early.reader.catchUp(NEVER);
  await write(heir, topic, "b", "c");
  await late.reader.catchUp(NEVER);
  expect([early.keys.slice(4), late.keys.slice(4)]).toEqual([["a"], ["a", "b", "c"]]);
});

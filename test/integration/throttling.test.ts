/** A broker's quotas slow Millrace down, and fail nothing. */
import { randomUUID } from "node:crypto";
import { expect, inject, onTestFinished, test, vi } from "vitest";
import { addresses } from "../../operator/cli/flag-values.ts";
import { Cluster, type TopicMetadata } from "../../operator/kafka/cluster.ts";
import { fetchFrom, type Fetched } from "../../operator/kafka/consumer/fetch.ts";
import { proveEnd } from "../../operator/kafka/consumer/log-end.ts";
import { Leaders } from "../../operator/kafka/leaders.ts";
import { Appender } from "../../operator/kafka/producer/appender.ts";
import { BatchReader } from "../../operator/kafka/records/batch-reader.ts";
import { jsonRecord } from "../../operator/runtime/record.ts";
import { KafkaClients } from "../support/kafka-clients.ts";
import { setQuotas } from "../support/quotas.ts";

const kafka = new KafkaClients(inject("shared").admin, inject("shared").sasl);

/** A client with quotas of its own, and a topic. */
async function limitedTo(quotas: Record<string, number>) {
  const topic = `throttled-${randomUUID()}`;
  await setQuotas(kafka.bootstrap, { "client-id": topic }, quotas);
  // The broker takes in changes in order, so it has the quotas once it has the topic.
  await kafka.createTopic(topic);
  const cluster = new Cluster({ bootstrap: addresses(kafka.bootstrap), clientId: topic });
  onTestFinished(() => cluster.connections.close());
  const [{ id }] = (await cluster.describe([topic])) as TopicMetadata[];
  return { cluster, log: { topic, topicId: id, partition: 0 } };
}

test("a throttled fetch is empty rather than failed, is never taken for the log's end, and holds back the next", async () => {
  const { cluster, log } = await limitedTo({ consumer_byte_rate: 10_000 });
  await kafka.produce(log.topic, "x".repeat(60_000));
  const fetch = async () =>
    (await fetchFrom(cluster, cluster.leaderOf(log), "fetch", [{ ...log, offset: 0 }], 0))[0] as Fetched;
  const { batches, aborted } = await fetch();
  expect(new BatchReader(batches, aborted, 0).nextOffset).toBe(1);
  // Kafka averages over ten seconds, and refuses the fetch that would pass the quota.
  expect(await fetch()).toEqual({ throttled: true, committedEnd: 1, aborted: [], batches: Buffer.alloc(0) });
  expect(cluster.connections.throttledMs("fetch")).toBeGreaterThan(0);
  expect(cluster.connections.throttledMs("quick")).toBe(0);
  expect(await fetch()).toHaveProperty("batches");
  expect(cluster.connections.lastBrokenAt).toBe(-Infinity);
});

test("a pause that is longer than a request's timeout is not taken for a dead broker, but silence after it is", async () => {
  const { cluster, log } = await limitedTo({ producer_byte_rate: 1000 });
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "performance"] });
  onTestFinished(() => void vi.useRealTimers());
  expect(await proveEnd(cluster, log, "x".repeat(200_000), "produce")).toBe(1);
  const pauseMs = cluster.connections.throttledMs("produce");
  expect(pauseMs).toBeGreaterThan(100_000);

  const next = proveEnd(cluster, log, "x", "produce").catch((error) => error.message);
  await vi.advanceTimersByTimeAsync(pauseMs + 14_000);
  expect(cluster.connections.lastBrokenAt).toBe(-Infinity);
  await vi.advanceTimersByTimeAsync(1000);
  expect(await next).toContain("silent for 15 s");
});

test("the pause that one topic's appends have earned holds back that topic, and not the next", async () => {
  const { cluster, log } = await limitedTo({ producer_byte_rate: 1000 });
  await kafka.createTopic(`${log.topic}-next`);
  await cluster.describe([log.topic, `${log.topic}-next`]);
  const appender = new Appender(new Leaders(cluster));
  const append = (kafkaName, key) =>
    appender.append(
      { kafkaName, id: cluster.known(kafkaName).id },
      [jsonRecord(key, {}, Date.now())],
      () => 0,
      1e6,
    );
  await append(log.topic, "x".repeat(200_000));
  append(log.topic, "held back").catch(() => undefined);
  await append(`${log.topic}-next`, "free");
  expect([await kafka.endOffsets(log.topic), await kafka.endOffsets(`${log.topic}-next`)]).toEqual([
    [1],
    [1],
  ]);
});

test("the quota on a broker's time holds back requests of any kind", async () => {
  const { cluster, log } = await limitedTo({ request_percentage: 0.001 });
  const pause = () => cluster.describe([log.topic]).then(() => cluster.connections.throttledMs("quick"));
  await expect.poll(pause, { interval: 1 }).toBeGreaterThan(0);
  expect(await cluster.describe([log.topic])).toMatchObject([{ id: log.topicId }]);
});

/** From HTTP to a meter: through a backlog, out of order, and while the gateway and the broker die. */
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { CommitGate } from "../support/commit-gate.ts";
import { cloudEvent, GatewayClient } from "../support/gateway-client.ts";
import { headersOf } from "../support/kafka-clients.ts";
import { materializedTopic } from "../support/resources.ts";
import { useWorld } from "../support/use-world.ts";

const ROUNDS = Number(process.env.FAULT_ROUNDS ?? 1);
const [MINUTE, HOUR] = [60_000, 3_600_000];
const EXAMPLE = parse(readFileSync("examples/meter.yaml", "utf8")).spec;

// The first test starts the worker, once there is a backlog.
const world = useWorld(["operator", "gateway"], { kafka: {} });
const gateway = () => world.processes.get("gateway");
const worker = () => world.processes.get("worker") ?? world.launch("worker", "worker", {}, gate.nodeArgs);
let client: GatewayClient;
let gate: CommitGate;
beforeAll(() => {
  gate = new CommitGate(world, "worker");
  client = new GatewayClient(gateway().httpAddress, world.kubernetes.token());
});

const range = (count) => Array.from({ length: count }, (_, index) => index);
const meterOf = (namespace, name, fields = {}) =>
  materializedTopic(`${namespace}-${name}`, { ...EXAMPLE, namespace, topic: { name }, ...fields });

const usage = (n: number, at: number, subject = `customer-${n % 7}`) =>
  cloudEvent(String(n), {
    subject,
    time: new Date(at).toISOString(),
    data: { model: n % 2 ? "large" : "small", tokens: 1 + (n % 97) },
  });

/** What the example's query gives as a batch, by the key of each row. */
function batchResult(events, sizeMs = MINUTE) {
  const sums = {};
  for (const { subject, time, data } of events) {
    const start = new Date(Math.floor(Date.parse(time) / sizeMs) * sizeMs);
    const key = JSON.stringify([subject, data.model, start]);
    sums[key] = (sums[key] ?? 0) + data.tokens;
  }
  return sums;
}

/** A sum that counts an event twice may pass through the right one on its way, so the meter is drained first. */
async function rowsOf(namespace, name) {
  const topic = world.topic(namespace, name);
  await world.drain(topic);
  return (await world.kafka.consume(topic)).map(({ key, value }) => [key, JSON.parse(value).tokens]);
}
const reading = (namespace, name) => async () => Object.fromEntries(await rowsOf(namespace, name));
const SLOWLY = { interval: 500, timeout: 120_000 };

test("a meter and detected_events, both starting on a day's backlog in several partitions, give the batch result", async () => {
  expect((await client.create("backlog")).status).toBe(201);
  const start = Math.floor(Date.now() / HOUR) * HOUR - 30 * HOUR;
  const events = range(24_000).map((n) => usage(n, start + n * 3600));
  for (let at = 0; at < events.length; at += 500) {
    // Every other batch starts with repeats, some of them an hour old by their own time.
    const repeats = at % 1000 === 0 ? events.slice(Math.max(0, at - 1000), at).slice(0, 100) : [];
    expect((await client.ingest("backlog", [...repeats, ...events.slice(at, at + 500)])).status).toBe(204);
  }
  const ends = await world.kafka.endOffsets(world.topic("backlog", "events"));
  expect(ends.map((end) => end > 0)).toEqual([true, true, true]);

  // With no grace, any record that overtook another on its way would be late.
  const tight = { grace: "0s", idleAfter: "500ms" };
  const meters = [
    meterOf("backlog", "updates", { ...tight, window: { size: "1h" } }),
    meterOf("backlog", "final", { ...tight, window: { size: "10m", emit: "Final" } }),
  ];
  for (const meter of meters) await world.kube.applyUntil(meter, "NoWorker");
  await worker();
  await expect.poll(reading("backlog", "updates"), SLOWLY).toEqual(batchResult(events, HOUR));
  // The day's last window closes a few seconds after the last event, as the clock moves time on.
  const final = Object.entries(batchResult(events, 10 * MINUTE)).sort();
  await expect.poll(async () => (await rowsOf("backlog", "final")).sort(), SLOWLY).toEqual(final);
  for (const meter of meters) await world.untilStatus(meter, { lag: 0, deadLetters: 0 });
  expect(await world.kafka.values(world.topic("backlog", "dead_letters"))).toEqual([]);
});

test("an event that is hours old counts given a long grace, and is a dead letter given a short one", async () => {
  await Promise.all([client.create("tardy"), worker()]);
  const final = { size: "1m", emit: "Final" };
  const hasty = meterOf("tardy", "hasty", { grace: "0s", idleAfter: "500ms", window: final });
  const patient = meterOf("tardy", "patient", { idleAfter: "500ms" });
  await world.kube.applyReady(patient, hasty);

  const now = Date.now();
  const onTime = [usage(0, now - 5 * HOUR, "s"), usage(2, now, "s")];
  await client.ingest("tardy", onTime);
  // So time has moved on by five hours.
  await expect.poll(reading("tardy", "hasty")).toMatchObject(batchResult(onTime.slice(0, 1)));
  const old = [usage(4, now - 5 * HOUR, "s"), usage(6, now - 20 * HOUR, "s")];
  expect((await client.ingest("tardy", old)).status).toBe(204);

  await expect.poll(reading("tardy", "patient")).toEqual(batchResult([...onTime, ...old]));
  const letters = await world.kafka.received(world.topic("tardy", "dead_letters"), 2);
  expect(
    letters
      .map((it) => [
        JSON.parse(it.value).id,
        headersOf(it)["millrace-reason"],
        headersOf(it)["millrace-resource"],
      ])
      .sort(),
  ).toEqual(["4", "6"].map((id) => [id, "Late", expect.stringContaining("tardy-hasty")]));
});

/** Clients that send batches until told to stop, each batch again and again until it is acknowledged. */
function startClients(namespace: string, count: number) {
  const load = { acknowledged: [], failures: new Map<string, number>(), stopping: false, abandoned: false };
  let next = 0;
  const send = async (batch) => {
    while (!load.abandoned) {
      const { status, headers } = await client
        .ingest(namespace, batch)
        .catch(() => ({ status: "no answer" }));
      if (status === 204) return load.acknowledged.push(...batch);
      const failure = headers?.["retry-after"] ? `${status} with Retry-After` : String(status);
      load.failures.set(failure, (load.failures.get(failure) ?? 0) + 1);
      await sleep(100);
    }
  };
  const running = range(count).map(async (index) => {
    while (!load.stopping) {
      await send(range(index % 2 ? 10 : 1).map(() => usage(next++, Date.now())));
      // Or the load would starve the servers that are starting.
      await sleep(20);
    }
  });
  onTestFinished(() => void Object.assign(load, { stopping: true, abandoned: true }));
  return Object.assign(load, { stop: () => ((load.stopping = true), Promise.all(running)) });
}

test(
  "killing the gateway and the broker under load leaves every acknowledged event in detected_events, once",
  { timeout: 300_000 * ROUNDS },
  async () => {
    await Promise.all([client.create("storm"), worker()]);
    await world.kube.applyReady(meterOf("storm", "meter"));
    const load = startClients("storm", 16);
    const rises = async (figure: () => number, by: number) => {
      const target = figure() + by;
      await expect.poll(figure, { interval: 10, timeout: 120_000 }).toBeGreaterThanOrEqual(target);
    };
    const flows = () => rises(() => load.acknowledged.length, 1000);
    const [broker] = world.ownKafka.brokers;
    onTestFinished(() => broker.signal("SIGCONT"));

    for (let round = 0; round < ROUNDS; round++) {
      await flows();
      // The broker is held, so that the gateway dies with records that Kafka will write and no client knows of.
      broker.signal("SIGSTOP");
      await expect.poll(() => gateway().metric("millrace_gateway_buffered_bytes")).toBeGreaterThan(10_000);
      await gateway().stop("SIGKILL");
      broker.signal("SIGCONT");
      await world.launch("gateway");
      await flows();

      await gate.crashInTransaction(
        world.topic("storm", "detected_events"),
        () => undefined,
        () => broker.stop("SIGKILL"),
      );
      await rises(() => load.failures.get("503 with Retry-After") ?? 0, 16);
      await world.ownKafka.start();
    }
    await flows();
    // As a client would whose answers were lost, and that has been away ever since.
    await expect
      .poll(async () => (await client.ingest("storm", load.acknowledged.slice(0, 500))).status)
      .toBe(204);
    await flows();
    await load.stop();

    const { acknowledged, failures } = load;
    expect([...failures.keys()].sort()).toEqual(["503 with Retry-After", "no answer"]);
    await expect.poll(reading("storm", "meter"), SLOWLY).toEqual(batchResult(acknowledged));
    expect(
      (await world.kafka.values(world.topic("storm", "detected_events"), acknowledged.length)).sort(),
    ).toEqual(acknowledged.map((event) => JSON.stringify(event)).sort());
    expect(await world.kafka.values(world.topic("storm", "dead_letters"))).toEqual([]);
  },
);

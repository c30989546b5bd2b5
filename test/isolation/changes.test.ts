/** A change to the catalog or to the group touches only the pipelines that it concerns. */
import { setTimeout as sleep } from "node:timers/promises";
import { beforeAll, expect, test } from "vitest";
import { churn, Tenant } from "../support/bad-neighbours.ts";
import { edited } from "../support/resources.ts";
import { useWorld } from "../support/use-world.ts";

const world = useWorld(["operator"]);
const PIPELINES = 40;
const workers = () => [...world.processes.values()].filter(({ name, pid }) => name !== "operator" && pid);
const total = async (name: string, matching = "") =>
  (await Promise.all(workers().map((it) => it.metric(`millrace_${name}`, matching)))).reduce((a, b) => a + b);

let steady: Tenant;
let sent = 0;

/** Keeps the steady tenant's transactions busy while `action` runs. */
async function underLoad(action: () => Promise<unknown>): Promise<void> {
  const producer = await world.kafka.producer({ idempotent: true });
  let isDone = false;
  const acting = action().finally(() => (isDone = true));
  while (!isDone) {
    const messages = [0, 1].map((partition) => ({ partition, value: JSON.stringify({ n: sent++ }) }));
    await Promise.all([producer.send({ topic: steady.topic("in"), messages }), sleep(20)]);
  }
  await Promise.all([acting, producer.disconnect()]);
}

async function expectEachOnce(): Promise<void> {
  await world.kafka.produce(
    steady.topic("in"),
    ...[0, 1].map((partition) => ({ partition, value: JSON.stringify({ n: sent++ }) })),
  );
  for (const index of [0, 1, PIPELINES - 1]) {
    const numbers = (await world.kafka.values(steady.output(index), sent)).map(
      (value) => JSON.parse(value).n,
    );
    expect(numbers.sort((a, b) => a - b)).toEqual([...Array(sent).keys()]);
  }
}

beforeAll(async () => {
  await (await world.launch("worker", "a")).untilReady();
  steady = await new Tenant(world, "steady").declare(["in"], 2);
  steady.query('SELECT n FROM "in"', { deduplicate: { by: ["n"], within: "1h" }, topic: { partitions: 2 } });
  while (steady.pipelines.length < PIPELINES) steady.query('SELECT n FROM "in"');
  await steady.start();
});

test("a worker that joins takes its share without an aborted transaction, and nothing is compiled twice", async () => {
  const compilations = () => world.processes.get("a").metric("millrace_worker_compilations_total");
  const before = await compilations();
  await underLoad(async () => {
    const joiner = await world.launch("worker", "b");
    await expect
      .poll(() => joiner.metric("millrace_pipeline_records_in_total").catch(() => 0))
      .toBeGreaterThan(PIPELINES);
  });
  await expectEachOnce();
  expect(await total("worker_transactions_total", "failed")).toBe(0);
  expect(await compilations()).toBe(before);
});

test("sign-ups, edits, suspensions and deletions stop, compile and restore no other pipeline", async () => {
  const figures = () =>
    Promise.all([total("pipeline_starts_total", "_steady_"), total("restored_records_total")]);
  const [before, compiled] = [await figures(), await total("worker_compilations_total")];
  await underLoad(async () => {
    const tenants = await churn(world, "new", 16, 300);
    expect(await total("worker_compilations_total")).toBeLessThanOrEqual(compiled + 16);

    const [first, second] = tenants;
    await first.send("in", 1, () => ({ n: 0 }));
    await expect.poll(() => total("pipeline_records_in_total", first.output())).toBe(1);
    await world.kube.applyUntil(edited(second.pipelines[0], { suspend: true }), "Suspended");
    await first.leave();
    for (const worker of workers())
      await expect.poll(() => worker.get("/metrics")).not.toContain(first.output());
  });
  await expectEachOnce();
  expect(await figures()).toEqual(before);
  expect(await total("worker_transactions_total", "failed")).toBe(0);
});

test("a suspension and a deletion finish while others always have a slow transaction open", async () => {
  const { sub } = await world.pipeline("leaving", { deletionPolicy: "Delete" });
  const slow = await Promise.all(
    ["a", "b"].map((name) => world.kafka.producer({ transactionalId: `${world.installation}-slow-${name}` })),
  );
  const begin = async (turn: number) => {
    const transaction = await slow[turn % 2].transaction();
    const messages = [{ key: "no-such-run/0", value: null }];
    await transaction.send({ topic: world.internal("checkpoints"), messages });
    return transaction;
  };
  let open = await begin(0);
  let isDone = false;
  const leaving = world.kube
    .applyUntil(edited(sub, { suspend: true }), "Suspended")
    .then(() => world.kube.delete(sub))
    .finally(() => (isDone = true));
  const overlapping = async () => {
    for (let turn = 1; !isDone; turn++) {
      const next = await begin(turn);
      await sleep(1000);
      await open.abort();
      open = next;
    }
    await open.abort();
  };
  await Promise.all([leaving, overlapping()]);
  await Promise.all(slow.map((it) => it.disconnect()));
  expect(await world.kafka.topics()).not.toContain(world.topic("leaving", "out"));
});

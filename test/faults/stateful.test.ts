import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { run } from "../stack/tools.ts";
import { CommitGate } from "../support/commit-gate.ts";
import { condition, materializedTopic, namespace } from "../support/resources.ts";
import { useWorld } from "../support/use-world.ts";

const ROUNDS = Number(process.env.FAULT_ROUNDS ?? 1);
const STEP_MS = 10;
const WINDOW_MS = 60_000;
const START = Math.floor(Date.now() / WINDOW_MS) * WINDOW_MS - 86_400_000;

const world = useWorld(["operator"], { flags: { "default-namespace": "false" } });

const wipe = ({ name }) => rmSync(join(world.folder, `${name}-state`), { recursive: true });
const gateOf = ({ name }) => new CommitGate(world, name);
const relaunch = async ({ name }) =>
  (await world.launch("worker", name, {}, gateOf({ name }).nodeArgs)).untilReady();
const restored = (worker) => worker.metric("millrace_restored_records_total");
const members = async () => {
  const { groups } = await world.kafka.admin((admin) => admin.describeGroups([world.internal("@fleet")]));
  return groups[0].state === "Stable" ? groups[0].members.length : undefined;
};
const read = async (topic) =>
  (await world.kafka.kcat(["-C", "-e", "-q", "-t", topic, "-X", "isolation.level=read_committed"]))
    .split("\n")
    .slice(0, -1);

test(
  "a join and a window equal the batch answer with workers killed, frozen, added and stripped of their disks",
  { timeout: 300_000 * ROUNDS },
  async () => {
    const a = await relaunch({ name: "a" });
    const timing = { namespace: "shop", grace: "1s", idleAfter: "Never" };
    const paid = materializedTopic("paid", {
      ...timing,
      query: "SELECT o.id, p.attempt FROM orders o LEFT JOIN payments p ON p.id = o.id",
      join: { after: "100s", match: "First" },
    });
    const totals = materializedTopic("totals", {
      ...timing,
      query: "SELECT who, window_start AS start, sum(cents), count(DISTINCT id) FROM orders GROUP BY who",
      window: { size: `${WINDOW_MS}ms`, emit: "Final" },
    });
    const topics = [
      { name: "orders", partitions: 4 },
      { name: "payments", partitions: 3 },
    ];
    await world.kube.applyReady(namespace("shop", { ingest: { enabled: false }, topics }), paid, totals);

    // An order is paid 50 s later and again 70 s later, or only once, or never.
    const attemptsOf = (id) => [[], [2], [1, 2]][id % 3];
    const orderOf = (id) => ({ id, who: `c${id % 101}`, cents: id % 997 });
    const producer = await world.kafka.producer({ idempotent: true, maxInFlightRequests: 1 });
    let sent = 0;
    const send = async (count) => {
      for (const end = sent + count; sent < end; sent += 2500) {
        const ticks = Array.from({ length: 2500 }, (_, index) => sent + index);
        const message = (tick, partitions, value) => ({
          partition: tick % partitions,
          timestamp: String(START + tick * STEP_MS),
          value: JSON.stringify(value),
        });
        const payments = ticks.flatMap((tick) =>
          [1, 2]
            .map((attempt) => ({ id: tick - 3000 - attempt * 2000, attempt }))
            .filter(({ id, attempt }) => id >= 0 && attemptsOf(id).includes(attempt))
            .map((payment) => ({ ...message(tick, 1, payment), partition: (tick >> 2) % 3 })),
        );
        await producer.send({
          topic: world.topic("shop", "orders"),
          messages: ticks.map((id) => message(id, 4, orderOf(id))),
        });
        if (payments.length > 0)
          await producer.send({ topic: world.topic("shop", "payments"), messages: payments });
      }
    };
    const killWhileSending = (worker, count) =>
      gateOf(worker).crashInTransaction(
        world.topic("shop", "paid"),
        () => send(count),
        () => worker.stop("SIGKILL"),
      );
    const settle = async () => {
      for (const manifest of [paid, totals]) await world.kube.until(manifest);
      const orders = async () =>
        (
          await world.kafka.committedOffsets(
            world.internal(world.topic("shop", "paid")),
            world.topic("shop", "orders"),
          )
        ).reduce((x, y) => x + y, 0);
      await expect.poll(orders).toBe(sent);
      for (const manifest of [paid, totals]) await world.untilStatus(manifest, { lag: 0 });
    };

    await send(15_000);
    await settle();
    await a.stop();
    await relaunch(a);
    await send(5000);
    await settle();
    expect(await restored(a)).toBe(0);

    for (let round = 0; round < ROUNDS; round++) {
      const b = await relaunch({ name: "b" });
      await send(10_000);
      await expect.poll(() => restored(b)).toBeGreaterThan(0);
      await killWhileSending(a, 10_000);
      wipe(a);
      await send(10_000);
      await relaunch(a);
      await expect.poll(() => restored(a)).toBeGreaterThan(0);
      await send(10_000);
      b.signal("SIGSTOP");
      await send(10_000);
      await expect.poll(members).toBe(1);
      await settle();
      b.signal("SIGCONT");
      await send(10_000);
      await expect.poll(members).toBe(2);
      // Back before the other had moved its tasks on, it would find its disk current, and restore nothing.
      if (round + 1 < ROUNDS) await killWhileSending(b, 5000).then(settle);
      else await send(5000).then(() => b.stop());
    }
    for (const { name, partitions } of topics) {
      const messages = Array.from({ length: partitions }, (_, partition) => ({
        partition,
        value: null,
        timestamp: String(Date.now()),
      }));
      await producer.send({ topic: world.topic("shop", name), messages });
    }
    await producer.disconnect();

    const ids = Array.from({ length: sent }, (_, id) => id);
    const firstAttempt = (id) => attemptsOf(id).find((attempt) => id + 3000 + attempt * 2000 < sent) ?? null;
    const groups = Map.groupBy(
      ids.map(orderOf),
      ({ id, who }) =>
        `"who":"${who}","start":"${new Date(START + Math.floor((id * STEP_MS) / WINDOW_MS) * WINDOW_MS).toISOString()}"`,
    );
    const expected = {
      paid: ids.map((id) => JSON.stringify({ id, attempt: firstAttempt(id) })),
      totals: Array.from(
        groups,
        ([key, orders]) =>
          `{${key},"sum":${orders.reduce((sum, it) => sum + it.cents, 0)},"count":${orders.length}}`,
      ),
    };
    for (const [name, rows] of Object.entries(expected)) {
      const [found, wanted] = [
        await world.kafka.values(world.topic("shop", name), rows.length),
        new Set(rows),
      ];
      const wrong = found.filter((row) => !wanted.delete(row));
      expect({ name, wrong: wrong.slice(0, 5), missing: [...wanted].slice(0, 5) }).toEqual({
        name,
        wrong: [],
        missing: [],
      });
    }
    expect(await read(world.topic("shop", "dead_letters"))).toEqual([]);
  },
);

test("a backlog that travels as partials counts once, with its worker killed and stripped of its disk", async () => {
  const worker = await relaunch({ name: "a" });
  const topics = [{ name: "orders", partitions: 2 }];
  await world.kube.applyReady(namespace("sums", { ingest: { enabled: false }, topics }));
  const [groups, windows, each] = [500, 100, 4];
  for (let window = 0; window <= windows; window++) {
    const messages = Array.from({ length: groups * each }, (_, n) => ({
      partition: Math.floor(n / groups) % 2,
      timestamp: String(START + window * WINDOW_MS + n),
      value: JSON.stringify({ who: n % groups, window }),
    }));
    await world.kafka.produce(world.topic("sums", "orders"), ...messages);
  }
  const sums = materializedTopic("sums", {
    namespace: "sums",
    query: 'SELECT who, count(*), sum("window") FROM orders GROUP BY who',
    window: { size: `${WINDOW_MS}ms`, emit: "Final" },
    grace: "0s",
    idleAfter: "Never",
  });
  const output = world.topic("sums", "sums");
  await gateOf(worker).crashInTransaction(
    output,
    () => world.kube.apply(sums),
    () => worker.stop("SIGKILL"),
  );
  wipe(worker);
  await relaunch(worker);

  const rowOf = (n) => ({ who: n % groups, count: each, sum: each * Math.floor(n / groups) });
  const expected = Array.from({ length: groups * windows }, (_, n) => JSON.stringify(rowOf(n)));
  expect((await world.kafka.values(output, expected.length)).toSorted()).toEqual(expected.toSorted());
  expect(await read(world.topic("sums", "dead_letters"))).toEqual([]);
  const shuffle = (await world.kafka.topics()).find((it) => it.includes(output) && it.endsWith("-shuffle"));
  const [sent, records] = [await world.kafka.endOffsets(shuffle), groups * windows * each];
  expect(sent[0] + sent[1]).toBeLessThan(records);
});

test("a disk that takes no more stops the stateful pipeline alone, and loses nothing", async () => {
  const worker = await relaunch({ name: "a" });
  const { input, output } = await world.pipeline("full");
  const unique = materializedTopic("unique", {
    namespace: "full",
    query: 'SELECT id FROM "in"',
    deduplicate: { by: ["id"], within: "1h" },
  });
  await world.kube.applyReady(unique);
  const limitFiles = (bytes) => run("prlimit", [`--pid=${worker.pid}`, `--fsize=${bytes}:`]);
  const ids = Array.from({ length: 30_000 }, (_, id) => JSON.stringify({ id }));

  await limitFiles(300_000);
  await world.kafka.produce(input, ...ids);
  expect(condition(await world.kube.until(unique, "StateUnavailable")).message).toContain("Nothing is lost");
  await world.kafka.produce(input, ...ids, '{"id":"last"}');
  expect(await world.kafka.values(output, 2 * ids.length + 1)).toHaveLength(2 * ids.length + 1);

  await limitFiles("unlimited");
  expect(await world.kafka.values(world.topic("full", "unique"), ids.length + 1)).toEqual([
    ...ids,
    '{"id":"last"}',
  ]);
  await world.kube.until(unique);
});

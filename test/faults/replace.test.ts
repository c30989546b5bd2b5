/** A Replace and a replay under load, with a crash at each of their steps. */
import { setTimeout as sleep } from "node:timers/promises";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { CommitGate } from "../support/commit-gate.ts";
import { edited } from "../support/resources.ts";
import { shopIn } from "../support/shop.ts";
import { useWorld } from "../support/use-world.ts";

const world = useWorld([]);
const LEASE = "/apis/coordination.k8s.io/v1/namespaces/millrace/leases/millrace-operator";
const GROUPS = 20;

let gate: CommitGate;
const launch = {
  operator: () => world.launch("operator"),
  worker: () => world.launch("worker", "worker", {}, gate.nodeArgs),
};
beforeAll(async () => {
  gate = new CommitGate(world, "worker");
  await Promise.all([launch.operator(), launch.worker()]);
});

async function crash(role: keyof typeof launch) {
  await world.processes.get(role).stop("SIGKILL");
  // The next leader would otherwise wait for it to expire.
  if (role === "operator") await world.kube.call("DELETE", LEASE);
  await launch[role]();
}

/** Sends records to every group in turn until the result is called, which gives how many each has had. */
async function loadOn(topic: string): Promise<() => Promise<number>> {
  const [producer, stop] = [
    await world.kafka.producer({ idempotent: true, maxInFlightRequests: 1 }),
    new AbortController(),
  ];
  const messages = Array.from({ length: GROUPS }, (_, k) => ({
    value: JSON.stringify({ k }),
    partition: k % 2,
  }));
  const sending = (async () => {
    let rounds = 0;
    for (; !stop.signal.aborted; rounds++) await producer.send({ topic, messages }).then(() => sleep(20));
    return producer.disconnect().then(() => rounds);
  })();
  onTestFinished(() => stop.abort());
  return () => (stop.abort(), sending);
}

/** As the catalog shows it to the workers. */
async function stepOf(topic: string, oldRun: string): Promise<string | undefined> {
  const { pipelines } = await world.kube.catalog();
  const [own, next] = [topic, `${topic}@next`].map((id) => pipelines.find((it) => it.id === id));
  if (own.run !== oldRun) return "promoted";
  if (next === undefined) return undefined;
  return next.stopped === "writing"
    ? "writing"
    : own.stopped.startsWith("handing over")
      ? "stopping"
      : "computing";
}

test.each(["operator", "worker"] as const)(
  "a table never goes back or empty, whichever step the %s dies at",
  async (role) => {
    const shop = await shopIn(world, role, { name: "in", partitions: 2 });
    const steps = ["computing", "stopping", "writing", "promoted"];
    // Each version has one group less than the one before.
    const query = (version) =>
      `SELECT k, ${version} AS version, count(*) AS n FROM "in" WHERE k >= ${version} GROUP BY k`;
    const counts = shop.view("counts", query(0), { updateStrategy: "Replace" });
    await world.kube.applyReady(counts);
    const stopLoad = await loadOn(shop.topic("in"));
    await world.kafka.atLeast(shop.topic("counts"), GROUPS);

    for (const [at, step] of steps.entries()) {
      const { run } = (await world.kube.get(counts)).status;
      const applying = world.kube.apply(edited(counts, { query: query(at + 1) }));
      await gate.crashWhen(
        async () => (await stepOf(shop.topic("counts"), run)) === step,
        () => crash(role),
      );
      await applying;
      await world.kube.until(counts);
    }
    const n = await stopLoad();
    const rows = Array.from({ length: GROUPS }, (_, k) => ({ k, version: steps.length, n })).slice(
      steps.length,
    );
    expect(await shop.table("counts")).toEqual(Object.fromEntries(rows.map((row) => [`[${row.k}]`, row])));

    for (const [key, records] of Map.groupBy(
      await world.kafka.consume(shop.topic("counts")),
      ({ key }) => key,
    )) {
      const values = records.map(({ value }) => JSON.parse(value));
      if (JSON.parse(key)[0] < steps.length) expect(values.pop()).toBeNull();
      const goesBack = (it, at) => at > 0 && (it.n < values[at - 1].n || it.version < values[at - 1].version);
      const repeats = (it, at) =>
        at > 0 && it.n === values[at - 1].n && it.version === values[at - 1].version;
      expect(
        values.filter((it, at) => it === null || goesBack(it, at) || repeats(it, at)),
        key,
      ).toEqual([]);
    }
    const state = (await world.kafka.topics()).filter((it) =>
      it.startsWith(world.internal(`state.${shop.topic("counts")}.`)),
    );
    expect(state).toHaveLength(2);
  },
);

test("a replay that dies in its transaction, and loses its operator, takes each letter once", async () => {
  const shop = await shopIn(world, "letters", { name: "in" });
  const numbers = Array.from({ length: 3000 }, (_, n) => n);
  await shop.send("in", ...numbers.map((n) => [null, { n: `${n} EUR` }]));
  const copy = shop.view("copy", 'SELECT n::int AS n FROM "in"');
  await world.kube.applyReady(copy);
  expect(await shop.rows("copy")).toEqual([]);

  const mended = edited(copy, { query: `SELECT split_part(n, ' ', 1)::int AS n FROM "in"`, replay: 1 });
  await gate.crashInTransaction(
    shop.topic("copy"),
    () => world.kube.apply(mended),
    () => Promise.all([crash("worker"), crash("operator")]),
  );
  expect((await world.kube.until(mended)).status.replay).toEqual({
    completed: 1,
    replayed: 3000,
    skipped: 0,
  });
  expect((await shop.rows("copy")).map(({ n }) => n)).toEqual(numbers);
});

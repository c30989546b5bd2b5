/** One row of a table has very many partners. Its changes are worked off in slices, within a small heap. */
import { expect, test } from "vitest";
import { Tenant } from "../support/bad-neighbours.ts";
import { Bystander } from "../support/bystander.ts";
import { CommitGate } from "../support/commit-gate.ts";
import { tableOf } from "../support/tables.ts";
import { useWorld } from "../support/use-world.ts";

const ORDERS = 100_000;
const world = useWorld(["operator"]);

test("a customer with 100,000 orders is renamed twice and deleted, across a crash, and the others go on", async () => {
  const gate = new CommitGate(world, "worker");
  const launch = async (...nodeArgs) =>
    (await world.launch("worker", "worker", {}, ["--max-old-space-size=256", ...nodeArgs])).untilReady();
  const [worker, bystander] = [await launch(...gate.nodeArgs), new Bystander(world)];
  await bystander.start();
  const tenant = await new Tenant(world, "hot").declare(["orders", "customers"]);
  const customer = (...names) =>
    world.kafka.produce(
      tenant.topic("customers"),
      ...names.map((name) => ({ key: "a", value: name && JSON.stringify({ name }) })),
    );
  const orders = Array.from({ length: ORDERS }, (_, id) => `${id}={"customer":"a"}`);
  await world.kafka.kcat(["-P", "-K=", "-t", tenant.topic("orders")], orders.join("\n"));
  await customer("first");
  const read = { o: "Table", c: "Table" };
  await tenant
    .query("SELECT c.name FROM orders o LEFT JOIN customers c ON c._key = o.customer", { read })
    .start();
  const names = async () => {
    await world.drain(tenant.output());
    const rows = tableOf(await world.kafka.consume(tenant.output())).values();
    return Array.from(
      Map.groupBy(rows, (row) => JSON.parse(row).name),
      ([name, { length }]) => [name, length],
    );
  };
  expect(await names()).toEqual([["first", ORDERS]]);

  await customer("second", "third");
  await bystander.expectFlow();
  expect(await names()).toEqual([["third", ORDERS]]);
  expect(await bystander.starts()).toBe(1);

  // It dies with some of the deletion's rows committed, and more in an open transaction.
  const shuffle = (await world.kafka.topics()).find(
    (it) => it.includes(tenant.output()) && it.endsWith(".result-shuffle"),
  );
  await gate.crashInTransaction(
    shuffle,
    () => customer(null),
    () => worker.stop("SIGKILL"),
    1,
  );
  await launch();
  expect(await names()).toEqual([[null, ORDERS]]);
  const stored = (await world.kafka.values(world.internal("checkpoints"))).map((value) => JSON.parse(value));
  expect(stored.some((it) => it?.state?.resumeAfter !== undefined)).toBe(true);
});

/** Changing a query that has readers: `updateStrategy: Replace` and `followRebuilds`. */
import { beforeAll, describe, test } from "vitest";
import { eventually } from "../support/kube-api.ts";
import { edited, subscription } from "../support/resources.ts";
import { shopIn } from "../support/shop.ts";
import { expectNetChanges } from "../support/tables.ts";
import { useWorld } from "../support/use-world.ts";

// With a login of their own, workers have only the rights that the operator grants.
const world = useWorld(["operator"], { flags: { "worker-principal": "User:worker" } });
beforeAll(async () => void (await world.launch("worker", "worker", world.login("worker"))));

const REPLACE = { updateStrategy: "Replace" };
const TOTALS = "SELECT country, sum(total) AS total FROM orders GROUP BY 1";
const statusOf = async (manifest) => (await world.kube.get(manifest)).status;
const stateTopicsOf = async (topic) =>
  (await world.kafka.topics()).filter((it) => it.startsWith(world.internal(`state.${topic}.`))).sort();

const tenant = (name, ...topics) => shopIn(world, name, ...topics);

/** Orders of three countries, and their totals. */
async function totalsIn(name, ...topics) {
  const shop = await tenant(name, { name: "orders", table: true, partitions: 2 }, ...topics);
  await shop.send(
    "orders",
    ["1", { country: "DE", total: 10 }],
    ["2", { country: "DE", total: 200 }, { partition: 1 }],
    ["3", { country: "FR", total: 300 }],
    ["4", { country: "IT", total: 5 }],
  );
  const totals = shop.view("totals", TOTALS, REPLACE);
  await world.kube.applyReady(totals);
  await shop.table("totals");
  return { shop, totals };
}

/** An edit whose new run cannot catch up, since a source of it is suspended with a backlog. */
async function heldBack(shop, totals) {
  const copy = shop.view("copy", "SELECT * FROM orders", { suspend: true });
  await world.kube.applyUntil(copy, "Suspended");
  const held = edited(totals, { query: TOTALS.replace("orders", "copy").replace("sum", "max") });
  await world.kube.applyUntil(held, "Replacing");
  return { copy, held };
}

describe.concurrent("a table", () => {
  test("gets only the difference, and its reader runs on", async ({ expect }) => {
    const { shop, totals } = await totalsIn("diff");
    const all = shop.view("all", "SELECT sum(total) AS total FROM totals");
    await world.kube.applyReady(all);
    const [before, runs] = [await world.kafka.consume(shop.topic("totals")), await statusOf(all)];
    const topicsBefore = await stateTopicsOf(shop.topic("totals"));

    await world.kube.applyReady(edited(totals, { query: TOTALS.replace("GROUP", "WHERE total > 50 GROUP") }));
    expect(await shop.table("all")).toEqual({ "[]": { total: 500 } });
    const after = await world.kafka.consume(shop.topic("totals"));
    const added = after.filter(
      (it) => !before.some((old) => old.partition === it.partition && old.offset === it.offset),
    );
    expect(after).toHaveLength(before.length + 2);
    expect(added.map(({ key, value }) => [key, JSON.parse(value)]).sort()).toEqual([
      ['["DE"]', { country: "DE", total: 200 }],
      ['["IT"]', null],
    ]);
    expectNetChanges(after);
    expect((await statusOf(all)).run).toBe(runs.run);

    await shop.send("orders", ["5", { country: "FR", total: 60 }], ["2", null, { partition: 1 }]);
    expect(await shop.table("totals")).toEqual({ '["FR"]': { country: "FR", total: 360 } });
    const topicsAfter = await stateTopicsOf(shop.topic("totals"));
    expect(topicsAfter).toHaveLength(topicsBefore.length);
    expect(topicsAfter.filter((it) => topicsBefore.includes(it))).toEqual([]);
    expect((await statusOf(totals)).replacement).toBeUndefined();
  });

  test("is left alone by a raised rebuild that gives the same rows", async ({ expect }) => {
    const { shop, totals } = await totalsIn("same");
    const [before, { run }] = [await world.kafka.consume(shop.topic("totals")), await statusOf(totals)];
    await world.kube.applyReady(edited(totals, { rebuild: 1 }));
    expect((await statusOf(totals)).run).not.toBe(run);
    await shop.table("totals");
    expect(await world.kafka.consume(shop.topic("totals"))).toEqual(before);
  });

  test("keeps its old query while the new run is behind, and a revert discards that", async ({ expect }) => {
    const { shop, totals } = await totalsIn("revert");
    const [{ run }, topics] = [await statusOf(totals), await stateTopicsOf(shop.topic("totals"))];
    await heldBack(shop, totals);
    await shop.send("orders", ["4", { country: "IT", total: 6 }]);
    expect(await shop.table("totals")).toMatchObject({ '["DE"]': { total: 210 }, '["IT"]': { total: 6 } });
    await expect
      .poll(async () => (await statusOf(totals)).replacement)
      .toMatchObject({ phase: "CatchingUp", differences: 3, records: { in: 0 } });
    const written = await world.kafka.consume(shop.topic("totals"));

    await world.kube.applyReady(totals);
    expect(await statusOf(totals)).toMatchObject({ run });
    expect((await statusOf(totals)).replacement).toBeUndefined();
    await expect.poll(() => stateTopicsOf(shop.topic("totals"))).toEqual(topics);
    expect(await world.kafka.consume(shop.topic("totals"))).toEqual(written);
    const checkpoints = new Map(
      (await world.kafka.consume(world.internal("checkpoints"))).map((it) => [it.key, it.value]),
    );
    const left = [...checkpoints].filter(
      ([key, value]) => key.startsWith(shop.topic("totals")) && value !== null,
    );
    expect(new Set(left.map(([key]) => key.split("/")[1]))).toEqual(new Set([run, undefined]));
  });

  test("takes a second edit in place of the first, and waits for a source that is behind", async ({
    expect,
  }) => {
    const { shop, totals } = await totalsIn("second");
    const { copy, held } = await heldBack(shop, totals);
    const first = (await statusOf(totals)).replacement.run;
    const second = edited(held, { query: held.spec["query"].replace("max", "min") });
    await world.kube.applyUntil(second, "Replacing");
    expect((await statusOf(totals)).replacement.run).not.toBe(first);

    await world.kube.applyReady(edited(copy, { suspend: false }), second);
    expect(await shop.table("totals")).toMatchObject({ '["DE"]': { total: 10 }, '["FR"]': { total: 300 } });
    const records = await world.kafka.consume(shop.topic("totals"));
    expect(records.filter(({ value }) => value === null)).toEqual([]);
  });

  test("is not replaced from a source that has dropped what the old run read", async ({ expect }) => {
    const shop = await tenant("dropped", { name: "orders" });
    await shop.send("orders", ["1", { country: "DE", total: 10 }], ["2", { country: "FR", total: 20 }]);
    const totals = shop.view("totals", TOTALS, REPLACE);
    await world.kube.applyReady(totals);
    const rows = await shop.table("totals");
    await world.kafka.deleteRecords(shop.topic("orders"), 1);

    const counts = edited(totals, { query: TOTALS.replace("sum", "count") });
    expect(await world.kube.applyUntil(counts, "SourceTruncated")).toContain("undo the edit, or accept that");
    expect(await shop.table("totals")).toEqual(rows);
    await world.kube.applyReady(edited(counts, { startFrom: "2000-01-01T00:00:00Z" }));
    expect(await shop.table("totals")).toEqual({ '["FR"]': { country: "FR", total: 1 } });
  });

  test("cannot become a stream", async ({ expect }) => {
    const { shop, totals } = await totalsIn("kinds");
    const stream = edited(totals, { query: "SELECT * FROM orders", read: { orders: "Stream" } });
    expect(await world.kube.applyUntil(stream, "RebuildRequired")).toContain(
      "its readers take it for a table",
    );
    await world.kube.applyReady(edited(stream, { updateStrategy: "Recreate", rebuild: 1 }));
    expect(await shop.rows("totals")).toHaveLength(4);
  });
});

describe.concurrent("a stream", () => {
  test("keeps its history, and goes on from one offset", async ({ expect }) => {
    const shop = await tenant("stream", { name: "a" }, { name: "b" });
    const copy = shop.view("copy", "SELECT n FROM a", REPLACE);
    await shop.send("a", [null, { n: 1 }]);
    await shop.send("b", [null, { n: 1 }]);
    await world.kube.applyReady(copy);
    await shop.rows("copy");
    await world.kube.applyReady(edited(copy, { query: "SELECT n * 10 AS n FROM a", rebuild: 1 }));
    await shop.send("a", [null, { n: 2 }]);
    await world.kube.applyReady(edited(copy, { query: "SELECT n FROM b", rebuild: 1 }));
    await shop.send("a", [null, { n: 3 }]);
    await shop.send("b", [null, { n: 4 }]);
    expect(await shop.rows("copy")).toEqual([{ n: 1 }, { n: 20 }, { n: 4 }]);
  });

  test("refuses Replace if it has state", async ({ expect }) => {
    const shop = await tenant("stateful", { name: "a" });
    const unique = shop.view("unique", "SELECT * FROM a", { deduplicate: { by: ["id"], within: "1h" } });
    expect(await world.kube.applyUntil(edited(unique, REPLACE), "InvalidConfig")).toContain(
      "would repeat or miss rows",
    );
    await world.kube.applyReady(unique);
    const stateless = edited(unique, { ...REPLACE, deduplicate: undefined });
    expect(await world.kube.applyUntil(stateless, "RebuildRequired")).toContain("a stream with state");
  });
});

test("readers that follow a rebuild do so in turn, and one with Replace is never empty", async ({
  expect,
}) => {
  const shop = await tenant("follow", { name: "raw" });
  await shop.send("raw", ...[1, 2, 3].map((total) => [null, { country: "DE", total }]));
  const orders = shop.view("orders", "SELECT * FROM raw");
  const reader = (name, more) =>
    subscription(`follow-${name}`, {
      namespace: "follow",
      source: { topic: "orders" },
      topic: { name },
      ...more,
    });
  const [follows, stays] = [reader("follows", { followRebuilds: true }), reader("stays", {})];
  const totals = shop.view("totals", TOTALS, { ...REPLACE, followRebuilds: true });
  await world.kube.applyReady(orders, follows, stays, totals);
  await shop.table("totals");
  const before = await world.kafka.consume(shop.topic("totals"));
  const runs = await Promise.all([follows, totals].map(async (it) => (await statusOf(it)).run));

  await world.kube.applyReady(edited(orders, { query: "SELECT * FROM raw WHERE total > 1", rebuild: 1 }));
  await world.kube.until(stays, "RebuildRequired");
  for (const [at, it] of [follows, totals].entries())
    await eventually(async () => expect((await world.kube.until(it)).status.run).not.toBe(runs[at]));
  expect((await shop.rows("follows")).map(({ total }) => total)).toEqual([2, 3]);
  expect((await shop.rows("totals")).slice(before.length)).toEqual([{ country: "DE", total: 5 }]);
});

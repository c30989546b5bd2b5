/** Putting dead letters through their pipeline again. */
import { beforeAll, describe, test } from "vitest";
import { headersOf } from "../support/kafka-clients.ts";
import { edited } from "../support/resources.ts";
import { shopIn } from "../support/shop.ts";
import { useWorld } from "../support/use-world.ts";

const world = useWorld(["operator"], { flags: { "worker-principal": "User:worker" } });
beforeAll(async () => void (await world.launch("worker", "worker", world.login("worker"))));

const replayed = async (manifest) => {
  await world.kube.applyReady(manifest);
  return (await world.kube.get(manifest)).status.replay;
};

describe.concurrent("a replay", () => {
  test("takes this run's letters once, through this pipeline alone", async ({ expect }) => {
    const shop = await shopIn(world, "once", { name: "in", partitions: 2 });
    const strict = shop.view("out", 'SELECT n::int AS n FROM "in"');
    const other = shop.view("other", 'SELECT n::int AS n FROM "in"');
    await world.kube.applyReady(strict, other);
    const more = {
      partition: 1,
      timestamp: "1700000000000",
      headers: { "millrace-resource": "forged", trace: "t" },
    };
    await shop.send("in", ["a", { n: "1" }], ["b", { n: "2 EUR" }, more], ["c", { n: "three" }]);
    expect(await shop.rows("out")).toEqual([{ n: 1 }]);

    const lenient = edited(strict, { query: `SELECT split_part(n, ' ', 1)::int AS n FROM "in"`, replay: 1 });
    expect(await replayed(lenient)).toEqual({ completed: 1, replayed: 2, skipped: 0 });
    const [, second, ...rest] = await world.kafka.received(shop.topic("out"), 2);
    expect(second).toMatchObject({ key: "b", value: '{"n":2}', partition: 1, time: 1700000000000 });
    expect([headersOf(second), rest]).toEqual([more.headers, []]);
    const letters = (await world.kafka.consume(shop.topic("dead_letters"))).map(headersOf);
    expect(letters).toHaveLength(5);
    expect(letters.at(-1)).toMatchObject({ "millrace-topic": shop.topic("in"), "millrace-offset": "1" });

    const last = edited(strict, { query: `SELECT length(n) AS n FROM "in"`, replay: 2 });
    expect(await replayed(last)).toEqual({ completed: 2, replayed: 3, skipped: 0 });
    expect(await replayed(edited(last, { replay: 3 }))).toEqual({ completed: 3, replayed: 3, skipped: 0 });
    expect(await shop.rows("out")).toEqual([{ n: 1 }, { n: 5 }, { n: 2 }]);
    expect(await shop.rows("other")).toEqual([{ n: 1 }]);
    await expect
      .poll(async () => (await world.kube.get(last)).status)
      .toMatchObject({ deadLetters: 3, records: { in: 3, out: 3 } });

    // A new run has read those records itself.
    expect(await replayed(edited(last, { rebuild: 1, replay: 4 }))).toEqual({
      completed: 4,
      replayed: 0,
      skipped: 0,
    });
    expect(await shop.rows("out")).toHaveLength(3);
  });

  test("leaves its pipeline writing when it ends", async ({ expect }) => {
    const shop = await shopIn(world, "after", { name: "in" });
    const copy = shop.view("copy", 'SELECT n::int AS n FROM "in"');
    await world.kube.applyReady(copy);
    await shop.send("in", [null, { n: "1x" }]);
    expect(await shop.rows("copy")).toEqual([]);
    await replayed(edited(copy, { query: 'SELECT left(n, 1)::int AS n FROM "in"', replay: 1 }));
    for (const n of [2, 3, 4, 5]) {
      await shop.send("in", [null, { n: String(n) }]);
      expect((await shop.rows("copy")).at(-1)).toEqual({ n });
    }
  });

  test("reaches a window, and skips what has had an effect or is late", async ({ expect }) => {
    const shop = await shopIn(world, "window", { name: "in" });
    const query = `SELECT k, sum(n) AS n FROM "in" WHERE ok::boolean GROUP BY k`;
    const sums = shop.view("sums", query, {
      window: { size: "1h" },
      eventTime: { in: "t" },
      grace: "0s",
      idleAfter: "Never",
    });
    await world.kube.applyReady(sums);
    const order = (n, ok, t = 7_200_000) => [null, { k: "a", n, ok, t }];
    await shop.send("in", order(1, "true"), order(2, "ja"), order("x", "true"), order(8, "true", 0));
    expect(Object.values(await shop.table("sums"))).toEqual([{ k: "a", n: 1 }]);

    const mended = edited(sums, { query: query.replace("ok::boolean", "ok IN ('true', 'ja')"), replay: 1 });
    expect(await replayed(mended)).toEqual({ completed: 1, replayed: 2, skipped: 1 });
    expect(Object.values(await shop.table("sums"))).toEqual([{ k: "a", n: 3 }]);
    expect(await shop.letters()).toHaveLength(4);
  });

  test("gives a table's row back only if no newer record has overtaken it", async ({ expect }) => {
    const shop = await shopIn(world, "table", { name: "in", table: true });
    const copy = shop.view("copy", 'SELECT text FROM "in"', {
      topic: { config: { "max.message.bytes": 1000 } },
    });
    await world.kube.applyReady(copy);
    const [large, larger] = [2000, 3000].map((length) => ({ text: "x".repeat(length) }));
    await shop.send("in", ["stands", large], ["updated", large], ["deleted", large], ["twice", large]);
    await shop.send("in", ["updated", { text: "new" }], ["deleted", null], ["twice", larger]);
    expect(await shop.table("copy")).toEqual({ updated: { text: "new" } });

    const roomy = edited(copy, {
      topic: { name: "copy", config: { "max.message.bytes": 100_000 } },
      replay: 1,
    });
    expect(await replayed(roomy)).toEqual({ completed: 1, replayed: 2, skipped: 3 });
    expect(await shop.table("copy")).toEqual({ stands: large, updated: { text: "new" }, twice: larger });
  });

  test("is refused where an old record would replace a newer one", async ({ expect }) => {
    const shop = await shopIn(world, "compact", { name: "in" });
    const copy = shop.view("copy", 'SELECT n::int AS n FROM "in"', { topic: { table: true } });
    await world.kube.applyReady(copy);
    await shop.send("in", ["a", { n: "1x" }], ["a", { n: "2" }], ["b", { n: "3x" }]);
    await shop.table("copy");
    const mended = edited(copy, { query: 'SELECT left(n, 1)::int AS n FROM "in"', replay: 1 });
    expect(await world.kube.applyUntil(mended, "InvalidConfig")).toContain("raise spec.rebuild instead");
    await world.kube.applyReady(edited(mended, { rebuild: 1 }));
    expect(await shop.table("copy")).toEqual({ a: { n: 2 }, b: { n: 3 } });
  });
});

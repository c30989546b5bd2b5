/** Tables on a real broker: what the operator makes of them, and what it tells. */
import { describe, test } from "vitest";
import { partitionsOf } from "../../operator/kafka/cluster.ts";
import { listOffsets } from "../../operator/kafka/offsets.ts";
import { withCluster } from "../support/cluster.ts";
import { jsonLines, millrace } from "../support/command-line.ts";
import { eventually } from "../support/kube-api.ts";
import { condition, edited, subscription } from "../support/resources.ts";
import { shopIn, warnedOf } from "../support/shop.ts";
import { useWorld } from "../support/use-world.ts";

const world = useWorld(["all"]);
const run = (...args) =>
  millrace(args, {
    env: { KUBECONFIG: world.kubernetes.kubeconfig(), KAFKA_BOOTSTRAP: world.kafka.bootstrap },
  });

const tenant = (name: string, ...topics: object[]) => shopIn(world, name, ...topics);
const warned = (manifest, ...reasons: string[]) => warnedOf(world, manifest, ...reasons);

describe.concurrent("side by side on one worker", () => {
  test("a join, its groups and a Subscription to those follow every change", async ({ expect }) => {
    const shop = await tenant(
      "shop",
      { name: "orders", table: true, partitions: 2 },
      { name: "customers", table: true },
    );
    await shop.send("customers", ["a", { id: "a", country: "DE" }], ["b", { id: "b", country: "FR" }]);
    await shop.send(
      "orders",
      ["1", { customer: "a", total: 10 }],
      ["2", { customer: "a", total: 30 }, { partition: 1 }],
    );
    const query =
      "SELECT c.country, sum(o.total) AS total FROM orders o JOIN customers c ON c.id = o.customer GROUP BY 1";
    const revenue = shop.view("revenue", query, { startFrom: "Latest" });
    const large = subscription("shop-large", {
      namespace: "shop",
      source: { topic: "revenue" },
      filter: "total > 35",
      topic: { name: "large" },
    });
    await world.kube.applyReady(large, revenue);
    expect(await shop.table("large")).toEqual({ '["DE"]': { country: "DE", total: 40 } });
    expect(await Promise.all(["orders", "revenue", "large"].map(shop.policy))).toEqual(
      Array(3).fill("compact"),
    );
    expect((await world.kube.get(large)).status.topic.holds).toBe("Table");

    await shop.send("orders", ["2", { customer: "b", total: 30 }, { partition: 1 }], ["1", null]);
    expect(await shop.table("large")).toEqual({});
    expect(await shop.table("revenue")).toEqual({ '["FR"]': { country: "FR", total: 30 } });
    const { stdout } = await run(
      "query",
      "shop",
      "SELECT count(*), sum(total) FROM orders",
      "--table",
      "--since",
      "1ms",
    );
    expect(jsonLines(stdout)).toEqual([{ count: 1, sum: 30 }]);

    const filtered = edited(revenue, { query: query.replace("GROUP", "WHERE o.total > 0 GROUP") });
    expect(await world.kube.applyUntil(filtered, "RebuildRequired")).toContain("the edit of query");
    await world.kube.applyReady(
      edited(revenue, { query: `${query.replace("SELECT", "select")} -- as it was` }),
    );
  });

  test("a compacted topic is summed as a stream with a warning, and as a table once it says so", async ({
    expect,
  }) => {
    const config = { "cleanup.policy": "compact" };
    const bank = await tenant("bank", { name: "balances", config });
    await bank.send("balances", ["a", { v: 100 }], ["b", { v: 30 }], ["a", { v: 50 }]);
    const [total, meant] = [
      bank.view("total", "SELECT sum(v) FROM balances"),
      bank.view("meant", "SELECT sum(v) FROM balances", { read: { balances: "Stream" } }),
    ];
    const copy = bank.view("copy", "SELECT v FROM balances");
    await world.kube.applyReady(total, meant, copy);
    expect(await bank.table("total")).toEqual({ "[]": { sum: 180 } });
    expect(await warned(total, "CompactedSource")).toMatch(
      /set table: true .* raise spec.rebuild, or set spec.read to \{balances: Stream\}/,
    );
    await Promise.all([warned(meant), warned(copy)]);

    await bank.declare({ name: "balances", config, table: true });
    for (const reader of [total, copy])
      expect(condition(await world.kube.until(reader, "RebuildRequired")).message).toContain(
        "which sources are tables",
      );
    await bank.send("balances", ["c", { v: 0 }]);
    expect(await world.kafka.values(bank.topic("copy"), 4)).toHaveLength(4);
    expect(await bank.policy("copy")).toBeUndefined();

    await world.kube.applyReady(edited(total, { rebuild: 1 }), edited(copy, { rebuild: 1 }));
    expect(await bank.table("total")).toEqual({ "[]": { sum: 80 } });
    expect(await bank.table("meant")).toEqual({ "[]": { sum: 180 } });
    expect(await bank.policy("copy")).toBe("compact");
    await warned(total);
  });

  test("a topic in use keeps its history when it is called a table, and AsOf asks for that history", async ({
    expect,
  }) => {
    const fx = await tenant("fx", { name: "rates" }, { name: "orders" }, { name: "latest", table: true });
    await fx.declare({ name: "rates", table: true }, { name: "orders" }, { name: "latest", table: true });
    expect(await fx.policy("rates")).toBeUndefined();
    const at = (minutes) => ({ timestamp: String(Date.now() - (100 - minutes) * 60_000) });
    await fx.send("rates", ["USD", { rate: 1.1 }, at(0)], ["USD", { rate: 1.2 }, at(60)]);
    await fx.send("orders", ["1", { currency: "USD" }, at(59)], ["2", { currency: "USD" }, at(61)]);
    const priced = (output, rates, table) =>
      fx.view(output, `SELECT r.rate FROM orders o JOIN ${rates} r ON r._key = o.currency`, {
        join: { table },
        grace: "0s",
        idleAfter: "500ms",
      });
    const views = [
      priced("then", "rates", "AsOf"),
      priced("now", "rates", "Latest"),
      priced("short", "latest", "AsOf"),
    ];
    await world.kube.applyReady(...views);
    expect(await world.kafka.values(fx.topic("then"), 2)).toEqual(['{"rate":1.1}', '{"rate":1.2}']);
    expect(await world.kafka.values(fx.topic("now"), 2)).toEqual(['{"rate":1.2}', '{"rate":1.2}']);

    expect(await warned(views[2], "CompactedSource")).toContain("set cleanup.policy: delete");
    await fx.declare(
      { name: "rates", table: true },
      { name: "orders" },
      { name: "latest", table: true, config: { "cleanup.policy": "delete" } },
    );
    await world.kube.reconcileNow(views[2]);
    await warned(views[2]);
  });

  test("two rows with one key are a warning, until the key tells them apart", async ({ expect }) => {
    const club = await tenant("club", { name: "players", table: true });
    await club.send("players", ["1", { team: "x", name: "a" }], ["2", { team: "x", name: "b" }]);
    const names = club.view("names", "SELECT name FROM players", { key: "team" });
    await world.kube.applyReady(names);
    expect(await warned(names, "DuplicateKey")).toContain("set spec.key");
    expect(await club.table("names")).toEqual({ x: { name: "b" } });
    await world.kube.applyReady(edited(names, { key: "team || name", rebuild: 1 }));
    expect(await club.table("names")).toEqual({ xa: { name: "a" }, xb: { name: "b" } });
    await warned(names);
  });

  test("an aggregate alone has a row at once, and a key that moves to a new partition counts once", async ({
    expect,
  }) => {
    const grown = await tenant("grown", { name: "t", table: true });
    const total = grown.view("total", "SELECT count(*), sum(v) FROM t");
    await world.kube.applyReady(total);
    expect(await world.kafka.values(grown.topic("total"), 1)).toEqual(['{"count":0,"sum":null}']);
    const before = { timestamp: String(Date.now() - 1000) };
    await grown.send("t", ["a", { v: 1 }, before], ["b", { v: 10 }, before]);
    await grown.declare({ name: "t", table: true, partitions: 2 });
    await grown.send("t", ["a", { v: 2 }, { partition: 1 }], ["b", null, { partition: 1 }]);
    await eventually(async () => expect(await grown.table("total")).toEqual({ "[]": { count: 1, sum: 2 } }));
  });

  test("a window's revisions are a table to a roll-up, and a warning to a final one", async ({ expect }) => {
    const meter = await tenant("meter", { name: "t" });
    const rollUp = (output, emit) =>
      meter.view(output, "SELECT sum(v) FROM minutes", { window: { size: "1h", emit } });
    const minutes = meter.view("minutes", "SELECT sum(v) AS v FROM t", {
      window: { size: "1m" },
      idleAfter: "Never",
    });
    const [hours, closed] = [rollUp("hours", "Updates"), rollUp("closed", "Final")];
    await world.kube.applyReady(hours, closed, minutes);
    const timestamp = String(Date.now());
    for (const count of [1, 2, 3]) {
      await meter.send("t", [null, { v: 10 }, { timestamp }]);
      await world.kafka.atLeast(meter.topic("minutes"), count);
    }
    expect(Object.values(await meter.table("hours"))).toEqual([{ sum: 30 }]);
    await warned(hours);

    expect(await warned(closed, "RevisionsAsRows")).toContain("give it spec.window.emit: Final");
    await world.kube.apply(edited(minutes, { window: { size: "1m", emit: "Final" }, rebuild: 1 }));
    await world.kube.applyReady(edited(closed, { rebuild: 1 }));
    await warned(closed);
  });

  test("explain names a join of tables whose sides never meet", async ({ expect }) => {
    const dry = await tenant("dry", { name: "a", table: true }, { name: "b", table: true });
    await dry.send("a", ["1", { id: 1, n: 2 }]);
    await dry.send("b", ["2", { id: 2 }]);
    const pairs = dry.view("pairs", "SELECT a.id FROM a JOIN b ON a.id = b.id");
    await world.kube.applyReady(pairs);
    await eventually(async () =>
      expect((await run("explain", "dry-pairs")).stdout).toMatch(
        /^No rows of the table-join's two sides have met; .* correct ON/,
      ),
    );
    await world.kube.applyReady(
      edited(pairs, { query: "SELECT a.id FROM a JOIN b ON a.n = b.id", rebuild: 1 }),
    );
    expect(await dry.table("pairs")).toEqual({ '["1","2"]': { id: 1 } });
  });
});

test("a new topic is Ready only once its partitions are open, so that no transaction meets one that is not", async ({
  expect,
}) => {
  await withCluster(world.kafka.bootstrap, async (cluster) => {
    const topic = (await tenant("wide", { name: "orders", partitions: 400 })).topic("orders");
    expect(await listOffsets(cluster, partitionsOf(topic, 400), "start")).toEqual(Array(400).fill(0));
  });
});

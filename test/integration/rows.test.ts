/** Reading a served table's rows from the gateway. */
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { jsonLines, millrace } from "../support/command-line.ts";
import { GatewayClient, tokenWith } from "../support/gateway-client.ts";
import { edited, namespace } from "../support/resources.ts";
import { shopIn } from "../support/shop.ts";
import { useWorld } from "../support/use-world.ts";

const quotas = JSON.stringify({ overrides: { frugal: { stateBytes: "300Ki" } } });
const world = useWorld(["operator", "worker"], { flags: { "gateway-principal": "User:gateway", quotas } });
const launch = async () => (await world.launch("gateway", "gateway", world.login("gateway"))).untilReady();
const SERVED = { table: true, serve: true };

let admin: GatewayClient;
beforeAll(async () => {
  admin = new GatewayClient((await launch()).httpAddress, world.kubernetes.token());
});

const pathOf = (namespace, topic, query = {}) =>
  `/api/topics/${topic}/rows?${new URLSearchParams({ namespace, ...query })}`;
const rowsOf = async (namespace, topic, query = {}) =>
  (await admin.served(pathOf(namespace, topic, { fresh: true, ...query }))).body.rows;
const keysOf = async (...args: Parameters<typeof rowsOf>) => (await rowsOf(...args)).map(({ key }) => key);

describe.concurrent("rows", () => {
  test("are the last committed record of each key, with every digit", async ({ expect }) => {
    const shop = await shopIn(world, "last", { name: "t", partitions: 2, ...SERVED });
    const long = "k".repeat(5000);
    await shop.send(
      "t",
      ["a", { n: 1 }],
      ["gone", { n: 1 }, { timestamp: "1000" }],
      ["moved", { n: "new" }, { timestamp: "2000" }],
      ["big", Buffer.from('{"n": 12345678901234567890.10}')],
      ["bad", Buffer.from("{")],
      [Buffer.of(0xff), 1],
      [long, 2],
      ["a", { n: 2 }],
    );
    await shop.send(
      "t",
      ["moved", { n: "old" }, { partition: 1, timestamp: "1000" }],
      ["gone", null, { partition: 1, timestamp: "2000" }],
    );
    const producer = await world.kafka.producer({
      transactionalId: `${world.installation}-rows`,
      idempotent: true,
      maxInFlightRequests: 1,
    });
    await rowsOf("last", "t");
    const transaction = await producer.transaction();
    await transaction.send({
      topic: shop.topic("t"),
      messages: [{ key: "a", value: '"aborted"', partition: 0 }],
    });
    expect((await admin.get(pathOf("last", "t", { key: "a" }))).body.rows).toEqual([
      { key: "a", value: { n: 2 } },
    ]);
    await transaction.abort().finally(() => producer.disconnect());

    const { body, text, headers } = await admin.served(pathOf("last", "t", { fresh: true }));
    expect(body).toEqual({
      rows: [
        { key: "a", value: { n: 2 } },
        { key: "bad", value: null, error: "the value is not JSON" },
        { key: "big", value: expect.anything() },
        { key: long, value: 2 },
        { key: "moved", value: { n: "new" } },
        { key: { base64: "/w==" }, value: 1 },
      ],
      next: null,
      offsets: await world.kafka.endOffsets(shop.topic("t")),
    });
    expect([text.includes("12345678901234567890.10"), headers.age]).toEqual([
      true,
      expect.stringMatching(/^\d+$/),
    ]);
    expect([await keysOf("last", "t", { key: long }), await keysOf("last", "t", { key: "gone" })]).toEqual([
      [long],
      [],
    ]);
  });

  test("come in pages, by whole values of a prefix", async ({ expect }) => {
    const shop = await shopIn(world, "pages", { name: "t", ...SERVED }, { name: "large", ...SERVED });
    const keys = ['["a",1]', '["a",2]', '["a",3]', '["a"]', '["ab",1]', "[1,1]", "[10,1]", "plain"];
    await shop.send("t", ...keys.map((key) => [key, {}]));
    await rowsOf("pages", "t");
    const pages = async (topic, query) => {
      const all = [];
      for (let more = {}; more;) {
        const { rows, next } = (await admin.get(pathOf("pages", topic, { ...query, ...more }))).body;
        all.push(rows.map(({ key }) => key));
        more = next && { cursor: next };
      }
      return all;
    };
    expect(await pages("t", { limit: 4 })).toEqual([keys.slice(0, 4), keys.slice(4)]);
    expect(await pages("t", { limit: 3, prefix: '[ "a" ]' })).toEqual([keys.slice(0, 3), ['["a"]']]);
    expect(await pages("t", { prefix: "[1.0]" })).toEqual([["[1,1]"]]);
    expect(await pages("t", { key: '["a", 2]' })).toEqual([['["a",2]']]);

    for (const key of "abcdefg") await shop.send("large", [key, "x".repeat(900_000)]);
    await rowsOf("pages", "large");
    expect(await pages("large", {})).toEqual([[..."abcd"], [..."efg"]]);

    const { next } = (await admin.get(pathOf("pages", "t", { limit: 1 }))).body;
    const faults = [
      [{ limt: 1 }, "limt"],
      [{ limit: 0 }, "limit"],
      [{ limit: "many" }, "limit"],
      [{ fresh: "yes" }, "fresh"],
      [{ prefix: "a" }, "prefix"],
      [{ prefix: "[1e999999999]" }, "prefix"],
      [{ key: "a", prefix: "[]" }, "key"],
      [{ cursor: "" }, "cursor"],
      [{ cursor: `${next}x` }, "cursor"],
      [{ cursor: next, prefix: "[1]" }, "cursor"],
    ] as const;
    for (const [query, field] of faults)
      expect((await admin.get(pathOf("pages", "t", query))).body).toMatchObject({ status: 400, field });

    const env = { MILLRACE_URL: `http://${admin.address}`, MILLRACE_TOKEN: admin.token };
    const printed = await millrace(["rows", "pages.large", "-o", "json", "--limit", "6", "--fresh"], { env });
    expect(jsonLines(printed.stdout).map(({ key }) => key)).toEqual([..."abcdef"]);
    expect((await millrace(["rows", "pages.t", "--prefix", "[1]"], { env })).stdout).toBe("[1,1]  {}\n");
    expect(await millrace(["rows", "pages.none"], { env })).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("serves no topic none"),
    });
  });

  test("need the right to their own Namespace, and serve: true", async ({ expect }) => {
    const shop = await shopIn(world, "mine", { name: "t", ...SERVED }, { name: "u", table: true });
    await shopIn(world, "theirs", { name: "t", ...SERVED });
    const rule = { verbs: ["get"], resources: ["kafkanamespaces/rows"], resourceNames: ["mine"] };
    const reader = new GatewayClient(
      admin.address,
      await tokenWith(world.kube, "reader", { millrace: [rule] }),
    );
    expect((await reader.served("/api/topics/t/rows", { "om-namespace": "mine" })).status).toBe(200);
    for (const name of ["theirs", "absent"])
      for (const path of [pathOf(name, "t"), `/api/v1/meters/t/query?namespace=${name}`])
        expect((await reader.get(path)).body).toMatchObject({
          status: 403,
          detail: expect.stringContaining("kafkanamespaces/rows"),
        });
    expect((await reader.get(pathOf("mine", "u"))).body).toMatchObject({
      status: 404,
      detail: expect.stringContaining("set serve: true"),
    });
    const readable = async () =>
      (await world.kafka.acls("User:gateway")).filter(
        (it) => it.includes(shop.topic("")) && /read/i.test(it),
      );
    expect(await readable()).toHaveLength(1);

    await shop.declare({ name: "t", table: true });
    await expect.poll(async () => (await reader.get(pathOf("mine", "t"))).status).toBe(404);
    await expect.poll(readable).toEqual([]);
    expect(await world.kube.applyUntil(shop.manifest({ name: "s", serve: true }), "InvalidConfig")).toContain(
      "set table: true",
    );
  });

  test("follow a rebuild, and are withheld until it has caught up", async ({ expect }) => {
    const shop = await shopIn(world, "again", { name: "in" });
    await shop.send("in", [null, { k: "a", j: "x" }], [null, { k: "b", j: "x" }]);
    const counts = shop.view("counts", 'SELECT k, count(*) FROM "in" GROUP BY k', { topic: { serve: true } });
    await world.kube.applyReady(counts);
    expect(await keysOf("again", "counts")).toEqual(['["a"]', '["b"]']);

    const regrouped = edited(counts, { query: 'SELECT j, count(*) FROM "in" GROUP BY j', rebuild: 1 });
    await world.kube.applyUntil(edited(regrouped, { suspend: true }), "Suspended");
    await expect
      .poll(async () => (await admin.get(pathOf("again", "counts"))).body)
      .toMatchObject({ status: 503, detail: expect.stringContaining("has not caught up") });
    await world.kube.apply(regrouped);
    expect(await rowsOf("again", "counts", { fresh: false })).toEqual([
      { key: '["x"]', value: { j: "x", count: 2 } },
    ]);
  });

  test("count against the quota, and the newcomer goes", async ({ expect }) => {
    await world.kube.addKubernetesNamespaces("frugal");
    const tenant = (...topics) =>
      namespace("frugal", { ingest: { enabled: false }, topics }, { namespace: "frugal" });
    const topic = (name, serve) => ({ name, partitions: 1, table: true, serve });
    await world.kube.applyReady(tenant(topic("old", true), topic("new", false)));
    await world.kafka.produce(world.topic("frugal", "old"), { key: "a", value: `"${"x".repeat(160_000)}"` });
    await world.kafka.produce(world.topic("frugal", "new"), { key: "a", value: `"${"x".repeat(120_000)}"` });
    expect(await keysOf("frugal", "old")).toEqual(["a"]);
    await world.kube.applyReady(tenant(topic("old", true), topic("new", true)));
    expect((await admin.served(pathOf("frugal", "new"))).body).toMatchObject({
      status: 507,
      detail: expect.stringContaining("serve less"),
    });
    expect(await keysOf("frugal", "old")).toEqual(["a"]);

    await world.kube.applyReady(tenant(topic("old", false), topic("new", true)));
    await expect.poll(async () => (await admin.get(pathOf("frugal", "new"))).status).toBe(200);
  });
});

test("a gateway goes on from its disk, and answers only once it has caught up", async () => {
  const shop = await shopIn(world, "disk", { name: "t", ...SERVED }, { name: "u", ...SERVED });
  await shop.send("t", ["a", 1], ["b", 2]);
  await Promise.all([rowsOf("disk", "t"), rowsOf("disk", "u")]);
  const copies = () =>
    readdirSync(join(world.folder, "gateway-state", world.installation, "gateway", "0", "copies"));
  const before = copies();
  await world.processes.get("gateway").stop("SIGKILL");
  await shop.declare({ name: "t", ...SERVED });
  await shop.send("t", ["a", null]);
  const producer = await world.kafka.producer({
    transactionalId: `${world.installation}-disk`,
    idempotent: true,
    maxInFlightRequests: 1,
  });
  const transaction = await producer.transaction();
  await transaction.send({ topic: shop.topic("t"), messages: [{ key: "c", value: "3" }] });

  await world.launch("gateway", "gateway", world.login("gateway"));
  await expect
    .poll(async () => (await admin.get(pathOf("disk", "t"))).body)
    .toMatchObject({ status: 503, detail: expect.stringContaining("is loading") });
  await expect(world.processes.get("gateway").get("/readyz")).rejects.toThrow("503");
  await transaction.commit().finally(() => producer.disconnect());
  expect(await keysOf("disk", "t", { fresh: false })).toEqual(["b", "c"]);
  await expect.poll(() => before.filter((it) => !copies().includes(it))).toHaveLength(1);
});

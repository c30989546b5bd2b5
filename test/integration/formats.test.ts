/** Topics in other formats than JSON, with a real registry, written and read by Confluent's own serializers. */
import { beforeAll, describe, test } from "vitest";
import { folderWith, jsonLines, millrace } from "../support/command-line.ts";
import { GatewayClient } from "../support/gateway-client.ts";
import { avroRecord, framed, useRegistry, useSerde } from "../support/registry.ts";
import { edited, namespace, subscription } from "../support/resources.ts";
import { shopIn, warnedOf } from "../support/shop.ts";
import { useWorld } from "../support/use-world.ts";

// This registry fails when two clients write at once, so the tests take turns.
const registry = useRegistry();
const [serde, world] = [useSerde(registry), useWorld([])];

beforeAll(async () => {
  const flags = { "schema-registry-url": registry.url, "shared-subjects": "common" };
  await (await world.launch("all", "all", flags)).untilReady();
  await (await world.launch("gateway", "gateway", flags)).untilReady();
});

const run = (args, cwd?) =>
  millrace(args, {
    cwd,
    env: {
      KUBECONFIG: world.kubernetes.kubeconfig(),
      KAFKA_BOOTSTRAP: world.kafka.bootstrap,
      SCHEMA_REGISTRY_URL: registry.url,
    },
  });
const avro = (topic, schema, more = {}) => ({ topic, format: "Avro", schema, ...more });
const long = (number) =>
  Buffer.from(BigInt.asUintN(64, BigInt(number)).toString(16).padStart(16, "0"), "hex");
const ORDER = avroRecord("Order", { id: "long", customer: "long", total: "int" });

describe("reading", () => {
  test("each record is read by its own version and type, and what that lacks is NULL", async ({ expect }) => {
    const shop = await shopIn(world, "versions", { name: "t", format: "Avro" });
    const topic = shop.topic("t");
    const records = [
      await serde.write(avro(topic, avroRecord("A", { id: "int", old: "string" })), { id: 1, old: "a" }),
      await serde.write(avro(topic, avroRecord("A", { id: "int", old: "string", new: "int" })), {
        id: 2,
        old: "b",
        new: 7,
      }),
      await serde.write(avro(topic, avroRecord("A", { new: "int", id: "long" })), { id: 3, new: 8 }),
      await serde.write(avro(topic, avroRecord("B", { old: "boolean" }), { strategy: "topic_record" }), {
        old: true,
      }),
      await serde.write(
        {
          topic,
          format: "JsonSchema",
          schema: { $schema: "http://json-schema.org/draft-07/schema#", title: "C", type: "object" },
          strategy: "topic_record",
        },
        { id: 5 },
      ),
    ];
    await shop.send("t", ...records.map(([value]) => [null, value]));
    await world.kube.applyReady(shop.view("out", 'SELECT id, "old", "new" FROM t'));
    expect((await shop.rows("out")).map(Object.values)).toEqual([
      [1, "a", null],
      [2, "b", 7],
      [3, null, 8],
      [null, true, null],
      [5, null, null],
    ]);
  });

  test("a join mixes Avro, Protobuf and JSON, and Java's long meets a number", async ({ expect }) => {
    const shop = await shopIn(
      world,
      "mixed",
      { name: "orders", format: "Avro", keyFormat: "Avro", table: true },
      { name: "customers", format: "Protobuf", keyFormat: "Int64", table: true },
      { name: "regions", table: true },
    );
    const schema = {
      "mixed.proto": `syntax = "proto3"; import "common_place.proto"; import "google/protobuf/timestamp.proto";
        message Other { int32 a = 1; }
        message Customer { Place place = 1; google.protobuf.Timestamp since = 2; }`,
      "common_place.proto": 'syntax = "proto3"; message Place { string region = 1; }',
    };
    const [customer] = await serde.write(
      { topic: shop.topic("customers"), format: "Protobuf", schema, message: "Customer" },
      { place: { region: "north" }, since: "2026-03-15T10:00:00.000001Z" },
    );
    const keyOf = async (doc) =>
      (
        await serde.write(
          avro(shop.topic("orders"), { ...avroRecord("Key", { id: "long" }), doc }, { part: "key" }),
          { id: 1 },
        )
      )[0];
    const [first, second] = await serde.write(
      avro(shop.topic("orders"), ORDER),
      { id: 1, customer: -7, total: 10 },
      { id: 1, customer: -7, total: 20 },
    );
    const keys = [await keyOf("old"), await keyOf("new")];
    expect(keys[0]).not.toEqual(keys[1]);
    await shop.send("orders", [keys[0], first], [keys[1], second]);
    await shop.send("customers", [long(-7), customer]);
    await shop.send("regions", ["north", { tax: 0.5 }]);
    const query = `SELECT o.total * r.tax AS tax, c.since FROM orders o
      JOIN customers c ON c._key = o.customer JOIN regions r ON r._key = c.place.region`;
    await world.kube.applyReady(shop.view("out", query));
    expect(await shop.table("out")).toEqual({
      '{"id":1}': { tax: 10, since: "2026-03-15T10:00:00.000001Z" },
    });

    await shop.send("orders", [keys[0], second.subarray(0, -1)]);
    expect(await shop.table("out")).toEqual({});
    expect(await shop.letters()).toEqual([expect.stringMatching(/^InvalidFormat: .* it ends too early$/)]);
  });

  test("the wrong format, an unknown id and another tenant's are dead letters with their bytes", async ({
    expect,
  }) => {
    const shop = await shopIn(world, "wrong", { name: "a", format: "Avro" }, { name: "j" });
    const secret = await registry.register("someone-else-value", avroRecord("Secret", { salary: "int" }));
    const references = [{ name: "Secret", subject: "someone-else-value", version: 1 }];
    const sly = await registry.register(`${shop.topic("a")}-Sly`, avroRecord("Sly", { id: "Secret" }), {
      references,
    });
    const [good] = await serde.write(avro(shop.topic("a"), ORDER), { id: 1, customer: 2, total: 3 });
    const bad = [Buffer.from('{"id":1}'), framed(999_999, 2), framed(secret, 2), framed(sly, 2)];
    await shop.send("a", ...[...bad, good].map((value) => ["k", value]));
    await world.kube.applyReady(shop.view("ids", "SELECT id FROM a"));
    expect(await shop.rows("ids")).toEqual([{ id: 1 }]);
    await shop.send("j", ["k", good]);
    await world.kube.applyReady(shop.view("none", "SELECT id FROM j"));
    expect(await shop.rows("none")).toEqual([]);

    const [json, unknown, foreign, referring, binary] = await shop.letters();
    expect(json).toMatch(/^InvalidFormat: .* set format: Json/);
    expect(unknown).toMatch(/^UnknownSchema: .* id 999999, is not in the registry/);
    expect(foreign).toBe(unknown.replace("999999", String(secret)));
    expect(referring).toMatch(/^UnknownSchema: .* refers to a subject that is not the topic's own/);
    expect(binary).toMatch(/^InvalidJson: .* set format: Avro/);
    expect(await world.kafka.bytes(shop.topic("dead_letters"))).toEqual([...bad, good]);
    const { stdout } = await run(["dead-letters", "wrong"]);
    expect(stdout).toContain('value {"id":1,"customer":2,"total":3}');
  });

  test("a reference to a shared subject is followed", async ({ expect }) => {
    const shop = await shopIn(world, "refer", { name: "t", format: "Avro" });
    await registry.register("common.Money", avroRecord("Money", { cents: "int" }));
    const references = [{ name: "Money", subject: "common.Money", version: 1 }];
    const id = await registry.register(`${shop.topic("t")}-value`, avroRecord("Bill", { sum: "Money" }), {
      references,
    });
    await shop.send("t", [null, framed(id, 14)]);
    await world.kube.applyReady(shop.view("out", "SELECT sum.cents FROM t"));
    expect(await shop.rows("out")).toEqual([{ cents: 7 }]);
  });

  test("bytes that pass unread keep their format, and the tools decode them", async ({ expect }) => {
    const shop = await shopIn(world, "passing", {
      name: "t",
      format: "Avro",
      keyFormat: "Int64",
      shareWith: ["other"],
    });
    const orders = [1, 2, 2].map((id) => ({ id, customer: 0, total: 10 * id }));
    const values = await serde.write(avro(shop.topic("t"), ORDER), ...orders);
    await shop.send("t", ...values.map((value, at) => [long(orders[at].id), value]));
    const other = await shopIn(world, "other");
    const source = { namespace: "passing", topic: "t" };
    const large = subscription("large", { namespace: "other", source, filter: "total > 10" });
    const once = other.view("once", "SELECT * FROM large", { deduplicate: { by: ["id"], within: "1h" } });
    await world.kube.applyReady(
      large,
      once,
      other.view("plain", "SELECT * FROM once", { topic: { format: "Json" } }),
    );
    expect(await other.rows("plain")).toEqual([orders[1]]);
    expect(await world.kafka.bytes(other.topic("once"))).toEqual([values[1]]);
    expect(await world.kafka.bytes(other.topic("plain"), "key")).toEqual([long(2)]);
    expect((await world.kube.get(once)).status.topic).toMatchObject({ format: "Avro", keyFormat: "Int64" });

    const { stdout: tail } = await run(["tail", "other.once", "-o", "json"]);
    expect(jsonLines(tail)).toMatchObject([
      { key: "2", value: orders[1], valueBase64: values[1].toString("base64") },
    ]);
    expect(jsonLines((await run(["query", "other", "SELECT * FROM large WHERE _key = 2"])).stdout)).toEqual(
      orders.slice(1),
    );
    const cwd = folderWith({
      "shop.yaml": JSON.stringify(
        namespace("other", { topics: [{ name: "t", format: "Avro", keyFormat: "Int64" }] }),
      ),
      "view.yaml": JSON.stringify(other.view("v", "SELECT _key + total AS n FROM t")),
      "t.jsonl": tail,
    });
    const preview = ["preview", ".", "--records", "--input", "t=t.jsonl"];
    const shown = await run([...preview, "--schema-registry-url", registry.url], cwd);
    expect(jsonLines(shown.stdout)).toMatchObject([{ key: "2", value: { n: 22 } }]);
    expect(await run(preview, cwd)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("--schema-registry-url"),
    });
  });

  test("a misspelt field is a warning before any record, and a change of format needs a rebuild", async ({
    expect,
  }) => {
    const shop = await shopIn(world, "typo", { name: "t", format: "Avro" });
    await registry.register(`${shop.topic("t")}-value`, ORDER);
    const view = shop.view("out", "SELECT totl FROM t");
    await world.kube.applyReady(view);
    expect(await warnedOf(world, view, "FieldNeverSeen")).toContain("did you mean total?");

    await shop.declare({ name: "t" });
    await world.kube.until(view, "RebuildRequired");
    await shop.send("t", [
      null,
      (await serde.write(avro(shop.topic("t"), ORDER), { id: 1, customer: 1, total: 1 }))[0],
    ]);
    expect(await shop.rows("out")).toEqual([{ totl: null }]);
    await world.kube.applyReady(edited(view, { rebuild: 1, startFrom: "Latest" }));
    await shop.send("t", [null, { totl: 5 }]);
    expect(await shop.rows("out")).toEqual([{ totl: 5 }]);
  });
});

describe("writing", () => {
  const ROWS = [
    { id: 1, total: 12.5, at: "2026-03-15T10:00:00.000Z", tags: ["a"], buyer: { name: "é" } },
    { id: 2, total: 0.25, at: null, tags: [], buyer: null },
  ];
  const QUERY = "SELECT id, total, at, tags, buyer FROM t";

  test.for([
    [
      "Avro",
      "avro",
      { id: 1, total: "12.50", at: "2026-03-15 10:00:00+00:00", tags: ["a"], buyer: { name: "é" } },
    ],
    [
      "Protobuf",
      "protobuf",
      { id: "1", total: 12.5, at: "2026-03-15T10:00:00Z", tags: ["a"], buyer: { name: "é" } },
    ],
    ["JsonSchema", "json-schema", ROWS[0]],
    ["Connect", "connect", undefined],
  ] as const)("%s, in the schema that is proposed", async ([format, flag, first], { expect }) => {
    const name = flag.replace("-", "");
    const shop = await shopIn(world, name, { name: "t" });
    const cwd = folderWith({
      "view.yaml": JSON.stringify(shop.view("out", QUERY, { topic: { format } })),
      "t.jsonl": JSON.stringify(ROWS),
    });
    const { stdout: schema } = await run(["schema", "view.yaml", "--input", "t=t.jsonl", "-o", flag], cwd);
    const out = shop.view("out", QUERY, { key: "id", topic: { format, schema, keyFormat: "Int32" } });
    await shop.send("t", ...[...ROWS, { id: 3, tags: [], buyer: { name: 5 } }].map((row) => [null, row]));
    await world.kube.applyReady(
      out,
      shop.view("back", "SELECT _key AS id, total, at::timestamptz, tags, buyer FROM out"),
    );
    await world.drain(shop.topic("out"));
    expect(await shop.rows("back")).toEqual(ROWS);
    expect(await shop.letters()).toEqual([
      expect.stringMatching(/^SchemaMismatch: buyer.name does not fit spec.topic.schema/),
    ]);
    expect(await world.kafka.bytes(shop.topic("out"), "key")).toEqual(
      [1, 2].map((id) => Buffer.of(0, 0, 0, id)),
    );

    const records = await world.kafka.bytes(shop.topic("out"));
    if (format === "Connect")
      return expect(JSON.parse(String(records[0])).payload).toMatchObject({
        total: "BOI=",
        at: 1773568800000,
      });
    const job = { topic: shop.topic("out"), format, schema: { "out.proto": schema }, message: "ProtobufOut" };
    expect(await serde.read(job, records)).toEqual([first, expect.anything()]);
  });

  test("a table's row that does not fit is taken back, under its encoded key", async ({ expect }) => {
    const shop = await shopIn(world, "sums", { name: "t", table: true });
    const [schema, keySchema] = [avroRecord("Sum", { sum: "int" }), "string"].map((it) => JSON.stringify(it));
    const topic = { format: "Avro", keyFormat: "Avro", schema, keySchema };
    const sums = shop.view("sums", "SELECT sum(v) FROM t GROUP BY g", { key: "g", topic });
    await world.kube.applyReady(sums, shop.view("back", "SELECT sum FROM sums"));
    await shop.send("t", ["1", { g: "7", v: 1 }], ["2", { g: "b", v: 2 }]);
    expect(await shop.table("back")).toEqual({ 7: { sum: 1 }, b: { sum: 2 } });
    await shop.send("t", ["2", { g: "b", v: 2 ** 40 }]);
    expect(await shop.table("back")).toEqual({ 7: { sum: 1 } });
    const keys = await world.kafka.bytes(shop.topic("sums"), "key");
    expect(
      (await serde.read({ topic: shop.topic("sums"), part: "key", format: "Avro" }, keys)).sort(),
    ).toEqual(["7", "b", "b"]);
    const message = await world.kube.applyUntil(
      edited(sums, { topic: { ...sums.spec.topic, keySchema: '"bytes"' } }),
      "RebuildRequired",
    );
    expect(message).toContain("spec.topic.keySchema");
  });
});

describe("day two", () => {
  test("a table's row whose schema comes late is replayed, unless it has been deleted since", async ({
    expect,
  }) => {
    const shop = await shopIn(world, "late", { name: "t", format: "Avro", table: true });
    const schema = avroRecord("Late", { n: "int" });
    const [first, second] = await serde.write(avro("elsewhere", schema), { n: 1 }, { n: 2 });
    await shop.send("t", ["stands", first], ["deleted", second], ["deleted", null]);
    const copy = shop.view("copy", "SELECT n FROM t");
    await world.kube.applyReady(copy);
    expect([await shop.table("copy"), (await shop.letters()).length]).toEqual([{}, 2]);

    await serde.write(avro(shop.topic("t"), schema), { n: 0 });
    await world.kube.applyReady(edited(copy, { replay: 1 }));
    expect(await shop.table("copy")).toEqual({ stands: { n: 1 } });
    expect((await world.kube.get(copy)).status.replay).toEqual({ completed: 1, replayed: 1, skipped: 1 });
  });

  test("a served table is decoded, and a Replace may change its schema and not its format", async ({
    expect,
  }) => {
    const shop = await shopIn(world, "served", {
      name: "t",
      format: "Avro",
      keyFormat: "Int64",
      table: true,
      serve: true,
    });
    const [order] = await serde.write(avro(shop.topic("t"), ORDER), { id: 1, customer: 2, total: 3 });
    await shop.send("t", [long(1), order], [long(2), Buffer.from("{}")]);
    const gateway = new GatewayClient(world.processes.get("gateway").httpAddress, world.kubernetes.token());
    const rowsOf = async (topic) =>
      (await gateway.served(`/api/topics/${topic}/rows?namespace=served&fresh=true`)).body.rows;
    expect(await rowsOf("t")).toEqual([
      { key: "1", value: { id: 1, customer: 2, total: 3 } },
      { key: "2", value: null, error: expect.any(String) },
    ]);

    const topic = (fields) => ({
      name: "sums",
      serve: true,
      format: "Avro",
      schema: JSON.stringify(avroRecord("Sum", fields)),
    });
    const sums = shop.view("sums", "SELECT count(*) AS n FROM t", {
      updateStrategy: "Replace",
      topic: topic({ n: "long" }),
    });
    await world.kube.applyReady(sums);
    const wider = edited(sums, {
      query: "SELECT count(*) AS n, count(id) AS m FROM t",
      topic: topic({ n: "long", m: "long" }),
    });
    await world.kube.applyReady(wider);
    await expect.poll(() => rowsOf("sums")).toEqual([{ key: "[]", value: { n: 1, m: 1 } }]);
    expect(
      await world.kube.applyUntil(edited(wider, { topic: { name: "sums" } }), "RebuildRequired"),
    ).toContain("the formats that it writes");
  });
});

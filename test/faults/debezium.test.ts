/** Real PostgreSQL and real Debezium. The database itself says what each derived table must hold. */
import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, inject, test } from "vitest";
import { avroIn, LocalConnect, WITHOUT_SCHEMAS } from "../stack/connect.ts";
import { LocalPostgres } from "../stack/postgres.ts";
import { LocalRegistry } from "../stack/registry.ts";
import { CommitGate } from "../support/commit-gate.ts";
import { eventually } from "../support/kube-api.ts";
import { pick, seededRandom, type Random } from "../support/random.ts";
import { condition, edited } from "../support/resources.ts";
import { shopIn } from "../support/shop.ts";
import { expectNetChanges, normalized, tableOf } from "../support/tables.ts";
import { useWorld } from "../support/use-world.ts";

const ROUNDS = Number(process.env.FAULT_ROUNDS ?? 1);
const SEEDS = (process.env.FAULT_SEEDS ?? "1").split(" ").map(Number);

const folder = mkdtempSync(join(inject("shared").folder, "debezium-"));
const [postgres, registry] = [new LocalPostgres(folder), new LocalRegistry(folder)];
const connect = new LocalConnect(folder, postgres);
const world = useWorld([]);
const gates: Record<string, CommitGate> = {};

function launch(role, name) {
  // Apicurio's converter registers the type of `source` under a subject of its own.
  const flags = { "schema-registry-url": registry.url, "shared-subjects": "io.debezium." };
  return world.launch(role, name, flags, gates[name]?.nodeArgs);
}

beforeAll(async () => {
  await Promise.all([postgres.launch(), registry.launch(), connect.launch(world.kafka.bootstrap)]);
  await postgres.sql("CREATE EXTENSION hstore");
  for (const name of ["a", "b"]) gates[name] = new CommitGate(world, name);
  const launched = [launch("operator", "operator"), launch("worker", "a"), launch("worker", "b")];
  for (const it of await Promise.all(launched)) await it.untilReady();
});

afterAll(async () => {
  await Promise.all([connect.stop("SIGKILL"), registry.stop("SIGKILL")]);
  await postgres.erase();
});

/** A schema of the database with a connector of its own, and a Namespace that has its tables. */
async function captured(
  name: string,
  setup: string,
  { settings = {}, format = "Connect", partitions = 1 } = {},
) {
  const connector = `pg${world.installation}_${name}`;
  const sql = (statements) => postgres.sql(`SET search_path = ${name}, public; ${statements}`);
  await sql(`CREATE SCHEMA ${name}; ${setup}`);
  const tables = await sql(`SELECT tablename FROM pg_tables WHERE schemaname = '${name}'`);
  const source = (table) => `${connector}.${name}.${table}`;
  for (const table of tables) await world.kafka.createTopic(source(table), { numPartitions: partitions });
  await sql(`CREATE PUBLICATION ${connector} FOR TABLES IN SCHEMA ${name}`);
  await connect.capture(connector, { "schema.include.list": name, ...settings });
  const formats = { format, keyFormat: format, envelope: "Debezium", partitions: undefined };
  const shop = await shopIn(
    world,
    name,
    ...tables.map((it) => ({ name: it, external: source(it), ...formats })),
  );
  const records = async (output) => {
    await world.drain(shop.topic(output));
    return world.kafka.consume(shop.topic(output));
  };
  return {
    ...shop,
    connector,
    source,
    sql,
    records,
    /** Returns once the changes are in Kafka. */
    change: (statements) => sql(statements).then(() => connect.untilCaughtUp(connector)),
    async expectAnswer(output, query, count = expect.any(Number)) {
      const answer = await sql(`SELECT to_jsonb(answer) FROM (${query}) answer`);
      expect(normalized(tableOf(await records(output)).values())).toEqual(normalized(answer));
      expect(answer.length).toEqual(count);
      return answer;
    },
  };
}

/** Each of these is too large to stay in its row, so PostgreSQL does not log it with an update that leaves it alone. */
const LARGE = {
  notes: ["text", "string_agg(md5(n::text), '')"],
  photo: ["bytea", "decode(string_agg(md5(n::text), ''), 'hex')"],
  doc: ["jsonb", "jsonb_object_agg(md5(n::text), n)"],
  tags: ["text[]", "array_agg(md5(n::text))"],
  counts: ["int[]", "array_agg(hashint4(n))"],
  longs: ["bigint[]", "array_agg(hashint4extended(n, 0))"],
  days: ["date[]", "array_agg('2000-01-01'::date + abs(hashint4(n) % 90000))"],
  ids: ["uuid[]", "array_agg(md5(n::text)::uuid)"],
  docs: ["jsonb[]", "array_agg(to_jsonb(md5(n::text)))"],
  attributes: ["hstore", "hstore(array_agg(md5(n::text)), array_agg(n::text))"],
};
const large = (part: 0 | 1) => Object.entries(LARGE).map(([name, it]) => (part ? it[1] : `${name} ${it[0]}`));

const ITEMS = `
  CREATE TABLE items (id bigint PRIMARY KEY, name text, price numeric(10,2), weight numeric, made timestamp,
    sold timestamptz, due date, ${large(0)});
  INSERT INTO items VALUES
    (1, 'é"', 1234.50, 12345678901234567890.000000000001, '2026-03-15 10:00:00.000001', '2026-03-15 12:00:00.5+02',
      '2026-03-15', 'short', '\\x00ff', '{"a": [1.10, null], "n": 9007199254740993}', '{a,NULL}', '{1,-2}', '{}', '{2026-03-15}', '{}', '{}', 'a=>b'),
    (2, 'b', -0.01, -5, '1969-12-31 23:59:59.999999', NULL, '1969-12-31', '', '', '"text"', '{}', '{}', NULL, NULL, NULL, NULL, NULL);
  INSERT INTO items (id) VALUES (3), (4);
  INSERT INTO items SELECT 5, 'large', 5, 5, NULL, NULL, NULL, ${large(1)} FROM generate_series(1, 700) n;`;

const CHANGES = `
  INSERT INTO items (id, name, price, weight) VALUES (9007199254740993, 'new', 99999999.99, 0.5);
  UPDATE items SET price = 7, due = '2000-02-29' WHERE id = 3;
  UPDATE items SET id = 20 WHERE id = 2;
  DELETE FROM items WHERE id = 4;
  UPDATE items SET price = 6 WHERE id = 5;
  UPDATE items SET name = 'larger' WHERE id = 5;`;

/** The rows as a query should see them. */
const SPELT = `SELECT id, name, price, weight, to_char(made, 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"') AS made,
  to_char(sold, 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"') AS sold, due, notes, translate(encode(photo, 'base64'), E'\\n', '') AS photo,
  doc, tags, counts, longs, days, ids, docs, attributes FROM items`;
const TOTALS =
  "SELECT count(*), sum(price) AS price, sum(weight) AS weight, sum(length(notes)) AS notes FROM items";

describe.concurrent("side by side", () => {
  test.for(["Connect", "Avro"])("Debezium's defaults, in the format %s", async (format, { expect }) => {
    const settings = format === "Avro" ? avroIn(registry) : {};
    const db = await captured(format.toLowerCase(), ITEMS, { format, settings });
    const log = "SELECT _op, id, price, _before.id AS was, _source.table, _key.id AS key FROM items";
    await world.kube.applyReady(
      db.view("copy", "SELECT * FROM items"),
      db.view("totals", TOTALS),
      db.view("prices", "SELECT id, price FROM items"),
      db.view("log", log, { read: { items: "Stream" } }),
    );
    await db.expectAnswer("copy", SPELT, 5);
    await db.change(CHANGES);
    await db.expectAnswer("copy", SPELT, 5);
    await db.expectAnswer("totals", TOTALS, 1);
    const line = (op, id, price, was = null) =>
      `{"_op":"${op}","id":${id},"price":${price},"was":${was},"table":"items","key":${id}}`;
    expect((await db.records("log")).map(({ value }) => value)).toEqual([
      ...["1234.50", "-0.01", null, null, "5.00"].map((price, at) => line("r", at + 1, price)),
      line("c", "9007199254740993", "99999999.99"),
      line("u", 3, "7.00"),
      line("d", 2, null, 2),
      line("c", 20, "-0.01"),
      line("d", 4, null, 4),
      line("u", 5, "6.00"),
      line("u", 5, "6.00"),
    ]);
    expect(await db.letters()).toEqual([]);

    // The new key has no earlier row to take the large columns from.
    await db.change("UPDATE items SET id = 50 WHERE id = 5");
    await db.expectAnswer("prices", "SELECT id, price FROM items", 5);
    await db.expectAnswer("copy", `${SPELT} WHERE id <> 50`, 4);
    await db.expectAnswer("totals", `${TOTALS} WHERE id <> 50`, 1);
    const letter = expect.stringMatching(/unchanged column notes, .* REPLICA IDENTITY FULL/);
    expect(await db.letters()).toEqual([letter, letter]);
    await db.change("ALTER TABLE items REPLICA IDENTITY FULL; UPDATE items SET price = 8 WHERE id = 50");
    await db.expectAnswer("copy", SPELT, 5);
    await db.expectAnswer("totals", TOTALS, 1);
    expect(await db.letters()).toHaveLength(2);
  });

  test("without schemas a decimal is a dead letter, until the connector has the setting that it names", async ({
    expect,
  }) => {
    const db = await captured("bare", ITEMS, { settings: WITHOUT_SCHEMAS });
    const plain = "SELECT id, name, notes, tags, counts, longs, ids FROM items";
    const totals = TOTALS.replace("(price)", "(price::numeric)").replace("(weight)", "(weight::numeric)");
    const views = {
      cast: totals,
      sum: "SELECT sum(price) FROM items",
      product: "SELECT weight * 2 AS twice FROM items",
      compared: "SELECT id FROM items WHERE price > 5",
    };
    await world.kube.applyReady(
      ...Object.entries({ plain, ...views }).map(([name, it]) => db.view(name, it)),
    );
    await db.change(CHANGES);
    await db.expectAnswer("plain", plain, 5);
    for (const name of Object.keys(views)) await db.records(name);
    const letters = await db.letters();
    // Eight of the changes have a price, and seven a weight.
    expect(letters).toHaveLength(3 * 8 + 7);
    expect(letters.filter((it) => !it.includes("decimal.handling.mode=string"))).toEqual([]);

    const path = `connectors/${db.connector}/config`;
    await connect.snapshotAgain(db.connector, () =>
      connect.call("PATCH", path, { "decimal.handling.mode": "string" }),
    );
    await db.change("UPDATE items SET price = 1.25 WHERE id = 5; DELETE FROM items WHERE id = 3");
    await db.expectAnswer("cast", totals, 1);
    await db.expectAnswer("plain", plain, 4);
  });

  test("a truncation stops a table's readers, until the remedy is followed", async ({ expect }) => {
    const setup = "CREATE TABLE stock (id int PRIMARY KEY, n int); INSERT INTO stock VALUES (1, 10), (2, 20)";
    const db = await captured("cut", setup, { settings: { "skipped.operations": "none" } });
    const query = "SELECT id, n FROM stock";
    const copy = db.view("copy", query);
    await world.kube.applyReady(
      copy,
      db.view("log", "SELECT _op, id FROM stock", { read: { stock: "Stream" } }),
    );
    await db.expectAnswer("copy", query, 2);
    await db.change("TRUNCATE stock; INSERT INTO stock VALUES (3, 30)");
    expect(condition(await world.kube.until(copy, "SourceTruncated")).message).toMatch(
      /truncated in its database.* Stop the connector, delete this topic and the connector's offsets, and resume it.* Then raise spec.rebuild/,
    );
    expect((await db.rows("log")).map(Object.values)).toEqual([
      ["r", 1],
      ["r", 2],
      ["t", null],
      ["c", 3],
    ]);

    await connect.snapshotAgain(db.connector, () => world.kafka.deleteTopic(db.source("stock")));
    await db.change("INSERT INTO stock VALUES (4, 40)");
    // The operator has most likely not seen the new topic yet, and must not begin a run on the old one.
    await world.kube.apply(edited(copy, { rebuild: 1 }));
    await eventually(async () => {
      const found = await world.kube.get(copy);
      const { reason, message } = condition(found);
      expect(found.status.observedGeneration).toBe(found.metadata.generation);
      expect(`${reason}: ${message}`).toMatch(/^Ready|made again; waiting/);
    });
    await world.kube.reconcileNow(db.manifest());
    await world.kube.until(copy);
    await db.expectAnswer("copy", query, 2);
  });
});

const SHOP = `
  CREATE TABLE customers (id int PRIMARY KEY, country text, notes text);
  CREATE TABLE orders (id int PRIMARY KEY, customer int, total numeric(10,2), status text);
  INSERT INTO customers SELECT n, 'DE' FROM generate_series(0, 19) n;
  INSERT INTO orders SELECT n, n % 30, n / 7.0, 'open' FROM generate_series(0, 99) n`;

const SHOP_VIEWS = {
  joined: `SELECT o.id, o.total, c.country, length(c.notes) AS notes
    FROM orders o LEFT JOIN customers c ON c.id = o.customer`,
  revenue: `SELECT c.country, count(*), sum(o.total), max(o.total)
    FROM orders o JOIN customers c ON c.id = o.customer WHERE o.status <> 'cancelled' GROUP BY c.country`,
};

function transaction(random: Random): string {
  const statement = () => {
    const [order, other, customer] = [random(300), random(300), random(30)];
    const [total, country] = [
      (random(200_000) - 20_000) / 100,
      pick(random, ["'DE'", "'FR'", "'JP'", "NULL"]),
    ];
    const notes = `(SELECT string_agg(md5((n + ${other})::text), '') FROM generate_series(1, ${pick(random, [1, 100 + order])}) n)`;
    const insert = `INSERT INTO orders VALUES (${order}, ${customer}, ${total}, 'open') ON CONFLICT (id) DO UPDATE SET total = ${total}`;
    return pick(random, [
      ...[insert, insert, insert],
      `UPDATE orders SET customer = ${customer} WHERE id = ${order}`,
      `UPDATE orders SET status = '${pick(random, ["paid", "cancelled"])}', total = total + 0.01 WHERE customer = ${customer}`,
      `UPDATE orders SET id = ${other} WHERE id = ${order} AND NOT EXISTS (SELECT FROM orders WHERE id = ${other})`,
      `DELETE FROM orders WHERE id = ${order}`,
      `INSERT INTO customers VALUES (${customer}, ${country}, ${notes}) ON CONFLICT (id) DO UPDATE SET notes = excluded.notes`,
      `UPDATE customers SET country = ${country} WHERE id = ${customer}`,
      `DELETE FROM customers WHERE id = ${random(90)}`,
    ]);
  };
  const statements = Array.from({ length: 1 + random(5) }, statement);
  return ["BEGIN", ...statements, random(10) === 0 ? "ROLLBACK;" : "COMMIT;"].join(";\n");
}

test.for(SEEDS)(
  "random transactions of seed %i, with workers killed, leave a join and an aggregate as the database has them",
  { timeout: 300_000 * ROUNDS },
  async (seed) => {
    const random = seededRandom(seed);
    const db = await captured(`random${seed}`, SHOP, { partitions: 3 });
    await world.kube.applyReady(
      ...Object.entries(SHOP_VIEWS).map(([name, it]) => db.view(name, it, { topic: { partitions: 3 } })),
    );
    const load = (count) => db.sql(Array.from({ length: count }, () => transaction(random)).join("\n"));
    const members = async () => {
      const { groups } = await world.kafka.admin((admin) => admin.describeGroups([world.internal("@fleet")]));
      return groups[0].state === "Stable" ? groups[0].members.length : undefined;
    };

    for (let kill = 0; kill < 2 * ROUNDS; kill++) {
      const victim = world.processes.get(kill % 2 === 0 ? "a" : "b");
      await expect.poll(members).toBe(2);
      await load(200);
      // The load goes on until the victim has rows of the join in an open transaction.
      const loadUntilKilled = () =>
        eventually(async () => {
          await load(5);
          expect(victim.pid).toBeUndefined();
        });
      await gates[victim.name].crashInTransaction(
        db.topic("joined"),
        loadUntilKilled,
        () => victim.stop("SIGKILL"),
        1,
      );
      await load(100);
      await (await launch("worker", victim.name)).untilReady();
    }
    await connect.untilCaughtUp(db.connector);

    expect((await db.expectAnswer("joined", SHOP_VIEWS.joined)).length).toBeGreaterThan(100);
    await db.expectAnswer("revenue", SHOP_VIEWS.revenue, 4);
    for (const name of Object.keys(SHOP_VIEWS)) expectNetChanges(await db.records(name));
    expect(await db.letters()).toEqual([]);
    const changes = await world.kafka.kcat(["-C", "-e", "-q", "-t", db.source("customers")]);
    expect(changes.includes("__debezium_unavailable_value")).toBe(true);
  },
);

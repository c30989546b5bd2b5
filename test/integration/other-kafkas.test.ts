/** Brokers that are older than the others here, or more particular. */
import { join } from "node:path";
import { beforeAll, describe, expect, inject, test } from "vitest";
import { Versions } from "../../operator/kafka/network/versions.ts";
import { BIN, KAFKA_JARS, ROOT, run } from "../stack/tools.ts";
import { millrace } from "../support/command-line.ts";
import { edited } from "../support/resources.ts";
import { shopIn } from "../support/shop.ts";
import { useWorld } from "../support/use-world.ts";

const classes = join(inject("shared").folder, "policy");
const KAFKAS = {
  "3.2 with ZooKeeper": { version: "3.2.3", zooKeeper: true, brokers: 2 },
  "3.9": { version: "3.9.2" },
  managed: { classes, properties: { "create.topic.policy.class.name": "ManagedPolicy" } },
};

beforeAll(async () => {
  const source = join(ROOT, "test/stack/ManagedPolicy.java");
  await run(join(BIN, "../lib/jvm/bin/javac"), ["-proc:none", "-cp", KAFKA_JARS, "-d", classes, source]);
});

describe.each(Object.entries(KAFKAS))("%s", (name, kafka) => {
  const world = useWorld(["operator", "worker"], { kafka });
  const doctor = async (...args: string[]) => {
    const { stdout } = await millrace([
      "doctor",
      "-o",
      "json",
      "--kafka-bootstrap",
      world.kafka.bootstrap,
      ...args,
    ]);
    return JSON.parse(stdout).checks;
  };

  test("a join and its groups are exact through a crash, a rebuild and a deletion", async () => {
    const tables = ["orders", "customers"].map((name) => ({ name, table: true }));
    const shop = await shopIn(world, "shop", ...tables);
    const principal = `User:${world.installation}`;
    const grown = shop.manifest({ ...tables[0], partitions: 2, config: { "retention.ms": 1e9 } }, tables[1]);
    await world.kube.applyReady(edited(grown, { access: [{ principal, role: "Read", topics: ["orders"] }] }));
    await expect.poll(() => world.kafka.acls(principal)).toContain(`READ ${shop.topic("orders")}`);

    const query =
      "SELECT c.country, sum(o.total) FROM orders o JOIN customers c ON c.id = o.customer GROUP BY 1";
    const revenue = shop.view("revenue", query, { deletionPolicy: "Delete" });
    const log = shop.view("log", "SELECT total FROM orders", { read: { orders: "Stream" } });
    await world.kube.applyReady(revenue, log);
    const totals = Array.from({ length: 600 }, (_, total) => total);
    const order = (from, to) =>
      shop.send("orders", ...totals.slice(from, to).map((total) => [`${total}`, { customer: "a", total }]));
    await shop.send("customers", ["a", { id: "a", country: "DE" }]);
    await order(0, 200);
    await world.kafka.atLeast(shop.topic("revenue"), 1);
    await order(200, 400);
    await world.processes.get("worker").stop("SIGKILL");
    await order(400, 600);
    await world.launch("worker");
    const answer = { '["DE"]': { country: "DE", sum: 179_700 } };
    expect(await shop.table("revenue")).toEqual(answer);
    expect((await shop.rows("log")).map(({ total }) => total).sort((a, b) => a - b)).toEqual(totals);

    await world.kube.applyReady(edited(revenue, { rebuild: 1 }));
    expect(await shop.table("revenue")).toEqual(answer);
    await world.kube.delete(revenue);
    await expect
      .poll(async () => (await world.kafka.topics()).filter((it) => it.includes("revenue")))
      .toEqual([]);
    await world.kube.applyReady(grown);
    await expect.poll(() => world.kafka.acls(principal)).toEqual([]);
  });

  test("doctor finds no fault", async () => {
    const checks = await doctor();
    expect(checks.filter(({ verdict }) => verdict === "fault")).toEqual([]);
    expect(checks.find(({ check }) => check === "topic policy").found).toContain(
      name === "managed" ? "bounds max.message.bytes, segment.bytes, segment.ms" : "refuses nothing",
    );
  });

  if (name !== "managed") return;

  test("doctor tells of a policy that leaves too little", async () => {
    expect(await doctor("--installation", "uncompacted")).toContainEqual(
      expect.objectContaining({
        check: "topic policy",
        verdict: "fault",
        found: expect.stringContaining("no compaction"),
      }),
    );
  });

  test("a row that the bounded shuffle cannot take is a dead letter", async () => {
    const shop = await shopIn(world, "wide", { name: "t", config: { "max.message.bytes": 8_388_608 } });
    await world.kube.applyReady(
      shop.view("once", "SELECT n FROM t", { deduplicate: { by: ["n"], within: "1h" } }),
    );
    for (const n of [7_500_000, 7_000_000]) await shop.send("t", ["k", { n, text: "x".repeat(n) }]);
    expect(await shop.rows("once")).toEqual([{ n: 7_000_000 }]);
    expect(await shop.letters()).toEqual([expect.stringContaining("takes 7340032 at most")]);
  });
});

test("a broker that is too old is told by the request's name", () => {
  const apiKeys = [{ apiKey: 1, minVersion: 0, maxVersion: 12 }];
  expect(new Versions({ apiKeys }).lacking.slice(0, 2).map(({ message }) => message)).toEqual([
    "takes no version of Produce, and Millrace needs version 9",
    "takes versions 0 to 12 of Fetch, and Millrace needs version 13",
  ]);
});

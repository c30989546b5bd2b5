/** Brokers that are older than the others here, or more particular. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import kafkajs from "kafkajs";
import { afterAll, beforeAll, describe, expect, inject, test } from "vitest";
import { Versions } from "../../operator/kafka/network/versions.ts";
import { withAdmin } from "../stack/kafka.ts";
import { quoted } from "../stack/local.ts";
import { aclsOf } from "../stack/rights.ts";
import { BIN, KAFKA_JARS, ROOT, run, tool } from "../stack/tools.ts";
import { millrace } from "../support/command-line.ts";
import { expectDemoResults } from "../support/demo.ts";
import { API_KEYS, KafkaProxy } from "../support/kafka-proxy.ts";
import { condition, edited, namespace } from "../support/resources.ts";
import { shopIn } from "../support/shop.ts";
import { useWorld } from "../support/use-world.ts";

const classes = join(inject("shared").folder, "policy");
const KAFKAS = {
  "3.2 with ZooKeeper": { version: "3.2.3", zooKeeper: true, brokers: 2 },
  "3.9": { version: "3.9.2" },
  managed: {
    classes,
    proxied: "SASL",
    properties: {
      "create.topic.policy.class.name": "ManagedPolicy",
      "authorizer.class.name": "ManagedAuthorizer",
    },
  },
};

beforeAll(async () => {
  const sources = ["Policy", "Authorizer"].map((it) => join(ROOT, `test/stack/Managed${it}.java`));
  await run(join(BIN, "../lib/jvm/bin/javac"), ["-proc:none", "-cp", KAFKA_JARS, "-d", classes, ...sources]);
});

describe.each(Object.entries(KAFKAS))("%s", (name, kafka) => {
  const world = useWorld([], { kafka, prefix: "om_" });
  const proxy = new KafkaProxy();
  beforeAll(async () => {
    if (name === "managed") await proxy.start(world.ownKafka.routes);
    for (const role of ["operator", "worker", "gateway"] as const) await world.launch(role);
    for (const launched of world.processes.values()) await launched.untilReady();
  });
  afterAll(() => proxy.stop());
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

  test("the demo shows the same results", async () => {
    const variables = Object.entries({
      PATH: `${BIN}:${process.env.PATH}`,
      KUBECONFIG: world.kubernetes.kubeconfig(),
      KAFKA_BOOTSTRAP: world.kafka.bootstrap,
      MILLRACE_URL: `http://${world.processes.get("gateway").httpAddress}`,
      MILLRACE_TOKEN: world.kubernetes.token(),
    });
    const script = variables.map(([variable, value]) => `export ${variable}=${quoted(value)}\n`);
    writeFileSync(join(world.folder, "env"), script.join(""));
    const env = { LOCAL_STACK: world.folder };
    expectDemoResults(await run(tool("node"), ["test/stack/demo.ts"], { env }));
  });

  test("a join and its groups are exact through a crash, a rebuild and a deletion", async () => {
    const tables = ["orders", "customers"].map((name) => ({ name, table: true }));
    const shop = await shopIn(world, "store", ...tables);
    const principal = `User:${world.installation}`;
    const grown = shop.manifest({ ...tables[0], partitions: 2, config: { "retention.ms": 1e9 } }, tables[1]);
    await world.kube.applyReady(edited(grown, { access: [{ principal, role: "Read", topics: ["orders"] }] }));
    await expect.poll(() => world.kafka.acls(principal)).toContain(`READ ${shop.topic("orders")}`);

    const query =
      "SELECT c.country, sum(o.total) FROM orders o JOIN customers c ON c.id = o.customer GROUP BY 1";
    const takings = shop.view("takings", query, { deletionPolicy: "Delete" });
    const log = shop.view("log", "SELECT total FROM orders", { read: { orders: "Stream" } });
    await world.kube.applyReady(takings, log);
    const totals = Array.from({ length: 600 }, (_, total) => total);
    const order = (from, to) =>
      shop.send("orders", ...totals.slice(from, to).map((total) => [`${total}`, { customer: "a", total }]));
    await shop.send("customers", ["a", { id: "a", country: "DE" }]);
    await order(0, 200);
    await world.kafka.atLeast(shop.topic("takings"), 1);
    await order(200, 400);
    await world.processes.get("worker").stop("SIGKILL");
    await order(400, 600);
    await world.launch("worker");
    const answer = { '["DE"]': { country: "DE", sum: 179_700 } };
    expect(await shop.table("takings")).toEqual(answer);
    expect((await shop.rows("log")).map(({ total }) => total).sort((a, b) => a - b)).toEqual(totals);

    await world.kube.applyReady(edited(takings, { rebuild: 1 }));
    expect(await shop.table("takings")).toEqual(answer);
    await world.kube.delete(takings);
    await expect
      .poll(async () => (await world.kafka.topics()).filter((it) => it.includes("takings")))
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

  test("principals that are listed under other ids, and one replica whatever was asked, cause no write at a resync", async () => {
    // One partition, three replicas and no assignments. AutoMQ makes that one replica.
    const asked = Buffer.of(0, 0, 0, 1, 0, 3, 1);
    proxy.edit = (apiKey, frame) => {
      if (apiKey === API_KEYS.CreateTopics && frame.includes(asked)) frame[frame.indexOf(asked) + 5] = 1;
    };
    const topic = world.topic("cloud", "orders");
    const acl = aclsOf("sa-1", [[kafkajs.AclResourceTypes.TOPIC, topic, kafkajs.AclOperationTypes.READ]]);
    await withAdmin(world.kafka.bootstrap, (admin) => admin.createAcls({ acl }));
    const cloud = namespace("cloud", {
      ingest: { enabled: false },
      topics: [{ name: "orders", partitions: 1, replicationFactor: 3 }],
      access: ["sa-1", "sa-2"].map((it) => ({ principal: `User:${it}`, role: "Read" })),
    });
    const { sub } = world.pair("cloud", { source: { topic: "orders" } });
    await world.kube.applyReady(cloud, sub);
    const operator = world.processes.get("operator");
    const writes = () =>
      Promise.all(
        ["CreateAcls", "DeleteAcls", "AlterPartitionReassignments"].map((api) =>
          operator.metric("millrace_kafka_request_duration_seconds_count", `api="${api}"`),
        ),
      );
    const before = await writes();
    expect(before[0]).toBeGreaterThan(0);
    expect(condition(await world.kube.reconcileNow(cloud)).reason).toBe("Ready");
    expect(condition(await world.kube.reconcileNow(sub), "WriteProtected").reason).toBe("Protected");
    expect(await writes()).toEqual(before);

    await world.kube.applyReady(edited(cloud, { access: [] }));
    expect(await world.kafka.acls("User:sa-1")).toEqual([`READ ${topic}`]);
    expect(await world.kafka.acls("User:sa-2")).toEqual([]);
  });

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

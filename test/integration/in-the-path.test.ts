/** The Metadata listener with a port for each of three brokers. Its clients log in as one who may write anywhere. */
import { join } from "node:path";
import * as protocol from "@platformatic/kafka";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { LOG_CONFIG } from "../stack/kafka.ts";
import { MillraceProcess } from "../stack/millrace.ts";
import { HOST } from "../stack/ports.ts";
import { attempt, KAFKA_JARS, PYTHON, QUICK_JAVA, run, tool } from "../stack/tools.ts";
import { dial, untilClosed } from "../support/gateway-client.ts";
import { kcatLogin } from "../support/kafka-clients.ts";
import { requestOnce } from "../support/kafka-request.ts";
import { eventually } from "../support/kube-api.ts";
import { namespace, subscription } from "../support/resources.ts";
import { useWorld } from "../support/use-world.ts";

const world = useWorld(["operator"], {
  kafka: { brokers: 3, properties: { "default.replication.factor": "3" } },
});
const topic = (name) => world.topic("shop", name);
const NAMES = ["source", "java", "librdkafka", "raw", "large", "failover"];
const PARTITIONS = [0, 1, 2];

/** By name, each gateway's first advertised port. */
const firstPorts: Record<string, number> = {};
const portsOf = (name, count = 3) => PARTITIONS.map((id) => firstPorts[name] + (id % count));
const addressOf = (name) => world.processes.get(name).metadataAddress;

async function launch(name, count = 3, flags = {}) {
  const advertise = await new MillraceProcess(world.folder, name).advertiseFlags(count);
  firstPorts[name] = Number(advertise["metadata-advertise"].split(":")[1]);
  return (await world.launch("gateway", name, { ...advertise, ...flags })).untilReady();
}
const kcat = (args, input?) =>
  attempt(tool("kcat"), ["-b", addressOf("sasl"), ...kcatLogin("millrace"), ...args], { input });

/** One request on a new connection. The reply comes with its bytes. */
async function ask(port, api, ...args) {
  const { reply, bytes } = await requestOnce({ host: HOST, port }, api, args);
  return { ...reply, bytes };
}
const portOf = (address) => Number(address.split(":")[1]);
const realPorts = () => world.kafka.bootstrap.split(",").map(portOf);
/** Which of these ports a reply names. */
const namedIn = ({ bytes }, ports) =>
  ports.filter((port) =>
    bytes.includes(Buffer.concat([Buffer.from(HOST), Buffer.of(0, 0, port >> 8, port)])),
  );
const metadata = (name, topics) => ask(portOf(addressOf(name)), protocol.metadataV12.api, topics, false);
const leaderOf = async (name) =>
  (await metadata("plain", [name])).topics[0].partitions.find((it) => it.partitionIndex === 0).leaderId;

beforeAll(async () => {
  await world.kafka.createTopic("not-in-the-catalog");
  const derived = subscription("derived", { namespace: "shop", source: { topic: "source" } });
  const topics = NAMES.map((name) => ({ name, config: { "max.message.bytes": 9e6 } }));
  await world.kube.applyReady(namespace("shop", { ingest: { enabled: false }, topics }));
  await world.kube.applyUntil(derived, "NoWorker");
  await world.kube.until(namespace("default"));
  const lastToCome = [topic("dead_letters"), `${world.prefix}detected_events`];
  await eventually(async () =>
    expect(await world.kube.catalogNames()).toEqual(expect.arrayContaining(lastToCome)),
  );
  await world.kafka.produce(
    topic("source"),
    ...PARTITIONS.map((partition) => ({ partition, value: `v${partition}` })),
  );
  await Promise.all([launch("sasl"), launch("plain", 3, { "metadata-upstream": world.kafka.bootstrap })]);
});

test.each([
  ["java", tool("java"), [...QUICK_JAVA, LOG_CONFIG, "-cp", KAFKA_JARS], "Client.java"],
  ["librdkafka", PYTHON, ["-B"], "client.py"],
])(
  "%s lists only declared topics, copies in a group and a transaction, and is kept from a derived topic",
  async (name, program, options, file) => {
    const id = world.internal(name);
    const args = [addressOf("sasl"), id, topic("source"), topic(name), topic("derived")];
    const printed = await run(program, [...options, join(import.meta.dirname, "in-the-path", file), ...args]);
    expect(printed.trim().split("\n").sort()).toEqual(
      [
        ...(await world.kube.catalogNames()).map((it) => `topic ${it}`),
        ...portsOf("sasl").flatMap((it) => [`port ${it}`, "refused"]),
      ].sort(),
    );
    expect(await world.kafka.values(topic(name), 3)).toEqual(["v0", "v1", "v2"]);
    await expect.poll(() => world.kafka.committedOffsets(id, topic("source"))).toEqual([1, 1, 1]);
    expect(await world.kafka.endOffsets(topic("derived"))).toEqual([0, 0, 0]);
  },
);

test("on three brokers whose default is 1, a write to Millrace's own topics must reach two replicas", async () => {
  const inSync = async (name) =>
    (
      await world.kafka.admin((admin) =>
        admin.describeConfigs({
          includeSynonyms: false,
          resources: [{ type: 2, name, configNames: ["min.insync.replicas"] }],
        }),
      )
    ).resources[0].configEntries[0].configValue;
  const names = [world.internal("ledger"), world.internal("checkpoints"), topic("source")];
  expect(await Promise.all(names.map(inSync))).toEqual(["2", "2", "1"]);
});

test("kcat lists only declared topics, writes a record of megabytes, and reads it in a group", async () => {
  const { topics, brokers } = JSON.parse((await kcat(["-L", "-J"])).stdout);
  expect(topics.map(({ topic }) => topic).sort()).toEqual(await world.kube.catalogNames());
  expect(brokers.map(({ name }) => portOf(name)).sort()).toEqual(portsOf("sasl"));
  const value = `${"x".repeat(5e6)}\n`;
  const inTransaction = [
    "-X",
    `transactional.id=${world.internal("kcat")}`,
    "-X",
    "message.max.bytes=9000000",
  ];
  expect((await kcat(["-P", "-t", topic("large"), ...inTransaction], value)).code).toBe(0);
  const inGroup = [
    "-G",
    world.internal("kcat"),
    "-X",
    "auto.offset.reset=earliest",
    "-c1",
    "-f%S",
    topic("large"),
  ];
  expect((await kcat(inGroup)).stdout).toBe("5000000");
  expect((await kcat(["-P", "-t", topic("derived")], "x\n")).stderr).toContain("Topic authorization failed");
});

test("no right is added, and a login is the broker's to judge", async () => {
  const as = (user, args) =>
    attempt(tool("kcat"), ["-b", addressOf("sasl"), ...kcatLogin(user), ...args], { input: "x\n" });
  expect((await as("app", ["-P", "-t", topic("raw")])).stderr).toContain("authorization failed");
  expect((await as("nobody", ["-L", "-m", "1"])).stderr).toContain("Invalid username or password");
  const records = [{ topic: topic("derived"), partition: 0, value: Buffer.from("x") }];
  await expect(ask(firstPorts.sasl, protocol.produceV9.api, -1, 5000, records)).rejects.toThrow("closed");
});

const apisLike = (pattern) => Object.keys(protocol).filter((name) => pattern.test(name));

test.each(apisLike(/^(findCoordinator|describeCluster)V\d+$/))(
  "%s names only the listener's ports",
  async (name) => {
    const version = Number(/\d+/.exec(name));
    const args = name.startsWith("find") ? [0, version < 4 ? ["a"] : ["a", "b", "c", "d"]] : [true, 1];
    await metadata("plain", []);
    await expect
      .poll(async () => namedIn(await ask(realPorts()[0], protocol[name].api, ...args), realPorts()))
      .not.toEqual([]);
    const [direct, relayed] = [
      await ask(realPorts()[0], protocol[name].api, ...args),
      await ask(firstPorts.plain, protocol[name].api, ...args),
    ];
    expect(namedIn(relayed, realPorts())).toEqual([]);
    const comparable = (reply, ports) =>
      JSON.stringify({ ...reply, bytes: 0, controllerId: 0 }, (key, it) =>
        key === "port" ? ports.indexOf(it) : it,
      );
    expect(comparable(relayed, portsOf("plain"))).toBe(comparable(direct, realPorts()));
  },
);

test.each(apisLike(/^produceV([3-9]|1\d)$/))(
  "%s writes a request's other topics, and refuses each derived partition",
  async (name) => {
    const record = (name, partition) => ({ topic: topic(name), partition, value: Buffer.from("x") });
    const records = [record("derived", 0), record("raw", 0), record("derived", 2)];
    const before = Math.max(...(await world.kafka.endOffsets(topic("raw"))));
    const leader = await leaderOf(topic("raw"));
    const { responses } = await ask(firstPorts.plain + leader, protocol[name].api, -1, 5000, records);
    expect(
      responses.map((it) => [
        it.name,
        ...it.partitionResponses.map(({ index, errorCode }) => `${index} ${errorCode}`),
      ]),
    ).toEqual([
      [topic("raw"), "0 0"],
      [topic("derived"), "0 29", "2 29"],
    ]);
    expect(responses[0].partitionResponses[0].baseOffset).toBe(BigInt(before));
    expect(await world.kafka.endOffsets(topic("derived"))).toEqual([0, 0, 0]);
  },
);

test("a produce with acks=0 is kept from a derived topic too, and counted", async () => {
  const count = () =>
    world.processes.get("sasl").metric("millrace_gateway_refused_produces_total", topic("derived"));
  const before = await count();
  await kcat(["-P", "-t", topic("derived"), "-X", "acks=0"], "x\n");
  await expect.poll(count).toBe(before + 1);
  expect(await world.kafka.endOffsets(topic("derived"))).toEqual([0, 0, 0]);
});

test("a produce to the wrong broker names the leader by the listener's port, and a fetch that could name it is not offered", async () => {
  const leader = await leaderOf(topic("raw"));
  const [follower, records] = [
    (leader + 1) % 3,
    [{ topic: topic("raw"), partition: 0, value: Buffer.from("x") }],
  ];
  const reply = await ask(firstPorts.plain + follower, protocol.produceV11.api, -1, 5000, records);
  expect(namedIn(reply, [...realPorts(), ...portsOf("plain")])).toEqual([firstPorts.plain + leader]);

  const { apiKeys } = await ask(firstPorts.plain, protocol.apiVersionsV4.api, "test", "1");
  const newest = (key) => apiKeys.find(({ apiKey }) => apiKey === key)?.maxVersion;
  expect([1, 75, 78].map(newest)).toEqual([15, undefined, undefined]);
  const socket = await dial(`${HOST}:${firstPorts.plain}`);
  socket.write(Buffer.of(0, 0, 0, 10, 0, 1, 0, 16, 0, 0, 0, 1, 255, 255));
  expect(await untilClosed(socket)).toBe("");
  expect(
    await world.processes.get("plain").metric("millrace_gateway_refused_connections_total", "malformed"),
  ).toBe(1);
});

test("a gateway that nobody has asked for Metadata finds the broker, and its ports share one limit of connections", async () => {
  const cold = await launch("cold", 3, {
    "metadata-upstream": world.kafka.bootstrap,
    "max-connections": "2",
  });
  onTestFinished(() => cold.stop());
  const [leader, records] = [
    await leaderOf(topic("raw")),
    [{ topic: topic("raw"), partition: 0, value: Buffer.from("x") }],
  ];
  const produce = () => ask(firstPorts.cold + leader, protocol.produceV9.api, -1, 5000, records);
  await expect(produce()).rejects.toThrow("closed");
  expect((await produce()).responses[0].partitionResponses[0].errorCode).toBe(0);

  const sockets = await Promise.all(portsOf("cold").map((port) => dial(`${HOST}:${port}`)));
  onTestFinished(() => sockets.forEach((it) => it.destroy()));
  await expect
    .poll(() => cold.metric("millrace_gateway_refused_connections_total", "too_many"))
    .toBeGreaterThan(0);
});

test("too few ports are reported, and ports that cannot be had are refused at the start", async () => {
  const crowded = await launch("crowded", 2, { "metadata-upstream": world.kafka.bootstrap });
  onTestFinished(() => crowded.stop());
  await metadata("crowded", []);
  expect(await crowded.metric("millrace_gateway_brokers_without_port")).toBe(1);
  await expect.poll(() => crowded.log).toContain("raise --metadata-ports");
  expect(await world.processes.get("plain").metric("millrace_gateway_brokers_without_port")).toBe(0);

  for (const [port, cause] of [
    [65_530, "give --metadata-advertise another port"],
    [firstPorts.plain, `cannot have ${HOST}:${firstPorts.plain}`],
  ]) {
    const refused = await world.launch("gateway", "refused", { "metadata-advertise": `${HOST}:${port}` });
    await expect.poll(() => [refused.pid, refused.log]).toEqual([undefined, expect.stringContaining(cause)]);
  }
});

test("clients follow a broker that goes and comes back", async () => {
  const sent = [];
  const exchange = async (brokers) => {
    await expect.poll(async () => JSON.parse((await kcat(["-L", "-J"])).stdout).brokers.length).toBe(brokers);
    for (const partition of PARTITIONS) {
      sent.push(`${brokers} ${partition}`);
      const args = ["-P", "-t", topic("failover"), `-p${partition}`, "-X", "enable.idempotence=true"];
      expect((await kcat(args, `${sent.at(-1)}\n`)).code).toBe(0);
    }
    const { stdout } = await kcat(["-C", "-e", "-q", "-t", topic("failover")]);
    expect(stdout.trim().split("\n").sort()).toEqual(sent.toSorted());
  };
  await world.ownKafka.brokers[1].stop();
  await exchange(2);
  await world.ownKafka.start();
  await expect
    .poll(async () =>
      (await metadata("plain", [topic("failover")])).topics[0].partitions.map((it) => it.isrNodes.length),
    )
    .toEqual([3, 3, 3]);
  await world.kafka
    .tool("LeaderElectionCommand", ["--election-type", "preferred", "--all-topic-partitions"])
    .catch(() => "");
  await expect
    .poll(async () =>
      (await metadata("plain", [topic("failover")])).topics[0].partitions.map((it) => it.leaderId),
    )
    .toContain(1);
  await exchange(3);
});

/** The Metadata listener before three brokers. A broker's own answer is the oracle, read by a codec that is not ours. */
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as protocol from "@platformatic/kafka";
import kafkajs from "kafkajs";
import { beforeAll, describe, expect, inject, onTestFinished, test } from "vitest";
import { kafkaClient } from "../stack/kafka.ts";
import { attempt, tool } from "../stack/tools.ts";
import { selfSigned } from "../support/certificates.ts";
import { cloudEvent, dial, GatewayClient, untilClosed } from "../support/gateway-client.ts";
import { KafkaClients, kcatLogin } from "../support/kafka-clients.ts";
import { requestOnce } from "../support/kafka-request.ts";
import { eventually } from "../support/kube-api.ts";
import { materializedTopic, namespace } from "../support/resources.ts";
import { useWorld } from "../support/use-world.ts";

const secrets = join(inject("shared").folder, "listener-secrets");
let certificate: { cert: string; key: string };
beforeAll(async () => {
  certificate = await selfSigned(secrets, "kafka");
  writeFileSync(
    join(secrets, "kafka.pem"),
    [certificate.key, certificate.cert].map((it) => readFileSync(it)).join(""),
  );
});

const world = useWorld(["operator"], {
  kafka: {
    brokers: 3,
    listeners: { TLS: "SSL" },
    properties: {
      "default.replication.factor": "3",
      ...{ "ssl.keystore.type": "PEM", "ssl.keystore.location": join(secrets, "kafka.pem") },
      ...{ "ssl.truststore.type": "PEM", "ssl.truststore.location": join(secrets, "kafka.crt") },
      "listener.name.tls.ssl.client.auth": "requested",
    },
  },
});
const [orders, hidden, broken] = [
  world.topic("shop", "orders"),
  world.topic("bank", "loans"),
  world.topic("shop", "broken"),
];
const FOREIGN = "not-in-the-catalog";
const shopTopics = ["kcat", "kafkajs", "java"]
  .flatMap((it) => [`${it}-plain`, `${it}-sasl`])
  .concat("orders");
const listener = (name) => world.processes.get(name).metadataAddress;

/** One request on a new connection, to the first of these addresses, which may come as `{ address, tls }`. */
async function ask(target, api, ...args) {
  const [host, port] = (target.address ?? target).split(",")[0].split(":");
  const { reply } = await requestOnce({ host, port: Number(port), tls: target.tls }, api, args);
  // A broker gives these in no fixed order.
  reply.brokers?.sort((a, b) => a.nodeId - b.nodeId);
  for (const topic of reply.topics ?? [])
    topic.partitions?.sort((a, b) => a.partitionIndex - b.partitionIndex);
  return reply;
}
const namesIn = ({ topics }) => topics.map(({ name }) => name).sort();

beforeAll(async () => {
  const common = { ingest: { enabled: false } };
  const launched = [
    world.launch("gateway", "sasl"),
    world.launch("gateway", "plain", { "metadata-upstream": world.kafka.bootstrap }),
  ];
  await world.kafka.createTopic(FOREIGN);
  await world.kube.applyReady(
    namespace("shop", {
      ...common,
      topics: shopTopics.map((name) => ({ name, partitions: name === "orders" ? 3 : 1 })),
      access: [{ principal: "User:app", role: "ReadWrite" }],
    }),
    namespace("bank", { ...common, topics: [{ name: "loans" }] }),
  );
  await world.kube.applyUntil(
    materializedTopic("broken", { namespace: "shop", query: "SELEKT" }),
    "InvalidQuery",
  );
  await world.kube.until(namespace("default"));
  for (const running of await Promise.all(launched)) await running.untilReady();
  await eventually(async () => {
    const names = await world.kube.catalogNames();
    expect(names).toContain(`${world.prefix}detected_events`);
    expect(namesIn(await ask(listener("plain"), protocol.metadataV12.api, null))).toEqual(names);
    expect((await ask(listener("plain"), protocol.metadataV12.api, [broken])).topics[0].errorCode).toBe(17);
  });
});

test.each(Array.from({ length: 13 }, (_, version) => version))(
  "v%i gives what a broker gives, for the catalog's topics",
  async (version) => {
    const { api } = protocol[`metadataV${version}`];
    const direct = await ask(world.kafka.bootstrap, api, [orders], false, true, true);
    const named = await ask(
      listener("plain"),
      api,
      [broken, orders, "missing", FOREIGN, orders],
      true,
      true,
      true,
    );
    expect(named.topics.map(({ name, errorCode }) => [name, errorCode])).toEqual([
      [broken, 17],
      [orders, 0],
      ["missing", 3],
      [FOREIGN, 3],
    ]);
    // Each broker names a controller at random.
    expect({ ...named, topics: [named.topics[1]], controllerId: 0 }).toEqual({ ...direct, controllerId: 0 });
    expect(namesIn(await ask(listener("plain"), api, version === 0 ? [] : null))).toEqual(
      await world.kube.catalogNames(),
    );
    if (version > 0) expect((await ask(listener("plain"), api, [])).topics).toEqual([]);
  },
);

test("v12 finds a topic by id, if it is the catalog's", async () => {
  const direct = await ask(world.kafka.bootstrap, protocol.metadataV12.api, [orders, FOREIGN], false);
  const [ours, theirs] = [orders, FOREIGN].map(
    (name) => direct.topics.find((it) => it.name === name).topicId,
  );
  const asked = [ours, theirs].map((topicId) => ({ topicId, name: null }));
  expect((await ask(listener("plain"), protocol.metadataV12.api, asked)).topics).toMatchObject([
    { errorCode: 0, topicId: ours, name: orders },
    { errorCode: 100, topicId: theirs, name: null },
  ]);
});

test.each([0, 1, 2, 3, 4])("ApiVersions v%i is the broker's, but for Metadata's range", async (version) => {
  const versionsAt = async (address) =>
    (await ask(address, protocol[`apiVersionsV${version}`].api, "test", "1")).apiKeys;
  const direct = await versionsAt(world.kafka.bootstrap);
  expect(await versionsAt(listener("plain"))).toEqual(
    direct.map((it) => (it.apiKey === 3 ? { ...it, minVersion: 0, maxVersion: 12 } : it)),
  );
});

describe.each(["plain", "sasl"])("as the only bootstrap address, %s", (mode) => {
  const isSasl = mode === "sasl";
  const topicFor = (client) => world.topic("shop", `${client}-${mode}`);
  const clients = () => new KafkaClients(listener(mode), "");

  test("kcat lists, produces and consumes", async () => {
    const kcat = (args, input?) => clients().kcat([...(isSasl ? kcatLogin("app") : []), ...args], input);
    const { topics } = JSON.parse(await kcat(["-L", "-J"]));
    expect(topics.map(({ topic }) => topic)).toContain(orders);
    await kcat(["-P", "-t", topicFor("kcat")], "hello\n");
    expect(await kcat(["-C", "-e", "-q", "-t", topicFor("kcat")])).toBe("hello\n");
  });

  test("kafkajs lists, produces and consumes", async () => {
    const sasl = isSasl ? ({ mechanism: "plain", username: "app", password: "app" } as const) : undefined;
    const kafka = kafkaClient(listener(mode), { sasl });
    const [admin, consumer] = [
      kafka.admin(),
      kafka.consumer({ groupId: `${world.prefix}shop.${mode}`, maxWaitTimeInMs: 50 }),
    ];
    const producer = kafka.producer({ createPartitioner: kafkajs.Partitioners.DefaultPartitioner });
    onTestFinished(() => Promise.all([admin, producer, consumer].map((it) => it.disconnect())).then());
    await Promise.all([admin, producer, consumer].map((it) => it.connect()));
    expect(await admin.listTopics()).toContain(orders);
    await producer.send({ topic: topicFor("kafkajs"), messages: [{ value: "hello" }] });
    await consumer.subscribe({ topic: topicFor("kafkajs"), fromBeginning: true });
    const received = Promise.withResolvers();
    await consumer.run({ eachMessage: async ({ message }) => received.resolve(String(message.value)) });
    expect(await received.promise).toBe("hello");
  });

  test("Kafka's own tools list, produce and consume", async () => {
    const config = join(world.folder, `${mode}.properties`);
    const login =
      'org.apache.kafka.common.security.plain.PlainLoginModule required username="app" password="app";';
    writeFileSync(
      config,
      isSasl ? `security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\nsasl.jaas.config=${login}\n` : "",
    );
    const java = (name, args, input?) => clients().tool(name, ["--command-config", config, ...args], input);
    const topic = ["--topic", topicFor("java")];
    const [listed, , consumed] = await Promise.all([
      java("TopicCommand", ["--list"]),
      java("ConsoleProducer", topic, "hello\n"),
      java("consumer.ConsoleConsumer", [
        ...topic,
        "--from-beginning",
        "--max-messages",
        "1",
        "--group",
        `${world.prefix}shop.java-${mode}`,
      ]),
    ]);
    expect(listed).toContain(orders);
    expect(consumed).toContain("hello\n");
  });
});

test("Kafka's ACLs decide what a client sees, and its login is the broker's to judge", async () => {
  const kcat = (args) => attempt(tool("kcat"), ["-b", listener("sasl"), "-L", "-J", ...args]);
  const topicsOf = async (args) => JSON.parse((await kcat([...kcatLogin("app"), ...args])).stdout).topics;
  expect((await topicsOf([])).map(({ topic }) => topic).sort()).toEqual(
    shopTopics.map((it) => world.topic("shop", it)).sort(),
  );
  expect((await topicsOf(["-t", hidden]))[0].error).toContain("authorization failed");
  expect((await kcat([...kcatLogin("nobody"), "-m", "1"])).stderr).toContain("Invalid username or password");
  await expect(ask(listener("sasl"), protocol.metadataV12.api, null)).rejects.toThrow("closed");
});

test("with TLS on both sides it serves clients, and does not lend them the gateway's certificate", async () => {
  const secure = await world.launch("gateway", "tls", {
    ...{ "kafka-bootstrap": world.ownKafka.bootstrap("TLS"), "kafka-ca-file": certificate.cert },
    ...{ "kafka-cert-file": certificate.cert, "kafka-key-file": certificate.key },
    ...{ "metadata-cert-file": certificate.cert, "metadata-key-file": certificate.key },
  });
  onTestFinished(() => secure.stop());
  await secure.untilReady();
  const [cert, key] = [readFileSync(certificate.cert), readFileSync(certificate.key)];
  const listedAt = async (address, tls) =>
    namesIn(await ask({ address, tls }, protocol.metadataV12.api, null));
  // Here the anonymous user sees every topic, and the certificate's principal none.
  expect(await listedAt(world.ownKafka.bootstrap("TLS"), { ca: cert, cert, key })).toEqual([]);
  expect(await listedAt(secure.metadataAddress, { ca: cert })).toEqual(await world.kube.catalogNames());
});

test("pipelined requests are answered in order, and a Produce with acks=0 is not waited for", async () => {
  const frame = (apiKey, version, id, ...body) => {
    const bytes = Buffer.of(0, apiKey, 0, version, 0, 0, 0, id, 255, 255, ...body);
    return Buffer.concat([Buffer.of(0, 0, 0, bytes.length), bytes]);
  };
  const socket = await dial(listener("plain"));
  onTestFinished(() => void socket.destroy());
  const produceNothing = frame(0, 3, 2, 255, 255, 0, 0, 0, 0, 0, 9, 0, 0, 0, 0);
  socket.write(Buffer.concat([frame(3, 1, 1, 0, 0, 0, 0), produceNothing, frame(16, 0, 3), frame(18, 0, 4)]));
  let bytes = Buffer.alloc(0);
  socket.on("data", (chunk) => (bytes = Buffer.concat([bytes, chunk])));
  const ids = (at = 0) =>
    at + 8 > bytes.length ? [] : [bytes.readInt32BE(at + 4), ...ids(at + 4 + bytes.readInt32BE(at))];
  await expect.poll(() => ids()).toEqual([1, 3, 4]);
});

test("a malformed or oversized frame closes only its own connection", async () => {
  const bystander = await dial(listener("plain"));
  const apiVersions = Buffer.of(0, 0, 0, 10, 0, 18, 0, 0, 0, 0, 0, 1, 255, 255);
  const metadata = (version, ...body) =>
    Buffer.of(0, 0, 0, 10 + body.length, 0, 3, 0, version, 0, 0, 0, 1, 255, 255, ...body);
  bystander.write(apiVersions);
  await once(bystander, "data");
  for (const bytes of [
    Buffer.of(0, 16, 0, 1),
    Buffer.of(255, 255, 255, 255),
    Buffer.from("GET / HTTP/1.1\r\n\r\n"),
    Buffer.of(0, 0, 0, 2, 0, 3),
    metadata(1, 127, 255, 255, 255),
    metadata(1, 0, 0, 0, 1, 0, 9, 97),
    metadata(13, 0, 0, 0, 0, 0),
    Buffer.of(0, 0, 0, 10, 127, 127, 0, 0, 0, 0, 0, 1, 255, 255),
  ]) {
    const socket = await dial(listener("plain"));
    socket.write(bytes);
    expect(await untilClosed(socket)).toBe("");
  }
  bystander.write(apiVersions);
  expect((await once(bystander, "data"))[0].readInt32BE(4)).toBe(1);
  bystander.destroy();
  const closedFor = (reason) =>
    world.processes.get("plain").metric("millrace_gateway_refused_connections_total", reason);
  expect([await closedFor("too_large"), await closedFor("malformed")]).toEqual([3, 3]);
});

test("with a broker stopped, it and the route show the true leaders and ISRs, and events still go in", async () => {
  const admin = new GatewayClient(world.processes.get("sasl").httpAddress, world.kubernetes.token());
  const events = Array.from({ length: 30 }, (_, id) => cloudEvent(String(id), { subject: `s${id}` }));
  expect([
    (await admin.create("default")).body.ready,
    (await admin.ingest("default", events)).status,
  ]).toEqual([true, 204]);
  await world.ownKafka.brokers[2].stop();

  const layoutAt = async (address) =>
    (await ask(address, protocol.metadataV12.api, [orders], false)).topics[0].partitions.map((it) => ({
      ...{ partition: it.partitionIndex, leader: it.leaderId, replicas: it.replicaNodes, isr: it.isrNodes },
    }));
  await expect
    .poll(async () => (await layoutAt(world.kafka.bootstrap)).map(({ isr }) => isr.toSorted()))
    .toEqual(Array(3).fill([0, 1]));
  const truth = await layoutAt(world.kafka.bootstrap);
  // Each connection starts with the next broker, so one of three meets the stopped one.
  await expect
    .poll(() => Promise.all([1, 2, 3].map(() => layoutAt(listener("plain")))))
    .toEqual([truth, truth, truth]);
  await expect
    .poll(async () => (await admin.get(`/api/metadata?topic=${orders}`)).body.topics[0].partitions)
    .toEqual(truth);
  await expect.poll(async () => (await admin.ingest("default", events)).status).toBe(204);
});

test("asking for a missing topic has created nothing, even one that the catalog still lists", async () => {
  await world.processes.get("operator").stop();
  const clients = new KafkaClients(world.kafka.bootstrap.split(",")[0], "");
  await clients.deleteTopic(hidden);
  for (const { api } of [protocol.metadataV0, protocol.metadataV12])
    await expect
      .poll(async () => (await ask(listener("plain"), api, [hidden], true)).topics[0].errorCode)
      .toBe(3);
  // The controller takes requests in order, so a topic that those had asked for would be there before this one.
  await clients.createTopic("afterwards", { replicationFactor: 1 });
  expect((await clients.topics()).filter((it) => [hidden, broken, "missing"].includes(it))).toEqual([]);
});

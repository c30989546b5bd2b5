/** The gateway under bad input, slow clients and outages. */
import { once } from "node:events";
import { copyFileSync, readFileSync } from "node:fs";
import { get } from "node:https";
import { gzipSync } from "node:zlib";
import { apiVersionsV1 } from "@platformatic/kafka";
import kafkajs from "kafkajs";
import { beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { addresses } from "../../operator/cli/flag-values.ts";
import { Cluster, type TopicMetadata } from "../../operator/kafka/cluster.ts";
import { Leaders } from "../../operator/kafka/leaders.ts";
import { Connections } from "../../operator/kafka/network/connections.ts";
import { Appender } from "../../operator/kafka/producer/appender.ts";
import { jsonRecord } from "../../operator/runtime/record.ts";
import { HOST } from "../stack/ports.ts";
import { aclsOf } from "../stack/rights.ts";
import { selfSigned } from "../support/certificates.ts";
import { cloudEvent, dial, GatewayClient, tokenWith, untilClosed } from "../support/gateway-client.ts";
import { Proxy } from "../support/proxy.ts";
import { useWorld } from "../support/use-world.ts";

const { AclResourceTypes: On, AclOperationTypes: Op } = kafkajs;
const MIB = 1024 * 1024;
const world = useWorld(["operator", "gateway"]);
const gateway = () => world.processes.get("gateway");
const buffered = () => gateway().metric("millrace_gateway_buffered_bytes");
const stored = (name) => world.kafka.values(world.topic(name, "events"));
let admin: GatewayClient;

async function another(name, flags) {
  const running = await (await world.launch("gateway", name, flags)).untilReady();
  onTestFinished(() => running.stop("SIGKILL"));
  return { running, client: new GatewayClient(running.httpAddress, admin.token) };
}

beforeAll(async () => {
  admin = new GatewayClient(gateway().httpAddress, world.kubernetes.token());
  await admin.create("limits");
});

test("a body may have 8 MiB, as sent and after decompression, and no more", async () => {
  const padded = (bytes) => JSON.stringify(cloudEvent("padded")).padEnd(bytes);
  const gzip = { "content-encoding": "gzip" };
  const statusOf = async (body, headers?) => (await admin.ingest("limits", body, headers)).status;
  expect([await statusOf(padded(8 * MIB)), await statusOf(gzipSync(padded(8 * MIB)), gzip)]).toEqual([
    204, 204,
  ]);
  expect([await statusOf(padded(8 * MIB + 1)), await statusOf(gzipSync(padded(8 * MIB + 1)), gzip)]).toEqual([
    413, 413,
  ]);
  const bomb = Buffer.concat(Array(1000).fill(gzipSync(Buffer.alloc(4 * MIB))));
  expect(await statusOf(bomb, gzip)).toBe(413);
  expect(await statusOf(gzipSync(padded(0)).subarray(0, -4), gzip)).toBe(400);
  expect(await statusOf(padded(0), { "content-encoding": "br" })).toBe(415);

  // Neither waits for the rest of the body.
  for (const start of [
    admin.head("limits", `Content-Length: ${9 * MIB}`),
    `${admin.head("limits", "Transfer-Encoding: chunked")}${(9 * MIB).toString(16)}\r\n${padded(8 * MIB + 1)}`,
  ]) {
    const socket = await dial(admin.address);
    socket.write(start);
    expect(String(await once(socket, "data"))).toMatch(/^HTTP\/1.1 413/);
    socket.destroy();
  }
  expect([(await stored("limits")).length, await buffered()]).toEqual([2, 0]);
});

test("a full buffer gives 503, and abandoned uploads give their room back", async () => {
  const uploads = await Promise.all(Array.from({ length: 4 }, () => dial(admin.address)));
  for (const socket of uploads)
    socket.write(admin.head("limits", `Content-Length: ${8 * MIB}`) + " ".repeat(8 * MIB - 10_000));
  await expect.poll(buffered).toBeGreaterThanOrEqual(32 * MIB - 40_000);
  const event = cloudEvent("1", { data: "x".repeat(50_000) });
  expect(await admin.ingest("limits", event)).toMatchObject({ status: 503, headers: { "retry-after": "1" } });
  for (const socket of uploads) socket.destroy();
  await expect.poll(buffered).toBe(0);
  expect((await admin.ingest("limits", event)).status).toBe(204);
});

test("slow clients are timed out, and connections past the limit are refused", async () => {
  const { running, client } = await another("tight", { "client-timeout": "1s", "max-connections": "3" });
  const slow: [string, string | Buffer][] = [
    [client.address, ""],
    [client.address, "POST /api/ingest HTTP/1.1\r\nHo"],
    [client.address, `${client.head("limits", "Content-Length: 100")}{`],
    [running.metadataAddress, ""],
    [running.metadataAddress, Buffer.of(0, 0, 0, 100, 0)],
  ];
  const answers = slow.map(async ([address, start]) => {
    const socket = await dial(address);
    socket.write(start);
    return /^HTTP\/1.1 (\d+).*problem\+json/s.exec(await untilClosed(socket))?.[1];
  });
  expect(await Promise.all(answers)).toEqual(["408", "408", "408", undefined, undefined]);
  // Node tells the gateway of a close after the turn's reads, so a scrape can get in between.
  await expect.poll(() => running.metric("millrace_gateway_buffered_bytes")).toBe(0);

  // A connection that has made a request may stay, idle.
  const apiVersions = Buffer.of(0, 0, 0, 10, 0, 18, 0, 0, 0, 0, 0, 1, 255, 255);
  const listeners = [
    [
      client.address,
      "GET /openapi.json HTTP/1.1\r\nHost: gateway\r\n\r\n",
      /^HTTP\/1.1 503.*its 3 connections/s,
    ],
    [running.metadataAddress, apiVersions, /^$/],
  ] as const;
  for (const [address, request, refusal] of listeners) {
    const ask = async () => {
      const socket = await dial(address);
      socket.write(request);
      return socket;
    };
    const held = [];
    while (held.length < 3) await once(held[held.push(await ask()) - 1], "data");
    expect(await untilClosed(await ask())).toMatch(refusal);
    for (const socket of held) socket.destroy();
  }
  await expect.poll(async () => (await client.ingest("limits", cloudEvent("1"))).status).toBe(204);
});

test("what is not HTTP gets a problem, and closes only its own connection", async () => {
  for (const [request, status] of [
    ["\x16\x03\x01 nonsense", 400],
    [admin.head("limits", `X: ${"x".repeat(20_000)}`), 431],
  ]) {
    const socket = await dial(admin.address);
    socket.write(request);
    expect(await untilClosed(socket)).toMatch(new RegExp(`^HTTP/1.1 ${status}.*problem\\+json`, "s"));
  }
  expect((await admin.ingest("limits", [])).status).toBe(204);
});

test("TLS serves the routes, a renewed certificate needs no restart, and tokens can be held to an audience", async () => {
  const [mounted, renewed] = await Promise.all([
    selfSigned(world.folder, "first"),
    selfSigned(world.folder, "renewed"),
  ]);
  const flags = {
    "http-cert-file": mounted.cert,
    "http-key-file": mounted.key,
    "token-audience": "millrace",
  };
  const { running } = await another("secure", flags);
  const rights = { millrace: [{ verbs: ["list"], resources: ["kafkanamespaces"] }] };
  const [forUs, forKubernetes] = [
    await tokenWith(world.kube, "us", rights, ["millrace"]),
    await tokenWith(world.kube, "them", rights),
  ];
  const statusOf = async (token, trusted) => {
    const options = {
      ca: readFileSync(trusted.cert),
      headers: { authorization: `Bearer ${token}` },
      agent: false,
    };
    const [response] = await once(get(`https://${running.httpAddress}/api/namespaces`, options), "response");
    return response.resume().statusCode;
  };
  expect([
    await statusOf(forUs, mounted),
    await statusOf(forKubernetes, mounted),
    await statusOf(admin.token, mounted),
  ]).toEqual([200, 401, 401]);
  await expect(statusOf(forUs, renewed)).rejects.toThrow("certificate");
  copyFileSync(renewed.cert, mounted.cert);
  copyFileSync(renewed.key, mounted.key);
  await expect.poll(() => statusOf(forUs, renewed)).toBe(200);
});

test("while the API server is down, known callers go on and others get 503; a stop finishes what is under way", async () => {
  const proxy = await new Proxy().start(world.kubernetes.port);
  onTestFinished(() => proxy.stop());
  const { running, client } = await another("cut-off", {
    kubeconfig: world.kubernetes.kubeconfigVia("gateway", proxy.port),
  });
  expect([
    (await client.create("outage")).status,
    (await client.ingest("outage", cloudEvent("1"))).status,
  ]).toEqual([201, 204]);
  proxy.refusing = true;
  proxy.reset();
  expect([
    (await client.create("outage")).status,
    (await client.ingest("outage", cloudEvent("2"))).status,
  ]).toEqual([200, 204]);
  const stranger = new GatewayClient(client.address, world.kubernetes.token("worker"));
  for (const answer of [await stranger.ingest("outage", cloudEvent("x")), await client.create("new")])
    expect(answer).toMatchObject({ status: 503, headers: { "retry-after": "1" } });

  const [socket, body] = [await dial(client.address), JSON.stringify(cloudEvent("3"))];
  socket.write(client.head("outage", `Content-Length: ${body.length}`) + body[0]);
  await expect.poll(() => running.metric("millrace_gateway_buffered_bytes")).toBeGreaterThan(0);
  running.signal("SIGTERM");
  await expect.poll(() => running.log).toContain("Stopping");
  socket.write(body.slice(1));
  expect(await untilClosed(socket)).toMatch(/^HTTP\/1.1 204/);
  expect([await running.exited, (await stored("outage")).length]).toEqual([0, 3]);
  expect(running.log).toContain("Stopped");
});

test("a login of its own needs Write and DescribeConfigs on events, and Describe on what it shows", async () => {
  const { client } = await another("least", world.login("gateway"));
  await admin.create("least");
  const [events, detected] = ["events", "detected_events"].map((it) => world.topic("least", it));
  const ingested = async () => (await client.ingest("least", cloudEvent("1"))).body;
  const described = async () => (await client.get(`/api/metadata?topic=${detected}`)).body.topics[0];
  await expect
    .poll(ingested)
    .toMatchObject({ status: 503, detail: expect.stringContaining("TOPIC_AUTHORIZATION_FAILED") });
  await expect.poll(described).toEqual({ name: detected, error: "TOPIC_AUTHORIZATION_FAILED" });
  const acl = aclsOf("gateway", [
    [On.TOPIC, events, Op.WRITE, Op.DESCRIBE_CONFIGS],
    [On.TOPIC, detected, Op.DESCRIBE],
  ]);
  await world.kafka.admin((kafka) => kafka.createAcls({ acl }));
  await expect.poll(ingested).toBe("");
  await expect.poll(described).toMatchObject({ name: detected, materialized: true });
});

test("a second gateway on a taken address says so, and ends", async () => {
  const second = await world.launch("gateway", "second", { "http-address": admin.address });
  expect([await second.exited, second.log]).toEqual([
    1,
    expect.stringContaining(`cannot have ${admin.address}`),
  ]);
});

test.each([
  ["takes topic ids", Infinity],
  ["is too old for topic ids", 12],
])("with a broker that %s, nothing is appended to a topic that has taken the name", async (_, newest) => {
  const cluster = new Cluster({ bootstrap: addresses(world.kafka.bootstrap), clientId: "test" });
  onTestFinished(() => cluster.connections.close());
  const [call, versions] = [cluster.connections.call.bind(cluster.connections), new Set()];
  cluster.connections.call = async (broker, lane, api, ...args) => {
    if (api.key === 0) versions.add(api.version);
    const reply = await call(broker, lane, api, ...args);
    for (const offered of reply.apiKeys ?? []) offered.maxVersion = Math.min(offered.maxVersion, newest);
    return reply;
  };
  const kafkaName = world.topic("usurped", String(newest));
  await world.kafka.createTopic(kafkaName);
  const [{ id }] = (await cluster.describe([kafkaName])) as TopicMetadata[];
  const appender = new Appender(new Leaders(cluster));
  const append = () => appender.append({ kafkaName, id }, [jsonRecord("k", {}, Date.now())], () => 0, MIB);
  await append();
  expect([await world.kafka.values(kafkaName), [...versions]]).toEqual([["{}"], [newest > 12 ? 13 : 9]]);

  await world.kafka.deleteTopic(kafkaName);
  await expect.poll(() => world.kafka.topics()).not.toContain(kafkaName);
  await world.kafka.createTopic(kafkaName);
  await expect(append()).rejects.toThrow("has taken the name");
  expect(await world.kafka.values(kafkaName)).toEqual([]);
});

test("a broker that closes a long-unused connection has not gone away, unless it closes them all", async () => {
  const proxy = await new Proxy().start(addresses(world.kafka.bootstrap)[0].port);
  const connections = new Connections({ bootstrap: [], clientId: "test" });
  vi.useFakeTimers({ toFake: ["performance"] });
  onTestFinished(() => (vi.useRealTimers(), connections.close(), proxy.stop()));
  const use = (lane) => connections.call({ host: HOST, port: proxy.port }, lane, apiVersionsV1.api, "", "");
  for (const lane of ["admin", "quick", "fetch"]) await use(lane);
  vi.advanceTimersByTime(10 * 60_000);
  await use("quick");
  await proxy.closeOldest();
  await use("quick");
  expect(connections.lastBrokenAt).toBe(-Infinity);
  await proxy.closeOldest();
  await expect.poll(() => connections.lastBrokenAt).toBeGreaterThan(0);

  connections.lastBrokenAt = -Infinity;
  await use("admin");
  vi.advanceTimersByTime(10 * 60_000);
  proxy.reset();
  await expect.poll(() => connections.lastBrokenAt).toBeGreaterThan(0);
});

test("an events topic that is made again by hand gets nothing, even before the operator notices", async () => {
  const topic = world.topic("remade", "events");
  await admin.create("remade");
  expect((await admin.ingest("remade", cloudEvent("1"))).status).toBe(204);
  await world.processes.get("operator").stop();
  await world.kafka.deleteTopic(topic);
  await expect.poll(() => world.kafka.topics()).not.toContain(topic);
  await world.kafka.createTopic(topic, { numPartitions: 3 });
  expect((await admin.ingest("remade", cloudEvent("2"))).status).toBe(503);
  expect(await stored("remade")).toEqual([]);
  expect((await admin.get(`/api/metadata?topic=${topic}`)).body.topics).toEqual([
    { name: topic, error: "INVALID_TOPIC_EXCEPTION", reason: "TopicRecreated" },
  ]);
  expect((await admin.ingest("limits", cloudEvent("3"))).status).toBe(204);
});

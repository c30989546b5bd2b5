/** What Millrace asks of a schema registry, and what it does when that fails. */
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { selfSigned } from "../support/certificates.ts";
import { avroRecord, framed, RegistryProxy, useRegistry } from "../support/registry.ts";
import { condition, edited } from "../support/resources.ts";
import { shopIn } from "../support/shop.ts";
import { useWorld } from "../support/use-world.ts";

const registry = useRegistry();
const world = useWorld([], { flags: { "resync-interval": "1s" } });
const proxy = new RegistryProxy();
const passwordFile = () => join(world.folder, "registry.password");

const answer = (response, status, body = {}, headers = {}) =>
  response.writeHead(status, headers).end(JSON.stringify(body));
const demanding = (password) => (request, response) =>
  request.headers.authorization !== `Basic ${btoa(`millrace:${password}`)}` && answer(response, 401);
const recordOf = (...names) =>
  JSON.stringify(avroRecord("Row", Object.fromEntries(names.map((it) => [it, "int"]))));

beforeAll(async () => {
  const [server, client] = await Promise.all(["server", "client"].map((it) => selfSigned(world.folder, it)));
  const [cert, key, ca] = [server.cert, server.key, client.cert].map((it) => readFileSync(it));
  await proxy.start(registry.url, { cert, key, ca, requestCert: true });
  writeFileSync(passwordFile(), "first\r\n");
  const flags = {
    url: proxy.url,
    "ca-file": server.cert,
    "cert-file": client.cert,
    "key-file": client.key,
    username: "millrace",
    "password-file": passwordFile(),
  };
  const named = Object.entries(flags).map(([name, value]) => [`schema-registry-${name}`, value]);
  await (await world.launch("all", "all", Object.fromEntries(named))).untilReady();
});
afterEach(() => void (proxy.fault = undefined));
afterAll(() => proxy.stop());

let count = 0;

/** A pipeline over Avro, and a way to send it a record in a schema that it has not seen. */
async function reader() {
  const shop = await shopIn(world, `reader${count++}`, { name: "t", format: "Avro" });
  const view = shop.view("out", "SELECT n FROM t");
  await world.kube.applyReady(view);
  const register = () =>
    registry.register(`${shop.topic("t")}-value`, { ...avroRecord("Row", { n: "int" }), doc: `${count++}` });
  return {
    ...shop,
    view,
    register,
    sendNew: async (n) => shop.send("t", [null, framed(await register(), 2 * n)]),
  };
}

test.for([
  ["drops connections", (request) => request.socket.destroy(), "No answer"],
  ["never answers", () => true, "No answer"],
  ["answers 401", demanding("other"), "401; check Millrace's login"],
  ["answers 429", (_, response) => answer(response, 429, {}, { "retry-after": "1" }), "429"],
  ["answers 500", (_, response) => answer(response, 500), "500"],
  [
    "is not at that path",
    (_, response) => answer(response, 404, { error_code: 404 }),
    "404; check --schema-registry-url",
  ],
] as const)("while the registry %s, only the pipeline that needs it waits", async ([, fault, words]) => {
  const [needy, served] = [await reader(), await reader()];
  const known = await served.register();
  await served.send("t", [null, framed(known, 2)]);
  await world.kafka.atLeast(served.topic("out"), 1);

  proxy.fault = fault;
  await needy.sendNew(1);
  expect(condition(await world.kube.until(needy.view, "RegistryUnavailable")).message).toContain(words);
  await served.send("t", [null, framed(known, 4)]);
  expect(await served.rows("out")).toEqual([{ n: 1 }, { n: 2 }]);

  proxy.fault = undefined;
  await world.kube.until(needy.view);
  expect([await needy.rows("out"), await needy.letters()]).toEqual([[{ n: 1 }], []]);
});

test("a new password needs no restart", async () => {
  const shop = await reader();
  proxy.fault = demanding("first");
  await shop.sendNew(1);
  await world.kafka.atLeast(shop.topic("out"), 1);
  writeFileSync(passwordFile(), "second");
  proxy.fault = demanding("second");
  await shop.sendNew(2);
  expect(await shop.rows("out")).toEqual([{ n: 1 }, { n: 2 }]);
});

test("made-up ids cost few requests, and a schema that comes among them is found", async () => {
  const shop = await reader();
  const asked = () => proxy.requests.filter((it) => it.includes("/schemas/ids/1")).length;
  const before = asked();
  for (const round of [1, 2]) {
    await shop.send(
      "t",
      ...Array.from({ length: 5000 }, (_, at) => [null, framed(10_000_000 + 5000 * round + at, 2)]),
    );
    await shop.sendNew(round);
    await world.kafka.atLeast(shop.topic("out"), round);
  }
  expect([await shop.rows("out"), (await shop.letters()).length]).toEqual([[{ n: 1 }, { n: 2 }], 10_000]);
  expect(asked() - before).toBeLessThan(20);
});

test("an id that was unknown is known as soon as it is registered", async () => {
  const shop = await reader();
  const next = (await shop.register()) + 1;
  await shop.send("t", [null, framed(next, 2)]);
  await world.kafka.atLeast(shop.topic("dead_letters"), 1);
  expect(await shop.register()).toBe(next);
  await shop.send("t", [null, framed(next, 4)]);
  expect(await shop.rows("out")).toEqual([{ n: 2 }]);
});

test("a GUID in a header names the schema, and does not go on beside JSON", async () => {
  const shop = await reader();
  const [id, guid] = [await shop.register(), "00112233-4455-6677-8899-aabbccddeeff"];
  // This registry knows no GUIDs, so the proxy gives the one answer that Confluent's would.
  proxy.fault = ({ url }, response) =>
    url.endsWith(`/schemas/guids/${guid}/ids`) && answer(response, 200, [{ context: ".", id }]);
  const headers = (hex) => ({ headers: { __value_schema_id: Buffer.from(`01${hex}`, "hex"), trace: "7" } });
  await shop.send(
    "t",
    [null, Buffer.of(6), headers("00".repeat(16))],
    [null, Buffer.of(6), headers(guid.replaceAll("-", ""))],
  );
  expect(await world.kafka.received(shop.topic("out"), 1)).toMatchObject([
    { value: '{"n":3}', headers: [["trace", "7"]] },
  ]);
  expect(await shop.letters()).toEqual([
    expect.stringContaining("GUID 00000000-0000-0000-0000-000000000000, is not in"),
  ]);
});

test("a declared schema is registered once, and again if the registry loses it", async () => {
  const topic = { name: "t", format: "Avro", schema: recordOf("a"), keyFormat: "Avro", keySchema: '"long"' };
  const shop = await shopIn(world, "declared", topic);
  const subject = `subjects/${shop.topic("t")}-value`;
  const [{ schemaId }] = (await world.kube.get(shop.manifest(topic))).status.topics;
  expect(await registry.call("GET", `${subject}/versions/latest`)).toMatchObject({ id: schemaId });
  await world.resyncs(3);
  const writes = () => proxy.requests.filter((it) => !it.startsWith("GET") && it.includes(shop.topic("t")));
  expect(writes()).toHaveLength(2);

  proxy.fault = (_, response) => answer(response, 500);
  await world.resyncs(2);
  expect(condition(await world.kube.get(shop.manifest(topic))).reason).toBe("Ready");
  proxy.fault = undefined;
  await registry.call("DELETE", subject);
  await expect.poll(() => registry.call("GET", `${subject}/versions`)).toHaveLength(1);

  const foreign = shop.manifest(topic, {
    name: "x",
    external: "theirs",
    partitions: undefined,
    format: "Avro",
    schema: recordOf("a"),
  });
  expect(await world.kube.applyUntil(foreign, "InvalidConfig")).toContain("remove schema");
  expect(await registry.call("GET", "subjects")).not.toContain("theirs-value");
});

test("a schema that the registry refuses leaves the old one running, and only Millrace's own subjects are deleted", async () => {
  const shop = await shopIn(world, "strict", { name: "t" });
  const viewOf = (name, ...fields) =>
    shop.view(name, `SELECT ${fields} FROM t`, {
      deletionPolicy: "Delete",
      topic: { format: "Avro", schema: recordOf(...fields) },
    });
  const [ours, theirs] = ["ours", "theirs"].map((it) => `${shop.topic(it)}-value`);
  await registry.register(theirs, recordOf("a"));
  await world.kube.applyReady(viewOf("ours", "a"), viewOf("theirs", "a"));
  await registry.call("PUT", `config/${ours}`, { compatibility: "BACKWARD" });
  const { schemaId } = (await world.kube.get(viewOf("ours", "a"))).status.topic;

  expect(await world.kube.applyUntil(viewOf("ours", "a", "b"), "IncompatibleSchema")).toMatch(
    /It says: .*ncompatible/,
  );
  await shop.send("t", [null, { a: 1, b: 2 }]);
  await world.drain(shop.topic("ours"));
  await registry.call("PUT", `config/${ours}`, { compatibility: "NONE" });
  const { status } = await world.kube.until(edited(viewOf("ours", "a", "b"), {}));
  await shop.send("t", [null, { a: 3, b: 4 }]);
  await world.drain(shop.topic("ours"));
  expect(await world.kafka.bytes(shop.topic("ours"))).toEqual([
    framed(schemaId, 2),
    framed(status.topic.schemaId, 6, 8),
  ]);

  await world.kube.delete(viewOf("ours", "a"), viewOf("theirs", "a"));
  const subjects = await registry.call("GET", "subjects");
  expect([ours, theirs].map((it) => subjects.includes(it))).toEqual([false, true]);
});

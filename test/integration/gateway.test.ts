/** The gateway's routes: tenants, events, and who may use them. */
import { gzipSync } from "node:zlib";
import { CloudEvent, HTTP, Kafka } from "cloudevents";
import { beforeAll, expect, test } from "vitest";
import { z } from "zod";
import { cloudEvent, GatewayClient, tokenWith } from "../support/gateway-client.ts";
import { headersOf } from "../support/kafka-clients.ts";
import { materializedTopic, namespace, subscription } from "../support/resources.ts";
import { useWorld } from "../support/use-world.ts";

const world = useWorld(["operator", "worker", "gateway"]);
const clientWith = (token?: string) => new GatewayClient(world.processes.get("gateway").httpAddress, token);
const rule = (verb, resource, ...names) => ({ verbs: [verb], resources: [resource], resourceNames: names });
const stored = (name) => world.kafka.values(world.topic(name, "events"));
const untilListed = (name) =>
  expect
    .poll(async () => (await admin.get(`/api/metadata?topic=${name}`)).body.topics[0].error)
    .toBeUndefined();

let admin: GatewayClient;
let neverReady: Promise<unknown>;

beforeAll(async () => {
  admin = clientWith(world.kubernetes.token());
  // It takes 30 s, so it runs beside the other tests, and the last one looks at it.
  await world.kafka.createTopic(world.topic("blocked", "events"));
  neverReady = admin.create("blocked");
});

test("a tenant takes events as soon as it is created, and creating it again changes nothing", async () => {
  expect(await admin.create("asd")).toMatchObject({ status: 201, body: { namespace: "asd", ready: true } });
  const before = Date.now();
  expect((await admin.ingest("asd", cloudEvent("1"))).status).toBe(204);
  const [record, ...others] = await world.kafka.consume(world.topic("asd", "events"));
  expect([record.key, JSON.parse(record.value), others]).toEqual(["customer-1", cloudEvent("1"), []]);
  expect(record.time).toBeGreaterThanOrEqual(before);
  expect((await admin.create("asd")).status).toBe(200);
  // The operator makes `default` in its own time, and the gateway hears of it later still.
  await expect
    .poll(async () => (await admin.get("/api/namespaces")).body.namespaces)
    .toEqual(
      expect.arrayContaining([
        { name: "asd", prefix: `${world.prefix}asd_` },
        { name: "default", prefix: world.prefix },
      ]),
    );
});

test("a bad name is refused, and creates nothing", async () => {
  const before = await world.kubernetes.kubectl(["get", "kns", "-o", "name"]);
  for (const name of ["", "Upper", "a_b", "../x", "a\nb", "-a", "a".repeat(64), "detected", 7, undefined]) {
    expect(await admin.create(name), String(name)).toMatchObject({
      status: 400,
      headers: { "content-type": "application/problem+json" },
      body: { status: 400, field: "namespace" },
    });
  }
  for (const body of ["{", "[]", { namespace: "x", prefix: "y" }])
    expect((await admin.call("POST", "/api/namespaces", body)).status).toBe(400);
  expect(await world.kubernetes.kubectl(["get", "kns", "-o", "name"])).toBe(before);
});

test("the parameter or the header picks the Namespace, and otherwise it is the default one", async () => {
  await Promise.all([admin.create("picked"), admin.create("default")]);
  const post = async (query, headers, id) =>
    (await admin.call("POST", `/api/ingest${query}`, cloudEvent(id), headers)).status;
  expect(await post("", { "OM-Namespace": "picked" }, "header")).toBe(204);
  expect(await post("", {}, "neither")).toBe(204);
  expect(await post("?namespace=missing", {}, "x")).toBe(404);
  for (const query of [
    "?namespace=",
    "?namespace=A/b",
    "?namspace=picked",
    "?namespace=asd&namespace=picked",
  ])
    expect(await post(query, {}, "x"), query).toBe(400);
  expect(await post("?namespace=asd", { "OM-Namespace": "picked" }, "x")).toBe(400);
  expect(await stored("picked")).toEqual([JSON.stringify(cloudEvent("header"))]);
  expect(await world.kafka.values(`${world.prefix}events`)).toEqual([JSON.stringify(cloudEvent("neither"))]);
  expect(await world.kafka.topics()).not.toContain(world.topic("missing", "events"));
});

test("what the cloudevents package sends by HTTP, it reads back from Kafka", async () => {
  await admin.create("sdk");
  const event = (id, more = {}) =>
    new CloudEvent({
      ...cloudEvent(id),
      datacontenttype: "application/json",
      region: "eu",
      data: { n: 1 },
      ...more,
    });
  const bytes = { datacontenttype: "application/octet-stream", data: Uint8Array.of(0, 255) };
  const events = [
    event("structured"),
    event("binary"),
    event("batch-1"),
    event("batch-2"),
    event("bytes", bytes),
  ];
  const batch = {
    headers: { "content-type": "application/cloudevents-batch+json" },
    body: events.slice(2, 4),
  };
  for (const { headers, body } of [
    HTTP.structured(events[0]),
    HTTP.binary(events[1]),
    batch,
    HTTP.binary(events[4]),
  ])
    expect((await admin.ingest("sdk", body, headers)).status).toBe(204);

  const records = await world.kafka.consume(world.topic("sdk", "events"));
  const read = records.map(
    (it) => Kafka.toEvent({ ...it, body: it.value, headers: headersOf(it) }) as CloudEvent,
  );
  expect(read.map((it) => it.validate())).toEqual(events.map(() => true));
  const essence = ({ id, source, type, subject, region, time, data, data_base64 }: CloudEvent) => [
    ...[id, source, type, subject, region, Date.parse(time), data_base64 ?? data],
  ];
  expect(read.map(essence)).toEqual(events.map(essence));
});

test("gzip, a charset and a byte-order mark store the same bytes, and numbers keep their digits", async () => {
  await admin.create("forms");
  const text = JSON.stringify(cloudEvent("é", { data: 0 })).replace(
    ":0}",
    ':{"n":228930314431312345,"p":10.0}}',
  );
  const forms: [unknown, object][] = [
    [text, { "content-encoding": "" }],
    [gzipSync(`\ufeff[${text}]`), { "content-encoding": "gzip" }],
    [Buffer.from(text, "latin1"), { "content-type": "application/cloudevents+json; charset=ISO-8859-1" }],
  ];
  for (const [body, headers] of forms) expect((await admin.ingest("forms", body, headers)).status).toBe(204);
  expect(await stored("forms")).toEqual([text, text, text]);
});

test("one faulty or oversized event refuses its request, and nothing of it is written", async () => {
  await world.kube.applyReady(
    namespace("strict", { topics: [{ name: "events", config: { "max.message.bytes": 2000 } }] }),
  );
  await admin.create("strict");
  const withBad = (bad) => admin.ingest("strict", [cloudEvent("fine"), cloudEvent("bad", bad)]);
  expect((await withBad({ time: "noon" })).body).toMatchObject({ status: 400, event: 1, field: "time" });
  expect((await withBad({ data: "x".repeat(2000) })).body).toMatchObject({ status: 413, event: 1 });
  expect(await stored("strict")).toEqual([]);
  // Together they are far over the topic's limit, so they must go in several batches, in order.
  const many = Array.from({ length: 50 }, (_, id) => cloudEvent(String(id), { data: "x".repeat(1500) }));
  expect((await admin.ingest("strict", many)).status).toBe(204);
  expect((await stored("strict")).map((it) => JSON.parse(it))).toEqual(many);
});

test("concurrent requests share Kafka batches, and keys are placed as other producers place them", async () => {
  await admin.create("busy");
  const produces = () =>
    world.processes.get("gateway").metric("millrace_kafka_request_duration_seconds_count", "Produce");
  const before = await produces();
  const events = Array.from({ length: 400 }, (_, id) => cloudEvent(String(id), { subject: `s${id}` }));
  const answers = await Promise.all(events.map((event) => admin.ingest("busy", event)));
  expect(new Set(answers.map(({ status }) => status))).toEqual(new Set([204]));
  expect((await produces()) - before).toBeLessThan(events.length);

  const topic = world.topic("busy", "events");
  await world.kafka.produce(topic, ...events.map(({ subject }) => ({ key: subject, value: "{}" })));
  const places = (await world.kafka.consume(topic)).map(({ key, partition }) => `${key} ${partition}`);
  expect([places.length, new Set(places).size]).toEqual([800, 400]);
});

test("events go to no topic that only has the name", async () => {
  const { ns } = world.pair("derived");
  const fill = subscription("events", { namespace: "derived", source: { topic: "in" } });
  const foreign = `${world.prefix}foreign`;
  await world.kafka.createTopic(foreign);
  await world.kube.applyReady(ns);
  await world.kube.applyUntil(fill, "TopicConflict");
  await world.kube.applyUntil(
    namespace("outside", { topics: [{ name: "events", external: foreign }] }),
    "InvalidConfig",
  );
  for (const name of ["derived", "outside", "blocked"]) {
    await expect
      .poll(async () => (await admin.ingest(name, cloudEvent("1"))).body.detail)
      .toContain("takes no events");
  }
  expect([await stored("blocked"), await world.kafka.values(foreign)]).toEqual([[], []]);
});

test("without a valid token there is only the OpenAPI document", async () => {
  for (const client of [clientWith(), clientWith("made-up")]) {
    const calls = [
      client.create("x"),
      client.ingest("asd", cloudEvent("1")),
      client.get("/api/namespaces"),
      client.get("/api/metadata"),
    ];
    for (const answer of await Promise.all(calls))
      expect(answer).toMatchObject({
        status: 401,
        headers: { "www-authenticate": "Bearer" },
        body: { status: 401 },
      });
  }
  expect((await clientWith().get("/openapi.json")).status).toBe(200);
  expect(world.processes.get("gateway").log).not.toContain(admin.token);
});

test("a caller can use what its Role names, and cannot tell the rest from what does not exist", async () => {
  await world.kube.addKubernetesNamespaces("team");
  const shared = { topics: [{ name: "t", shareWith: ["mine"] }] };
  await world.kube.applyReady(
    namespace("secret", shared, { namespace: "team" }),
    namespace("mine", {}, { namespace: "team" }),
    subscription(
      "copy",
      { namespace: "mine", source: { namespace: "secret", topic: "t" } },
      { namespace: "team" },
    ),
  );
  await untilListed(world.topic("mine", "copy"));
  const tenant = clientWith(
    await tokenWith(world.kube, "tenant", {
      team: [rule("create", "kafkanamespaces/ingest", "mine"), rule("get", "kafkanamespaces", "mine")],
    }),
  );
  const platform = clientWith(
    await tokenWith(world.kube, "platform", {
      millrace: [
        rule("create", "kafkanamespaces/ingest"),
        rule("create", "kafkanamespaces"),
        rule("list", "kafkanamespaces"),
      ],
    }),
  );
  expect((await tenant.ingest("mine", cloudEvent("1"))).status).toBe(204);
  expect((await platform.ingest("asd", cloudEvent("2"))).status).toBe(204);
  for (const [client, status] of [
    [tenant, 403],
    [platform, 404],
  ] as const) {
    const answerFor = async (name) =>
      JSON.stringify((await client.ingest(name, cloudEvent("1"))).body).replaceAll(name, "_");
    expect(await answerFor("secret")).toBe(await answerFor("absent"));
    expect(JSON.parse(await answerFor("secret")).status).toBe(status);
  }
  // A refused event that was written all the same would lie before this one, which has the same key.
  await expect.poll(async () => (await admin.ingest("secret", cloudEvent("marker"))).status).toBe(204);
  expect(await stored("secret")).toEqual([JSON.stringify(cloudEvent("marker"))]);

  expect([(await tenant.create("more")).status, (await tenant.get("/api/namespaces")).status]).toEqual([
    403, 403,
  ]);
  const listed = (await platform.get("/api/namespaces")).body.namespaces.map(({ name }) => name);
  expect([listed.includes("asd"), listed.includes("secret")]).toEqual([true, false]);
  expect((await platform.create("secret")).status).toBe(409);
  expect(await world.kube.get(namespace("secret"))).toBeUndefined();

  const { topics } = (await tenant.get("/api/metadata")).body;
  expect(new Set(topics.map((it) => it.namespace))).toEqual(new Set(["mine"]));
  expect(JSON.stringify(topics)).not.toContain("secret");
  const name = world.topic("secret", "t");
  expect((await tenant.get(`/api/metadata?topic=${name}`)).body.topics).toEqual([
    { name, error: "UNKNOWN_TOPIC_OR_PARTITION" },
  ]);
  expect((await platform.get("/api/metadata")).body.topics).toEqual([]);
});

test("metadata describes valid topics beside invalid and unknown ones, and lists only the valid", async () => {
  const { sub, input, output } = await world.pipeline("meta");
  await world.kube.applyUntil(
    materializedTopic("broken", { namespace: "meta", query: "SELEKT" }),
    "InvalidQuery",
  );
  const broken = world.topic("meta", "broken");
  const query = [output, broken, "nothing", world.internal("ledger")].map((it) => `topic=${it}`).join("&");
  const [host, port] = world.kafka.saslBootstrap.split(":");
  const { id } = (await world.kube.get(sub)).status.topic;
  const partitions = [{ partition: 0, leader: 0, replicas: [0], isr: [0] }];
  await expect
    .poll(async () => (await admin.get(`/api/metadata?${query}`)).body)
    .toEqual({
      brokers: [{ id: 0, host, port: Number(port), rack: null }],
      topics: [
        { name: output, id, namespace: "meta", materialized: true, sources: [input], partitions },
        { name: broken, error: "INVALID_TOPIC_EXCEPTION", reason: "InvalidQuery" },
        { name: "nothing", error: "UNKNOWN_TOPIC_OR_PARTITION" },
        { name: world.internal("ledger"), error: "UNKNOWN_TOPIC_OR_PARTITION" },
      ],
    });
  const { topics } = (await admin.get("/api/metadata")).body;
  expect(topics.filter((it) => it.name.startsWith(world.topic("meta", ""))).map((it) => it.name)).toEqual([
    world.topic("meta", "dead_letters"),
    input,
    output,
  ]);
  expect(await world.kafka.topics()).not.toContain("nothing");
});

test("the OpenAPI document describes what the routes take and answer", async () => {
  const { paths, components } = (await admin.get("/openapi.json")).body;
  const fits = (schema, value) => z.fromJSONSchema(schema).safeParse(value).success;
  const answerOf = (path, method, status) =>
    paths[path][method].responses[status].content["application/json"].schema;
  expect(Object.keys(paths)).toEqual([
    "/api/namespaces",
    "/api/namespaces/{name}",
    "/api/ingest",
    "/api/v1/events",
    "/api/metadata",
    "/api/topics/{topic}/rows",
    "/api/v1/meters/{topic}/query",
  ]);
  for (const path of ["/api/namespaces", "/api/metadata"])
    expect(fits(answerOf(path, "get", 200), (await admin.get(path)).body)).toBe(true);
  expect(fits(answerOf("/api/namespaces", "post", 200), (await admin.create("asd")).body)).toBe(true);
  const { schema } = paths["/api/ingest"].post.requestBody.content["application/cloudevents+json"];
  expect([cloudEvent("1"), cloudEvent("")].map((it) => fits(schema, it))).toEqual([true, false]);

  const refusals = [
    await admin.get("/nowhere"),
    await admin.get("/api/ingest"),
    await admin.get("/%zz"),
    await admin.ingest("asd", "{}", { "content-type": "nonsense" }),
  ];
  expect(refusals.map(({ status }) => status)).toEqual([404, 405, 400, 415]);
  for (const { headers, body } of refusals)
    expect([headers["content-type"], fits(components.schemas.Problem, body)]).toEqual([
      "application/problem+json",
      true,
    ]);
});

test("a tenant that is not ready in time is answered with 202", async () => {
  expect(await neverReady).toMatchObject({ status: 202, body: { namespace: "blocked", ready: false } });
});
